"""95% intervals. They are seeded, so the same labels always give the same interval.

The Bayesian bootstrap reweights counts instead of redrawing rows, so it costs the same for a
hundred comments as for a million. Half a comment is added to each count (Jeffreys's prior), which
keeps an interval open when a small sample happens to hold no mistake.
"""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from models.metrics.confusion import FIGURES, Bools, Confusion, Floats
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


def figure_estimates(counts: Confusion) -> dict[str, Estimate]:
    """Where the true value of each of `FIGURES` lies."""
    return _figures(counts, plausible_shares(np.array(counts), np.random.default_rng(0)))


def figure_forecasts(counts: Confusion) -> dict[str, Estimate]:
    """Where each of `FIGURES` will lie on as many new comments."""
    return _figures(counts, next_sample(np.array(counts)))


def next_sample(counts: Floats) -> Floats:
    """Draws, a row each, of the same counts in another sample of the same size."""
    random = np.random.default_rng(0)
    return random.multinomial(int(counts.sum()), plausible_shares(counts, random)).astype(float)


def area_estimates(sweep: Sweep) -> dict[str, Estimate]:
    """Where the true value of each of `AREAS` lies. The sweep must hold both classes."""
    random = np.random.default_rng(0)
    coarse = sweep.thinned(_SWEEP_POINTS).counts
    sizes = [np.diff(coarse.caught), np.diff(coarse.false_flags)]
    anywhere = _JEFFREYS * np.diff(coarse.flagged) / coarse.total[-1]
    draws = [random.gamma(size + anywhere, size=(_SWEEP_DRAWS, len(size))) for size in sizes]
    exact, thinned, drawn = areas(sweep.counts), areas(coarse), areas(running_counts(*draws))
    return {
        name: estimate(value, np.minimum(drawn[name] + value - thinned[name], 1))
        for name, value in exact.items()
    }


def auc_gain(truth: Bools, before: Scores, after: Scores) -> Estimate:
    """The difference in AUC on the same comments, with DeLong's paired interval."""
    if min(truth.sum(), (~truth).sum()) < 2:
        return UNDEFINED
    gains = [
        _share_outranked(side, after) - _share_outranked(side, before) for side in (truth, ~truth)
    ]
    error = np.sqrt(sum(gain.var(ddof=1) / len(gain) for gain in gains))
    value, margin = (
        float(gains[0].mean()),
        float(NormalDist().inv_cdf((1 + CONFIDENCE) / 2) * error),
    )
    return Estimate(value, value - margin, value + margin)


def _share_outranked(side: Bools, scores: Scores) -> Floats:
    """For each comment of one class, the share of the other class that scores lower."""
    from scipy.stats import rankdata

    shares: Floats = (rankdata(scores)[side] - rankdata(scores[side])) / (~side).sum()
    return shares


def plausible_shares(counts: Floats, random: np.random.Generator) -> Floats:
    """Draws, a row each, of the true shares behind these counts."""
    return random.dirichlet(counts + _JEFFREYS, _COUNT_DRAWS)


def _figures(counts: Confusion, draws: Floats) -> dict[str, Estimate]:
    drawn = Confusion(*draws.T)
    return {name: estimate(counts.figure(name), drawn.figure(name)) for name in FIGURES}
