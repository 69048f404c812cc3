"""The compiled search for phrases. Its cost depends on the text, and hardly on how many there are.

A text is searched as a row of *units*: once its words as written, once what they stand for, and
once its characters. From each unit on, the search hashes one more unit for as long as some phrase
begins that way.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from features.compile import compiled, entry_point
from features.text.alphabet import (
    CAPITAL,
    CHAR_BITS,
    FOLDED_PLANES,
    INVISIBLE,
    LETTER,
    STOP,
    Alphabet,
)
from features.text.hashing import SEED, Chars, below, mix
from features.text.lexicon import ANONYMOUS, look_up_hash
from features.text.scripts import compose
from features.text.tokens import Tokens
from features.text.vocabulary import Words
from features.text.walk import Reading

UNIT = np.dtype(
    [
        ("value", np.uint64),
        ("start", np.int32),
        ("end", np.int32),
        ("is_edge", np.bool_),  # a phrase may begin here, and one may end just before
        ("is_shared", np.bool_),  # it has the same place as the unit before
    ],
    align=True,
)
HIT = np.dtype([(name, np.int64) for name in ("text", "phrase", "start", "end")])
Units = NDArray[np.void]

_SPACE, _HASH, _APOSTROPHE = map(ord, " #'")
_WIDE, _LAST_WIDE = ord("！"), ord("～")

_SPACED, _UNSPACED, _MARK = range(3)
SCRIPTS = np.zeros(0xD7A5, np.uint8)
"""Thai, Lao, Burmese and Khmer have no spaces between words, and Korean none before endings."""
for _first, _last in ((0xE01, 0xEFF), (0x1000, 0x109F), (0x1780, 0x17FF), (0xAC00, 0xD7A3)):
    SCRIPTS[_first : _last + 1] = _UNSPACED
for _first, _last in ((0xE30, 0xE3A), (0xE47, 0xE4E), (0xEB0, 0xEBC), (0xEC8, 0xECD)):
    SCRIPTS[_first : _last + 1] = _MARK  # vowels and tones, which belong to the letter before
SCRIPTS[0x102B:0x103F] = SCRIPTS[0x17B6:0x17D4] = _MARK


class Index(NamedTuple):
    beginnings: NDArray[np.uint8]
    """A bit for the hash of each beginning of a phrase."""
    hashes: NDArray[np.uint64]
    """Of whole phrases, in order."""
    groups: NDArray[np.int32]
    """Those from `groups[i]` up to `groups[i + 1]` have the top bits i."""
    phrases: NDArray[np.int64]
    """Each hash's phrase."""
    allowed: int
    """Phrases below this number are allowed ones."""


class Texts(NamedTuple):
    """A batch, and room for the work on one of its texts."""

    chars: Chars
    lengths: NDArray[np.int64]
    origins: NDArray[np.int32]
    units: Units


@compiled
def _word_units(words: Words, tokens: Tokens, meant: bool, out: Units) -> bool:
    """Says whether any word is in disguise."""
    disguised = False
    for at in range(len(tokens)):
        word, unit = words[tokens[at].slot], out[at]
        differs = (word.word != word.form) & (word.traits & ANONYMOUS == 0)
        unit.value = word.word if meant and differs else word.form
        unit.start, unit.end, unit.is_edge = tokens[at].start, tokens[at].end, True
        unit.is_shared = at > 0 and tokens[at - 1].start == unit.start
        disguised |= differs
    return disguised


@compiled
def _char_units(alphabet: Alphabet, text: Chars, origins: NDArray[np.int32], out: Units) -> int:
    """The normalised characters, with one space for each gap. Gives their number."""
    kinds, length = alphabet.kinds, compose(alphabet.kinds, text, origins)
    count = before = script_before = 0
    in_hashtag = False
    for at in range(length):
        char = np.int64(text[at])
        kind, script = np.int64(kinds[char]), SCRIPTS[min(char, len(SCRIPTS) - 1)]  # type: ignore[call-overload]
        if kind & INVISIBLE or not (kind | before) & ~STOP:
            continue
        packed = (alphabet.folds[char] if char < FOLDED_PLANES else 0) or char
        if not kind & ~STOP:
            packed = _SPACE
        elif _WIDE <= packed <= _LAST_WIDE:
            packed -= _WIDE - _SPACE - 1
        elif packed == _APOSTROPHE and before & LETTER and at + 1 < length:
            kind |= kinds[text[at + 1]] & LETTER  # "can't" does not hold "can"
        is_edge = not kind & before & LETTER or (in_hashtag and kind & ~before & CAPITAL != 0)
        is_edge = script != _MARK and (is_edge or script | script_before != _SPACED)
        in_hashtag = packed == _HASH or (in_hashtag and kind & LETTER != 0)
        while packed:
            unit = out[count]
            unit.value, unit.is_edge, unit.is_shared = packed & (1 << CHAR_BITS) - 1, is_edge, False
            unit.start, unit.end = (
                (origins[at], origins[at + 1])
                if length < len(text)
                else (np.int32(at), np.int32(at + 1))
            )
            packed, count, is_edge = packed >> CHAR_BITS, count + 1, False
        before, script_before = kind, script  # type: ignore[assignment]
    return count


