"""Character n-grams that run from one word into the next. The kernel has those inside a word."""

import numpy as np
from numpy.typing import NDArray

from features.compile import compiled, entry_point
from features.text.buckets import GRAM_SEED, Buckets, Layout, add_copies, bucket
from features.text.context import Contexts
from features.text.hashing import Chars, hash_chars
from features.text.walk import Reading
from features.text.words.spelling import copy
from features.text.words.vocabulary import ABROAD, Words

_SPACE = ord(" ")


def with_grams_across_words(
    layout: Layout, words: Words, spellings: Chars, reading: Reading
) -> Reading:
    """Each n-gram joins the context of the token that it ends in."""
    tokens = len(reading.tokens)
    lengths = [n for n in range(layout.char_lengths.bit_length()) if layout.char_lengths >> n & 1]
    line = np.empty(words["length"][reading.tokens["slot"]].sum() + tokens + 1, np.uint32)
    grams = Contexts(*np.empty((2, 2 * sum(lengths) * tokens), np.int32))
    count = _add_grams(layout, words, spellings, reading, np.array(lengths, np.int64), line, grams)
    both = (np.append(old, new[:count]) for old, new in zip(reading.contexts, grams, strict=True))
    return reading._replace(contexts=Contexts(*both))


@compiled
def _add_crossing(
    layout: Layout, line: Chars, gap: int, length: int, foreign: bool, out: Buckets, count: int
) -> int:
    """The n-grams of `line` that have the space at `gap` strictly inside them."""
    for start in range(max(0, gap - length + 2), min(gap, len(line) - length + 1)):
        hashed = hash_chars(GRAM_SEED, line[start : start + length])
        out[count] = bucket(layout, hashed, foreign)
        count += 1
    return count


@entry_point
def _add_grams(
    layout: Layout,
    words: Words,
    spellings: Chars,
    reading: Reading,
    lengths: NDArray[np.int64],
    line: Chars,
    out: Contexts,
) -> int:
    count, line[0] = 0, _SPACE
    for text in range(len(reading.token_ends) - 1):
        end = 1
        for at in range(reading.token_ends[text], reading.token_ends[text + 1]):
            word, gap, first = words[reading.tokens[at].slot], end - 1, count
            end += copy(spellings[word.start : word.start + word.length], line[end:])
            line[end] = _SPACE
            end += 1
            foreign = word.traits & ABROAD != 0
            for length in lengths:
                count = _add_crossing(layout, line[:end], gap, length, foreign, out.buckets, count)
            count = add_copies(layout, word.community, out.buckets, first, count)
            out.tokens[first:count] = at
    return count
