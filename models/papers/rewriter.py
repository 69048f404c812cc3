"""A text with its words cut and filtered. Each distinct run between spaces is worked out once."""

import re
import tomllib
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path

from msgspec.structs import replace

from features.markup.rendered import Piece, Rendered
from models.papers.filters import (
    KEPT_WORDS,
    SHORTEST_VARIANT,
    TOKENIZERS,
    merged,
    plain_words,
    word_filter,
)
from models.papers.recipe import Memory, PaperRecipe
from models.papers.resources import fingerprints

LONGEST_RUN = 64
"""A longer one stays as it is, which bounds the caches and the work for each character."""
CORRECTED_RUNS = 100
"""Autocorrect takes many milliseconds for a new word, so it sees only this much of a text."""

_RUN = re.compile(r"\S+|\n")


class _Runs:
    """Its caches do not refer back to it, so that a dropped model's memory comes back at once."""

    def __init__(self, recipe: PaperRecipe) -> None:
        self.pieces = pieces = lru_cache(KEPT_WORDS)(_RunFilter(recipe).pieces)
        self.text = lru_cache(KEPT_WORDS)(lambda run: "".join(p.text for p in pieces(run)))


class _RunFilter:
    def __init__(self, recipe: PaperRecipe) -> None:
        self._tokenize, self._filter = TOKENIZERS[recipe.tokenizer], word_filter(recipe)
        self._keeps_rest = recipe.tokenizer == "kernel"

    def pieces(self, run: str) -> tuple[Piece, ...]:
        """What the run becomes, with a space after it."""
        if run == "\n":
            return (Piece(run, 0, 1),)
        pieces, done = [], 0
        for written, start, end, *_ in self._tokenize(run):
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
    def __init__(self, recipe: PaperRecipe) -> None:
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


MOST_SPELLINGS = 5000


def memorise(recipe: PaperRecipe, texts: Iterable[str]) -> PaperRecipe:
    """The recipe with its `memory` filled from this machine and these training texts."""
    memory = Memory(
        resources=fingerprints(recipe),
        abbreviations=_abbreviations() if recipe.abbreviations else (),
        stop_words=_stop_words() if recipe.stop_words else (),
    )
    if recipe.variants != "none":
        memory = replace(memory, spellings=_spellings(replace(recipe, memory=memory), texts))
    return replace(recipe, memory=memory)


def _abbreviations() -> tuple[tuple[str, str], ...]:
    text = Path(__file__).with_name("abbreviations.toml").read_text("utf-8")
    return tuple(tomllib.loads(text).items())


def _stop_words() -> tuple[str, ...]:
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    return tuple(sorted(ENGLISH_STOP_WORDS))


def _spellings(recipe: PaperRecipe, texts: Iterable[str]) -> tuple[str, ...]:
    """The words that occur twice or more, except those that resemble a more frequent one."""
    earlier = Rewriter(replace(recipe, variants="none", stop_words=False, stemmer="none"))
    counts = Counter(word.text for t in texts for word in plain_words(earlier.text(t).lower()))
    spellings: list[str] = []
    for word, count in counts.most_common():
        if count < 2 or len(spellings) == MOST_SPELLINGS:
            break
        fits = SHORTEST_VARIANT <= len(word) <= LONGEST_RUN
        if fits and merged(spellings, recipe.variants, word) == word:
            spellings.append(word)
    return tuple(spellings)
