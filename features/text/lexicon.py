"""The words that the kernel knows, and what it knows of them. They travel in the model file."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from features.text.hashing import to_chars
from features.text.words.dictionary import (
    BAD,
    CODES,
    KNOWN,
    TARGET,
    TARGET_WORD,
    Dictionary,
    fill,
)


@dataclass(frozen=True, eq=False)
class Lexicon:
    lines: str
    """Normalised words, each followed by a line break. Targets come first, the likeliest first."""
    traits: NDArray[np.uint32]
    classes: tuple[str, ...]
    """Names by class number."""

    @classmethod
    def of(cls, traits: dict[str, int], classes: tuple[str, ...]) -> Self:
        words = sorted(traits, key=lambda word: not traits[word] & TARGET)
        lines = "".join(f"{word}\n" for word in words)
        return cls(lines, np.array([traits[word] for word in words], np.uint32), classes)

    def with_bad_words(self, words: Iterable[str]) -> Self:
        """The same, with only these normalised words counting as bad."""
        entries = zip(self.lines.split("\n")[:-1], self.traits.tolist(), strict=True)
        traits = {word: bits & ~BAD for word, bits in entries}
        for word in words:
            traits[word] = traits.get(word, 0) | KNOWN | BAD | TARGET
        return self.of(traits, self.classes)

    @cached_property
    def dictionary(self) -> Dictionary:
        targets = int(np.count_nonzero(self.traits & TARGET))
        others = self.lines.split("\n", targets)[-1]
        dictionary = Dictionary(
            entries=np.zeros(2 * len(self.traits) + 1, np.uint64),
            chars=to_chars(self.lines.removesuffix(others)),
            targets=np.zeros(targets, TARGET_WORD),
            groups=np.zeros(CODES + 1, np.int32),
            openings=np.zeros((CODES, CODES), np.uint32),
        )
        fill(dictionary, to_chars(self.lines), self.traits)
        return dictionary
