"""What a recipe's filters fix at training time, to travel in the model file."""

import tomllib
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from features.recipe import Memory, Recipe
from models.papers.filters.resources import fingerprints
from models.papers.filters.rewriter import LONGEST_RUN, Rewriter
from models.papers.filters.tokenizers import plain_words
from models.papers.filters.words import SHORTEST_VARIANT, merged

MOST_SPELLINGS = 5000


def memorise(recipe: Recipe, texts: Iterable[str]) -> Recipe:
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


def _spellings(recipe: Recipe, texts: Iterable[str]) -> tuple[str, ...]:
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
