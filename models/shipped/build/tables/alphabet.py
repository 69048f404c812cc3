"""The alphabet, from Unicode's properties, decompositions and list of confusables."""

import unicodedata
from functools import cache

import numpy as np
import regex
from anyascii import anyascii
from confusable_homoglyphs.confusables import confusables_data

from features.text.alphabet import (
    CAPITAL,
    CHAR_BITS,
    CODE_POINTS,
    DIGIT,
    FOLDED_PLANES,
    INVISIBLE,
    LETTER,
    LONGEST_FOLD,
    PUNCTUATION,
    SIGN,
    SOLITARY,
    STOP,
    Alphabet,
)
from features.text.scripts import ACCENT

_APOSTROPHES = "‘’ʼ´`"
_ACCENT = r"[\p{Script=Inherited}--\p{Block=Hiragana}]|[\u0483-\u0489\u0640\u093c]"
"""Also Arabic's stretching stroke and Devanagari's nukta, which writers often leave out."""
_VARIANTS = str.maketrans("\u0629\u0649\u06cc\u06a9\u0901", "\u0647\u064a\u064a\u0643\u0902")
"""Arabic, Persian and Devanagari letters that are typed for each other."""
_DECORATED = regex.compile(
    r"[\p{Script=Latin}\u24b6-\u24e9\U0001f130-\U0001f149\U0001f150-\U0001f169\U0001f170-\U0001f189]"
    r"|\p{Regional_Indicator}"
)

# The first pattern that matches decides.
_KINDS = (
    (rf"\p{{Default_Ignorable_Code_Point}}|\p{{Cf}}|\p{{Emoji_Modifier}}|{_ACCENT}", INVISIBLE),
    (r"[\n\r\v\f\x85\u2028\u2029]", STOP),
    (r"[\p{Cc}--\s]", INVISIBLE),
    (r"[!！]", SIGN | PUNCTUATION | STOP),
    (rf"[*@$#%|+'＊＠＄＃{_APOSTROPHES}]", SIGN | PUNCTUATION),
    (r"\p{Sentence_Terminal}|…", STOP | PUNCTUATION),
    (r"[\p{Script=Han}\p{Script=Hiragana}\p{Script=Katakana}]", SOLITARY),
    (r"\p{Nd}", LETTER | DIGIT),
    (r"\p{Uppercase}", LETTER | CAPITAL),
    (r"[\p{Alphabetic}\p{M}\p{Regional_Indicator}]", LETTER),
    (r"[\p{Extended_Pictographic}--[©®™]]", SOLITARY),
    (r"[\p{P}\p{S}]", PUNCTUATION),
)


def build_alphabet() -> Alphabet:
    everything = "".join(map(chr, range(CODE_POINTS)))
    kinds = np.zeros(CODE_POINTS, np.uint8)
    for pattern, kind in reversed(_KINDS):
        for run in regex.finditer(f"(?:{pattern})+", everything, regex.V1):
            kinds[run.start() : run.end()] = kind
    folds = np.zeros(FOLDED_PLANES, np.int64)
    look_alikes = np.zeros(FOLDED_PLANES, np.uint8)
    for code in np.flatnonzero(kinds[:FOLDED_PLANES] & (LETTER | SIGN | SOLITARY)).tolist():
        char = chr(code)
        folded = fold(char)
        if folded != char and 0 < len(folded) <= LONGEST_FOLD:
            folds[code] = sum(ord(part) << CHAR_BITS * at for at, part in enumerate(folded))
        if kinds[code] & LETTER and not folded.isascii():
            look_alikes[code] = ord(_look_alike(char) or _look_alike(folded) or "\0")
    return Alphabet(kinds, folds, look_alikes)


@cache
def fold(char: str) -> str:
    """A character in lower case, without accents or decoration."""
    if char in _APOSTROPHES:
        return "'"
    if unicodedata.name(char, "").startswith(
        "HANGUL"
    ):  # a syllable is a better unit than its parts
        return char
    plain = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", char).casefold())
    plain = unicodedata.normalize("NFC", regex.sub(rf"{_ACCENT}|\s", "", plain, flags=regex.V1))
    if not plain.isascii() and _DECORATED.match(char) and anyascii(char).isalpha():
        return str(anyascii(char)).lower()
    return plain.translate(_VARIANTS)


def spelling(word: str, *, accents: bool = False) -> str:
    """A word as the lexicon lists it. One listed with its `accents` matches only with them."""
    letters = [(char, fold(char)) for char in unicodedata.normalize("NFC", word)]
    marked = accents and all(folded.isascii() for _, folded in letters)
    return "".join(
        folded + chr(ACCENT) * (marked and len(folded) == 1 and not char.isascii() and char != "İ")
        for char, folded in letters
    )


def _look_alike(char: str) -> str | None:
    """Unicode lists "I" as "l", and small Cyrillic letters such as "т" only by their capitals."""
    for form in (char, char.upper()):
        for twin in confusables_data.get(form, ()):
            letter: str = twin["c"]
            if len(letter) == 1 and letter.isascii() and letter.isalpha():
                return "i" if letter == "l" and form.isupper() else letter.lower()
    return None
