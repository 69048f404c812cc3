"""Spans from the linear weights: the words that made a comment's score."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from features.compile import entry_point
from features.compile.simd import Matrix
from features.markup.rendered import Span
from features.text.tokens import Tokens
from models.linear.pooling import SPAN
from models.linear.weights import Weigher

_TOXIC = 0
_NEARLY_WORST = 0.7
_WIDEST_GAP = 2


def find_spans(
    scorer: Weigher, texts: Sequence[str], communities: Sequence[int] | None
) -> list[list[Span]]:
    """Each text's, the worst first."""
    spans: list[list[Span]] = []
    for tokens, ends, weights in scorer.weighed_tokens(texts, communities):
        first = len(spans)
        spans += ([] for _ in range(len(ends) - 1))
        found = np.empty((len(tokens), 3), np.int64)
        heaviest = np.empty(len(tokens), np.float32)
        count = _mark(tokens, ends, weights, scorer.table[0, SPAN], found, heaviest)
        for text, start, end in found[np.argsort(-heaviest[:count], kind="stable")].tolist():
            spans[first + text].append((start, end))
    return spans


@entry_point
def _mark(
    tokens: Tokens,
    ends: NDArray[np.int32],
    weights: Matrix,
    bias: float,
    out: NDArray[np.int64],
    heaviest: NDArray[np.float32],
) -> int:
    """Write (text, start, end) for the words that the tagger's lane marks, neighbours joined.

    Where it marks none, or the model has no tagger, take those that add most to `toxic`.
    `heaviest` gets the most that any word of each span adds.
    """
    count = 0
    for text in range(len(ends) - 1):
        tagged, worst = False, 0.0
        for at in range(ends[text], ends[text + 1]):
            tagged |= weights[at, SPAN] + bias > 0
            worst = max(worst, weights[at, _TOXIC])
        first = count
        for at in range(ends[text], ends[text + 1]):
            if (
                (weights[at, SPAN] + bias > 0)
                if tagged
                else (weights[at, _TOXIC] > _NEARLY_WORST * worst)
            ):
                token = tokens[at]
                if count == first or token.opens or token.start - out[count - 1, 2] > _WIDEST_GAP:
                    out[count, 0], out[count, 1] = text, token.start
                    heaviest[count] = weights[at, _TOXIC]
                    count += 1
                heaviest[count - 1] = max(heaviest[count - 1], weights[at, _TOXIC])
                out[count - 1, 2] = token.end
    return count
