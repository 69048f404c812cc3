"""Cutting a text into tokens."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from features.compile import compiled
from features.compile.simd import prefetch
from features.text.alphabet import (
    FOLDED_PLANES,
    INVISIBLE,
    LETTER,
    PUNCTUATION,
    SIGN,
    SOLITARY,
    STOP,
)
from features.text.hashing import SEED, Chars, below, mix
from features.text.lexicon import BAD, LONGEST_DISGUISE
from features.text.links import add_address, is_plain_name, link_end, name_end
from features.text.tokens import AS_WRITTEN, Source, Tokens, emit, key_of, slot_of
from features.text.vocabulary import NO_WORD, Vocabulary

_AT, _DOLLAR, _BANG, _STAR, _COLON, _DOT = (ord(char) for char in "@$!*:.")
_ADDRESS = -1  # in place of a slot: a link, an e-mail address or an @name


class Runs(NamedTuple):
    """A text cut at each character that is no letter. A run may be empty."""

    ends: NDArray[np.int64]
    keys: NDArray[np.uint64]
    """An empty run has that of the character after it, which may be a word by itself."""
    slots: NDArray[np.int32]
    """The first that the vocabulary would try for each key. It may hold another word."""


@compiled
def _prefetch_entry(vocabulary: Vocabulary, word: Chars) -> None:
    """Where the lexicon probably has a new word."""
    hashed, entries = SEED, vocabulary.dictionary.entries
    for char in word:
        hashed = mix(hashed, vocabulary.alphabet.folds[char % FOLDED_PLANES] or np.int64(char))
    prefetch(entries, below(hashed, len(entries)))


@compiled
def _find_runs(vocabulary: Vocabulary, source: Source, out: Runs) -> int:
    """Write the runs, and give their number.

    Each step is a loop of its own over the whole text, and starts fetching what the next one reads.
    Word by word, most of the time would go on waiting for memory.
    """
    kinds, places, (ends, keys, slots) = vocabulary.alphabet.kinds, vocabulary.places, out
    count = 0
    for at in range(len(source.chars)):
        ends[count] = at
        count += not kinds[source.chars[at]] & LETTER
    ends[count], count = len(source.chars), count + 1

    start = 0
    for run in range(count):
        end = max(ends[run], start + 1)
        keys[run], start = key_of(source, start, end, AS_WRITTEN), ends[run] + 1
    for run in range(count):
        prefetch(places, below(keys[run], len(places)))
    for run in range(count):
        slots[run] = places[below(keys[run], len(places))]
        prefetch(vocabulary.words, slots[run])
    start = 0
    for run in range(count):
        if not slots[run]:
            _prefetch_entry(vocabulary, source.chars[start : ends[run]])
        start = ends[run] + 1
    return count


@compiled
def _signed_end(kinds: NDArray[np.uint8], chars: Chars, start: int) -> int:
    """Where the word at `start` ends if the signs in it are letters or masks."""
    end, limit = start, min(len(chars), start + LONGEST_DISGUISE)
    while end < limit and kinds[chars[end]] & (LETTER | INVISIBLE | SIGN):
        end += 1
    if end < len(chars) and end == limit:
        return start
    emphasised = start > 0 and chars[start - 1] == _STAR
    while end > start and kinds[chars[end - 1]] & SIGN:
        if chars[end - 1] == _DOLLAR or (chars[end - 1] == _STAR and not emphasised):
            break
        end -= 1
    return end


@compiled
def _unusual(vocabulary: Vocabulary, source: Source, start: int, end: int) -> tuple[int, int]:
    """Read letters that a sign, a colon or a dot follows, or a sign where `start == end`.

    Gives a slot or `_ADDRESS`, and its end; or slot 0 and `start`.
    """
    chars, kinds = source.chars, vocabulary.alphabet.kinds
    address_end = start
    if source.skip_links:
        address_end = (
            link_end(kinds, chars, start, end) if end > start else name_end(kinds, chars, start)
        )
    if end > start or chars[start] in (_AT, _DOLLAR, _BANG):
        signed_end = _signed_end(kinds, chars, start)
        if signed_end > max(end, start + 1):
            slot = slot_of(vocabulary, source, start, signed_end, AS_WRITTEN)
            traits = vocabulary.words[slot].traits
            # "@ss" is leetspeak, but "@I" is not "ai".
            is_name = (
                end == start
                and not traits & BAD
                and is_plain_name(vocabulary, source, start, address_end)
            )
            if not (traits & NO_WORD or is_name):
                return slot, signed_end
    return (_ADDRESS if address_end > start else 0), address_end


@compiled
def _may_go_on(kinds: NDArray[np.uint8], padded: Chars, at: int) -> bool:
    """Could the character at `at` be part of a word or a link?"""
    char = padded[at]
    joins = kinds[char] & SIGN or char in (_COLON, _DOT)
    return bool(joins and (kinds[padded[at + 1]] or char in (_STAR, _DOLLAR)))


@compiled
def _next_token(vocabulary: Vocabulary, source: Source, start: int) -> tuple[int, int]:
    """The slot of the token at `start`, and its end. Slot 0 is no token."""
    chars, kinds, end = source.chars, vocabulary.alphabet.kinds, start
    if kinds[chars[start]] & LETTER:
        while end < len(chars) and kinds[chars[end]] & (LETTER | INVISIBLE):
            end += 1
    slot, further = 0, start
    if _may_go_on(kinds, source.padded, end):
        slot, further = _unusual(vocabulary, source, start, end)
    if further == start and kinds[chars[start]] & (LETTER | SOLITARY):
        further = max(end, start + 1)
        slot = slot_of(vocabulary, source, start, further, AS_WRITTEN)
    return slot, further


@compiled
def cut(vocabulary: Vocabulary, source: Source, runs: Runs, out: Tokens) -> tuple[int, int]:
    """Write the text's tokens. Gives their number, and that of the punctuation marks.

    `_next_token` is the definition. Nine runs in ten are a familiar word, or nothing, before a
    plain gap, and take a shortcut. So does a familiar ideograph.
    """
    kinds, words = vocabulary.alphabet.kinds, vocabulary.words
    start = run_start = count = punctuation = 0
    opens = True
    for run in range(_find_runs(vocabulary, source, runs)):
        end, slot = runs.ends[run], runs.slots[run]
        gap = kinds[source.padded[end]]
        if (
            start == run_start
            and (start == end or (words[slot].key == runs.keys[run] and not words[slot].more))
            and not (
                gap and (gap & (INVISIBLE | SOLITARY) or _may_go_on(kinds, source.padded, end))
            )
        ):
            if start < end:
                token = out[count]
                token.slot, token.start, token.end, token.opens = slot, start, end, opens
                count, opens = count + 1, False
            if gap:
                punctuation += gap & PUNCTUATION != 0
                opens |= gap & STOP != 0
            start = end + 1
        elif start == run_start == end and gap == SOLITARY and words[slot].key == runs.keys[run]:
            count, opens = emit(words, out, count, slot, start, end + 1, opens), False
            start = end + 1
        else:
            while start < min(end + 1, len(source.chars)):
                found, further = _next_token(vocabulary, source, start)
                if found == _ADDRESS:
                    before, count = (
                        count,
                        add_address(vocabulary, source, out, count, start, further),
                    )
                    if count > before:
                        out[before].opens, opens = opens, False
                elif found:
                    count, opens = emit(words, out, count, found, start, further, opens), False
                else:
                    punctuation += kinds[source.chars[start]] & PUNCTUATION != 0
                    opens |= kinds[source.chars[start]] & STOP != 0
                start = max(further, start + 1)
        run_start = end + 1
    return count, punctuation
