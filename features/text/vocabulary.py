"""The tokens seen so far, each worked out once. What a token means never depends on the others."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from features.compile import compiled
from features.text.alphabet import (
    LONGEST_FOLD,
    Alphabet,
    copy,
)
from features.text.disguises import (
    Split,
)
from features.text.hashing import SEED, Chars, below, hash_chars, mix
from features.text.lexicon import (
    AMBIGUOUS,
    ANONYMOUS,
    BAD,
    CLASS,
    ENGLISH,
    FOREIGN,
    TARGET,
    Dictionary,
    is_foreign_class,
    look_up_hash,
)
from features.text.versions import Tokeniser

# Traits that a token has beside the dictionary's.
SHOUTED = 1 << 24
INITIAL = 1 << 25  # a single letter or digit
ABROAD = 1 << 26  # read as a word of another language
NO_WORD = 1 << 27  # its signs are punctuation after all
LINKED = 1 << 28  # part of a link

_MEANING = CLASS | BAD | TARGET


WORD = np.dtype(
    [
        ("key", np.uint64),  # of the token as written
        ("word", np.uint64),  # of what it means
        ("traits", np.uint32),
        ("letters", np.int32),
        ("capitals", np.uint16),
        ("shortening", np.uint16),  # of its character n-grams
        ("more", np.uint16),  # a joined word goes on in this many further slots
        ("twin", np.int32),  # its slot as a word of another language, once it has one
        ("form", np.uint64),  # of its spelling, before any guess at a disguise
        ("community", np.uint32),
        ("start", np.int32),  # in `spellings`
        ("length", np.int32),
    ],
    align=True,
)
Words = NDArray[np.void]
USED = np.dtype([("slots", np.int64), ("chars", np.int64)])  # of `words` and of `spellings`

# The most that a character of text can add to the vocabulary.
SLOTS_PER_CHAR = 6
SPELLING_PER_CHAR = 6 * LONGEST_FOLD


class Vocabulary(NamedTuple):
    places: NDArray[np.int32]
    """Slots by key, in open addressing. Slot 0 is never used, and marks a free place."""
    words: Words
    spellings: Chars
    used: Any
    """A record of the type `USED`."""
    folded: Chars
    """Room for a new token's spelling..."""
    plain: Chars
    """...for the same without look-alikes and leetspeak..."""
    split: Split
    """...and for splitting it."""
    alphabet: Alphabet
    dictionary: Dictionary
    tokeniser: Tokeniser
    disguises: bool
    languages: bool


@compiled
def find(places: NDArray[np.int32], words: Words, key: np.uint64) -> int:
    """The place of the key in the index, or where it belongs."""
    place = below(key, len(places))
    while places[place] and words[places[place]].key != key:
        place = place + 1 if place + 1 < len(places) else 0
    return place


@compiled
def abroad(vocabulary: Vocabulary, slot: int) -> int:
    """The slot of the same token as a word of another language."""
    words = vocabulary.words
    if not words[slot].twin:
        twin = words[slot].twin = vocabulary.used.slots
        vocabulary.used.slots += 1
        words[twin] = words[slot]
        words[twin].word = words[slot].form
        words[twin].traits = ABROAD | words[slot].traits & (SHOUTED | ENGLISH | FOREIGN)
        if vocabulary.tokeniser.multilingual:
            listed = look_up_hash(vocabulary.dictionary.entries, words[slot].form)
            if is_foreign_class(listed):
                words[twin].traits |= listed & _MEANING
    return np.int64(words[slot].twin)  # type: ignore[return-value]


@compiled
def _at_home_or_abroad(traits: int) -> int:
    """A plainly foreign word has the same weights in any text. "Con" is rude only among French."""
    if not traits & FOREIGN:
        return traits
    return (
        traits & ~_MEANING if is_foreign_class(traits) and traits & AMBIGUOUS else traits | ABROAD
    )


@compiled
def add_word(vocabulary: Vocabulary, spelling: Chars, traits: int) -> None:
    word = vocabulary.words[vocabulary.used.slots]
    word.start = vocabulary.used.chars
    word.length = copy(spelling, vocabulary.spellings[word.start :])
    word.form = hash_chars(SEED, spelling)
    word.word = mix(SEED, traits & CLASS) if traits & ANONYMOUS else word.form
    word.traits = (
        _at_home_or_abroad(traits)
        if vocabulary.tokeniser.multilingual and vocabulary.languages
        else traits
    )
    word.letters = word.capitals = word.more = word.twin = word.shortening = 0
    vocabulary.used.slots += 1
    vocabulary.used.chars += word.length
