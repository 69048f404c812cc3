"""Compiled dot products: from a reading and a weight table to each text's logits.

A row of the table has eight lanes: a weight for each of the six scores, the feature's mass, and
its weight in the span tagger. A run of tokens scores the sum of its weights over the root of its
mass: the dot product with its L2-normalised features.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from features.compile import compiled, entry_point
from features.compile.simd import (
    WIDTH,
    Matrix,
    broadcast,
    element,
    load,
    maximum,
    minimum,
    prefetch,
    sqrt,
    store,
)
from features.text.buckets import RESERVED, Buckets
from features.text.context import Contexts
from features.text.tokens import Tokens
from features.text.walk import Reading

MASS = 6
SPAN = 7
_AHEAD = 32  # rows that are being fetched while one is added


class Pooling(NamedTuple):
    """See `Recipe`."""

    window: int
    context: float
    leeway: float
    sure: float
    smoothing: float


class Scratch(NamedTuple):
    """Room for one text."""

    values: Matrix
    """Its tokens' weights without the echoes, after as many rows of zeros as a window has."""
    masses: NDArray[np.float32]
    """The same rows' masses side by side, with `WIDTH` to spare."""
    scales: Matrix
    """A row for each length of window."""


@entry_point
def sum_words(table: Matrix, buckets: Buckets, ends: NDArray[np.int64], out: Matrix) -> None:
    for word in range(len(ends) - 1):
        total = broadcast(0)
        for at in range(ends[word], ends[word + 1]):
            prefetch(table, buckets[min(at + _AHEAD, len(buckets) - 1)])
            total = total + load(table, buckets[at])
        store(out, word, total)


@entry_point
def weigh_tokens(
    table: Matrix, sums: Matrix, tokens: Tokens, contexts: Contexts, out: Matrix
) -> None:
    """All that each token adds: its slot's row of `sums`, and the weights of its contexts."""
    for at in range(len(tokens)):
        prefetch(sums, tokens[min(at + _AHEAD, len(tokens) - 1)].slot)
        store(out, at, load(sums, tokens[at].slot))
    buckets, owners = contexts
    for at in range(len(buckets)):
        prefetch(table, buckets[min(at + _AHEAD, len(buckets) - 1)])
        store(out, owners[at], load(out, owners[at]) + load(table, buckets[at]))


@compiled
def _scale(mass: Matrix, pooling: Pooling) -> Matrix:
    return broadcast(1) / sqrt(mass + broadcast(pooling.smoothing))  # type: ignore[no-any-return]


@compiled
def _worst_window(scratch: Scratch, end: int, pooling: Pooling) -> Matrix:
    """Roots are slow, so they are taken for the windows that end at eight tokens at once."""
    values, masses, scales = scratch
    worst = broadcast(-np.inf if end > pooling.window else 0.0)
    for first in range(pooling.window, end, WIDTH):
        mass = broadcast(0)
        for back in range(pooling.window):
            mass = mass + load(masses, first - back)
            store(scales, back, _scale(mass, pooling))
        for last in range(first, min(first + WIDTH, end)):
            total = broadcast(0)
            for back in range(pooling.window):
                total = total + load(values, last - back)
                worst = maximum(worst, total * broadcast(scales[back, last - first]))
    return worst  # type: ignore[no-any-return]


@compiled
def _blend(base: Matrix, worst: Matrix, whole: Matrix, pooling: Pooling) -> Matrix:
    """The worst window, moved towards the text as a whole."""
    zero, up = broadcast(0), broadcast(pooling.leeway)
    shift = (whole * _scale(broadcast(element(whole, MASS)), pooling) - worst) * broadcast(
        pooling.context
    )
    logits = base + worst
    down = minimum(up, maximum(zero, broadcast(pooling.sure) - logits))
    return logits + minimum(up, maximum(zero - down, shift))  # type: ignore[no-any-return]


@compiled
def _base(table: Matrix, reading: Reading, text: int) -> Matrix:
    """What the features of a text as a whole add."""
    base = broadcast(0)
    for at in range(2 * RESERVED):
        bucket = reading.whole_buckets[text, at]
        if bucket >= 0:
            base = base + broadcast(reading.whole_values[text, at % RESERVED]) * load(table, bucket)
    return base  # type: ignore[no-any-return]


@entry_point
def pool(
    table: Matrix,
    weights: Matrix,
    reading: Reading,
    pooling: Pooling,
    scratch: Scratch,
    out: Matrix,
) -> None:
    """`weights` has a row for each token."""
    for text in range(len(out)):
        end, whole = pooling.window, broadcast(0)
        for at in range(reading.token_ends[text], reading.token_ends[text + 1]):
            store(scratch.values, end, load(weights, at))
            scratch.masses[end] = weights[at, MASS]
            end += not reading.tokens[at].echo
        for at in range(pooling.window, end):
            whole = whole + load(scratch.values, at)
        worst = _worst_window(scratch, end, pooling)
        store(out, text, _blend(_base(table, reading, text), worst, whole, pooling))
