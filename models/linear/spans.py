"""Spans from the linear weights: the words that made a comment's score."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from features.compile import entry_point
from features.compile.lanes import Table
from features.markup.rendered import Span
from features.text.cutting.tokens import Tokens
from models.linear.pooling import SPAN
from models.linear.weights import Scorer

_TOXIC = 0
_NEARLY_WORST = 0.7
_WIDEST_GAP = 2


def find_spans(
    scorer: Scorer, texts: Sequence[str], communities: Sequence[int] | None
) -> list[list[Span]]:
    spans: list[list[Span]] = []
    for tokens, ends, weights in scorer.weighed_tokens(texts, communities):
        first = len(spans)
        spans += ([] for _ in range(len(ends) - 1))
        found = np.empty((len(tokens), 3), np.int64)
        count = _mark(tokens, ends, weights, scorer.table[0, SPAN], found)
        for text, start, end in found[:count].tolist():
            spans[first + text].append((start, end))
    return spans


def merge(spans: Iterable[Span]) -> list[Span]:
    """In order, with those that overlap made one."""
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            start, end = merged[-1][0], max(end, merged.pop()[1])
        merged.append((start, end))
    return merged


@entry_point
def _mark(
    tokens: Tokens, ends: NDArray[np.int32], weights: Table, bias: float, out: NDArray[np.int64]
) -> int:
    """Write (text, start, end) for the words that the tagger's lane marks, neighbours joined.

    Where it marks none, or the model has no tagger, take those that add most to `toxic`.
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
                    count += 1
                out[count - 1, 2] = token.end
    return count
