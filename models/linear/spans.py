"""Spans: the words that made a comment's score.

Rudeness is marked by a tagger that learned from marked comments. Any other score, such as `threat`
or `spam`, marks the words that add most to it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from features.compile import compiled, entry_point
from features.compile.simd import WIDTH
from features.markup.rendered import Span
from features.text.lexicon import CLASS
from features.text.vocabulary import Words
from models.linear.pooling import TAG
from models.linear.weights import WeighedTokens, Weigher

_RUDENESS = ("toxic", "insult", "obscene", "severe_toxic")
_NEARLY_WORST = 0.7
_HEAVY = 0.5  # of the worst token's weight
_FROM_CONTEXT = 0.3  # a token with this share of its weight from its neighbours marks them too
_REACH = 5  # tokens
_PARTNERS = 2
_WIDEST_GAP = 2  # characters
_UNMARKED = np.float32(-np.inf)

_Heat = NDArray[np.float32]
"""For each token, what it adds to the score that marked it, or `_UNMARKED`."""


class _Marking(NamedTuple):
    weighed: WeighedTokens
    words: Words
    toxic: int
    """The column of that score."""
    tagger_bias: float
    identity: int
    """The class of the words that name a group of people."""


def find_spans(
    weigher: Weigher,
    labels: Sequence[str],
    texts: Sequence[str],
    communities: Sequence[int] | None,
    causes: Sequence[Sequence[str]] | None,
) -> list[list[Span]]:
    """Each text's, the worst first. `labels` names the columns of the weigher's table."""
    toxic, classes = labels.index("toxic"), weigher.reader.lexicon.classes
    identity = classes.index("identity") if "identity" in classes else -1
    wanted = np.full(len(texts), 1 << toxic, np.int64)
    if causes is not None:
        bits = {name: 1 << (toxic if name in _RUDENESS else at) for at, name in enumerate(labels)}
        wanted[:] = [sum({bits[name] for name in names if name in bits}) for names in causes]

    spans: list[list[Span]] = []
    for weighed in weigher.weighed_tokens(texts, communities):
        first, tokens = len(spans), len(weighed.tokens)
        spans += ([] for _ in range(len(weighed.ends) - 1))
        bias = float(weigher.table.tagger[0])
        marking = _Marking(weighed, weigher.reader.words, toxic, bias, identity)
        found = np.empty((tokens, 3), np.int64)
        heat, heaviest = np.full((2, tokens), _UNMARKED)
        count = _mark(marking, wanted[first:], heat, found, heaviest)
        for text, start, end in found[np.argsort(-heaviest[:count], kind="stable")].tolist():
            spans[first + text].append((start, end))
    return spans


@compiled
def _weight(marking: _Marking, at: int, score: int) -> float:
    return marking.weighed.weights[score // WIDTH, at, score % WIDTH]  # type: ignore[no-any-return]


@compiled
def _word_class(marking: _Marking, at: int) -> int:
    return marking.words[marking.weighed.tokens[at].slot].traits & CLASS  # type: ignore[no-any-return]


@compiled
def _worst(marking: _Marking, start: int, end: int, score: int) -> float:
    worst = 0.0
    for at in range(start, end):
        worst = max(worst, _weight(marking, at, score))
    return worst


@compiled
def _mark_rudeness(marking: _Marking, start: int, end: int, heat: _Heat) -> None:
    """Where the tagger marks nothing, or the model has none, take what adds most to `toxic`."""
    tags, least, tagged = marking.weighed.extras, -marking.tagger_bias, False
    for at in range(start, end):
        tagged |= tags[at, TAG] > least
    worst = _worst(marking, start, end, marking.toxic)
    for at in range(start, end):
        weight = _weight(marking, at, marking.toxic)
        if (tags[at, TAG] > least) if tagged else (weight > _NEARLY_WORST * worst):
            heat[at] = max(heat[at], weight)


@compiled
def _phrase_start(marking: _Marking, start: int, last: int) -> int:
    """The earliest token that `last` probably shares a feature with."""
    first, partners, at = last, 0, last
    while at > max(start, last - _REACH) and not marking.weighed.tokens[at].opens:
        at -= 1
        classed = _word_class(marking, at) != 0
        if partners < _PARTNERS and (classed or at == last - 1):
            first, partners = at, partners + classed
    return first


@compiled
def _mark_score(marking: _Marking, start: int, end: int, score: int, heat: _Heat) -> None:
    """A pair's weight sits on its last token: on "you" in "kill you". So mark back from there."""
    worst = _worst(marking, start, end, score)
    for at in range(start, end):
        weight, slot = _weight(marking, at, score), marking.weighed.tokens[at].slot
        if weight > _HEAVY * worst:
            context = weight - marking.weighed.word_weights[score // WIDTH, slot, score % WIDTH]
            first = _phrase_start(marking, start, at) if context > _FROM_CONTEXT * weight else at
            for marked in range(first, at + 1):
                heat[marked] = max(heat[marked], weight)


@compiled
def _spare_identities(marking: _Marking, start: int, end: int, heat: _Heat) -> None:
    """A group's name never offends by itself: drop it, or failing all else mark the words near."""
    tokens, others = marking.weighed.tokens, False
    for at in range(start, end):
        others |= heat[at] > _UNMARKED and _word_class(marking, at) != marking.identity
    for at in range(start, end):
        if heat[at] == _UNMARKED or _word_class(marking, at) != marking.identity:
            continue
        before = at > start and not tokens[at].opens and heat[at - 1] > _UNMARKED
        after = at + 1 < end and not tokens[at + 1].opens and heat[at + 1] > _UNMARKED
        if not others:
            first = last = at
            while first > max(start, at - _REACH) and not tokens[first].opens:
                first -= 1
            while last + 1 < min(end, at + _REACH + 1) and not tokens[last + 1].opens:
                last += 1
            for near in range(first, last + 1):
                heat[near] = heat[at] if first < last else _UNMARKED
        elif not (before or after):
            heat[at] = _UNMARKED


@entry_point
def _mark(
    marking: _Marking,
    wanted: NDArray[np.int64],
    heat: _Heat,
    out: NDArray[np.int64],
    heaviest: _Heat,
) -> int:
    """Write (text, start, end) for the marked words, neighbours joined, and give their number.

    A text's bit in `wanted` is set for each score that marks. `heaviest` gets each span's heat.
    """
    count, ends = 0, marking.weighed.ends
    for text in range(len(ends) - 1):
        start, end, score = np.int64(ends[text]), np.int64(ends[text + 1]), 0
        while wanted[text] >> score:
            if wanted[text] >> score & 1:
                if score == marking.toxic:
                    _mark_rudeness(marking, start, end, heat)  # type: ignore[arg-type]
                else:
                    _mark_score(marking, start, end, score, heat)  # type: ignore[arg-type]
            score += 1
        _spare_identities(marking, start, end, heat)  # type: ignore[arg-type]
        first = count
        for at in range(start, end):
            if heat[at] > _UNMARKED:
                token = marking.weighed.tokens[at]
                if count == first or token.opens or token.start - out[count - 1, 2] > _WIDEST_GAP:
                    out[count, 0], out[count, 1] = text, token.start
                    count += 1
                heaviest[count - 1] = max(heaviest[count - 1], heat[at])
                out[count - 1, 2] = token.end
    return count
