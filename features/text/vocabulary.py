"""The tokens seen so far, each worked out once. What a token means never depends on the others."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from features.compile import compiled
from features.text.alphabet import (
    CAPITAL,
    LONGEST_FOLD,
    MASK,
    Alphabet,
    Shape,
    copy,
    count_ascii,
    fold,
    latinise,
    squeeze,
    undo_leet,
)
from features.text.disguises import (
    NONE,
    Split,
    find_disguised,
    find_misspelled,
    holds_target,
    split_joined,
)
from features.text.hashing import SEED, Chars, below, hash_chars, mix
from features.text.lexicon import (
    AMBIGUOUS,
    ANONYMOUS,
    BAD,
    CLASS,
    COMMON,
    ENGLISH,
    FOREIGN,
    KNOWN,
    LONGEST_DISGUISE,
    NUMBER_CLASS,
    TARGET,
    Dictionary,
    look_up,
    target,
)

# Traits that a token has beside the dictionary's.
SHOUTED = 1 << 24
INITIAL = 1 << 25  # a single letter or digit
ABROAD = 1 << 26  # read as a word of another language
NO_WORD = 1 << 27  # its signs are punctuation after all

WORD = np.dtype(
    [
        ("key", np.uint64),  # of the token as written
        ("word", np.uint64),  # of what it means
        ("traits", np.uint32),
        ("letters", np.int32),
        ("capitals", np.uint16),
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
SLOTS_PER_CHAR = 4
SPELLING_PER_CHAR = 4 * LONGEST_FOLD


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
    disguises: bool


@compiled
def find(places: NDArray[np.int32], words: Words, key: np.uint64) -> int:
    """The place of the key in the index, or where it belongs."""
    place = below(key, len(places))
    while places[place] and words[places[place]].key != key:
        place = place + 1 if place + 1 < len(places) else 0
    return place


@compiled
def intern(
    vocabulary: Vocabulary, key: np.uint64, token: Chars, with_signs: bool, community: int
) -> int:
    """The token's slot. The key must tell apart all the other arguments."""
    place = find(vocabulary.places, vocabulary.words, key)
    if not vocabulary.places[place]:
        slot = vocabulary.places[place] = vocabulary.used.slots
        _learn(vocabulary, token, with_signs)
        for piece in range(slot, vocabulary.used.slots):
            vocabulary.words[piece].community = community
        vocabulary.words[slot].key = key
    return np.int64(vocabulary.places[place])  # type: ignore[return-value]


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
    return np.int64(words[slot].twin)  # type: ignore[return-value]


@compiled
def _add(vocabulary: Vocabulary, spelling: Chars, traits: int) -> None:
    word = vocabulary.words[vocabulary.used.slots]
    word.start = vocabulary.used.chars
    word.length = copy(spelling, vocabulary.spellings[word.start :])
    word.form = hash_chars(SEED, spelling)
    word.word = mix(SEED, traits & CLASS) if traits & ANONYMOUS else word.form
    word.traits = traits
    word.letters = word.capitals = word.more = word.twin = 0
    vocabulary.used.slots += 1
    vocabulary.used.chars += word.length


@compiled
def _learn(vocabulary: Vocabulary, token: Chars, with_signs: bool) -> None:
    """Fill the next slot, and for a joined word the slots after it."""
    slot = vocabulary.used.slots
    shape = fold(vocabulary.alphabet, token, with_signs, vocabulary.folded)
    spelling = vocabulary.folded[: shape.length]
    traits = look_up(vocabulary.dictionary.entries, spelling)
    # Digits with a unit or a series letter ("45s", "A55") are as much a number as "455" is.
    if shape.digits >= max(shape.letters, 1) and shape.switches < 2 and not shape.signs:
        _add(vocabulary, spelling, ANONYMOUS | NUMBER_CLASS)
    elif vocabulary.disguises and shape.letters:
        _learn_disguised(vocabulary, token, shape, traits)
    else:
        _add_as_written(vocabulary, spelling, shape, traits)
    word = vocabulary.words[slot]
    word.more = vocabulary.used.slots - slot - 1
    word.letters = shape.letters
    word.capitals = min(shape.capitals, 0xFFFF)
    if shape.capitals == shape.letters > 1:
        word.traits |= SHOUTED
    if shape.letters + shape.digits == 1 and not shape.signs:
        word.traits |= INITIAL


