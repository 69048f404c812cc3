"""What a source shows, collected part by part."""

from html import unescape

from features.markup.rendered import ENTITY, Link, Rendered, Span

_LONGEST_NAME = 2  # words


class Page:
    """All places are in `source`. A parser may write over its marks, but must keep its length."""

    __slots__ = ("_asides", "_open_quotes", "links", "pieces", "quoted", "source")

    def __init__(self, source: str) -> None:
        self.source = source
        self.pieces: list[tuple[str, int, int]] = []
        self.quoted: list[Span] = []
        self.links: list[Link] = []
        self._open_quotes: list[int] = []
        self._asides: dict[str, Span] = {}

    def add_plain(self, start: int, end: int) -> None:
        self.pieces.append((self.source[start:end], start, end))

    def add_escaped(self, start: int, end: int) -> None:
        # One entity at a time: on a whole text, `unescape` raises at a very long number.
        shown = ENTITY.sub(lambda entity: unescape(entity[0]), self.source[start:end])
        self.pieces.append((shown, start, end))

    def add_break(self, at: int) -> None:
        self.pieces.append(("\n", at, at))

    def add_aside(self, text: str, start: int, end: int) -> None:
        """A tooltip or a picture's description, which must not cut the word that it stands in."""
        if text not in self._asides:  # links can share a long title
            self._asides[text] = self._find(text, start, end)

    def add_attribution(self, name: str, start: int, end: int) -> None:
        """Who is quoted. A name is not scored, but a sentence in its place is."""
        if len(name.split()) > _LONGEST_NAME:
            self.add_aside(name, start, end)

    def add_link(self, target: str, start: int, end: int) -> None:
        self.links.append((target, *self._find(target, start, end)))

    def open_quote(self, at: int) -> None:
        self._open_quotes.append(at)

    def close_quote(self, at: int) -> None:
        if self._open_quotes:
            self.quoted.append((self._open_quotes.pop(), at))

    def close_quotes(self, at: int) -> None:
        while self._open_quotes:
            self.close_quote(at)

    def rendered(self) -> Rendered:
        if self._open_quotes:
            self.close_quotes(len(self.source))
        for text, (start, end) in self._asides.items():
            self.pieces += ("\n", start, start), (text, start, end)
        return Rendered(self.pieces, self.source, self.quoted or (), self.links or ())

    def _find(self, text: str, start: int, end: int) -> Span:
        found = self.source.rfind(text, start, end)
        return (found, found + len(text)) if found >= 0 else (start, end)
