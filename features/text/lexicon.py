"""The words that the kernel knows, and what it knows of them. They travel in the model file."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from features.compile import compiled, entry_point, inlined
from features.text.hashing import SEED, Chars, below, hash_chars, mix, to_chars

# A word's traits: its class in the low byte (0 for none), and these bits.
CLASS = 0xFF
KNOWN = 1 << 8  # a word or name of some language, so not a disguise
COMMON = 1 << 9  # an everyday English word
ENGLISH = 1 << 10  # evidence that the text around it is English
FOREIGN = 1 << 11  # evidence that it is not
BAD = 1 << 12  # counts in the bad-word ratio
AMBIGUOUS = 1 << 13  # bad in English, but also a name, part of innocent words or a foreign word
TARGET = 1 << 14  # worth disguising
HEAD = 1 << 15  # the start of a bad word
TAIL = 1 << 16  # the end of one
ANONYMOUS = 1 << 17  # only its class counts, never the word: identities and numbers
STEM = 1 << 18  # bad inside any word or name; if `FOREIGN`, at the start of one
FREQUENT = 1 << 19  # in English, even if only as a part of "re-elect"

NUMBER_CLASS = 1
LONGEST_DISGUISE = 40
CODES = 32

_TRAITS = np.uint64((1 << 20) - 1)
_NEWLINE = ord("\n")
_A, _I, _L, _U, _V, _Z = (ord(letter) for letter in "ailuvz")


TARGET_WORD = np.dtype(
    [
        ("start", np.int32),  # in `Dictionary.chars`
        ("end", np.int32),
        ("letters", np.uint32),  # its `letter_set`, which rules out most words with one comparison
    ]
)


class Dictionary(NamedTuple):
    entries: NDArray[np.uint64]
    """In open addressing: a word's hash, with its traits in place of the low bits."""
    chars: Chars
    targets: NDArray[np.void]
    """Grouped by their first letter's `code`. In each group, the likeliest comes first."""
    groups: NDArray[np.int32]
    """Code i has `targets[groups[i] : groups[i + 1]]`. Foreign targets follow, at `CODES + i`."""
    openings: NDArray[np.uint32]
    """Bit k of `[i, j]` is set if a text that begins with these codes may begin with a target."""
    stems: NDArray[np.bool_]
    """By hash, whether a word may be a `STEM`. It is small enough for the processor's cache."""
    letter_sets: NDArray[np.bool_]
    """Likewise, whether a `letter_set` may be a target's."""


@compiled
def _place(entries: NDArray[np.uint64], key: np.uint64) -> int:
    place = below(key, len(entries))
    while entries[place] and (entries[place] ^ key) > _TRAITS:
        place = place + 1 if place + 1 < len(entries) else 0
    return place


@compiled
def look_up_hash(entries: NDArray[np.uint64], hashed: np.uint64) -> int:
    return np.int64(entries[_place(entries, hashed)] & _TRAITS)  # type: ignore[return-value]


@compiled
def look_up(entries: NDArray[np.uint64], word: Chars) -> int:
    """The word's traits; 0 if it is not listed."""
    return look_up_hash(entries, hash_chars(SEED, word))


@compiled
def is_foreign_class(traits: int) -> bool:
    """Whether another language gives the word its class. If it is `AMBIGUOUS`, only there."""
    return traits & FOREIGN != 0 and traits & CLASS != 0


@inlined
def target(dictionary: Dictionary, number: int) -> Chars:
    return dictionary.chars[dictionary.targets[number].start : dictionary.targets[number].end]


@compiled
def shape(letter: int) -> int:
    """One letter for those that pass for each other."""
    if letter == _L:
        return _I
    return _U if letter == _V else letter


@compiled
def code(char: int) -> int:
    """A number below `CODES`, different for each `shape` of the alphabet."""
    return shape(np.int64(char)) & (CODES - 1)  # type: ignore[arg-type]


@compiled
def letter_set(word: Chars) -> int:
    letters = 0
    for char in word:
        if _A <= char <= _Z:
            letters |= 1 << (shape(np.int64(char)) - _A)  # type: ignore[arg-type]
    return letters


@compiled
def _add_target(dictionary: Dictionary, group: int, start: int, end: int) -> None:
    word = dictionary.chars[start:end]
    entry = dictionary.targets[dictionary.groups[group + 1]]
    entry.start, entry.end, entry.letters = start, end, letter_set(word)
    dictionary.letter_sets[below(mix(SEED, entry.letters), len(dictionary.letter_sets))] = True
    dictionary.groups[group + 1] += 1
    for second in range(CODES if group < CODES else 0):
        if len(word) < 2 or second == code(word[1]):
            dictionary.openings[group, second] |= 1 << code(word[2]) if len(word) > 2 else -1


@entry_point
def fill(dictionary: Dictionary, lines: Chars, traits: NDArray[np.uint32]) -> None:
    """Enter words, each followed by a line break. `dictionary.chars` has those that are targets."""
    start = number = 0
    for end in range(len(lines)):
        if lines[end] == _NEWLINE:
            key = hash_chars(SEED, lines[start:end])
            dictionary.entries[_place(dictionary.entries, key)] = key & ~_TRAITS | traits[number]
            dictionary.stems[below(key, len(dictionary.stems))] |= traits[number] & STEM != 0
            start, number = end + 1, number + 1
    for group in range(2 * CODES):
        start = number = 0
        dictionary.groups[group + 1] = dictionary.groups[group]
        for end in range(len(dictionary.chars)):
            if dictionary.chars[end] == _NEWLINE:
                own = code(dictionary.chars[start]) + CODES * is_foreign_class(traits[number])
                if start < end and own == group:
                    _add_target(dictionary, group, start, end)
                start, number = end + 1, number + 1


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
            groups=np.zeros(2 * CODES + 1, np.int32),
            openings=np.zeros((CODES, CODES), np.uint32),
            stems=np.zeros(1 << 14, np.bool_),
            letter_sets=np.zeros(1 << 14, np.bool_),
        )
        fill(dictionary, to_chars(self.lines), self.traits)
        return dictionary
