"""Training sentences generated from the patterns in sentences.toml."""

import random
import re
import tomllib
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from models.labels import LABELS
from models.shipped.build.tables.lexicon import word_classes

_ALTERNATIVES = re.compile(r"\(([^()]*)\)")
_NAME = re.compile(r"\{(\w+)\}")


def _words(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"\w+", text.lower()))


def generate(avoid: Iterable[str] = ()) -> tuple[list[str], NDArray[np.float32]]:
    """The same sentences every time, and their labels.

    A simple pattern can make a sentence of an evaluation set by chance; `avoid` leaves those out.
    """
    avoided = {words for words in map(_words, avoid) if len(words) > 1}
    source = tomllib.loads(Path(__file__).with_name("sentences.toml").read_text(encoding="utf-8"))
    choices = {name: entry.get("words", "").split() for name, entry in word_classes().items()}
    choices |= {name: listed.split("|") for name, listed in source["choices"].items()}
    chance = random.Random(0)
    labels: dict[str, list[float]] = {}
    for group in source["groups"]:
        for _ in range(group["rows"]):
            text = chance.choice(group["patterns"])
            text = _ALTERNATIVES.sub(lambda found: chance.choice(found[1].split("|")), text)
            text = _NAME.sub(lambda found: chance.choice(choices[found[1]]), text)
            text = " ".join(text.split()) + chance.choice(("", ".", ".", "!"))
            if _words(text) not in avoided:
                labels[text] = [group.get("scores", {}).get(label, 0) for label in LABELS]
    return list(labels), np.array(list(labels.values()), np.float32)
