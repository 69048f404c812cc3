"""Text that was made from a source, and the way back to it."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from html import unescape
from itertools import accumulate
from typing import NamedTuple

Span = tuple[int, int]
"""Code points, end exclusive."""
Link = tuple[str, int, int]
"""A target, and its place in the source."""

HIDDEN = "\x01"
"""Written over a source's characters that show nothing, so that the others keep their places."""
ENTITY = re.compile(r"&(?:#[0-9]{1,32}|#[xX][0-9a-fA-F]{1,32}|[a-zA-Z][a-zA-Z0-9]{1,31});?")
_SHORTENED = re.compile(rf"{ENTITY.pattern}|{HIDDEN}+|\\(?=[!-/:-@\[-`{{-~])")


class Piece(NamedTuple):
    text: str
    start: int
    end: int
    """In the source. If the lengths differ, each character stands for all of it."""


class Rendered:
    """Only `text` is made at once, since most comments need no way back.

    Given the `source`, a piece may also be a stretch of it with its entities and escapes decoded.
    """

    def __init__(
        self,
        pieces: Sequence[tuple[str, int, int]],
        source: str = "",
        quoted: Sequence[Span] = (),
        links: Sequence[Link] = (),
    ) -> None:
        self.text = "".join([text for text, _, _ in pieces])
        self.links = links
        self._written, self._source, self._quoted = pieces, source, quoted

    @property
    def quotations(self) -> list[Span]:
        """In `text`."""
        return self._quotations if self._quoted else []

    def to_source(self, start: int, end: int) -> Span:
        # A tooltip comes last in the text, wherever it stands in the source.
        ends = *self._source_of(start), *self._source_of(end - 1)
        return min(ends), max(ends)

    @cached_property
    def _quotations(self) -> list[Span]:
        openings, closings = map(sorted, zip(*self._quoted, strict=True))
        found, at = [], 0
        for text, start, end in self._written:
            # Quotations may nest. A piece that runs on after the last has closed is the author's.
            if bisect_right(openings, start) > bisect_right(closings, max(start, end - 1)):
                found.append((at, at + len(text)))
            at += len(text)
        return found

    @cached_property
    def _pieces(self) -> list[Piece]:
        return [part for piece in self._written for part in self._parts(*piece) if part.text]

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *accumulate(len(piece.text) for piece in self._pieces)]

    def _parts(self, text: str, start: int, end: int) -> Iterator[Piece]:
        """The piece, cut at each place where it is shorter than its source."""
        at = 0
        for found in _SHORTENED.finditer(self._source, start, end):
            same = at + found.start() - start
            if len(text) - at < end - start and not text.startswith(found[0], same):
                shown = len(unescape(found[0])) if found[0].startswith("&") else 0
                yield Piece(text[at:same], start, found.start())
                yield Piece(text[same : same + shown], *found.span())
                at, start = same + shown, found.end()
        yield Piece(text[at:], start, end)

    def _source_of(self, at: int) -> Span:
        number = bisect_right(self._starts, at) - 1
        piece = self._pieces[number]
        if len(piece.text) != piece.end - piece.start:
            return piece.start, piece.end
        start = piece.start + at - self._starts[number]
        return start, start + 1


def blank(text: str, spans: list[Span]) -> str:
    """The text with line breaks in place of the spans, so that all else keeps its place."""
    parts: list[str] = []
    done = 0
    for start, end in sorted(spans):
        if end > done:
            parts += text[done:start], "\n" * (end - max(start, done))
            done = end
    return "".join(parts) + text[done:]
