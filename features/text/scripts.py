"""Rules for accents and for scripts other than Latin. Tokeniser 1 has none of them."""

from unicodedata import ucd_3_2_0  # frozen, so that a new Python changes no score

import numpy as np
from numpy.typing import NDArray

from features.compile import compiled
from features.text.alphabet import ASCII, INVISIBLE, Alphabet, fold
from features.text.hashing import SEED, Chars, below, mix
from features.text.lexicon import STEM, Dictionary, is_foreign_class, look_up_hash

ACCENT = 0x301
"""Follows each accented letter of a word that the lexicon lists with its accents."""

_DOTTED_I = ord("İ")  # the capital of a plain Turkish "i"
_LAST_COMPOSED = 0x30FF
_HANGUL, _LAST_HANGUL, _LEADS, _VOWELS, _TAILS = 0xAC00, 0xD7A3, 0x1100, 0x1161, 0x11A7
_LEAD_COUNT, _VOWEL_COUNT, _TAIL_COUNT = 19, 21, 28
_HEBREW, _LAST_BURMESE = 0x5D0, 0x109D  # Arabic, Thai and the scripts of India lie between
_CYRILLIC, _LAST_CYRILLIC = 0x430, 0x4FF
_CLITICS = tuple(map(ord, "وفبلاي"))  # the letters of "and", "so", "with", "for", "the" and "O"
_LONGEST_CLITICS = 3
_LONGEST_STEM = 12

_AS_CYRILLIC = np.arange(ASCII, dtype=np.uint32)
_AS_CYRILLIC[list(b"abcehkmnoprtuxy0346@")] = list(map(ord, "авсенкмпоргтихуозчба"))


def _compositions() -> tuple[NDArray[np.uint16], NDArray[np.uint8], NDArray[np.uint16]]:
    """A row number for each letter, a column number for each mark, and the table. 0 is none."""
    parts = ((code, ucd_3_2_0.decomposition(chr(code))) for code in range(_LAST_COMPOSED))
    pairs = [(code, *(int(p, 16) for p in to.split())) for code, to in parts if _is_pair(to)]
    composed, letters, marks = np.array(pairs).T
    rows, columns = np.zeros(_LAST_COMPOSED, np.uint16), np.zeros(_LAST_COMPOSED, np.uint8)
    for numbers, codes in ((rows, np.unique(letters)), (columns, np.unique(marks))):
        numbers[codes] = np.arange(len(codes)) + 1
    table = np.zeros((rows.max() + 1, columns.max() + 1), np.uint16)
    table[rows[letters], columns[marks]] = composed
    columns[_VOWELS : _TAILS + _TAIL_COUNT] = 1  # so that one look-up finds all that may compose
    return rows, columns, table


def _is_pair(decomposition: str) -> bool:
    return " " in decomposition and not decomposition.startswith("<")


_ROWS, _COLUMNS, _COMPOSED = _compositions()


@compiled
def _composed(letter: int, mark: int) -> int:
    """The one character for both, or 0."""
    lead, vowel, tail = letter - _LEADS, mark - _VOWELS, mark - _TAILS
    if 0 <= vowel < _VOWEL_COUNT and 0 <= lead < _LEAD_COUNT:
        return _HANGUL + (lead * _VOWEL_COUNT + vowel) * _TAIL_COUNT
    if vowel >= 0 and tail < _TAIL_COUNT:
        is_open = _HANGUL <= letter <= _LAST_HANGUL and (letter - _HANGUL) % _TAIL_COUNT == 0
        return letter + tail if is_open and tail > 0 else 0
    if max(letter, mark) >= _LAST_COMPOSED:
        return 0
    return np.int64(_COMPOSED[_ROWS[letter], _COLUMNS[mark]])  # type: ignore[return-value]


@compiled
def compose(kinds: NDArray[np.uint8], chars: Chars, origins: NDArray[np.int32]) -> int:
    """Join letters with their marks, in place, and give the new length.

    If it is shorter, `origins` has each character's old place, and then the old length.
    """
    marks = 0
    for char in chars:
        marks |= _COLUMNS[min(char, _LAST_COMPOSED - 1)]
    if not marks:
        return len(chars)
    length = letter = 0
    for at in range(len(chars)):
        char = np.int64(chars[at])
        both = _composed(np.int64(chars[letter]), char) if at else 0  # type: ignore[arg-type]
        if both:
            chars[letter] = both
        else:
            letter = letter if kinds[char] & INVISIBLE else length
            chars[length], origins[length] = char, at
            length += 1
    origins[length] = len(chars)
    for at in range(length, len(chars)):
        chars[at] = ord(" ")
    return length


@compiled
def with_accents(alphabet: Alphabet, token: Chars, out: Chars) -> int:
    """Spell a Latin word with `ACCENT` after each accented letter. Gives the length."""
    length = 0
    for at in range(len(token)):
        added = fold(alphabet, token[at : at + 1], False, out[length:]).length
        length += added
        if added == 1 and token[at] >= ASCII and token[at] != _DOTTED_I:
            out[length] = ACCENT
            length += 1
    return length


@compiled
def cyrillise(word: Chars) -> None:
    """In place: if most of the word is Cyrillic, so are the letters and digits that look it."""
    cyrillic = 0
    for char in word:
        cyrillic += _CYRILLIC <= char <= _LAST_CYRILLIC
    if 2 * cyrillic >= len(word):
        for at in range(len(word)):
            if word[at] < ASCII:
                word[at] = _AS_CYRILLIC[word[at]]


@compiled
def stem_traits(dictionary: Dictionary, word: Chars) -> int:
    """Those of a foreign `STEM` that begins the word, or follows its Arabic clitics; else 0."""
    for start in range(min(len(word), _LONGEST_CLITICS + 1)):
        hashed = SEED
        for char in word[start : start + _LONGEST_STEM]:
            hashed = mix(hashed, char)
            if dictionary.stems[below(hashed, len(dictionary.stems))]:
                traits = look_up_hash(dictionary.entries, hashed)
                if traits & STEM and is_foreign_class(traits):
                    return traits
        if np.int64(word[start]) not in _CLITICS:
            break
    return 0


@compiled
def gram_shortening(char: int) -> int:
    """By how much n-grams are shorter in this character's script, where each one says more."""
    if _HANGUL <= char <= _LAST_HANGUL:
        return 3
    return 1 if _HEBREW <= char <= _LAST_BURMESE else 0
