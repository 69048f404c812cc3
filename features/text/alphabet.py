"""What each character is, and a token's normalised spelling: case, accents, width, leetspeak."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from features.compile import compiled
from features.text.hashing import Chars

# Kinds of character, as bits. One with none of them is a space.
LETTER = 1  # digits too, and the marks that scripts such as Devanagari spell with
CAPITAL = 2
DIGIT = 4
SIGN = 8  # punctuation that may stand inside a word: an apostrophe, a mask, or leetspeak
INVISIBLE = 16  # also accents that stand apart from their letter, and emoji modifiers
STOP = 32  # ends a sentence
PUNCTUATION = 64
SOLITARY = 128  # a word by itself: an emoji or an ideograph

CODE_POINTS = 0x110000
FOLDED_PLANES = 0x20000  # higher code points are spelled as they are
CHAR_BITS = 21
LONGEST_FOLD = 3


class Alphabet(NamedTuple):
    """Tables by code point. They travel in the model file, so Python's Unicode does not matter."""

    kinds: NDArray[np.uint8]
    folds: NDArray[np.int64]
    """Up to `LONGEST_FOLD` code points, packed from the low end; 0 for one that stays as it is."""
    look_alikes: NDArray[np.uint8]
    """The ASCII letter that another script's letter resembles, or 0."""


MASK = ord("*")
ASCII = 128

_LEET = np.arange(ASCII, dtype=np.uint32)
_LEET[[ord(char) for char in "01345789@$!|+#%"]] = [ord(char) for char in "oieastbgasiit**"]


class Shape(NamedTuple):
    """What a token is made of."""

    length: int
    """Of the spelling."""
    letters: int
    capitals: int
    digits: int
    signs: int
    alien: int
    """Letters that are not ASCII as written."""
    switches: int
    """Changes between digits and anything else."""


@compiled
def fold(alphabet: Alphabet, token: Chars, with_signs: bool, out: Chars) -> Shape:
    """Spell the token in lower case without accents, leaving out all that is no part of a word."""
    wanted = LETTER | SOLITARY | (SIGN if with_signs else 0)
    length = letters = capitals = digits = signs = alien = switches = 0
    after_digit = False
    for char in token:
        kind = alphabet.kinds[char]
        if not kind & wanted:
            continue
        digit = kind & DIGIT != 0
        switches += length > 0 and digit != after_digit
        after_digit = digit
        if digit:
            digits += 1
        elif kind & SIGN:
            signs += 1
        elif kind & LETTER:
            letters += 1
            capitals += kind & CAPITAL != 0
            alien += char >= ASCII
        packed = alphabet.folds[char] if char < FOLDED_PLANES else 0
        packed = packed or np.int64(char)
        while packed:
            out[length] = packed & ((1 << CHAR_BITS) - 1)
            packed >>= CHAR_BITS
            length += 1
    return Shape(length, letters, capitals, digits, signs, alien, switches)


@compiled
def latinise(alphabet: Alphabet, token: Chars, out: Chars) -> int:
    """Spell the token in the ASCII that it looks like. Gives the length, or 0 if there is none."""
    length = 0
    for char in token:
        if char >= FOLDED_PLANES or not alphabet.kinds[char] & (LETTER | SIGN):
            continue
        packed = np.int64(alphabet.look_alikes[char]) or alphabet.folds[char] or np.int64(char)
        while packed:
            out[length] = packed & ((1 << CHAR_BITS) - 1)
            if out[length] >= ASCII:
                return 0
            packed >>= CHAR_BITS
            length += 1
    return length


@compiled
def count_ascii(word: Chars) -> int:
    count = 0
    for char in word:
        count += char < ASCII
    return count


@compiled
def copy(word: Chars, out: Chars) -> int:
    for at in range(len(word)):
        out[at] = word[at]
    return len(word)


@compiled
def undo_leet(word: Chars) -> None:
    """In place, for an ASCII word. Every sign that hides a letter becomes `MASK`."""
    for at in range(len(word)):
        word[at] = _LEET[word[at]]


@compiled
def squeeze(word: Chars, keep: int, out: Chars) -> int:
    """Cut each run of three or more equal characters to `keep`. `out` may be `word`."""
    length = start = 0
    while start < len(word):
        char, end = word[start], start + 1
        while end < len(word) and word[end] == char:
            end += 1
        for _ in range(keep if end - start > 2 and char != MASK else end - start):
            out[length] = char
            length += 1
        start = end
    return length
