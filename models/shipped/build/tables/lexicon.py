"""The lexicon: our own word classes, and `wordfreq`'s words of English and its neighbours."""

import re
import tomllib
from collections import Counter
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import wordfreq

from features.text.lexicon import (
    AMBIGUOUS,
    ANONYMOUS,
    BAD,
    COMMON,
    ENGLISH,
    FOREIGN,
    FREQUENT,
    HEAD,
    KNOWN,
    NUMBER_CLASS,
    STEM,
    TAIL,
    TARGET,
    Lexicon,
)
from models.shipped.build.sentences import sentence_rows
from models.shipped.build.tables.alphabet import fold
from models.shipped.build.tables.foreign import add_foreign_classes

_LATIN_SCRIPT = "ca cs da de es fi fil fr hu id is it lt lv ms nb nl pl pt ro sh sk sl sv tr vi"
_ROLES = {"bad": BAD | TARGET, "target": TARGET, "anonymous": ANONYMOUS, "plain": 0}

# Frequencies on the Zipf scale: 3 is once in a million words, and 6 once in a thousand.
_KNOWN_ENGLISH, _KNOWN_FOREIGN, _CONTRACTION, _COMMON, _COMMON_IF_SHORT = 1.6, 4.0, 4.3, 4.4, 5.5
_USUAL = 3.3
_CLEARLY_ENGLISH, _CLEARLY_FOREIGN = 0.5, 1.2  # how much more frequent than in any other language


@cache
def word_classes() -> dict[str, dict[str, str]]:
    """The tables of lexicon.toml."""
    return tomllib.loads(Path(__file__).with_name("lexicon.toml").read_text(encoding="utf-8"))


def build_lexicon() -> Lexicon:
    english = dict(_frequencies("en", _KNOWN_ENGLISH))
    traits = _language_traits(english)
    source = dict(word_classes())
    exceptions = source.pop("exceptions")
    stems = exceptions["stems"].split()
    traits = {word: bits for word, bits in traits.items() if not any(s in word for s in stems)}
    classes = {
        name: number | _ROLES[entry["role"]]
        for number, (name, entry) in enumerate(source.items(), start=NUMBER_CLASS + 1)
    }
    classed = {
        word: classes[name] | (STEM if word in stems else 0)
        for name, entry in source.items()
        for word in entry["words"].split()
    }
    for word in traits.keys() & {*exceptions["slang"].split(), *_written_english()}:
        traits[word] &= ~FOREIGN
    ambiguous = set(exceptions["ambiguous"].split())
    for word, bits in classed.items():
        bits |= traits.get(word, ENGLISH) & ~FOREIGN | KNOWN
        traits[word] = bits & ~ENGLISH | AMBIGUOUS if word in ambiguous else bits
        if len(word) < 3:
            traits[word] &= ~TARGET
        if bits & BAD and word not in ambiguous and english.get(word, 0) > 2.5:
            for cut in range(1, len(word)):
                traits[word[:cut]] = traits.get(word[:cut], 0) | HEAD
                traits[word[cut:]] = traits.get(word[cut:], 0) | TAIL
    add_foreign_classes(traits, classes)
    order = sorted(traits, key=lambda w: (-english.get(w, 0) if traits[w] & TARGET else 0, w))
    return Lexicon.of({word: traits[word] for word in order}, ("", "number", *source))


def _written_english() -> list[str]:
    """The words that recur in our English sentences. Chat's slang often looks foreign."""
    texts = " ".join(row["text"] for row in sentence_rows() if row["language"] == "en")
    counts = Counter(re.findall(r"[\w']+", texts.lower()))
    return [word for word, count in counts.items() if count > 1]


def _language_traits(english: dict[str, float]) -> dict[str, int]:
    foreign: dict[str, float] = {}
    for language in _LATIN_SCRIPT.split():
        for word, zipf in _frequencies(language, _KNOWN_FOREIGN):
            foreign[word] = max(zipf, foreign.get(word, 0))
    traits = {}
    for word in english.keys() | foreign.keys():
        ours, theirs = english.get(word, 0), foreign.get(word, _KNOWN_FOREIGN - 1)
        bits = KNOWN | (FREQUENT if ours >= _COMMON else 0)
        if ours >= (_COMMON if len(word) > 2 else _COMMON_IF_SHORT) and (
            len(word) > 1 or word in "aiur"
        ):
            bits |= COMMON
        if ours - theirs >= _CLEARLY_ENGLISH:
            bits |= ENGLISH
        elif (
            word in foreign
            and theirs - ours >= _CLEARLY_FOREIGN * (1 if ours < _USUAL else 1.6)
            and not bits & COMMON
            and len(word) > 1
        ):
            bits |= FOREIGN
        traits[word] = bits
    return traits


def _frequencies(language: str, least: float) -> Iterator[tuple[str, float]]:
    """Each normalised spelling once, with the frequency of its most frequent word."""
    seen = set()
    for centibels, words in enumerate(wordfreq.get_frequency_list(language)):
        zipf = 9 - centibels / 100
        if zipf < least:
            return
        for word in words:
            spelling = word if word.isascii() else "".join(map(fold, word))
            # A rare word with an apostrophe is better read as its parts: "idiot's".
            letters = spelling.replace("'", "") if zipf >= _CONTRACTION else spelling
            if letters.isascii() and letters.isalpha() and spelling not in seen:
                seen.add(spelling)
                yield spelling, zipf
