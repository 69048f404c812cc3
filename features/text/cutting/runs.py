"""A first, quick look at a text: where its words probably are, and which they probably are.

Each step is a loop of its own over the whole text, and starts fetching what the next one reads.
Word by word, most of the time would go on waiting for memory.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from features.compile import compiled
from features.compile.prefetch import prefetch
from features.text.cutting.source import Source, key_of
from features.text.hashing import below
from features.text.words.alphabet import LETTER
from features.text.words.vocabulary import Vocabulary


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
