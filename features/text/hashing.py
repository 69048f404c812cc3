"""The one hash function behind words, n-grams and buckets."""

import numpy as np
from numpy.typing import NDArray

from features.compile import compiled

Chars = NDArray[np.uint32]
"""Text as code points."""

SEED = np.uint64(0xCBF29CE484222325)
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)


def to_chars(text: str) -> Chars:
    return np.array([text]).view(np.uint32)[: len(text)]  # NumPy keeps text as code points


@compiled
def mix(state: np.uint64, value: int | np.integer) -> np.uint64:
    state = (state ^ np.uint64(value)) * _MULTIPLIER
    return state ^ (state >> _HALF)


@compiled
def hash_chars(state: np.uint64, chars: Chars) -> np.uint64:
    for char in chars:
        state = mix(state, char)
    return state


@compiled
def below(hashed: np.uint64, limit: int) -> int:
    """A number from 0 up to `limit`, without a division."""
    return np.int64(((hashed >> _HALF) * np.uint64(limit)) >> _HALF)  # type: ignore[return-value]
