"""Words among foreign words are foreign too: "dick" is only "thick" in German."""

import numpy as np
from numpy.typing import NDArray

from features.compile import compiled
from features.text.cutting.tokens import Tokens
from features.text.words.dictionary import AMBIGUOUS, BAD, ENGLISH, FOREIGN, KNOWN
from features.text.words.vocabulary import Vocabulary, Words, abroad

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
            # One foreign word proves nothing about a word that English has too.
            doubt = _OWN_VOTE * (3 if word.traits & ENGLISH else int(word.traits & KNOWN != 0))
            if not exempt and foreignness > doubt:
                tokens[at].slot = abroad(vocabulary, tokens[at].slot)
