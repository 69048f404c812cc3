"""An operator's allowed and blocked phrases, matched on normalised words."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from features.compile import compiled, entry_point
from features.markup.rendered import Span
from features.text.hashing import below
from features.text.reader import Reader
from features.text.tokens import Tokens
from features.text.vocabulary import Words
from features.text.walk import Reading

_SPARE_BITS = 5  # so that nearly every word of a text meets an empty group


@dataclass(frozen=True)
class Phrases:
    allowed: tuple[str, ...] = ()
    blocked: tuple[str, ...] = ()


class PhraseHit(NamedTuple):
    phrase: str
    start: int
    end: int
    quoted: bool = False


class Matches(NamedTuple):
    allowed: list[Span]
    blocked: list[PhraseHit]
    """Without those that lie inside an allowed phrase."""


class _Patterns(NamedTuple):
    """Phrases as the hashes of their words, sorted by the first word's."""

    forms: NDArray[np.uint64]
    ends: NDArray[np.int64]
    """Phrase i has `forms[ends[i] : ends[i + 1]]`."""
    allowed: NDArray[np.bool_]
    groups: NDArray[np.int64]
    """Those from `groups[i]` up to `groups[i + 1]` have a first word whose top bits are i."""


class PhraseMatcher:
    """A phrase matches whole words, in links too. A blocked one also matches in disguise."""

    def __init__(self, reader: Reader, phrases: Phrases) -> None:
        self._reader = reader
        written = phrases.allowed + phrases.blocked
        forms = [
            reader.words["form"][reading.tokens["slot"][start:end]].tolist()
            for _, reading in reader.read(written, skip_links=False)
            for start, end in pairwise(reading.token_ends)
        ]
        order = sorted((n for n, words in enumerate(forms) if words), key=lambda n: forms[n][0])
        self._written = [written[number] for number in order]
        bits = len(order).bit_length() + _SPARE_BITS
        groups = [forms[number][0] >> (64 - bits) for number in order]
        self._patterns = _Patterns(
            forms=np.array([form for number in order for form in forms[number]], np.uint64),
            ends=np.cumsum([0, *(len(forms[number]) for number in order)]),
            allowed=np.array(order) < len(phrases.allowed),
            groups=np.searchsorted(groups, np.arange(2**bits + 1)),
        )

    def find(self, texts: Sequence[str]) -> dict[int, Matches]:
        """By row, for the texts that have any."""
        found: dict[int, Matches] = defaultdict(lambda: Matches([], []))
        for row, number, span in self._search(texts):
            if self._patterns.allowed[number]:
                found[row].allowed.append(span)
            else:
                found[row].blocked.append(PhraseHit(self._written[number], *span))
        for allowed, blocked in found.values():
            if allowed and blocked:
                excused = {at for start, end in allowed for at in range(start, end)}
                blocked[:] = [h for h in blocked if not excused.issuperset(range(h.start, h.end))]
        return dict(found)

    def _search(self, texts: Sequence[str]) -> Iterator[tuple[int, int, Span]]:
        for rows, reading in self._reader.read(texts, skip_links=False):
            words, hits = self._reader.words, np.empty((rows.stop - rows.start, 4), np.int64)
            while (count := find_phrases(self._patterns, words, reading, hits)) > len(hits):
                hits = np.empty((count, 4), np.int64)
            for row, number, start, end in hits[:count].tolist():
                yield rows.start + row, number, (start, end)


@compiled
def _fits(patterns: _Patterns, number: int, words: Words, tokens: Tokens, first: int) -> bool:
    forms = patterns.forms[patterns.ends[number] : patterns.ends[number + 1]]
    end, allowed = first + len(forms), patterns.allowed[number]
    if end > len(tokens):
        return False
    for at in range(first, end):
        word, wanted = words[tokens[at].slot], forms[at - first]
        if wanted != word.form and (allowed or wanted != word.word):
            return False
    # Words that were run together share one place, which must not be excused for some of them.
    shared = (first > 0 and tokens[first - 1].start == tokens[first].start) or (
        end < len(tokens) and tokens[end].start < tokens[end - 1].end
    )
    return not (allowed and shared)


@compiled
def _add_hits(
    patterns: _Patterns,
    group: int,
    words: Words,
    tokens: Tokens,
    first: int,
    text: int,
    out: NDArray[np.int64],
    count: int,
) -> int:
    """Those of a group's phrases that begin at the token `first`. Gives the new count."""
    for number in range(patterns.groups[group], patterns.groups[group + 1]):
        if _fits(patterns, number, words, tokens, first):
            if count < len(out):
                last = first + patterns.ends[number + 1] - patterns.ends[number] - 1
                out[count, 0], out[count, 1] = text, number
                out[count, 2], out[count, 3] = tokens[first].start, tokens[last].end
            count += 1
    return count


@entry_point
def find_phrases(
    patterns: _Patterns, words: Words, reading: Reading, out: NDArray[np.int64]
) -> int:
    """Count the hits, and write (text, phrase, start, end) for as many as there is room for."""
    count, groups = 0, len(patterns.groups) - 1
    for text in range(len(reading.token_ends) - 1):
        tokens = reading.tokens[reading.token_ends[text] : reading.token_ends[text + 1]]
        for at in range(len(tokens)):
            word = words[tokens[at].slot]
            written, meant = below(word.form, groups), below(word.word, groups)
            count = _add_hits(patterns, min(written, meant), words, tokens, at, text, out, count)
            if written != meant:
                count = _add_hits(
                    patterns, max(written, meant), words, tokens, at, text, out, count
                )
    return count
