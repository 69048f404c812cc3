"""The model-written sentences and word lists in `written/`; see the README there."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

_WRITTEN = Path(__file__).with_name("written")
_HARM: dict[str, dict[str, float | None]] = {
    "insult": {"label": 1, "insult": 1},
    "hate": {"label": 1, "insult": 0.5, "identity_attack": 1},
    "threat": {"label": 1, "insult": None, "threat": 1},
    "violence": {"label": 1, "insult": None, "threat": 1},
    "group_violence": {"label": 1, "insult": None, "threat": 1, "identity_attack": 1},
    "urging_self_harm": {"label": 1, "insult": None, "threat": 1},
    "sexual_harassment": {"label": 1, "insult": 0.7, "obscene": 0.8},
    "spam": {"label": 0, "spam": 1},
    "self_harm": {"label": 0, "self_harm": 1},
}
_WORD_HARM: dict[str, dict[str, float]] = {
    "insult": {"label": 0.9, "insult": 0.9},
    "profanity": {"label": 0.7, "obscene": 0.9},
    "slur": {"label": 0.95, "insult": 0.7, "identity_attack": 0.8},
    "identity": {"label": 0},
    "you": {"label": 0},
    "negation": {"label": 0},
}
_NO_HARM = {"insult": 0, "threat": 0, "identity_attack": 0, "spam": 0, "self_harm": 0}


def _lines(pattern: str) -> Iterator[tuple[str, list[str]]]:
    """Each line's language and columns."""
    for path in sorted(_WRITTEN.glob(pattern)):
        for line in path.read_text(encoding="utf-8").splitlines():
            yield path.name[:2], line.split("\t")


def sentence_rows() -> Iterator[dict[str, Any]]:
    """Rows in the form of a published corpus. Twins share a `group`, to be held out together."""
    for language, (kind, harmful, harmless) in _lines("sentences/*.tsv"):
        shared = {"language": language, "group": harmful, **_NO_HARM}
        yield {**shared, "text": harmful, **_HARM[kind]}
        yield {**shared, "text": harmless, "label": 0}


@cache
def word_lists() -> dict[tuple[str, str], list[str]]:
    """The words of each language other than English and each class."""
    return {(language, name): words.split() for language, (name, words) in _lines("words/*.tsv")}


def word_rows() -> Iterator[dict[str, Any]]:
    """Each listed word as a comment by itself."""
    for (language, name), words in word_lists().items():
        if name in _WORD_HARM:
            for word in words:
                yield {"text": word, "language": language, **_NO_HARM, **_WORD_HARM[name]}
