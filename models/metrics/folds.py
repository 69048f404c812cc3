"""Stratified cross-validation in which a fold's rows shape nothing, not even the threshold.

The folds depend only on the labels, so learners run on the same examples are compared on the same
folds.
"""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from features.errors import FlaglineError
from models.examples import Examples
from models.metrics.curves import Sweep
from models.scorer import Scores

if TYPE_CHECKING:
    from models.model import Model
    from models.training.fitting import Training

Rows = NDArray[np.intp]


class Fold(NamedTuple):
    rows: Rows
    """The examples that `model` and `thresholds` have never seen."""
    model: "Model"
    thresholds: dict[str, float]
    """For each score whose held-out labels have both classes."""


def fit_folds(
    examples: Examples, learner: Callable[[Examples], "Training"], folds: int, best: str
) -> Iterator[Fold]:
    """Fits one fold at a time. Each threshold is where the figure `best` peaks in training."""
    for training_rows, rows in split(examples, folds):
        training = examples.take(training_rows)
        model, held_out, _ = learner(training)
        yield Fold(rows, model, _thresholds(training, held_out, best))


def split(examples: Examples, folds: int) -> list[tuple[Rows, Rows]]:
    """Training and test rows, stratified by the main label. Each row is tested once."""
    from sklearn.model_selection import StratifiedKFold

    strata = classes(examples.label("toxic"))
    toxic, clean = (int(np.count_nonzero(strata == kind)) for kind in (1, 0))
    if min(toxic, clean) < folds:
        raise FlaglineError(
            f"{folds} folds need at least {folds} toxic and {folds} clean comments, "
            f"and there are {toxic} and {clean}. Use fewer folds, or label more comments."
        )
    if np.count_nonzero(strata < 0) < folds:
        strata = np.maximum(strata, 0)  # too few unlabelled rows to be a stratum of their own
    return list(StratifiedKFold(folds, shuffle=True, random_state=0).split(strata, strata))


def classes(labels: NDArray[np.floating]) -> NDArray[np.int8]:
    """1 for a label of a half or more, 0 for a lower one and -1 for none."""
    return np.where(np.isnan(labels), -1, labels >= 0.5).astype(np.int8)


def _thresholds(training: Examples, held_out: Scores, best: str) -> dict[str, float]:
    thresholds = {}
    for name, scores in zip(held_out.names, held_out.values.T, strict=True):
        labels = classes(training.label(name))
        known = (labels >= 0) & ~np.isnan(scores)
        truth = labels[known] == 1
        if truth.any() and not truth.all():
            thresholds[name] = Sweep.of(truth, scores[known]).best_threshold(best)
    return thresholds
