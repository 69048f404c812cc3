"""The lexicon's entries for the word lists of languages other than English.

The kernel knows that a word is foreign, but not from which language. So a rude word is listed only
in a spelling that is no everyday word anywhere else: "burro" is butter in Italian.
"""

from collections import defaultdict
from collections.abc import Mapping

import wordfreq

from features.text.lexicon import AMBIGUOUS, BAD, CLASS, ENGLISH, FOREIGN, KNOWN, STEM, TARGET
from models.shipped.build.sentences import word_lists
from models.shipped.build.tables.alphabet import spelling

# On the Zipf scale: 3 is once in a million words.
_IN_USE, _EVERYDAY, _CLEARLY = 3.0, 3.8, 0.5
_SHORTEST_STEM = {"ko": 3, "ar": 4, "ru": 5, "hi": 5}


def add_foreign_classes(traits: dict[str, int], classes: Mapping[str, int]) -> None:
    """`classes` gives the traits of each class's English words."""
    usual = {language: _usual_words(language) for language in wordfreq.available_languages("small")}
    listed: dict[str, set[str]] = defaultdict(set)
    for (language, _), words in word_lists().items():
        listed[language].update(map(str.casefold, words))

    def is_innocent(word: str, language: str) -> bool:
        """Whether it is clearly more usual in a language that does not list it."""
        least = max(_EVERYDAY, usual[language].get(word, 0) + _CLEARLY)
        return any(
            known.get(word, 0) > least + _CLEARLY * (other not in listed)
            and word not in listed.get(other, ())
            for other, known in usual.items()
        )

    for (language, name), words in word_lists().items():
        for word in map(str.casefold, words):
            key, bits = spelling(word), classes[name] | KNOWN | FOREIGN
            if bits & TARGET and key != word and key.isascii() and is_innocent(key, language):
                key = spelling(word, accents=True)
            if traits.get(key, 0) & CLASS or (bits & TARGET and is_innocent(word, language)):
                continue
            if key in usual["en"]:
                bits |= AMBIGUOUS | traits.get(key, 0)
            elif bits & BAD and _is_stem(word, language, usual[language], listed[language]):
                bits |= STEM
            traits[key] = bits & ~TARGET if len(key) < 3 or bits & ENGLISH else bits

    # "sık" is innocent, though "sik" is not.
    rude = {spelling(word, accents=True) for words in listed.values() for word in words}
    for word in {word for known in usual.values() for word in known if not word.isascii()}:
        key, accented = spelling(word), spelling(word, accents=True)
        if accented not in rude and traits.get(key, 0) & (BAD | FOREIGN) == BAD | FOREIGN:
            traits.setdefault(accented, KNOWN | FOREIGN)


def _usual_words(language: str) -> dict[str, float]:
    bands = wordfreq.get_frequency_list(language, "small")[: round(100 * (9 - _IN_USE))]
    return {word: 9 - centibels / 100 for centibels, words in enumerate(bands) for word in words}


def _is_stem(word: str, language: str, usual: Mapping[str, float], listed: set[str]) -> bool:
    """Whether it may match with any ending: no more usual word begins with it."""
    if word.isascii() or len(word) < _SHORTEST_STEM.get(language, 99):
        return False
    own = usual.get(word, 0)
    return not any(w.startswith(word) and usual[w] > own and w not in listed for w in usual)
