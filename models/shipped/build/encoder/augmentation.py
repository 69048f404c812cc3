"""Random changes to a training text that leave its label as it is."""

import re
from collections.abc import Set
from random import Random

_WORD = re.compile(r"[^\W\d]{3,}")
_SWAPS = {"a": "@4", "e": "3", "i": "1!ly", "o": "0", "s": "$5z", "u": "v", "c": "k", "t": "7"}
_SWAPS |= {"l": "1i", "g": "9q", "о": "o0", "а": "a@", "е": "e", "у": "y", "х": "x", "и": "u"}
_BARE, _RUDE_DISGUISED, _ANY_DISGUISED = 0.25, 0.15, 0.08


def vary(text: str, rude: Set[str], chance: Random) -> str:
    """Harmless words are disguised too, so that a slip of the finger is no sign of abuse."""
    if chance.random() < _BARE:
        text = re.sub(r"[.,!?;\"]+(?=\s|$)|'", "", text)
    found = list(_WORD.finditer(text))
    if chance.random() > _ANY_DISGUISED:
        found = [word for word in found if word[0].lower() in rude]
        if chance.random() > _RUDE_DISGUISED:
            return text
    if not found:
        return text
    word = chance.choice(found)
    return text[: word.start()] + _disguise(word[0].lower(), chance) + text[word.end() :]


def _disguise(word: str, chance: Random) -> str:
    at = chance.randrange(1, len(word))
    head, letter, tail = word[:at], word[at : at + 1], word[at + 1 :]
    swapped = "".join(chance.choice(_SWAPS.get(char, char) + char) for char in word)
    return chance.choice(
        (
            swapped,
            swapped,
            head + letter * chance.randint(2, 4) + tail,
            head + "*" + tail,
            head + tail,
            head + tail[:1] + letter + tail[1:],
            head + chance.choice(" .-_") + letter + tail,
        )
    )
