"""Cutting a run, which is what stands between spaces, into the words that filters see."""

import re
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

from features.markup.rendered import Piece
from models.papers.filters.words import KEPT_WORDS

Tokenizer = Callable[[str], tuple[Piece, ...]]

# Plain words and "e.g". Links, mentions and disguised words are left for the kernel to read.
_PLAIN_WORD = re.compile(
    r"(?<![\w@/*$])(?<!\w[.!'’])(?:(?:[^\W\d_]\.)+[^\W\d_]|[^\W\d_]++)(?![\w@/*$]|[.:!'’][\w/])"
)
_OPENING_OR_CLOSING = ("``", "''")


def plain_words(run: str) -> tuple[Piece, ...]:
    return tuple(Piece(match[0], *match.span()) for match in _PLAIN_WORD.finditer(run))


def whole_run(run: str) -> tuple[Piece, ...]:
    return (Piece(run, 0, len(run)),)


@lru_cache(KEPT_WORDS)
def nltk_words(run: str) -> tuple[Piece, ...]:
    """NLTK's word tokenizer. It sees one run at a time, so a final full stop always comes off."""
    pieces, end = [], 0
    for word in _nltk_tokenizer().tokenize(run):
        respelled = word in _OPENING_OR_CLOSING and not run.startswith(word, end)
        start, end = end, end + (1 if respelled else len(word))
        pieces.append(Piece(word, min(start, len(run) - 1), min(end, len(run))))
    return tuple(pieces)


@cache
def _nltk_tokenizer() -> Any:
    from nltk.tokenize import NLTKWordTokenizer

    return NLTKWordTokenizer()


TOKENIZERS: dict[str, Tokenizer] = {"kernel": plain_words, "spaces": whole_run, "nltk": nltk_words}
