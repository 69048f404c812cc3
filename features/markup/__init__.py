"""Markdown, HTML and BBCode as a reader sees them."""

from collections.abc import Callable, Sequence
from functools import cache
from importlib import import_module
from itertools import compress, count, pairwise
from typing import Literal

from features.markup.page import Page
from features.markup.rendered import Rendered

Markup = Literal["plain", "markdown", "html", "bbcode"]
_Parser = Callable[[Page, int, int], None]


def _has_markdown(text: str) -> bool:
    """One search for each mark is several times as fast as a regular expression for them all."""
    return (
        "*" in text or "_" in text or "]" in text or ">" in text or "`" in text or "~" in text
        or "\\" in text or "||" in text or ("&" in text and ";" in text)
    )  # fmt: skip


# Without a mark, parsing would take away nothing but punctuation. Most comments have none.
_HAS_MARK: dict[Markup, Callable[[str], bool]] = {
    "plain": lambda _: False,
    "markdown": _has_markdown,
    "html": lambda text: "<" in text or "&" in text,
    "bbcode": lambda text: "]" in text,
}


def render(source: str, markup: Markup) -> Rendered | None:
    """What the source shows; `None` if that is the source itself."""
    return _render(source, _parser(markup)) if _HAS_MARK[markup](source) else None


def render_all(sources: Sequence[str], markup: Markup) -> dict[int, Rendered]:
    """By row, for the sources that show something other than themselves."""
    if markup == "plain":
        return {}
    rows, add = compress(count(), map(_HAS_MARK[markup], sources)), _parser(markup)
    return {row: _render(sources[row], add) for row in rows}


def render_parts(source: str, starts: Sequence[int], markup: Markup) -> Rendered | None:
    """Like `render`, for fields that begin at `starts`. What one leaves open ends with it."""
    if not _HAS_MARK[markup](source):
        return None
    page = Page(source)
    for start, end in pairwise([*starts, len(source)]):
        _parser(markup)(page, start, end)
        page.close_quotes(end)
        page.add_break(end)
    return page.rendered()


def _render(source: str, add: _Parser) -> Rendered:
    page = Page(source)
    add(page, 0, len(source))
    return page.rendered()


@cache
def _parser(markup: Markup) -> _Parser:
    """Imported on first use, so that a worker holds only the library that it needs."""
    return getattr(import_module(f"features.markup.{markup}"), f"add_{markup}")  # type: ignore[no-any-return]
