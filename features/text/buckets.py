"""Which rows of the weight table a feature uses.

The table has three regions of equal size: English; other languages; and the communities' own
copies of every feature (FEDA). The first rows hold the features of a text as a whole.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from features.compile import compiled, entry_point
from features.text.hashing import SEED, Chars, below, mix
from features.text.lexicon import ANONYMOUS, BAD, CLASS
from features.text.vocabulary import ABROAD, LINKED, Words

REGIONS = 3
WHOLE_TEXT = ("bias", "punctuation", "capitalised words", "capital letters", "bad words")
RESERVED = len(WHOLE_TEXT)

# Seeds that keep the kinds of feature apart.
_SEEDS = [SEED + np.uint64(kind << 32) for kind in range(1, 9)]
WORD_SEED, CLASS_SEED, GRAM_SEED, SEQUENCE_SEED, PAIR_SEED, COPY_SEED = _SEEDS[:6]
BAD_GRAM_SEED, LINK_GRAM_SEED = _SEEDS[6:]
BAD_CLASS_COUNT = 3
"""A bad word's class counts this often, so that a rare one scores much as a frequent one does."""
_EDGE = ord(" ")

Buckets = NDArray[np.int32]


class Layout(NamedTuple):
    """The part of a recipe that the kernel needs."""

    region: int
    char_lengths: int
    """Bit n is set for character n-grams."""
    word_ngrams: int
    classes: bool


@compiled
def bucket(layout: Layout, hashed: np.uint64, foreign: bool) -> int:
    if foreign:
        return layout.region + below(hashed, layout.region)
    return RESERVED + below(hashed, layout.region - RESERVED)


@compiled
def add_copies(layout: Layout, community: int, out: Buckets, start: int, end: int) -> int:
    """Follow `out[start:end]` with the community's copies, if there is one. Gives the new end."""
    if not community:
        return end
    seed = mix(COPY_SEED, community)
    for at in range(start, end):
        out[end + at - start] = 2 * layout.region + below(mix(seed, out[at]), layout.region)
    return 2 * end - start


@compiled
def _add_grams(layout: Layout, word: Any, spelling: Chars, out: Buckets, count: int) -> int:
    """The n-grams of the word with a space on either side."""
    seed, foreign = GRAM_SEED, word.traits & ABROAD != 0
    if word.traits & LINKED:
        seed = LINK_GRAM_SEED
    elif layout.classes and word.traits & BAD and not foreign:
        seed = BAD_GRAM_SEED  # shared among bad words only, not with "bitcoin" and "mustard"
    for start in range(-1, len(spelling) + 1):
        hashed, lengths, at = seed, layout.char_lengths >> 1 + word.shortening, start
        while lengths and at <= len(spelling):
            hashed = mix(hashed, spelling[at] if 0 <= at < len(spelling) else _EDGE)
            if lengths & 1:
                out[count] = bucket(layout, hashed, foreign)
                count += 1
            lengths >>= 1
            at += 1
    return count


@entry_point
def word_buckets(
    layout: Layout, words: Words, spellings: Chars, out: Buckets, ends: NDArray[np.int64]
) -> None:
    """Write the words' buckets one word after the other, and where each word's end."""
    count = 0
    for number in range(len(words)):
        word, start = words[number], count
        foreign = word.traits & ABROAD != 0
        if layout.classes and word.traits & CLASS:
            for _ in range(BAD_CLASS_COUNT if word.traits & BAD else 1):
                out[count] = bucket(layout, mix(CLASS_SEED, word.traits & CLASS), False)
                count += 1
        if word.length and not word.traits & ANONYMOUS:
            out[count] = bucket(layout, mix(WORD_SEED, word.word), foreign)
            spelling = spellings[word.start : word.start + word.length]
            count = _add_grams(layout, word, spelling, out, count + 1)
        count = ends[number] = add_copies(layout, word.community, out, start, count)
