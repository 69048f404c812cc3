"""A text's sketch: enough to find and to recognise its near copies, and none of its words.

It starts with MinHash values, in each of which two texts agree about as often as they share words.
It ends with a set of 256 bits, in which each word sets one.

Letter case, accents, digits, punctuation, emoji and mentions do not count. In scripts without
spaces, each pair of neighbouring characters stands for a word.
"""

import unicodedata
from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from features.compile import compiled, entry_point

MINHASHES = 16
SKETCH_SIZE = MINHASHES + 256 // 32
FEWEST_WORDS = 5
FEWEST_LETTERS = 20
"""Many people write the same short text by chance. It gets a sketch of zeros."""
_MOST_CHARACTERS = 4000

_BREAK, _IGNORED, _MENTION = range(3)
_UNSPACED = 1 << 24
_UNSPACED_SCRIPTS = ((0x0E00, 0x0EFF), (0x1000, 0x109F), (0x1780, 0x17FF), (0x3040, 0x9FFF))
_MIX = np.uint64(0x9E3779B97F4A7C15)
_MULTIPLIERS = np.array([pow(0x2C1B3C6D, 3 + 7 * n, 2**32) for n in range(MINHASHES)], np.uint32)


def sketch(texts: Sequence[str]) -> NDArray[np.uint32]:
    texts = [text[:_MOST_CHARACTERS] for text in texts]
    characters = np.frombuffer("".join(texts).encode("utf-32-le"), np.uint32)
    ends = np.fromiter(map(len, texts), np.int64, len(texts)).cumsum()
    sketches = np.zeros((len(texts), SKETCH_SIZE), np.uint32)
    sketches[:, :MINHASHES] = 2**32 - 1
    _sketch_all(characters, ends, _letters(), _MULTIPLIERS, sketches)
    return sketches


def are_alike(ours: NDArray[np.uint32], theirs: NDArray[np.uint32]) -> NDArray[np.bool_]:
    """Of two sets of bits: whether each text has at most two words, or a fifth, of its own."""
    shared, only_ours, only_theirs = (
        np.bitwise_count(bits).sum(axis=-1, dtype=np.int64)
        for bits in (ours & theirs, ours & ~theirs, theirs & ~ours)
    )
    is_near = np.maximum(only_ours, only_theirs) <= np.maximum(2, shared // 4)
    alike: NDArray[np.bool_] = is_near & (shared >= FEWEST_WORDS)
    return alike


@cache
def _letters() -> NDArray[np.uint32]:
    """For each character of Unicode's first two planes, its plain letter or else its role."""
    table = np.array([_letter(chr(code)) for code in range(0x20000)], np.uint32)
    for first, last in _UNSPACED_SCRIPTS:
        part = table[first : last + 1]
        part[part > _MENTION] |= _UNSPACED
    return table


def _letter(character: str) -> int:
    if character.isalpha():
        plain = unicodedata.normalize("NFKD", character)[0]
        return ord((plain if plain.isascii() else character).lower()[0])
    if character in "'’_" or unicodedata.category(character) in ("Mn", "Mc", "Cf", "Nd"):
        return _IGNORED
    return _MENTION if character == "@" else _BREAK


@entry_point
def _sketch_all(
    characters: NDArray[np.uint32],
    ends: NDArray[np.int64],
    letters: NDArray[np.uint32],
    multipliers: NDArray[np.uint32],
    sketches: NDArray[np.uint32],
) -> None:
    at = 0
    for row in range(len(ends)):
        word = previous = np.uint64(0)
        words = total = length = 0
        in_mention = False
        for place in range(at, ends[row] + 1):
            code = characters[place] if place < ends[row] else np.uint32(0)
            letter = np.uint64(letters[code] if code < len(letters) else _BREAK)
            if letter == _IGNORED:
                continue
            if _MENTION < letter < _UNSPACED:
                if not in_mention:
                    word, length = (word ^ letter) * _MIX, length + 1
                previous = np.uint64(0)
                continue
            if letter >= _UNSPACED and previous:
                word, length = ((previous * _MIX) ^ letter) * _MIX, 3
            if length and _add_word(sketches, row, word, length, multipliers):
                words, total = words + 1, total + length
            word, length, in_mention = np.uint64(0), 0, letter == _MENTION
            previous = letter if letter >= _UNSPACED else np.uint64(0)
        if words < FEWEST_WORDS or total < FEWEST_LETTERS:
            for place in range(SKETCH_SIZE):
                sketches[row, place] = 0
        at = ends[row]


@compiled
def _add_word(
    sketches: NDArray[np.uint32],
    row: int,
    word: np.uint64,
    length: int,
    multipliers: NDArray[np.uint32],
) -> bool:
    """Says whether the text had no such word yet."""
    mixed = (word ^ (word >> np.uint64(29))) * _MIX
    # Long words tend to be rare, so they are made likelier to have the smallest value.
    favour = np.uint32(min(length // 2, 4))
    for place in range(MINHASHES):
        value = np.uint32(np.uint32(mixed >> np.uint64(16)) * multipliers[place]) >> favour
        sketches[row, place] = min(sketches[row, place], value)
    bit = np.int64(mixed >> np.uint64(56))
    is_new = not sketches[row, MINHASHES + (bit >> 5)] >> (bit & 31) & 1
    sketches[row, MINHASHES + (bit >> 5)] |= 1 << (bit & 31)
    return is_new
