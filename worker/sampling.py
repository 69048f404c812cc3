"""Precision, recall and missed abuse when moderators have judged only some of the comments.

Each judged comment has a weight: the number of comments that it stands for. A flag stands for
itself, and a comment from a random sample of 0.5% of the allowed ones stands for 200.

A weighted count is given a gamma distribution with the same mean and variance, and each bound
allows for one more comment of the largest weight (Fay and Feuer, 1997). So an interval stays wide
when a small sample happens to hold no abuse. With equal weights it is Clopper and Pearson's.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv, gammaincinv

from models.metrics.intervals import CONFIDENCE, UNDEFINED, Estimate

_TAIL = (1 - CONFIDENCE) / 2


class Estimates(NamedTuple):
    """`missed` is a number of comments. What cannot be known is `UNDEFINED`."""

    precision: Estimate
    recall: Estimate
    missed: Estimate


def weighted_estimates(
    abusive: ArrayLike, flagged: ArrayLike, weights: ArrayLike, counts: ArrayLike = 1
) -> Estimates:
    """A row per judged comment, or per `counts` comments that are alike.

    Recall and missed abuse are unknown if no allowed comment was judged. Pass allowed comments
    only if they were picked at random: those that readers reported would understate recall.
    """
    is_abusive, is_flagged, weight, count = np.broadcast_arrays(
        np.asarray(abusive, bool), np.asarray(flagged, bool), np.asarray(weights, float), counts
    )

    def total(rows: np.ndarray, among: np.ndarray) -> _Total:
        mass = (weight * count)[rows & among]
        largest = weight[among & (count > 0)].max(initial=0)
        return _Total(float(mass.sum()), float(mass @ weight[rows & among]), float(largest))

    caught, false = total(is_abusive, is_flagged), total(~is_abusive, is_flagged)
    missed = total(is_abusive, ~is_flagged)
    precision = _share(caught, false)
    if not missed.largest_weight:
        return Estimates(precision, UNDEFINED, UNDEFINED)
    bounds = missed.quantile(_TAIL), missed.plus_one().quantile(1 - _TAIL)
    return Estimates(precision, _share(caught, missed), Estimate(missed.mean, *bounds))


class _Total(NamedTuple):
    mean: float
    variance: float
    largest_weight: float

    @property
    def scale(self) -> float:
        return self.variance / self.mean

    @property
    def shape(self) -> float:
        return self.mean / self.scale

    def plus_one(self) -> "_Total":
        weight = self.largest_weight
        return _Total(self.mean + weight, self.variance + weight**2, weight)

    def quantile(self, share: float) -> float:
        return float(gammaincinv(self.shape, share)) * self.scale if self.mean else 0.0


def _share(part: _Total, rest: _Total) -> Estimate:
    if not part.mean + rest.mean:
        return UNDEFINED
    return Estimate(
        part.mean / (part.mean + rest.mean),
        _share_quantile(part, rest.plus_one(), _TAIL),
        _share_quantile(part.plus_one(), rest, 1 - _TAIL),
    )


def _share_quantile(part: _Total, rest: _Total, share: float) -> float:
    """Of part / (part + rest), which for two gammas of one scale has a beta distribution."""
    if not (part.mean and rest.mean):
        return float(part.mean > 0)
    beta = float(betaincinv(part.shape, rest.shape, share))
    return part.scale * beta / (part.scale * beta + rest.scale * (1 - beta))
