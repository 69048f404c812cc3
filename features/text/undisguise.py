"""Texts with their disguises undone and all else kept, for a model with a tokeniser of its own."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

import numpy as np

from features.markup.rendered import Piece, Rendered
from features.text.lexicon import ENGLISH, KNOWN, TARGET
from features.text.reader import Reader
from features.text.tokens import Tokens
from features.text.vocabulary import ABROAD, SHOUTED

_UNUSUAL = re.compile(r"[ -~]?[^ -~\n]+")
_STRUCK_THROUGH = "\u0332\u0334\u0335\u0336\u0337\u0338"
_EMOJI_JOINER = "\u200d"


def undisguise(reader: Reader, texts: Sequence[str]) -> list[Rendered]:
    """Turns "Y0u  i d i o t!" into "you  idiot!", and leaves "Déjà vu, Иван?" as it is.

    The results are in Unicode's form NFKC, without invisible characters.
    """
    return [
        Rendered(list(_pieces(reader, text, reading.tokens[first:last])))
        for rows, reading in reader.read(texts)
        for text, (first, last) in zip(texts[rows], pairwise(reading.token_ends), strict=True)
    ]


def _pieces(reader: Reader, text: str, tokens: Tokens) -> Iterator[Piece]:
    done = 0
    # The words of a token that was run together share its place.
    places = tokens[["start", "end", "slot"]].tolist()
    for (start, end), group in groupby(places, lambda token: token[:2]):
        if meant := _meant(reader, text[start:end], [slot for *_, slot in group]):
            yield from _normalised(text, done, start)
            yield Piece(meant, start, end)
            done = end
    yield from _normalised(text, done, len(text))


def _meant(reader: Reader, written: str, slots: list[int]) -> str | None:
    """What a token stands for, if it is a disguise."""
    meant = " ".join(map(reader.spelling, slots))
    if meant == written.lower().replace("’", "'"):
        return None
    traits = int(np.bitwise_or.reduce(reader.words["traits"][slots]))
    # Accents belong to many honest words, and other scripts to all that are not look-alikes.
    accented = any(unicodedata.combining(char) for char in unicodedata.normalize("NFD", written))
    needed = KNOWN if written.isascii() else TARGET if accented else TARGET | ENGLISH
    if traits & ABROAD or not traits & needed or not meant.isascii():
        return None
    return meant.upper() if traits & SHOUTED else meant


def _normalised(text: str, start: int, end: int) -> Iterator[Piece]:
    for found in _UNUSUAL.finditer(text, start, end):
        seen = unicodedata.normalize("NFKC", "".join(filter(_is_visible, found[0])))
        if seen != found[0]:
            yield Piece(text[start : found.start()], start, found.start())
            yield Piece(seen, *found.span())
            start = found.end()
    yield Piece(text[start:end], start, end)


def _is_visible(char: str) -> bool:
    hidden = unicodedata.category(char) in ("Cf", "Cc", "Cs") or char in _STRUCK_THROUGH
    return not hidden or char.isspace() or char == _EMOJI_JOINER
