"""Learning from decisions that cover only flagged comments.

Such labels say nothing of the other nine comments in ten, yet a fit would move their scores too,
through the bias and through every ordinary word. So the fit also gets stand-ins for them: the same
comments without the words that got them flagged, labelled with the scores that they have now.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from features.markup.rendered import blank
from models.linear.model import Model

COST = 9.0
"""The unflagged comments that each anchor stands for."""

_ORDINARY = 0.15  # a toxic score under this is not that of a flagged comment
_FEWEST_ORDINARY = 0.1
_ROUNDS = 4


def only_flagged(scores: NDArray[np.float64]) -> bool:
    return bool(np.mean(scores[:, 0] < _ORDINARY) < _FEWEST_ORDINARY)


def make_anchors(model: Model, texts: Sequence[str]) -> tuple[list[str], NDArray[np.intp]]:
    """The anchors, and the rows that they were made from."""
    texts = list(texts)
    flagged = np.arange(len(texts))
    for _ in range(_ROUNDS):
        flagged = flagged[model.score([texts[row] for row in flagged])["toxic"] >= _ORDINARY]
        for row, spans in zip(flagged, model.spans([texts[row] for row in flagged]), strict=True):
            texts[row] = blank(texts[row], spans)
    rows = np.flatnonzero(model.score(texts)["toxic"] < _ORDINARY)
    return [texts[row] for row in rows], rows
