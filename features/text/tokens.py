"""A token is a stretch of a text, together with the vocabulary's slot for it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from features.compile import compiled
from features.text.hashing import Chars, mix, to_chars
from features.text.new_words import learn, learn_linked
from features.text.vocabulary import Vocabulary, Words, find

TOKEN = np.dtype(
    [
        ("slot", np.int32),
        ("start", np.int32),  # in its own text
        ("end", np.int32),
        ("opens", np.bool_),  # a sentence
        ("echo", np.bool_),  # see `context`
    ],
    align=True,
)
Tokens = NDArray[np.void]

# The manners in which a stretch of text is read. One that is joined may have gaps between letters.
MANNERS = 3
AS_WRITTEN, JOINED, IN_LINK = range(MANNERS)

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
def key_of(source: Source, start: int, end: int, manner: int) -> np.uint64:
    """Tells apart stretches of text, their communities, and the manner of reading them."""
    key = np.uint64(MANNERS * source.community + manner)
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


@compiled
def emit(
    words: Words, out: Tokens, count: int, slot: int, start: int, end: int, opens: bool
) -> int:
    for piece in range(slot, slot + words[slot].more + 1):
        token = out[count]
        token.slot, token.start, token.end = piece, start, end
        token.opens = opens and piece == slot
        count += 1
    return count


@compiled
def slot_of(vocabulary: Vocabulary, source: Source, start: int, end: int, manner: int) -> int:
    """The slot of a stretch of the text, which is filled if the stretch is new."""
    key, words = key_of(source, start, end, manner), vocabulary.words
    place = find(vocabulary.places, words, key)
    if not vocabulary.places[place]:
        slot = vocabulary.places[place] = vocabulary.used.slots
        if manner == IN_LINK:
            learn_linked(vocabulary, source.chars[start:end])
        else:
            learn(vocabulary, source.chars[start:end], manner == AS_WRITTEN)
        for piece in range(slot, vocabulary.used.slots):
            words[piece].community = source.community
        words[slot].key = key
    return np.int64(vocabulary.places[place])  # type: ignore[return-value]
