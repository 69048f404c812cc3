"""Markdown, HTML and BBCode as a reader sees them."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from importlib import import_module
from itertools import pairwise
from typing import Literal

from features.markup.page import Page
from features.markup.rendered import Rendered

Markup = Literal["plain", "markdown", "html", "bbcode"]

# Without one of these, parsing would take away nothing but punctuation. Most comments have none.
_HAS_MARK = {
    "markdown": re.compile(r"[*_`~\[<>&\\|]").search,
    "html": re.compile(r"[<&]").search,
    "bbcode": re.compile(r"\[").search,
}


def render(source: str, markup: Markup) -> Rendered | None:
    """What the source shows; `None` if that is the source itself."""
    return render_all([source], markup).get(0)


def render_all(sources: Sequence[str], markup: Markup) -> dict[int, Rendered]:
    """By row, for the sources that show something other than themselves."""
    rendered: dict[int, Rendered] = {}
    if markup != "plain":
        has_mark, add = _HAS_MARK[markup], _parser(markup)
        for row, source in enumerate(sources):
            if has_mark(source):
                page = Page(source)
                add(page, 0, len(source))
                page.close_quotes(len(source))
                rendered[row] = page.rendered()
    return rendered


def render_parts(source: str, starts: Sequence[int], markup: Markup) -> Rendered | None:
    """Like `render`, for fields that begin at `starts`. What one leaves open ends with it."""
    if markup == "plain" or not _HAS_MARK[markup](source):
        return None
    page = Page(source)
    for start, end in pairwise([*starts, len(source)]):
        _parser(markup)(page, start, end)
        page.close_quotes(end)
        page.add_break(end)
    return page.rendered()


@cache
def _parser(markup: Markup) -> Callable[[Page, int, int], None]:
    """Imported on first use, so that a worker holds only the library that it needs."""
    return getattr(import_module(f"features.markup.{markup}"), f"add_{markup}")  # type: ignore[no-any-return]
