"""A text with its words cut and filtered. Each distinct run between spaces is worked out once."""

import re
from collections.abc import Iterator
from functools import lru_cache

from msgspec.structs import replace

from features.markup.rendered import Piece, Rendered
from features.recipe import Recipe
from models.papers.filters.tokenizers import TOKENIZERS
from models.papers.filters.words import KEPT_WORDS, word_filter

LONGEST_RUN = 64
"""A longer one stays as it is, which bounds the caches and the work for each character."""
CORRECTED_RUNS = 100
"""Autocorrect takes many milliseconds for a new word, so it sees only this much of a text."""

_RUN = re.compile(r"\S+|\n")


class _Runs:
    def __init__(self, recipe: Recipe) -> None:
        self._tokenize, self._filter = TOKENIZERS[recipe.tokenizer], word_filter(recipe)
        self._keeps_rest = recipe.tokenizer == "kernel"
        self.pieces = lru_cache(KEPT_WORDS)(self._pieces)
        self.text = lru_cache(KEPT_WORDS)(lambda run: "".join(p.text for p in self.pieces(run)))

    def _pieces(self, run: str) -> tuple[Piece, ...]:
        """What the run becomes, with a space after it."""
        if run == "\n":
            return (Piece(run, 0, 1),)
        pieces, done = [], 0
        for written, start, end, _ in self._tokenize(run):
            word = self._filter(written)
            if self._keeps_rest:
                same = word == written.lower()  # the kernel tells a name by its capital
                pieces += [
                    Piece(run[done:start], done, start),
                    Piece(written if same else word, start, end),
                ]
            else:
                pieces += [Piece(word, start, end), Piece(" ", end, end)]
            done = end
        if self._keeps_rest:
            pieces += [Piece(run[done:], done, len(run)), Piece(" ", len(run), len(run))]
        return tuple(pieces)


class Rewriter:
    def __init__(self, recipe: Recipe) -> None:
        self._early = _Runs(recipe)
        self._late = (
            _Runs(replace(recipe, autocorrect=False)) if recipe.autocorrect else self._early
        )

    def text(self, source: str) -> str:
        runs, early, late = _RUN.findall(source), self._early.text, self._late.text
        return "".join(
            [
                f"{run} "
                if len(run) > LONGEST_RUN
                else (early if n < CORRECTED_RUNS else late)(run)
                for n, run in enumerate(runs)
            ]
        )

    def rendered(self, source: str) -> Rendered:
        """The same text, and the way back to the source."""
        return Rendered(list(self._pieces(source)))

    def _pieces(self, source: str) -> Iterator[Piece]:
        for number, match in enumerate(_RUN.finditer(source)):
            run, (at, end) = match[0], match.span()
            if len(run) > LONGEST_RUN:
                yield from (Piece(run, at, end), Piece(" ", end, end))
            else:
                runs = self._early if number < CORRECTED_RUNS else self._late
                yield from (Piece(p.text, at + p.start, at + p.end) for p in runs.pieces(run))
