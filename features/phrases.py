"""An operator's allowed and blocked phrases, matched on normalised words."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from features.markup.rendered import Span
from features.reader import Reader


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


class _Pattern(NamedTuple):
    phrase: str
    forms: list[int]
    allowed: bool


class PhraseMatcher:
    """A phrase matches whole words, in links too. A blocked one also matches in disguise."""

    def __init__(self, reader: Reader, phrases: Phrases) -> None:
        self._reader = reader
        self._patterns: dict[int, list[_Pattern]] = defaultdict(list)
        written = phrases.allowed + phrases.blocked
        for rows, reading in reader.read(written, skip_links=False):
            for row, number in enumerate(range(rows.start, rows.stop)):
                slots = reading.tokens["slot"][
                    reading.token_ends[row] : reading.token_ends[row + 1]
                ]
                if forms := reader.words["form"][slots].tolist():
                    pattern = _Pattern(written[number], forms, number < len(phrases.allowed))
                    self._patterns[forms[0]].append(pattern)
        self._firsts = np.array(list(self._patterns), np.uint64)

    def find(self, texts: Sequence[str]) -> dict[int, Matches]:
        """By row, for the texts that have any."""
        found: dict[int, Matches] = defaultdict(lambda: Matches([], []))
        for row, pattern, span in self._search(texts):
            if pattern.allowed:
                found[row].allowed.append(span)
            else:
                found[row].blocked.append(PhraseHit(pattern.phrase, *span))
        for allowed, blocked in found.values():
            if allowed and blocked:
                excused = {at for start, end in allowed for at in range(start, end)}
                blocked[:] = [h for h in blocked if not excused.issuperset(range(h.start, h.end))]
        return dict(found)

    def _search(self, texts: Sequence[str]) -> Iterator[tuple[int, _Pattern, Span]]:
        reader = self._reader
        for rows, reading in reader.read(texts, skip_links=False):
            tokens, ends = reading.tokens, reading.token_ends[1:]
            starts = tokens["start"]
            forms, meanings = (reader.words[field][tokens["slot"]] for field in ("form", "word"))
            for at in np.flatnonzero(
                np.isin(forms, self._firsts) | np.isin(meanings, self._firsts)
            ):
                row = int(np.searchsorted(ends, at, side="right"))
                for first in sorted({int(forms[at]), int(meanings[at])}):
                    for pattern in self._patterns.get(first, ()):
                        end = at + len(pattern.forms)
                        if end > ends[row] or not _fits(
                            pattern, forms[at:end].tolist(), meanings[at:end].tolist()
                        ):
                            continue
                        own = starts[ends[row - 1] if row else 0 : ends[row]]
                        span = int(starts[at]), int(tokens["end"][end - 1])
                        if not pattern.allowed or _count_within(own, span) == end - at:
                            yield rows.start + row, pattern, span


def _count_within(starts: NDArray[np.int32], span: Span) -> int:
    """Words run together share one place, so a phrase's span may hold more words than it has."""
    return bisect_left(starts, span[1]) - bisect_left(starts, span[0])


def _fits(pattern: _Pattern, forms: list[int], meanings: list[int]) -> bool:
    return all(
        wanted == form or (wanted == meaning and not pattern.allowed)
        for wanted, form, meaning in zip(pattern.forms, forms, meanings, strict=True)
    )
