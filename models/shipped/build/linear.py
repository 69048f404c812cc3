"""Fitting the weights of words, which both shipped models share."""

import numpy as np
from numpy.typing import NDArray

from features.recipe import Recipe
from features.text.reader import Reader
from models.labels import LABELS
from models.linear.weights import WeightTable
from models.shipped.build.corpora import Rows
from models.shipped.build.tables.alphabet import build_alphabet
from models.shipped.build.tables.lexicon import build_lexicon
from models.shipped.build.teaching import Lessons
from models.training.learner import Learner, Prior

PRIOR = Prior(strengths=[3.0] * len(LABELS), ratios=0.001, copies=0.25)
"""Punctuation and capitals mostly tell the corpora apart, so their weights stay small."""


class WordFitter:
    def __init__(self, rows: Rows) -> None:
        self.reader = Reader(Recipe(tokeniser_version=2), build_alphabet(), build_lexicon())
        sites = np.unique(rows.sites, return_inverse=True)[1] + 1
        self._learner = Learner(self.reader, rows.texts.tolist(), sites.tolist())

    def fit(self, lessons: Lessons, used: NDArray[np.bool_]) -> WeightTable:
        """Each site has weights of its own too, which are dropped afterwards."""
        table = WeightTable.zeros(self.reader.buckets, len(LABELS))
        costs = lessons.costs * used[:, None]
        self._learner.move(table, lessons.targets, costs, PRIOR, -lessons.margins, new_mass=True)
        table.values[2 * self.reader.layout.region :] = 0
        return table
