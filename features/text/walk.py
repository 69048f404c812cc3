"""The kernel's entry point: a batch of texts to tokens, contexts and ratios."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from features.compile import compiled, entry_point
from features.text.buckets import RESERVED, Buckets, Layout, add_copies
from features.text.context import Contexts, add_contexts, copy_contexts, mark_echoes
from features.text.cutting.mending import mend
from features.text.cutting.runs import Runs
from features.text.cutting.source import Salts, Source
from features.text.cutting.tokens import Tokens, cut
from features.text.hashing import Chars
from features.text.language import Votes, mark_foreign
from features.text.words.dictionary import BAD
from features.text.words.vocabulary import SHOUTED, Vocabulary, Words

MOST_PUNCTUATION = 8
SMOOTHING = 2  # words, so that a text of one word has no ratio of 1
_LETTERS_PER_WORD = 4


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


class Scratch(NamedTuple):
    """Room for the steps' work on one text."""

    runs: Runs
    votes: Votes
    echoes: NDArray[np.void]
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
    out[0] = 1
    out[1] = math.log1p(min(punctuation, MOST_PUNCTUATION)) / math.log1p(MOST_PUNCTUATION)
    out[2] = shouted / (count + SMOOTHING)
    out[3] = capitals / (letters + SMOOTHING * _LETTERS_PER_WORD)
    out[4] = bad / (count + SMOOTHING)


@entry_point
def walk(
    vocabulary: Vocabulary,
    layout: Layout,
    chars: Chars,
    texts: NDArray[np.int64],
    salts: Salts,
    skip_links: bool,
    scratch: Scratch,
    out: Reading,
) -> tuple[int, int]:
    """Read padded texts, each given as a length and a community's number (0 for none).

    Gives the numbers of tokens and of contexts.
    """
    words = vocabulary.words
    start = total = contexts = 0
    for number in range(texts.shape[1]):
        end, community = start + texts[0, number], texts[1, number]
        source = Source(chars[start:end], chars[start:], salts, community, skip_links)
        count, punctuation = cut(vocabulary, source, scratch.runs, out.tokens[total:])
        if vocabulary.disguises:
            count = mend(vocabulary, source, out.tokens[total : total + count])
        tokens = out.tokens[total : total + count]
        if layout.languages:
            mark_foreign(vocabulary, tokens, scratch.votes)
        vocabulary.used[2] = mark_echoes(words, tokens, scratch.echoes, vocabulary.used[2])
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
