"""95% intervals. They are seeded, so the same labels always give the same interval.

The Bayesian bootstrap reweights counts instead of redrawing rows, so it costs the same for a
hundred comments as for a million. Half a comment is added to each count (Jeffreys's prior), which
keeps an interval open when a small sample happens to hold no mistake. Weighted counts are first
scaled down to the number of equal rows that would be as certain.
"""

from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from models.metrics.confusion import FIGURES, Bools, Confusion, Floats, ratio
from models.metrics.curves import Scores, Sweep, areas, running_counts

CONFIDENCE = 0.95
_COUNT_DRAWS = 4000
_SWEEP_DRAWS = 400
_SWEEP_POINTS = 200
_JEFFREYS = 0.5


class Estimate(NamedTuple):
    """All three are NaN where the figure is undefined."""

    value: float
    low: float
    high: float


UNDEFINED = Estimate(np.nan, np.nan, np.nan)


def estimate(value: float | Floats, draws: Floats) -> Estimate:
    """The middle of the draws, widened where needed to hold the value."""
    draws = draws[np.isfinite(draws)]
    if np.isnan(value) or not len(draws):
        return UNDEFINED
    low, high = np.quantile(draws, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
    return Estimate(float(value), float(min(low, value)), float(max(high, value)))


def figure_estimates(counts: Confusion, squares: Confusion | None = None) -> dict[str, Estimate]:
    """Where the true value of each of `FIGURES` lies. `squares` sums the squared weights."""
    sizes, scales = _effective(counts, squares or counts)
    return _figures(counts, plausible_shares(sizes, np.random.default_rng(0)) * scales)


def figure_forecasts(counts: Confusion, squares: Confusion | None = None) -> dict[str, Estimate]:
    """Where each of `FIGURES` will lie on as many new comments."""
    sizes, scales = _effective(counts, squares or counts)
    return _figures(counts, next_sample(sizes) * scales)


def _effective(counts: Confusion, squares: Confusion) -> tuple[Floats, Floats]:
    """Each cell's effective number of rows, and their weight.

    The prior's half comment weighs as much as the others that were flagged, or allowed.
    """
    mass, spread = np.reshape(counts, (2, 2)), np.reshape(squares, (2, 2))
    typical = np.nan_to_num(ratio(spread.sum(axis=1), mass.sum(axis=1)), nan=1)[:, None]
    mass, spread = mass + _JEFFREYS * typical, spread + _JEFFREYS * typical**2
    return np.maximum(mass**2 / spread - _JEFFREYS, 0).ravel(), (spread / mass).ravel()


def next_sample(counts: Floats) -> Floats:
    """Draws, a row each, of the same counts in another sample of the same size."""
    random = np.random.default_rng(0)
    return random.multinomial(round(counts.sum()), plausible_shares(counts, random)).astype(float)


def area_estimates(sweep: Sweep, scales: Sequence[float] = (1, 1)) -> dict[str, Estimate]:
    """Where the true value of each of `AREAS` lies. The sweep must hold both classes.

    `scales` are the typical weights of a toxic and of a clean row.
    """
    random = np.random.default_rng(0)
    coarse = sweep.thinned(_SWEEP_POINTS).counts
    sizes = [np.diff(coarse.caught), np.diff(coarse.false_flags)]
    anywhere = _JEFFREYS * np.diff(coarse.flagged) / coarse.total[-1]
    draws = [
        random.gamma(size / scale + anywhere, scale, (_SWEEP_DRAWS, len(size)))
        for size, scale in zip(sizes, scales, strict=True)
    ]
    exact, thinned, drawn = areas(sweep.counts), areas(coarse), areas(running_counts(*draws))
    return {
        name: estimate(value, np.minimum(drawn[name] + value - thinned[name], 1))
        for name, value in exact.items()
    }


def auc_gain(
    truth: Bools, before: Scores, after: Scores, weights: Floats | None = None
) -> Estimate:
    """The difference in AUC on the same comments, with DeLong's paired interval."""
    if min(truth.sum(), (~truth).sum()) < 2:
        return UNDEFINED
    weights = np.ones(len(truth)) if weights is None else weights
    means, variance = [], 0.0
    for side in (truth, ~truth):
        gains = _share_outranked(side, after, weights) - _share_outranked(side, before, weights)
        shares, rows = weights[side] / weights[side].sum(), side.sum()
        means.append(float(shares @ gains))
        variance += np.sum((shares * (gains - means[-1])) ** 2) * rows / (rows - 1)
    value, margin = means[0], NormalDist().inv_cdf((1 + CONFIDENCE) / 2) * float(np.sqrt(variance))
    return Estimate(value, value - margin, value + margin)


def _share_outranked(side: Bools, scores: Scores, weights: Floats) -> Floats:
    """For each comment of one class, the share of the other that scores lower. A tie is half."""
    _, ranks = np.unique(scores, return_inverse=True)
    others = np.bincount(ranks, weights * ~side)
    shares: Floats = (np.cumsum(others) - others / 2)[ranks[side]] / others.sum()
    return shares


def plausible_shares(counts: Floats, random: np.random.Generator) -> Floats:
    """Draws, a row each, of the true shares behind these counts."""
    return random.dirichlet(counts + _JEFFREYS, _COUNT_DRAWS)


def _figures(counts: Confusion, draws: Floats) -> dict[str, Estimate]:
    drawn = Confusion(*draws.T)
    return {name: estimate(counts.figure(name), drawn.figure(name)) for name in FIGURES}
