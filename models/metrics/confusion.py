"""The four counts of a yes-or-no decision, and every figure that follows from them."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]

FIGURES = ("accuracy", "precision", "recall", "f1", "kappa", "clean_accuracy", "false_flag_rate")


def ratio(above: Floats, below: Floats) -> Floats:
    """NaN, without a warning, where there is nothing to divide by."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.true_divide(above, below)


class Confusion(NamedTuple):
    """Counts as arrays of one shape, so that one formula serves a threshold, a curve or a resample.

    A figure is NaN where it is undefined, such as precision with nothing flagged.
    """

    caught: Floats
    false_flags: Floats
    missed: Floats
    passed: Floats

    @classmethod
    def of(cls, truth: Bools, flagged: Bools, weights: Floats | None = None) -> Self:
        """A weight is the number of comments that a row stands for."""
        cells = np.bincount(2 * ~flagged + ~truth, weights, 4)
        return cls(*(np.asarray(cell, float) for cell in cells))

    def at(self, index: int) -> Self:
        return type(self)(*(cell[index] for cell in self))

    def figure(self, name: str) -> Floats:
        """One of `FIGURES`."""
        value: Floats = getattr(self, name)
        return value

    @property
    def positives(self) -> Floats:
        return self.caught + self.missed

    @property
    def negatives(self) -> Floats:
        return self.false_flags + self.passed

    @property
    def flagged(self) -> Floats:
        return self.caught + self.false_flags

    @property
    def total(self) -> Floats:
        return self.positives + self.negatives

    @property
    def accuracy(self) -> Floats:
        return ratio(self.caught + self.passed, self.total)

    @property
    def precision(self) -> Floats:
        return ratio(self.caught, self.flagged)

    @property
    def recall(self) -> Floats:
        return ratio(self.caught, self.positives)

    @property
    def clean_accuracy(self) -> Floats:
        return ratio(self.passed, self.negatives)

    @property
    def false_flag_rate(self) -> Floats:
        return ratio(self.false_flags, self.negatives)

    @property
    def f1(self) -> Floats:
        return ratio(2 * self.caught, self.flagged + self.positives)

    @property
    def kappa(self) -> Floats:
        """Cohen's (accuracy - chance) / (1 - chance), in a form that does not cancel."""
        beyond_chance = 2 * (self.caught * self.passed - self.false_flags * self.missed)
        possible = self.flagged * self.negatives + self.positives * (self.total - self.flagged)
        return ratio(beyond_chance, possible)
