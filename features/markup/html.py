"""The visible text of HTML."""

import re
from html import unescape
from html.parser import HTMLParser

from features.markup.rendered import Piece, Rendered

_INLINE = frozenset(
    "a abbr b bdi bdo big cite code del dfn em font i img ins kbd mark q s samp small span strike "
    "strong sub sup time tt u var wbr".split()
)
_BLOCKS = frozenset(
    "address article aside blockquote br caption center dd details div dl dt figcaption figure "
    "footer h1 h2 h3 h4 h5 h6 header hr li ol p pre section summary table tbody td tfoot th thead "
    "tr ul".split()
)
_UNSEEN = frozenset(("script", "style"))
_QUOTES = frozenset(("blockquote", "q"))
_SHOWN_ATTRIBUTES = ("alt", "title")
KNOWN_TAGS = _INLINE | _BLOCKS

_ENTITY = re.compile(r"&(?:#[0-9]{1,32}|#[xX][0-9a-fA-F]{1,32}|[a-zA-Z][a-zA-Z0-9]{1,31});?")
_EMPTY_COMMENT = re.compile(r"<!---?>")
_COMMENT_END = re.compile(r"--!?>")
# Stands for "&" in the parser, which then converts nothing, so its text keeps the source's length.
_AMPERSAND = "\ufdd0"


def _unescaped(text: str) -> str:
    """One entity at a time: on a whole text, `unescape` raises at a very long number."""
    return _ENTITY.sub(lambda entity: unescape(entity[0]), text)


class Page:
    """Collects what a source shows, part by part."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.quote_depth = 0
        self._pieces: list[Piece] = []
        self._asides: dict[str, Piece] = {}

    def add(self, text: str, start: int, end: int) -> None:
        self._pieces.append(Piece(text, start, end, self.quote_depth > 0))

    def add_aside(self, text: str, start: int, end: int) -> None:
        """A tooltip or a picture's description, which must not cut the word that it stands in."""
        if text not in self._asides:  # links can share a long title
            found = self.source.find(text, start, end)
            span = (found, found + len(text)) if found >= 0 else (start, end)
            self._asides[text] = Piece(text, *span, self.quote_depth > 0)

    def add_escaped(self, start: int, end: int) -> None:
        """A stretch of the source that may hold entities."""
        for entity in _ENTITY.finditer(self.source, start, end):
            self.add(self.source[start : entity.start()], start, entity.start())
            self.add(unescape(entity[0]), *entity.span())
            start = entity.end()
        self.add(self.source[start:end], start, end)

    def add_html(self, start: int, end: int) -> None:
        _Parser(self, start, end).parse()

    def rendered(self) -> Rendered:
        for aside in self._asides.values():
            self._pieces += Piece("\n", aside.start, aside.start), aside
        return Rendered(self._pieces)


class _Parser(HTMLParser):
    def __init__(self, page: Page, start: int, end: int) -> None:
        super().__init__()
        self._page, self._at, self._end = page, start, end
        self._unseen = False

    def parse(self) -> None:
        self.feed(self._page.source[self._at : self._end].replace("&", _AMPERSAND))
        # What was never closed counts as text: it hides nothing, and `close` is quadratic on it.
        self._page.add_escaped(self._end - len(self.rawdata), self._end)

    def updatepos(self, i: int, j: int) -> int:
        """Follow the place in the source. The inherited method counts lines and columns."""
        self._at += j - i
        return j

    def handle_data(self, data: str) -> None:
        if not self._unseen:
            self._page.add_escaped(self._at, self._at + len(data))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._cross(tag, 1)
        for name, value in attrs:
            if name in _SHOWN_ATTRIBUTES and value:
                shown = _unescaped(value.replace(_AMPERSAND, "&"))
                self._page.add_aside(
                    shown, self._at, self._at + len(self.get_starttag_text() or "")
                )

    def handle_endtag(self, tag: str) -> None:
        self._cross(tag, -1)

    def parse_comment(self, i: int, report: bool = True) -> int:
        """Where browsers end it. The inherited method may read on past "<!-->" and "--!>"."""
        found = _EMPTY_COMMENT.match(self.rawdata, i) or _COMMENT_END.search(self.rawdata, i + 4)
        return found.end() if found else -1

    def parse_marked_section(self, i: int, report: bool = True) -> int:
        """Browsers take "<![" for a comment; the inherited method raises on most of them."""
        return self.parse_bogus_comment(i)

    def _cross(self, tag: str, depth: int) -> None:
        self._unseen = tag in _UNSEEN and depth > 0
        if tag in _QUOTES:
            self._page.quote_depth = max(0, self._page.quote_depth + depth)
        if tag in _BLOCKS:
            self._page.add("\n", self._at, self._at)


def render_html(source: str) -> Rendered:
    page = Page(source)
    page.add_html(0, len(source))
    return page.rendered()
