"""History as evidence: how an author's and a thread's earlier strikes shift the odds of abuse.

Each subject's share of strikes is smoothed towards the usual share and compared with it. The
weighted logarithms of those two ratios are added to the text's log-odds, so a comment with no
history keeps its score, and a few strikes among many comments count for nothing.
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from worker.history.entries import SUBJECTS

Floats = NDArray[np.float64]

_EDGE = 1e-9


def with_history(
    scores: Floats, counts: NDArray[np.int64], evidence: Mapping[str, float]
) -> Floats:
    """The chance of abuse given text and history, to six digits like a score.

    `counts` are rows of `Histories.counts`, and `evidence` is a model's.
    """
    signals = strike_signals(counts, evidence["usual_share"])
    shifts = (signals * [evidence[subject] for subject in SUBJECTS]).sum(axis=1)
    chances = 1 / (1 + np.exp(-(log_odds(scores) + shifts)))
    scale = 10 ** (5 - np.floor(np.log10(chances)))
    return np.where(shifts == 0, scores, np.rint(chances * scale) / scale)


def strike_signals(counts: NDArray[np.int64], usual_share: float) -> Floats:
    """A column for each of `SUBJECTS`. The usual share is given the weight of one strike."""
    comments, strikes = np.moveaxis(np.maximum(counts, 0), -1, 0)
    signals: Floats = np.log((strikes + 1) / (comments * usual_share + 1))
    return signals


def log_odds(scores: Floats) -> Floats:
    inside = np.clip(scores, _EDGE, 1 - _EDGE)
    odds: Floats = np.log(inside / (1 - inside))
    return odds
