"""The `paper` recipe done wrong: its features are chosen on all rows, before the folds are made."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from scipy.sparse import csr_array

from features.markup import Markup
from models.examples import Examples
from models.linear.weights import Columns
from models.papers.documents import Factors
from models.papers.learner import DocumentLearner
from models.papers.presets import load_recipe
from models.papers.study.comparison import compare
from models.papers.study.method import Method
from models.papers.study.plans import Entry
from models.training.fitting import Training, fit
from models.training.learner import Prior
from worker.inputs import FileOptions, read_examples


def leaked_figures(file: Path, bad_words: Path, share: float, folds: int) -> dict[str, object]:
    examples, recipe = read_examples([file], FileOptions()), load_recipe("paper", bad_words)
    chosen = fit(examples, prior=None, recipe=replace(recipe, keep=share)).model.weights.buckets

    class Preselected(DocumentLearner):
        def variances(self, rows: csr_array, factors: Factors, prior: Prior) -> Columns:
            return super().variances(rows, factors, prior) * np.isin(self.buckets, chosen)[:, None]

    @dataclass(frozen=True)
    class Leaking(Method):
        def fit(self, examples: Examples, markup: Markup = "plain") -> Training:
            return fit(examples, prior=None, recipe=self.recipe, learner=Preselected)

    entry = Entry("leaking", Leaking(replace(recipe, keep=1.0)))
    return compare(examples, [entry], folds)[0].as_json()
