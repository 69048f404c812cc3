"""From logits to probabilities, by a strictly increasing map."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from features.compile import entry_point
from features.compile.simd import Matrix

_STRAIGHT = 5.0


class Calibration(NamedTuple):
    """Platt's scaling of one score's logit."""

    slope: float = 1.0
    intercept: float = 0.0


@entry_point
def to_scores(
    logits: Matrix,
    lanes: NDArray[np.int64],
    calibrations: NDArray[np.float64],
    out: NDArray[np.float64],
) -> None:
    """Probabilities with six significant digits, for the given lanes."""
    for row in range(len(out)):
        for column in range(len(lanes)):
            logit = calibrations[column, 0] * logits[row, lanes[column]] + calibrations[column, 1]
            # Past 99% the scale is bent, so that six digits still tell the worst comments apart.
            if abs(logit) > _STRAIGHT:
                logit = math.copysign(_STRAIGHT + math.log(1 + abs(logit) - _STRAIGHT), logit)
            score, unit = 1 / (1 + math.exp(-logit)), 1e6
            while score * unit < 1e5:
                unit *= 10
            out[row, column] = math.floor(score * unit + 0.5) / unit
