"""What a token has from its neighbours: its language, whether it repeats, and pair features."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from features.compile import compiled
from features.text.buckets import PAIR_SEED, SEQUENCE_SEED, Buckets, Layout, add_copies, bucket
from features.text.hashing import SEED, below, mix
from features.text.lexicon import AMBIGUOUS, BAD, CLASS, ENGLISH, FOREIGN, KNOWN, TARGET
from features.text.tokens import Tokens
from features.text.vocabulary import ABROAD, Vocabulary, Words, abroad

_OWN_VOTE = 7  # a token's vote counts this often for itself, and once less with each step away
SPARE_VOTES = 3 * _OWN_VOTE

Votes = NDArray[np.int8]


@compiled
def _vote(words: Words, tokens: Tokens, out: Votes) -> bool:
    """1 for a foreign word and -1 for an English one. Says whether any is foreign."""
    seen = 0
    for at in range(len(tokens)):
        traits = words[tokens[at].slot].traits & (FOREIGN | ENGLISH)
        out[at] = np.int8(traits & FOREIGN != 0) - np.int8(traits == ENGLISH)
        seen |= traits
    return seen & FOREIGN != 0


@compiled
def mark_foreign(vocabulary: Vocabulary, tokens: Tokens, votes: Votes) -> None:
    """Move foreign words to slots of their own. Unmistakable English abuse is never one.

    `votes` begins with zeros, and has room for the tokens and `SPARE_VOTES`.
    """
    if not _vote(vocabulary.words, tokens, votes[2 * _OWN_VOTE :]):
        return
    for after in range(_OWN_VOTE):
        votes[2 * _OWN_VOTE + len(tokens) + after] = 0
    # The votes' weights form a triangle. Sliding it along changes its slope only at its corners.
    foreignness = slope = 0
    for left in range(len(tokens) + _OWN_VOTE - 1):
        slope += votes[left] - 2 * votes[left + _OWN_VOTE] + votes[left + 2 * _OWN_VOTE]
        foreignness += slope
        at = left - _OWN_VOTE + 1
        if foreignness > 0 and at >= 0:
            word = vocabulary.words[tokens[at].slot]
            exempt = word.traits & (BAD | AMBIGUOUS) == BAD or not word.letters
            exempt |= word.traits & ABROAD != 0
            # One foreign word proves nothing about a word that English has too.
            doubt = _OWN_VOTE * (3 if word.traits & ENGLISH else int(word.traits & KNOWN != 0))
            if not exempt and foreignness > doubt:
                tokens[at].slot = abroad(vocabulary, tokens[at].slot)


CLASS_FEATURES = 5  # the most that a token has
_CLASS_REACH = 7
_NEAR = 3
ECHO_REACH = 64
ECHO_PLACES = 4096

ECHO = np.dtype([("pair", np.uint64), ("time", np.int64)])
CLOCK = np.dtype([("now", np.int64)])
CLASSED = np.dtype([("token", np.int32), ("place", np.int32), ("word_class", np.int64)])


class Echoes(NamedTuple):
    """The pairs of words that were said lately. An *echo* is a token that only repeats one."""

    recent: NDArray[np.void]
    clock: Any
    """A record of the type `CLOCK`, which counts the tokens that are not echoes."""


class Contexts(NamedTuple):
    """Features, each with the token that it belongs to. Several tokens' may be interleaved."""

    buckets: Buckets
    tokens: NDArray[np.int32]


