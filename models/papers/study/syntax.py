"""Features from grammar: NLTK's part-of-speech tags and phrase chunks, and resolved pronouns.

The resolver is a simple rule. "He" and "she" take the latest name: capitalised words that do not
open a sentence, or a mention. "It" takes the latest singular after "the", and "they" the latest
plural. It knows no gender, so it is often wrong. A pronoun with nothing before it stays.
"""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any

from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from models.papers.filters import nltk_words
from models.papers.resources import ResourceError
from models.papers.rewriter import LONGEST_RUN

Tagged = list[tuple[str, str]]

_KEPT_TEXTS = 1 << 16  # every fold reads the same texts again
_LONGEST_SENTENCE = 100
_GRAMMAR = r"""
NP: {<DT|PRP\$>?<JJ.*|CD>*<NN.*>+}
    {<PRP>}
VP: {<MD>?<RB.*>*<VB.*>+<RP>?}
ADJP: {<RB.*>*<JJ.*>+}
"""


@cache
def tagger() -> Any:
    """Raises `ResourceError`, saying what to install."""
    from nltk.tag import PerceptronTagger

    try:
        return PerceptronTagger()
    except LookupError:
        raise ResourceError(
            "tags and chunks need NLTK's tagger. Install it with "
            "`python -m nltk.downloader averaged_perceptron_tagger_eng`."
        ) from None


def tag_features(text: str) -> Iterator[str]:
    """Each tag, and each pair of neighbouring tags."""
    for sentence in _tagged(text):
        tags = [tag for _, tag in sentence]
        yield from tags
        yield from map(" ".join, pairwise(tags))


@lru_cache(_KEPT_TEXTS)
def chunk_features(text: str) -> tuple[str, ...]:
    """Each phrase with its words, and each pair of neighbouring phrases by their last words."""
    features: list[str] = []
    for sentence in _tagged(text):
        phrases = [
            (phrase.label(), [word.lower() for word, _ in phrase])
            for phrase in _chunker().parse(sentence)
            if not isinstance(phrase, tuple)
        ]
        features += (f"[{kind} {' '.join(words)}]" for kind, words in phrases)
        features += map("".join, pairwise(f"[{kind} {words[-1]}]" for kind, words in phrases))
    return tuple(features)


@cache
def _chunker() -> Any:
    from nltk.chunk import RegexpParser

    return RegexpParser(_GRAMMAR)


@lru_cache(_KEPT_TEXTS)
def _tagged(text: str) -> list[Tagged]:
    sentences: list[list[str]] = [[]]
    for run in text.split():
        for word in nltk_words(run[:LONGEST_RUN]):
            sentences[-1].append(word.text)
            if word.text in ".!?" or len(sentences[-1]) == _LONGEST_SENTENCE:
                sentences.append([])
    return [tagger().tag(sentence) for sentence in sentences if sentence]


_KINDS = {
    **dict.fromkeys(("he", "him", "his", "himself", "she", "her", "hers", "herself"), "name"),
    **dict.fromkeys(("it", "its", "itself"), "singular"),
    **dict.fromkeys(("they", "them", "their", "theirs", "themselves"), "plural"),
}
# A long word is no entity, so that a text cannot grow by more than a fixed factor.
_TOKEN = re.compile(
    r"(?P<name>@\w{1,30}\b|[A-Z][a-z]{1,20}(?: [A-Z][a-z]{1,20}){0,2}\b)|\w+|[.!?\n]"
)
_LONGEST_NOUN = 30


def resolve_pronouns(text: str) -> str:
    latest: dict[str, str] = {}
    previous = "."

    def resolve(match: re.Match[str]) -> str:
        nonlocal previous
        before, previous = previous, match[0].lower()
        if previous in _KINDS:
            return latest.get(_KINDS[previous], match[0])
        if previous not in ENGLISH_STOP_WORDS:
            latest.update(_entities(match, before))
        return match[0]

    return _TOKEN.sub(resolve, text)


def _entities(match: re.Match[str], before: str) -> dict[str, str]:
    word = match[0]
    if before == "the" and word[0].isalpha() and len(word) <= _LONGEST_NOUN:
        return {"plural" if word.endswith("s") and not word.endswith("ss") else "singular": word}
    only_opens = before in ".!?\n" and word.isalpha()
    return {"name": word} if match["name"] and not only_opens else {}
