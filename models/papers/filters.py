"""Word filters, and the tokenizers that cut a *run* (what stands between spaces) into words.

A filter takes a word in lower case, and gives another, or "" to drop it.
"""

import re
from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial
from typing import Any

from rapidfuzz import process
from rapidfuzz.distance import JaroWinkler, Levenshtein

from features.markup.rendered import Piece
from models.papers.recipe import PaperRecipe
from models.papers.resources import speller, wordnet

Filter = Callable[[str], str]

KEPT_WORDS = 1 << 16
"""By each cache."""
LONGEST_CORRECTED = 20
SHORTEST_VARIANT = 5

_SIMILARITIES: dict[str, tuple[Any, float]] = {
    "jaro-winkler": (JaroWinkler.normalized_similarity, 0.92),
    "levenshtein": (Levenshtein.normalized_similarity, 0.8),
}
_PARTS_OF_SPEECH = "vnar"  # verbs first, or "was" would be the plural of "wa"


def word_filter(recipe: PaperRecipe) -> Filter:
    """The recipe's filters as one. It passes numbers and punctuation through."""
    abbreviations = dict(recipe.memory.abbreviations)
    stop_words = frozenset(recipe.memory.stop_words)
    steps: list[tuple[bool, Filter]] = [
        (recipe.autocorrect, corrected),
        (recipe.lemmas, lemma),
        (recipe.synonyms, synonym),
        (recipe.variants != "none", partial(merged, recipe.memory.spellings, recipe.variants)),
        (recipe.stop_words, lambda word: "" if word in stop_words else word),
        (recipe.stemmer == "lancaster", stem),
    ]
    chosen = [step for wanted, step in steps if wanted]

    def apply(written: str) -> str:
        words = abbreviations.get(written.lower().replace(".", ""), written.lower()).split()
        for step in chosen:
            words = [step(word) if word.isalpha() else word for word in words]
        return " ".join(filter(None, words))

    return apply


@lru_cache(KEPT_WORDS)
def corrected(word: str) -> str:
    """Enchant's first suggestion of one word, for a word that it does not know even as a name."""
    dictionary = speller()
    if len(word) > LONGEST_CORRECTED or not word.isascii() or dictionary.check(word.upper()):
        return word
    return next((guess.lower() for guess in dictionary.suggest(word) if guess.isalpha()), word)


def lemma(word: str) -> str:
    """WordNet's base form, as the first part of speech that it can be."""
    return next(filter(None, (wordnet().morphy(word, part) for part in _PARTS_OF_SPEECH)), word)


@lru_cache(KEPT_WORDS)
def synonym(word: str) -> str:
    """The first name of the word's commonest sense, if that is an ordinary single word."""
    senses = wordnet().synsets(word)
    name: str = senses[0].lemma_names()[0] if senses else word
    # WordNet has no function words, so it takes "he" for helium and "are" for a unit of area.
    return name if name.isalpha() and name.islower() and len(word) > 3 else word


def merged(spellings: Sequence[str], measure: str, word: str) -> str:
    """The most similar of the spellings if it is similar enough, else the word."""
    if len(word) < SHORTEST_VARIANT:
        return word
    similarity, least = _SIMILARITIES[measure]
    found = process.extractOne(word, spellings, scorer=similarity, score_cutoff=least)
    return found[0] if found else word


@lru_cache(KEPT_WORDS)
def stem(word: str) -> str:
    return str(_lancaster().stem(word))


@cache
def _lancaster() -> Any:
    from nltk.stem import LancasterStemmer

    return LancasterStemmer()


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