@compiled
def _bit(beginnings: NDArray[np.uint8], hashed: np.uint64) -> tuple[int, int]:
    place = below(hashed, 8 * len(beginnings))
    return place >> 3, 1 << (place & 7)


@compiled
def _search(
    index: Index, units: Units, text: int, exact: bool, out: NDArray[np.void], count: int
) -> int:
    """Gives the new count of hits, and writes those that there is room for."""
    for first in range(len(units)):
        hashed = SEED
        for last in range(first, len(units) if units[first].is_edge else first):
            hashed = mix(hashed, units[last].value)
            byte, bit = _bit(index.beginnings, hashed)
            if not index.beginnings[byte] & bit:
                break
            goes_on = last + 1 < len(units)
            if goes_on and not units[last + 1].is_edge:
                continue
            # Words that were run together share one place, which must not be excused for some.
            is_part = units[first].is_shared or (goes_on and units[last + 1].is_shared)
            group = below(hashed, len(index.groups) - 1)
            for at in range(index.groups[group], index.groups[group + 1]):
                if index.hashes[at] == hashed and (
                    index.phrases[at] >= index.allowed or (exact and not is_part)
                ):
                    if count < len(out):
                        hit = out[count]
                        hit.text, hit.phrase = text, index.phrases[at]
                        hit.start, hit.end = units[first].start, units[last].end
                    count += 1
    return count


@entry_point
def find_phrases(
    index: Index,
    alphabet: Alphabet,
    words: Words,
    reading: Reading,
    texts: Texts,
    out: NDArray[np.void],
) -> int:
    """Count the hits, and write as many as there is room for. One may be found more than once."""
    count = start = 0
    for text in range(len(texts.lengths)):
        tokens = reading.tokens[reading.token_ends[text] : reading.token_ends[text + 1]]
        for meant in (False, True):
            disguised = _word_units(words, tokens, meant, texts.units)
            count = _search(index, texts.units[: len(tokens)], text, not meant, out, count)
            if not disguised:
                break
        end = start + texts.lengths[text]
        found = _char_units(alphabet, texts.chars[start:end], texts.origins, texts.units)
        count = _search(index, texts.units[:found], text, True, out, count)
        start = end + 1
    return count


@compiled
def _enter(beginnings: NDArray[np.uint8], units: Units) -> np.uint64:
    hashed = SEED
    for unit in units:
        hashed = mix(hashed, unit.value)
        byte, bit = _bit(beginnings, hashed)
        beginnings[byte] |= bit
    return hashed


@entry_point
def enter_words(
    beginnings: NDArray[np.uint8],
    words: Words,
    reading: Reading,
    units: Units,
    out: NDArray[np.uint64],
) -> None:
    """Enter phrases by their words, and write their hashes."""
    for text in range(len(out)):
        tokens = reading.tokens[reading.token_ends[text] : reading.token_ends[text + 1]]
        _word_units(words, tokens, False, units)
        out[text] = _enter(beginnings, units[: len(tokens)])


@entry_point
def enter_chars(
    beginnings: NDArray[np.uint8],
    alphabet: Alphabet,
    entries: NDArray[np.uint64],
    texts: Texts,
    out: NDArray[np.uint64],
    traits: NDArray[np.int64],
) -> None:
    """Enter phrases by their characters. Writes their hashes, and the lexicon's traits for each."""
    start = 0
    for text in range(len(out)):
        end = start + texts.lengths[text]
        found = _char_units(alphabet, texts.chars[start:end], texts.origins, texts.units)
        out[text], start = _enter(beginnings, texts.units[:found]), end + 1
        traits[text] = look_up_hash(entries, out[text])
