"""Finding the lexicon's targets in words that no dictionary knows."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from features.compile import compiled
from features.compile.simd import prefetch
from features.text.alphabet import MASK
from features.text.hashing import SEED, Chars, below, hash_chars, mix
from features.text.lexicon import (
    AMBIGUOUS,
    BAD,
    CODES,
    COMMON,
    FOREIGN,
    KNOWN,
    STEM,
    TARGET,
    Dictionary,
    code,
    is_foreign_class,
    letter_set,
    look_up,
    look_up_hash,
    shape,
    target,
)

NONE = -1

# What each piece of a joined word costs. The cheapest split wins, so "cocktailbar" is a bar.
_PADDING, _COMMON_WORD, _TARGET_WORD, _STRAY_LETTER, _DOUBTFUL_TARGET, _RARE_WORD = 4, 4, 5, 7, 8, 9
_IMPOSSIBLE = 1000
_LONGEST_PIECE = 16
_UNMISTAKABLE = 5  # a bad word this long counts among stray letters too


class Split(NamedTuple):
    """For each place in a joined word, the cheapest way to split the rest of it."""

    ends: NDArray[np.int64]
    """Where the piece that begins there ends."""
    costs: NDArray[np.int64]


@compiled
def _starting_like(dictionary: Dictionary, char: int, foreign: bool) -> range:
    """The numbers of the targets whose first letter may pass for this one."""
    group = code(char) + CODES * foreign
    return range(dictionary.groups[group], dictionary.groups[group + 1])


@compiled
def _is_masked(word: Chars) -> bool:
    masked = False
    for char in word:
        masked |= char == MASK
    return masked


@compiled
def _several(letters: int) -> bool:
    return letters & (letters - 1) != 0


@compiled
def _match(word: Chars, wanted: Chars) -> bool:
    """Is the word the wanted one, with letters repeated, masked or swapped for their like?"""
    done = 0
    for at in range(len(word)):
        char = np.int64(word[at])
        if done < len(wanted) and (char == MASK or shape(char) == shape(np.int64(wanted[done]))):  # type: ignore[arg-type]
            done += 1
        elif at == 0 or (char != word[at - 1] and not (char == MASK and done == len(wanted))):
            return False
    return done == len(wanted)


@compiled
def find_disguised(dictionary: Dictionary, word: Chars, foreign: bool) -> int:
    """The first target that the word is a stretched or masked form of, or `NONE`."""
    letters, masked = letter_set(word), _is_masked(word)
    sets = dictionary.letter_sets
    if not masked and not sets[below(mix(SEED, letters), len(sets))]:
        return NONE
    for number in _starting_like(dictionary, word[0], foreign):
        theirs = dictionary.targets[number].letters
        if (letters & ~theirs) if masked else (letters ^ theirs):
            continue
        wanted = target(dictionary, number)
        # Masks stand for one letter each, and nobody masks a harmless word.
        if masked and (len(wanted) != len(word) or not look_up(dictionary.entries, wanted) & BAD):
            continue
        if _match(word, wanted):
            return number
    return NONE


@compiled
def _shared_start(word: Chars, wanted: Chars) -> int:
    """How many letters both begin with."""
    size = 0
    while size < min(len(word), len(wanted)) and word[size] == wanted[size]:
        size += 1
    return size


@compiled
def _one_slip(word: Chars, wanted: Chars) -> bool:
    """One letter is missing or added, two are swapped, or a vowel is another."""
    shortest = min(len(word), len(wanted))
    head, tail = _shared_start(word, wanted), 0
    while head + tail < shortest and word[len(word) - 1 - tail] == wanted[len(wanted) - 1 - tail]:
        tail += 1
    ours, theirs = len(word) - head - tail, len(wanted) - head - tail
    if ours == theirs == 2:
        return bool(word[head] == wanted[head + 1] and word[head + 1] == wanted[head])
    if ours == theirs == 1:
        return (
            len(wanted) > _UNMISTAKABLE and tail > 0 and _vowel(word[head]) and _vowel(wanted[head])
        )
    return ours + theirs == 1


@compiled
def _vowel(char: int) -> bool:
    return char in (97, 101, 105, 111, 117, 121)


@compiled
def find_misspelled(dictionary: Dictionary, word: Chars) -> int:
    """The first bad word of five letters or more that the word is one slip from, or `NONE`."""
    if len(word) < _UNMISTAKABLE:
        return NONE
    letters = letter_set(word)
    for number in _starting_like(dictionary, word[0], False):
        theirs = dictionary.targets[number].letters
        if _several(theirs & ~letters) | _several(letters & ~theirs):
            continue
        wanted = target(dictionary, number)
        if (
            len(wanted) >= _UNMISTAKABLE
            and word[0] == wanted[0]
            and _one_slip(word, wanted)
            and look_up(dictionary.entries, wanted) & (BAD | AMBIGUOUS) == BAD
        ):
            return number
    return NONE


@compiled
def holds_target(dictionary: Dictionary, word: Chars) -> bool:
    """In a masked word, only a target that has all of its letters, or all but one, counts."""
    letters, masked = letter_set(word), _is_masked(word)
    first = second = third = 0
    for start in range(len(word) - 1, -1, -1):
        first, second, third = code(word[start]), first, second
        if dictionary.openings[first, second] >> third & 1:
            for number in _starting_like(dictionary, word[start], False):
                theirs = dictionary.targets[number].letters
                fits = not theirs & ~letters and not (masked and _several(letters & ~theirs))
                wanted = target(dictionary, number)
                if fits and _shared_start(word[start:], wanted) == len(wanted):
                    return True
    return False


@compiled
def piece_traits(dictionary: Dictionary, hashed: np.uint64) -> int:
    """Foreign targets are so many, and so short, that any long word could be split into some."""
    traits = look_up_hash(dictionary.entries, hashed)
    return 0 if is_foreign_class(traits) else traits


@compiled
def _piece_cost(piece: Chars, traits: int) -> int:
    if traits & TARGET:
        return _DOUBTFUL_TARGET if traits & AMBIGUOUS else _TARGET_WORD
    if traits & COMMON:
        return _COMMON_WORD
    if traits & (KNOWN | FOREIGN) == KNOWN and len(piece) > 3:
        return _RARE_WORD
    if len(piece) == 1:
        return _STRAY_LETTER
    return _PADDING if len(piece) == 2 and piece[0] == piece[1] else _IMPOSSIBLE


@compiled
def split_joined(dictionary: Dictionary, word: Chars, name: bool, out: Split) -> bool:
    """Is the word several run together, one of them a target?

    A word written as a `name` must consist of everyday words and of targets that are not
    `AMBIGUOUS`.
    """
    ends, costs = out
    costs[len(word)] = 0
    for start in range(len(word) - 1, -1, -1):
        costs[start], hashed = _IMPOSSIBLE, SEED
        longest = word[start : start + _LONGEST_PIECE]
        for char in longest:
            hashed = mix(hashed, char)
            prefetch(dictionary.entries, below(hashed, len(dictionary.entries)))
        hashed = SEED
        for end in range(start + 1, start + len(longest) + 1):
            hashed = mix(hashed, word[end - 1])
            cost = _piece_cost(word[start:end], piece_traits(dictionary, hashed)) + costs[end]
            if cost <= costs[start]:
                costs[start], ends[start] = cost, end
    return _convincing(dictionary, word, name, ends)


@compiled
def _convincing(dictionary: Dictionary, word: Chars, name: bool, ends: NDArray[np.int64]) -> bool:
    targets = doubtful = unmistakable = stray = rare = start = 0
    while start < len(word):
        piece = word[start : ends[start]]
        traits = piece_traits(dictionary, hash_chars(SEED, piece))
        if traits & STEM:
            return True
        cost = _piece_cost(piece, traits)
        targets += traits & TARGET != 0
        doubtful += cost == _DOUBTFUL_TARGET
        unmistakable += traits & (BAD | AMBIGUOUS) == BAD and len(piece) >= _UNMISTAKABLE
        stray += cost == _STRAY_LETTER
        rare += cost == _RARE_WORD or (name and len(piece) < 3)
        start = ends[start]
    if name:
        return targets > 0 and stray + rare + doubtful == 0
    return unmistakable > 0 or (targets > 0 and stray == 0 and not (doubtful and rare))