@compiled
def _add_as_written(vocabulary: Vocabulary, spelling: Chars, shape: Shape, traits: int) -> None:
    if traits & KNOWN:
        _add(vocabulary, spelling, traits)
    elif shape.signs:
        _add(vocabulary, spelling[:0], traits | NO_WORD)
    else:
        _add(vocabulary, spelling, traits | (FOREIGN if shape.alien else 0))


@compiled
def _learn_disguised(vocabulary: Vocabulary, token: Chars, shape: Shape, traits: int) -> None:
    spelling = vocabulary.folded[: shape.length]
    plain = vocabulary.plain
    latin = count_ascii(spelling)
    if latin == len(spelling):
        plain = plain[: copy(spelling, plain)]
    else:
        plain = plain[: latinise(vocabulary.alphabet, token, plain)]
    undo_leet(plain)
    plain = plain[: squeeze(plain, 2, plain)]
    stretched = len(plain) < len(spelling)
    # A word with accents, or wholly in another script, may be an honest one of another language.
    doubt = AMBIGUOUS if shape.alien and (latin == 0 or latin == len(spelling)) else 0

    if not plain.size or (traits & KNOWN and not stretched) or traits & CLASS:
        _add_as_written(vocabulary, spelling, shape, traits | (doubt if traits & BAD else 0))
    elif latin == 0:
        lookalike = look_up(vocabulary.dictionary.entries, plain)
        if lookalike & BAD:
            _add(vocabulary, plain, lookalike & ~ENGLISH | AMBIGUOUS)
        else:
            _add_as_written(vocabulary, spelling, shape, traits)
    else:
        odd = stretched or shape.digits + shape.signs > 0 or latin < len(spelling)
        titled = shape.capitals == 1 and vocabulary.alphabet.kinds[token[0]] & CAPITAL != 0
        slot = vocabulary.used.slots
        if _add_unmasked(vocabulary, plain, odd, titled and not odd, shape.signs > 0):
            if not odd:
                vocabulary.words[slot].form = hash_chars(SEED, plain)
        else:
            _add_as_written(vocabulary, plain if not shape.signs else spelling, shape, traits)


@compiled
def _add_unmasked(
    vocabulary: Vocabulary, plain: Chars, odd: bool, name: bool, signed: bool
) -> bool:
    """Add what an unknown word stands for, if anything. An `odd` one is surely no foreign word."""
    dictionary = vocabulary.dictionary
    if len(plain) > LONGEST_DISGUISE or plain[0] == MASK:
        return False
    traits = look_up(dictionary.entries, plain)
    if traits & CLASS or traits & COMMON:
        _add(vocabulary, plain, traits)
        return True
    number = NONE if name else find_disguised(dictionary, plain)
    if number != NONE:
        _add_target(vocabulary, number, odd)
        return True
    if traits & KNOWN:
        _add(vocabulary, plain, traits)
        return True
    if signed:  # more likely words with punctuation between them
        return False
    if holds_target(dictionary, plain) and split_joined(dictionary, plain, name, vocabulary.split):
        _add_pieces(vocabulary, plain, odd)
        return True
    number = NONE if name else find_misspelled(dictionary, plain)
    if number != NONE:
        _add_target(vocabulary, number, odd)
    return number != NONE


@compiled
def _guessed(traits: int, sure: bool) -> int:
    """A guess is no evidence of English, and gives way in a foreign text."""
    return traits if sure else traits & ~ENGLISH | (AMBIGUOUS if traits & BAD else 0)


@compiled
def _add_target(vocabulary: Vocabulary, number: int, sure: bool) -> None:
    wanted = target(vocabulary.dictionary, number)
    _add(vocabulary, wanted, _guessed(look_up(vocabulary.dictionary.entries, wanted), sure))


@compiled
def _add_pieces(vocabulary: Vocabulary, joined: Chars, sure: bool) -> None:
    ends, start = vocabulary.split.ends, 0
    while start < len(joined):
        piece = joined[start : ends[start]]
        traits = look_up(vocabulary.dictionary.entries, piece)
        if traits & (TARGET | COMMON) or len(piece) > 3:  # the rest is padding
            _add(vocabulary, piece, _guessed(traits, sure))
        start = ends[start]
