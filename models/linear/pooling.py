"""Compiled dot products: from a reading and a weight table to each text's logits.

A run of tokens scores the dot product of the weights with its L2-normalised features. Each feature
has a *mass*, which is what it adds to the squared norm, so that dot product is the sum of the
weights, divided by the square root of the sum of the masses.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from features.compile import compiled, entry_point
from features.compile.simd import (
    WIDTH,
    Matrix,
    broadcast,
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

MASS, TAG = range(2)
_AHEAD = 32  # rows that are being fetched while one is added


class Block(NamedTuple):
    """The weights of `WIDTH` scores, for each bucket, word or token."""

    values: Matrix
    stride: int
    """Item i has the row `i * stride`."""
    extras: NDArray[np.float32]
    """Each item's `MASS`, and its weight in the span tagger at `TAG`."""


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


@compiled
def _fetch(block: Block, item: int) -> None:
    prefetch(block.values, item * block.stride)
    prefetch(block.extras, item)


@entry_point
def sum_words(
    table: Block, buckets: Buckets, ends: NDArray[np.int64], first: int, out: Block
) -> None:
    """Fill `out` from the slot `first` on."""
    for word in range(len(ends) - 1):
        total, mass, tag = broadcast(0), np.float32(0), np.float32(0)
        for at in range(ends[word], ends[word + 1]):
            _fetch(table, buckets[min(at + _AHEAD, len(buckets) - 1)])
            total = total + load(table.values, buckets[at] * table.stride)
            mass += table.extras[buckets[at], MASS]
            tag += table.extras[buckets[at], TAG]
        store(out.values, first + word, total)
        out.extras[first + word, MASS], out.extras[first + word, TAG] = mass, tag


@entry_point
def weigh_tokens(
    table: Block, words: Block, tokens: Tokens, contexts: Contexts, out: Block
) -> None:
    """All that each token adds: the sum for its word, and the weights of its contexts."""
    for at in range(len(tokens)):
        _fetch(words, tokens[min(at + _AHEAD, len(tokens) - 1)].slot)
        slot = tokens[at].slot
        store(out.values, at, load(words.values, slot))
        out.extras[at, MASS], out.extras[at, TAG] = (
            words.extras[slot, MASS],
            words.extras[slot, TAG],
        )
    buckets, owners = contexts
    for at in range(len(buckets)):
        _fetch(table, buckets[min(at + _AHEAD, len(buckets) - 1)])
        bucket, owner = buckets[at], owners[at]
        store(
            out.values, owner, load(out.values, owner) + load(table.values, bucket * table.stride)
        )
        out.extras[owner, MASS] += table.extras[bucket, MASS]
        out.extras[owner, TAG] += table.extras[bucket, TAG]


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
    shift = (whole - worst) * broadcast(pooling.context)
    logits = base + worst
    down = minimum(up, maximum(zero, broadcast(pooling.sure) - logits))
    return logits + minimum(up, maximum(zero - down, shift))  # type: ignore[no-any-return]


@compiled
def _base(table: Block, reading: Reading, text: int) -> Matrix:
    """What the features of a text as a whole add."""
    base = broadcast(0)
    for at in range(2 * RESERVED):
        bucket = reading.whole_buckets[text, at]
        if bucket >= 0:
            base = base + broadcast(reading.whole_values[text, at % RESERVED]) * load(
                table.values, bucket * table.stride
            )
    return base  # type: ignore[no-any-return]


@entry_point
def pool(
    table: Block, tokens: Block, reading: Reading, pooling: Pooling, scratch: Scratch, out: Matrix
) -> None:
    """Write each text's logits, from the weights of its `tokens`."""
    for text in range(len(out)):
        end, total, mass = pooling.window, broadcast(0), np.float32(0)
        for at in range(reading.token_ends[text], reading.token_ends[text + 1]):
            store(scratch.values, end, load(tokens.values, at))
            scratch.masses[end] = tokens.extras[at, MASS]
            end += not reading.tokens[at].echo
        for at in range(pooling.window, end):
            total = total + load(scratch.values, at)
            mass += scratch.masses[at]
        worst, whole = (
            _worst_window(scratch, end, pooling),
            total * _scale(broadcast(mass), pooling),
        )
        store(out, text, _blend(_base(table, reading, text), worst, whole, pooling))
