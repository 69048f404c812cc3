"""What a ranking gives over all thresholds: curves, their areas, the best cut, and calibration."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from models.metrics.confusion import Bools, Confusion, Floats, ratio

Scores = NDArray[np.floating]

AREAS = ("auc", "average_precision", "auk")
CALIBRATION_BINS = 10


class Sweep(NamedTuple):
    """The counts at each distinct score, from flagging nothing (at infinity) to flagging all."""

    thresholds: Floats
    counts: Confusion

    @classmethod
    def of(cls, truth: Bools, scores: Scores, weights: Floats | None = None) -> Self:
        from sklearn.metrics import confusion_matrix_at_thresholds

        _, false_flags, _, caught, thresholds = confusion_matrix_at_thresholds(
            truth, scores, pos_label=True, sample_weight=weights
        )
        counts = running_counts(np.diff(caught, prepend=0), np.diff(false_flags, prepend=0))
        return cls(np.r_[np.inf, thresholds], counts)

    def thinned(self, points: int) -> Self:
        """At most `points` + 2 of the thresholds, spread evenly over the comments of each class."""
        shares = np.linspace(0, 1, points // 2)
        classes = (self.counts.caught, self.counts.false_flags)
        found = [np.searchsorted(counts, shares * counts[-1]) for counts in classes]
        keep = np.unique(np.concatenate([[0, len(self.thresholds) - 1], *found]))
        return type(self)(self.thresholds[keep], Confusion(*(cell[keep] for cell in self.counts)))

    def eleven_points(self) -> list[float]:
        """The best precision at a recall of at least 0, 0.1, ..., 1."""
        best_from_here = np.fmax.accumulate(self.counts.precision[::-1])[::-1]
        needed = np.minimum(np.arange(11) * self.counts.caught[-1] / 10, self.counts.caught[-1])
        return [float(p) for p in best_from_here[np.searchsorted(self.counts.caught, needed)]]

    def best_threshold(self, figure: str) -> float:
        """Where the figure peaks, halfway to the next lower score."""
        peak = 1 + int(np.nanargmax(self.counts.figure(figure)[1:]))
        return float(self.thresholds[peak : peak + 2].mean())


def running_counts(positives: Floats, negatives: Floats) -> Confusion:
    """A sweep's counts, from the size of each class per score, highest first on the last axis."""
    caught, false_flags = (
        np.insert(np.cumsum(sizes, axis=-1, dtype=float), 0, 0, axis=-1)
        for sizes in (positives, negatives)
    )
    missed, passed = caught[..., -1:] - caught, false_flags[..., -1:] - false_flags
    return Confusion(caught, false_flags, missed, passed)


def areas(counts: Confusion) -> dict[str, Floats]:
    """Each of `AREAS` along the last axis: scikit-learn's values, but for many sweeps at once."""
    recall, false_flag_rate = counts.recall, counts.false_flag_rate
    return {
        "auc": np.asarray(np.trapezoid(recall, false_flag_rate)),
        "average_precision": np.sum(np.diff(recall) * counts.precision[..., 1:], axis=-1),
        "auk": np.asarray(np.trapezoid(counts.kappa, false_flag_rate)),
    }


class Reliability(NamedTuple):
    """Comments in equal ranges of the score. Calibrated means that `observed` equals `promised`."""

    comments: Floats
    promised: Floats
    observed: Floats

    @classmethod
    def of(cls, truth: Bools, scores: Scores, weights: Floats | None = None) -> Self:
        weights = np.ones(len(truth)) if weights is None else weights
        bins = np.clip(scores * CALIBRATION_BINS, 0, CALIBRATION_BINS - 1).astype(np.intp)
        comments, promised, observed = (
            np.bincount(bins, weights * value, CALIBRATION_BINS).astype(float)
            for value in (1, scores, truth)
        )
        return cls(comments, ratio(promised, comments), ratio(observed, comments))

    @property
    def error(self) -> float:
        """The mean gap between promised and observed, per comment."""
        gaps = self.comments * np.abs(self.promised - self.observed)
        return float(np.nansum(gaps) / self.comments.sum())
