"""Which language a text is in.

Most scripts belong to one language. For Latin, Cyrillic and Arabic script, a logistic regression
over hashed words and letter trigrams decides. `build.py` makes its weights from the word
frequencies of Robyn Speer's wordfreq (CC BY-SA 4.0).
"""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from features.compile import compiled, entry_point
from features.compile.simd import WIDTH, broadcast, load, prefetch, store
from features.text.hashing import SEED, Chars, below, mix, to_chars

LEARNED = tuple(
    "en ca cs da de es fi fr hr hu id is it lt lv nl no pl pt ro sk sl sv tl tr vi "
    "bg ru sr uk ar fa ur".split()
)
"""As many as fill whole pairs of vectors."""
_BY_SCRIPT = {
    "el": (0x370, 0x3FF), "hy": (0x530, 0x58F), "he": (0x5D0, 0x5FF), "hi": (0x900, 0x97F),
    "bn": (0x980, 0x9FF), "pa": (0xA00, 0xA7F), "gu": (0xA80, 0xAFF), "ta": (0xB80, 0xBFF),
    "te": (0xC00, 0xC7F), "kn": (0xC80, 0xCFF), "ml": (0xD00, 0xD7F), "si": (0xD80, 0xDFF),
    "th": (0xE00, 0xE7F), "lo": (0xE80, 0xEFF), "my": (0x1000, 0x109F), "ka": (0x10A0, 0x10FF),
    "am": (0x1200, 0x137F), "km": (0x1780, 0x17FF), "ja": (0x3041, 0x30FF), "zh": (0x4E00, 0x9FFF),
    "ko": (0xAC00, 0xD7A3),
}  # fmt: skip
LANGUAGES = (*LEARNED, *_BY_SCRIPT)
"""ISO 639-1 codes. A text in another language gets that of a similar one, or none."""

WEIGHTS = Path(__file__).with_name("weights.npz")
BUCKETS = 1 << 16
UNIT = 16
"""The weight that stands for one logit."""
MOST_FEATURES = 100

_LONGEST = 240  # characters that are looked at
_FEWEST_LETTERS = 8
_SCRIPT_WEIGHT = 3  # such texts often hold Latin names, and one of their letters says more
_MARGIN = 2.5 * UNIT  # by which the best language must lead
_COLUMNS, _UNKNOWN = len(LEARNED), len(LANGUAGES)
_JAPANESE, _CHINESE = LANGUAGES.index("ja"), LANGUAGES.index("zh")
_CODES = np.array([*LANGUAGES, None], object)
_SPACE, _AT, _SLASH, _H = map(ord, " @/h")
_IGNORED = 1


class Tables(NamedTuple):
    letters: NDArray[np.uint16]
    """By code point: the small letter, or the number of the script's language, or 0."""
    features: NDArray[np.int32]
    """Room for a text's buckets..."""
    scores: NDArray[np.float32]
    """...and for each language's score."""


def identify(texts: Sequence[str]) -> list[str | None]:
    """Each text's language, or `None` if it is too short or too mixed to tell."""
    starts = [text[:_LONGEST] for text in texts]
    lengths = np.fromiter(map(len, starts), np.int64, len(starts))
    found = np.empty_like(lengths)
    _identify(_weights(), new_tables(), to_chars(" ".join([*starts, " "])), lengths, found)
    return _CODES[found].tolist()  # type: ignore[no-any-return]


def new_tables() -> Tables:
    return Tables(_letters(), np.empty(2 * _LONGEST, np.int32), np.empty(_UNKNOWN, np.float32))


@cache
def _weights() -> NDArray[np.int8]:
    with np.load(WEIGHTS) as file:
        return file["weights"].ravel()  # type: ignore[no-any-return]


