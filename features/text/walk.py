"""The kernel's entry point: a batch of texts to tokens, contexts and ratios."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from features.compile import compiled, entry_point
from features.text.buckets import RESERVED, Buckets, Layout, add_copies
from features.text.context import (
    Contexts,
    Echoes,
    Votes,
    add_contexts,
    copy_contexts,
    mark_echoes,
    mark_foreign,
)
from features.text.cutting import Runs, cut
from features.text.hashing import Chars
from features.text.lexicon import BAD
from features.text.mending import mend
from features.text.scripts import compose
from features.text.tokens import Salts, Source, Tokens
from features.text.vocabulary import SHOUTED, Vocabulary, Words

MOST_PUNCTUATION = 8
SMOOTHING = 2  # words, so that a text of one word has no ratio of 1
_LETTERS_PER_WORD = 4
_BIAS, _PUNCTUATION, _SHOUTED, _CAPITALS, _BAD = range(RESERVED)  # as in `WHOLE_TEXT`


class Reading(NamedTuple):
    """The features of a batch, apart from those that belong to a word wherever it stands."""

    tokens: Tokens
    token_ends: NDArray[np.int32]
    """Text i has `tokens[token_ends[i] : token_ends[i + 1]]`."""
    contexts: Contexts
    whole_values: NDArray[np.float32]
    """For each text, the `WHOLE_TEXT` features."""
    whole_buckets: Buckets
    """For each text, their buckets, then those of its community's copies or -1."""


class Batch(NamedTuple):
    chars: Chars
    """The texts, as `tokens.pad` joins them."""
    lengths: NDArray[np.int64]
    communities: NDArray[np.int64]
    """Numbers from 1 up, or 0 for none."""
    skip_links: bool


class Scratch(NamedTuple):
    """Room for the steps' work on one text."""

    salts: Salts
    origins: NDArray[np.int32]
    runs: Runs
    votes: Votes
    echoes: Echoes
    classed: NDArray[np.void]


@compiled
def _measure(words: Words, tokens: Tokens, punctuation: int, out: NDArray[np.float32]) -> None:
    count = shouted = bad = letters = capitals = 0
    for token in tokens:
        word, counted = words[token.slot], not token.echo
        count += counted
        shouted += counted & (word.traits & SHOUTED != 0)
        bad += counted & (word.traits & BAD != 0)
        letters += counted * word.letters
        capitals += counted * word.capitals
    out[_BIAS] = 1
    marks = min(punctuation, MOST_PUNCTUATION)
    out[_PUNCTUATION] = math.log1p(marks) / math.log1p(MOST_PUNCTUATION)
    out[_SHOUTED] = shouted / (count + SMOOTHING)
    out[_CAPITALS] = capitals / (letters + SMOOTHING * _LETTERS_PER_WORD)
    out[_BAD] = bad / (count + SMOOTHING)


@entry_point
def walk(
    vocabulary: Vocabulary, layout: Layout, batch: Batch, scratch: Scratch, out: Reading
) -> tuple[int, int]:
    """Read a batch. Gives the numbers of tokens and of contexts."""
    words, chars = vocabulary.words, batch.chars
    start = total = contexts = 0
    for number in range(len(batch.lengths)):
        end, community = start + batch.lengths[number], batch.communities[number]
        text = chars[start:end]
        if vocabulary.tokeniser.composes:
            text = text[: compose(vocabulary.alphabet.kinds, text, scratch.origins)]
        source = Source(text, chars[start:], scratch.salts, community, batch.skip_links)
        count, punctuation = cut(vocabulary, source, scratch.runs, out.tokens[total:])
        if vocabulary.disguises:
            count = mend(vocabulary, source, out.tokens[total : total + count])
        tokens = out.tokens[total : total + count]
        if len(text) < end - start:
            for token in tokens:
                token.start, token.end = scratch.origins[token.start], scratch.origins[token.end]
        if vocabulary.languages:
            mark_foreign(vocabulary, tokens, scratch.votes)
        mark_echoes(words, tokens, scratch.echoes)
        added = add_contexts(
            layout,
            words,
            out.tokens[: total + count],
            total,
            scratch.classed,
            out.contexts,
            contexts,
        )
        contexts = copy_contexts(layout, community, out.contexts, contexts, added)

        _measure(words, tokens, punctuation, out.whole_values[number])
        buckets = out.whole_buckets[number]
        for feature in range(RESERVED):
            buckets[feature], buckets[RESERVED + feature] = feature, -1
        add_copies(layout, community, buckets, 0, RESERVED)
        start, total = end + 1, total + count
        out.token_ends[number + 1] = total
    return total, contexts
