"""Part-of-speech tags and phrase chunks as named features, from NLTK."""

from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any

from models.papers.filters.resources import ResourceError
from models.papers.filters.rewriter import LONGEST_RUN
from models.papers.filters.tokenizers import nltk_words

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