@cache
def _letters() -> NDArray[np.uint16]:
    letters = np.zeros(0x10000, np.uint16)
    for code in (*range(0x250), *range(0x400, 0x500), *range(0x620, 0x6D6), *range(0x1E00, 0x1F00)):
        letters[code] = ord(chr(code).lower()[0]) * chr(code).isalpha()
    letters[0x300:0x370] = letters[0x64B:0x660] = letters[0x640] = _IGNORED  # separate accents
    for language, (first, last) in _BY_SCRIPT.items():
        letters[first : last + 1] = LANGUAGES.index(language)
    letters[0x1100:0x1113] = LANGUAGES.index("ko")  # the first parts of decomposed syllables
    return letters


@compiled
def _address_end(text: Chars, start: int) -> int:
    """Where the link or @name at `start` ends; `start` if it is none."""
    end, found = start, text[start] == _AT
    while end < len(text) and _SPACE < text[end] < 0x80:
        found |= text[end] == _SLASH and end > start and text[end - 1] == _SLASH
        end += 1
    return end if found else start


@compiled
def read_features(tables: Tables, text: Chars) -> tuple[int, int]:
    """Gives the numbers of features and of their letters, and counts other letters in `scores`.

    The text ends with a space.
    """
    word, trigram, count, letters, at = SEED, 0, 0, 0, 0
    while at < len(text) and count < MOST_FEATURES:
        if not trigram and np.int64(text[at]) in (_AT, _H):
            at = _address_end(text, at)
        letter = np.int64(tables.letters[min(text[at], len(tables.letters) - 1)])
        at += 1
        if letter > _UNKNOWN:
            word, trigram = mix(word, letter), (trigram << 16 | int(letter)) & (1 << 48) - 1
            tables.features[count] = below(mix(SEED, trigram), BUCKETS)
            count, letters = count + 1, letters + 1
        elif letter != _IGNORED:
            tables.scores[letter] += 1
            if trigram:
                tables.features[count] = below(mix(SEED, trigram << 16), BUCKETS)
                tables.features[count + 1] = below(word, BUCKETS)
                word, trigram, count = SEED, 0, count + 2
    return count, letters


@compiled
def _leader(scores: NDArray[np.float32], first: int, end: int) -> tuple[int, float]:
    """The language with the highest score, and its lead."""
    best, top, second = first, scores[first], np.float32(-1e9)
    for language in range(first + 1, end):
        best = language if scores[language] > top else best
        top, second = max(top, scores[language]), max(second, min(top, scores[language]))
    return best, top - second


@compiled
def _language_of(weights: NDArray[np.int8], tables: Tables, text: Chars) -> int:
    scores = tables.scores
    for language in range(len(scores)):
        scores[language] = 0
    count, letters = read_features(tables, text)
    if 10 * scores[_JAPANESE] > scores[_CHINESE]:  # kana among ideographs
        scores[_JAPANESE] += scores[_CHINESE]
    best, _ = _leader(scores, _COLUMNS, _UNKNOWN)
    if scores[best] > 1 and _SCRIPT_WEIGHT * scores[best] > letters:
        return best
    if letters < _FEWEST_LETTERS:
        return _UNKNOWN
    for bucket in tables.features[:count]:
        prefetch(weights, bucket * _COLUMNS)
    for first in range(0, _COLUMNS, 2 * WIDTH):
        left = right = broadcast(0)  # two sums, so that neither waits for the other
        for bucket in tables.features[:count]:
            left = left + load(weights, bucket * _COLUMNS + first)
            right = right + load(weights, bucket * _COLUMNS + first + WIDTH)
        store(scores, first, left)
        store(scores, first + WIDTH, right)
    best, lead = _leader(scores, 0, _COLUMNS)
    return best if lead >= _MARGIN else _UNKNOWN


@entry_point
def _identify(
    weights: NDArray[np.int8],
    tables: Tables,
    chars: Chars,
    lengths: NDArray[np.int64],
    out: NDArray[np.int64],
) -> None:
    start = 0
    for text in range(len(lengths)):
        end = start + lengths[text] + 1
        out[text], start = _language_of(weights, tables, chars[start:end]), end
