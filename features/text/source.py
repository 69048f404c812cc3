"""A text as the kernel holds it, and a first, quick look at where its words probably are."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from features.compile import compiled
from features.compile.simd import prefetch
from features.text.alphabet import LETTER
from features.text.hashing import Chars, below, mix, to_chars
from features.text.vocabulary import Vocabulary

_BLOCK = 16  # characters hashed at once: few words are longer, so the loop's end is predictable

Salts = NDArray[np.uint32]


class Source(NamedTuple):
    chars: Chars
    padded: Chars
    """The same, followed by a space and by enough else that a block can start anywhere."""
    salts: Salts
    community: int
    skip_links: bool


def pad(texts: Sequence[str]) -> Chars:
    """The texts with a space after each, and padding after the last."""
    return to_chars(" ".join([*texts, " " * _BLOCK]))


def new_salts() -> Salts:
    """Secret, so that nobody can craft a token that takes another's slot. No result depends on it.

    For each size of block, two rows: a factor for each of its characters, and then zeros.
    """
    random = np.random.default_rng()
    factors = random.integers(2**32, size=(2, _BLOCK + 1, _BLOCK), dtype=np.uint32)
    return np.tril(factors, -1).swapaxes(0, 1).ravel()


@compiled
def key_of(source: Source, start: int, end: int, joined: bool) -> np.uint64:
    """Tells apart stretches of text, their communities, and whether they are read as `joined`."""
    key = np.uint64(2 * source.community + joined)
    while True:
        row = 2 * _BLOCK * min(end - start, _BLOCK)
        low = high = np.uint32(0)  # two sums of 32 bits are vectorised; one of 64 is not
        for at in range(_BLOCK):
            char = source.padded[start + at]
            low = np.uint32(low + source.salts[row + at] * char)
            high = np.uint32(high + source.salts[row + _BLOCK + at] * char)
        key, start = mix(key, np.uint64(high) << 32 | low), start + _BLOCK
        if start >= end:
            return key


class Runs(NamedTuple):
    """A text cut at each character that is no letter. A run may be empty."""

    ends: NDArray[np.int64]
    keys: NDArray[np.uint64]
    slots: NDArray[np.int32]
    """The first that the vocabulary would try for each key. It may hold another word."""


@compiled
def find_runs(vocabulary: Vocabulary, source: Source, out: Runs) -> int:
    """Write the runs, and give their number."""
    kinds, places, (ends, keys, slots) = vocabulary.alphabet.kinds, vocabulary.places, out
    count = 0
    for at in range(len(source.chars)):
        ends[count] = at
        count += not kinds[source.chars[at]] & LETTER
    ends[count], count = len(source.chars), count + 1

    start = 0
    for run in range(count):
        keys[run], start = key_of(source, start, ends[run], False), ends[run] + 1
    for run in range(count):
        prefetch(places, below(keys[run], len(places)))
    for run in range(count):
        slots[run] = places[below(keys[run], len(places))]
        prefetch(vocabulary.words, slots[run])
    return count