@compiled
def mark_echoes(words: Words, tokens: Tokens, echoes: Echoes) -> None:
    """Mark the tokens that only repeat a word, or a pair of words that was just said.

    Scores pass over echoes, so saying a thing again neither raises a score nor buries another
    word.
    """
    recent, clock = echoes.recent, echoes.clock.now + ECHO_REACH
    previous = SEED
    for token in tokens:
        word = words[token.slot].word
        pair = mix(mix(SEED, SEED if token.opens else previous), word)
        seen = recent[below(pair, ECHO_PLACES)]
        echo = (word == previous) | ((seen.pair == pair) & (clock - seen.time < ECHO_REACH))
        clock += not echo
        # Writing an echo to a spare place is quicker than a branch that cannot be predicted.
        noted = recent[ECHO_PLACES if echo else below(pair, ECHO_PLACES)]
        noted.pair, noted.time = pair, clock
        token.echo, previous = echo, word
    echoes.clock.now = clock


@compiled
def _add_sequences(
    layout: Layout, words: Words, tokens: Tokens, first: int, out: Contexts, count: int
) -> int:
    previous = 0
    for at in range(first, len(tokens)):
        word = words[tokens[at].slot]
        # Beside class pairs, word n-grams pay only where they say how a target word is meant.
        if not layout.classes or (word.traits | previous) & TARGET:
            hashed, start = mix(SEQUENCE_SEED, word.word), at
            while start > max(first, at - layout.word_ngrams + 1) and not tokens[start].opens:
                start -= 1
                hashed = mix(hashed, words[tokens[start].slot].word)
                out.buckets[count] = bucket(layout, hashed, word.traits & ABROAD != 0)
                out.tokens[count], count = at, count + 1
        previous = word.traits
    return count


@compiled
def _find_classed(words: Words, tokens: Tokens, first: int, out: NDArray[np.void]) -> int:
    """The tokens that have a class. Places are counted so that other sentences are out of reach."""
    count = place = 0
    for at in range(first, len(tokens)):
        word_class = words[tokens[at].slot].traits & CLASS
        place += 1 + _CLASS_REACH * tokens[at].opens
        out[count].token, out[count].place, out[count].word_class = at, place, word_class
        count += word_class != 0
    return count


@compiled
def _add_classes(layout: Layout, classed: NDArray[np.void], out: Contexts, count: int) -> int:
    """Pair a token's class with each of the three before it, and chain it with two and three.

    Each feature is written, and then kept or not: a branch here would be a guess.
    """
    trail, places = 0, (-_CLASS_REACH, -_CLASS_REACH, -_CLASS_REACH)
    for own in classed:
        trail = (trail & 0xFFFFFF) << 8 | own.word_class  # a class in each byte, the latest lowest
        for back in range(1, 4):
            other, gap = (trail >> 8 * back) & CLASS, own.place - places[back - 1]
            pair = own.word_class | other << 8 | (1 + (gap > _NEAR)) << 32
            out.buckets[count] = bucket(layout, mix(PAIR_SEED, pair), False)
            out.tokens[count], count = own.token, count + (gap <= _CLASS_REACH)
            if back > 1:
                chain = trail & ((1 << 8 * back + 8) - 1)
                out.buckets[count] = bucket(layout, mix(PAIR_SEED, chain), False)
                out.tokens[count], count = own.token, count + (gap <= _CLASS_REACH)
        places = np.int64(own.place), places[0], places[1]  # type: ignore[assignment]
    return count


@compiled
def copy_contexts(layout: Layout, community: int, out: Contexts, start: int, end: int) -> int:
    """Follow the contexts from `start` to `end` with the community's copies. Gives the new end."""
    further = add_copies(layout, community, out.buckets, start, end)
    for at in range(end, further):
        out.tokens[at] = out.tokens[start + at - end]
    return further


@compiled
def add_contexts(
    layout: Layout,
    words: Words,
    tokens: Tokens,
    first: int,
    classed: NDArray[np.void],
    out: Contexts,
    count: int,
) -> int:
    """Add the word n-grams and class pairs of a text, `tokens[first:]`. Gives the new count."""
    count = _add_sequences(layout, words, tokens, first, out, count)
    if layout.classes:
        found = _find_classed(words, tokens, first, classed)
        count = _add_classes(layout, classed[:found], out, count)
    return count
