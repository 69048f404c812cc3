"""Fitting the weights of words, which both shipped models share.

The corpora mark "holy shit" as they mark "you are a moron", and moderators do not. So abuse that is
aimed at the reader or at a group must win by a margin. Margins taken from the encoder's logits
ranked the evaluation sites worse than these.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from features.recipe import Recipe
from features.text.lexicon import CLASS
from features.text.reader import Reader
from models.labels import LABELS
from models.linear.weights import Columns, WeightTable
from models.shipped.build import corpora
from models.shipped.build.corpora import IDENTITY, THREAT, TOXIC, Rows
from models.shipped.build.tables.alphabet import build_alphabet
from models.shipped.build.tables.lexicon import build_lexicon
from models.training.learner import Learner, Prior

RARE = np.isin(LABELS, ("threat", "spam", "self_harm"))
"""Few sites have examples of these, so weights for each site would take up all that they teach."""
PRIOR = Prior(
    strengths=[4, 4, 4, 1.5, 4, 4, 3, 1.5],
    bias=np.where(RARE, 1e-6, 1).astype(np.float32),
    ratios=0.001,  # punctuation and capitals mostly tell the corpora apart
    copies=np.array([2, 0.5, 0.5, 0, 0.5, 0.5, 0, 0], np.float32),  # type: ignore[arg-type]
)
AIMED = np.array([3, 5, 2.5, 7, 3.5, 2.5, 3, 3], np.float32)
"""The margin in logits for each of `LABELS`, for aimed abuse and for the written sentences."""
INSULTING, HATEFUL = 1.0, 5.0
"""The margins in `toxic` for a row with an insulting word, and for hate."""
HATE_SHARE = 0.2
"""`toxic` takes this share of its weights from `identity_attack`: hate often has no rude word."""

_WRITTEN_COSTS = np.array([0.4, 2, 2, 8, 3, 2, 3, 4], np.float32)
_TWIN_COST = 0.5
_SHORT_WORD_COST = 4
_RARE_BIAS = -6.0
_TEMPLATE_COST = 0.2
_HATE_CORPUS_COSTS = (0.06, 0.3)  # in `toxic`, of rows without hate and with it
_ABUSE = {"insult", "vulgar_insult", "slur", "insulting", "violence"}
_INSULTS = {"insult", "insulting", "accusation", "negative"}
_READER = {"you", "yourself"}
_NEAR = 4  # words


def new_reader() -> Reader:
    return Reader(Recipe(tokeniser_version=2), build_alphabet(), build_lexicon())


class WordFitter:
    def __init__(self, reader: Reader, rows: Rows) -> None:
        self.reader = reader
        sites = np.unique(rows.sites, return_inverse=True)[1] + 1
        self._learner = Learner(self.reader, rows.texts.tolist(), sites.tolist())
        self._targets, self._costs = rows.targets, _costs(rows)
        self._margins = _margins(self.reader, rows)

    def fit(self, used: NDArray[np.bool_] | None = None) -> WeightTable:
        """Each site has weights of its own too, which are dropped afterwards."""
        table = WeightTable.zeros(self.reader.buckets, len(LABELS))
        costs = self._costs if used is None else self._costs * used[:, None]
        offsets = _RARE_BIAS * RARE.astype(np.float32) - self._margins
        self._learner.move(table, self._targets, costs, PRIOR, offsets, new_mass=True)
        values = table.values
        values[2 * self.reader.layout.region :] = 0
        values[:, TOXIC] += HATE_SHARE * (values[:, IDENTITY] - values[:, TOXIC])
        return table


def _costs(rows: Rows) -> Columns:
    """Many rows were written to fool a model that only sees words, so they count less here."""
    costs, harmless = rows.costs.copy(), rows.labels[:, TOXIC] == 0
    costs[np.isin(rows.corpora, ("sentences", "word_lists"))] *= _WRITTEN_COSTS
    costs[(rows.corpora == "sentences") & ~(rows.labels > 0).any(axis=1)] *= _TWIN_COST
    costs[rows.corpora == "short_words"] *= _SHORT_WORD_COST
    costs[rows.sites == "templates"] *= _TEMPLATE_COST
    hate = [name.split("/")[-1] for name, c in corpora.CORPORA.items() if c.marks == "hate"]
    costs[:, TOXIC] *= np.where(
        np.isin(rows.corpora, hate), np.where(harmless, *_HATE_CORPUS_COSTS), 1
    )
    for row in np.flatnonzero(harmless & (rows.corpora == "sentences")):
        if corpora.rude_words(rows.languages[row]).intersection(corpora.words(rows.texts[row])):
            costs[row, :THREAT] = 0
    return costs


def _margins(reader: Reader, rows: Rows) -> Columns:
    insulting, aimed = np.array(
        [(not _INSULTS.isdisjoint(c), _is_aimed(c)) for c in _classes(reader, rows.texts.tolist())]
    ).T
    margins, hateful = np.zeros_like(rows.targets), rows.labels[:, IDENTITY] == 1
    margins[insulting, TOXIC] = INSULTING
    margins[aimed | hateful | (rows.corpora == "sentences")] = AIMED
    margins[hateful, TOXIC] = HATEFUL
    return np.asarray(margins * (rows.labels >= 0.9), np.float32)


def _classes(reader: Reader, texts: list[str]) -> Iterator[list[str]]:
    names = np.array(reader.lexicon.classes, object)
    for _, reading in reader.read(texts):
        classes = names[reader.words["traits"][reading.tokens["slot"]] & CLASS].tolist()
        yield from (classes[start:end] for start, end in pairwise(reading.token_ends))


def _is_aimed(classes: list[str]) -> bool:
    return any(
        name in _ABUSE and not _READER.isdisjoint(classes[max(0, at - _NEAR) : at + _NEAR + 1])
        for at, name in enumerate(classes)
    )
