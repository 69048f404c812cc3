"""Text that was made from a source, and the way back to it."""

from bisect import bisect_right
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

Span = tuple[int, int]
"""Code points, end exclusive."""


class Piece(NamedTuple):
    text: str
    start: int
    end: int
    """In the source. If the lengths differ, each character stands for all of it."""
    quoted: bool = False


class Rendered:
    def __init__(self, pieces: list[Piece]) -> None:
        self._pieces = [piece for piece in pieces if piece.text]
        self.text = "".join(piece.text for piece in self._pieces)

    @property
    def quotations(self) -> list[Span]:
        """In `text`."""
        if not any(piece.quoted for piece in self._pieces):
            return []
        return [
            (start, start + len(piece.text))
            for start, piece in zip(self._starts, self._pieces, strict=False)
            if piece.quoted
        ]

    def to_source(self, start: int, end: int) -> Span:
        # A tooltip comes last in the text, wherever it stands in the source.
        ends = *self._source_of(start), *self._source_of(end - 1)
        return min(ends), max(ends)

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *accumulate(len(piece.text) for piece in self._pieces)]

    def _source_of(self, at: int) -> Span:
        number = bisect_right(self._starts, at) - 1
        piece = self._pieces[number]
        if len(piece.text) != piece.end - piece.start:
            return piece.start, piece.end
        start = piece.start + at - self._starts[number]
        return start, start + 1


def blank(text: str, spans: list[Span]) -> str:
    """The text with line breaks in place of the spans, so that all else keeps its place."""
    chars = list(text)
    for start, end in spans:
        chars[start:end] = "\n" * (end - start)
    return "".join(chars)
