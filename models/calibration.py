"""From logits to probabilities by a strictly increasing map, and fitting that map."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from features.compile import entry_point

Floats = NDArray[np.floating]

_SLOPE_VARIANCE, _INTERCEPT_VARIANCE = 0.25, 4.0
_FLATTEST = 0.1  # a calibration always rises
_STRAIGHT = 5.0


class Calibration(NamedTuple):
    """Platt's scaling of one score's logit."""

    slope: float = 1.0
    intercept: float = 0.0


@entry_point
def to_scores(
    logits: NDArray[np.float32],
    communities: NDArray[np.int64],
    calibrations: NDArray[np.float64],
    out: NDArray[np.float64],
) -> None:
    """Probabilities with six significant digits. `calibrations` go by community, then score."""
    for row in range(len(out)):
        for column in range(logits.shape[1]):
            own = calibrations[communities[row], column]
            logit = own[0] * logits[row, column] + own[1]
            # Past 99% the scale is bent, so that six digits still tell the worst comments apart.
            if abs(logit) > _STRAIGHT:
                logit = math.copysign(_STRAIGHT + math.log(1 + abs(logit) - _STRAIGHT), logit)
            score, unit = 1 / (1 + math.exp(-logit)), 1e6
            while score * unit < 1e5:
                unit *= 10
            out[row, column] = math.floor(score * unit + 0.5) / unit


def log_losses(logits: Floats, labels: Floats) -> Floats:
    return np.logaddexp(0, logits) - labels * logits


def recalibrate(old: Calibration, logits: Floats, labels: Floats, costs: Floats) -> Calibration:
    """The MAP estimate under a prior around `old`, so that a few labels cannot overturn it."""
    from scipy.optimize import minimize  # slow to load, and scoring does not need it
    from scipy.special import expit

    before = old.slope * logits.astype(np.float64) + old.intercept
    precisions = 1 / np.array([_SLOPE_VARIANCE, _INTERCEPT_VARIANCE])

    def objective(change: Floats) -> tuple[float, Floats]:
        after = (1 + change[0]) * before + change[1]
        errors = costs * (expit(after) - labels)
        loss = costs @ log_losses(after, labels) + precisions @ change**2 / 2
        return loss, np.array([errors @ before, errors.sum()]) + precisions * change

    stretch, shift = minimize(
        objective, np.zeros(2), jac=True, bounds=[(_FLATTEST - 1, None), (None, None)]
    ).x
    return Calibration(
        float((1 + stretch) * old.slope), float((1 + stretch) * old.intercept + shift)
    )
