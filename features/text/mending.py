"""Mending words that were cut up to hide them."""

import numpy as np

from features.compile import compiled
from features.text.hashing import Chars
from features.text.lexicon import (
    AMBIGUOUS,
    BAD,
    CLASS,
    COMMON,
    FREQUENT,
    HEAD,
    LONGEST_DISGUISE,
    TAIL,
    TARGET,
)
from features.text.tokens import JOINED, Source, Tokens, emit, slot_of
from features.text.vocabulary import INITIAL, Vocabulary, Words

_SPACE = ord(" ")
_WIDEST_GAP = 4  # characters between spaced letters


@compiled
def _spaced_end(words: Words, chars: Chars, tokens: Tokens, first: int) -> int:
    """Where the run of single letters that begins with `first` ends."""
    end = first + 1
    while (
        end < min(len(tokens), first + LONGEST_DISGUISE)
        and words[tokens[end].slot].traits & INITIAL
        and tokens[end].start - tokens[end - 1].end <= _WIDEST_GAP
        and chars[tokens[end - 1].end] in (np.int64(chars[tokens[first].end]), _SPACE)
    ):
        end += 1
    return end


@compiled
def _has_target(words: Words, slot: int) -> bool:
    traits = 0
    for piece in range(slot, slot + words[slot].more + 1):
        traits |= words[piece].traits
    return traits & TARGET != 0


@compiled
def _mended(vocabulary: Vocabulary, source: Source, tokens: Tokens, first: int) -> tuple[int, int]:
    """The slot of a word that is spaced ("i d i o t") or broken ("id iot") from `first` on.

    Gives it, or 0, with the end of the tokens that were tried.
    """
    words, start = vocabulary.words, tokens[first].start
    one, two = words[tokens[first].slot].traits, words[tokens[first + 1].slot].traits
    end = _spaced_end(words, source.chars, tokens, first) if one & INITIAL else first
    if end - first > 2:
        slot = slot_of(vocabulary, source, start, tokens[end - 1].end, JOINED)
        plain_word = words[slot].traits & CLASS and words[slot].traits & COMMON
        fits = words[slot].more < end - first
        return (slot if fits and (plain_word or _has_target(words, slot)) else 0), end
    near = 0 < tokens[first + 1].start - tokens[first].end < 3
    if one & HEAD and two & TAIL and not one & two & FREQUENT and not (one | two) & BAD and near:
        slot = slot_of(vocabulary, source, start, tokens[first + 1].end, JOINED)
        if words[slot].traits & (BAD | AMBIGUOUS) == BAD and not words[slot].more:
            return slot, first + 2
    return 0, first + 1


@compiled
def _next_suspect(words: Words, tokens: Tokens, start: int) -> int:
    """The next token that could be one word with the token after it; else the number of tokens."""
    for at in range(start, len(tokens) - 1):
        one, two = words[tokens[at].slot].traits, words[tokens[at + 1].slot].traits
        # One branch for both kinds: each trait alone is too frequent to predict.
        broken = (one & HEAD != 0) & (two & TAIL != 0) & (one & two & FREQUENT == 0)
        if broken | (one & two & INITIAL != 0):
            return at
    return len(tokens)


@compiled
def mend(vocabulary: Vocabulary, source: Source, tokens: Tokens) -> int:
    """Join the pieces of hidden words, in place. Gives the new number of tokens."""
    count = at = tried = 0
    while at < len(tokens):
        suspect = _next_suspect(vocabulary.words, tokens, tried)
        if count < at:
            for kept in range(suspect - at):
                tokens[count + kept] = tokens[at + kept]
        count, at = count + suspect - at, suspect
        if at < len(tokens):
            slot, tried = _mended(vocabulary, source, tokens, at)
            if slot:
                first, last = tokens[at], tokens[tried - 1]
                count = emit(
                    vocabulary.words, tokens, count, slot, first.start, last.end, first.opens
                )
                at = tried
    return count
