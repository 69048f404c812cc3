"""The visible text of Markdown, with what Reddit, Discourse and Discord add to it."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
import pyromark

from features.markup.html import KNOWN_TAGS, add_html
from features.markup.page import Page
from features.markup.rendered import HIDDEN

MOST_PARTS = 20_000
"""Of runs of text and of starts and ends of elements. The rest is scored as written."""

_OPTIONS = pyromark.Options.ENABLE_STRIKETHROUGH
_INLINE = ("Emphasis", "Strong", "Strikethrough", "Link", "Image")
_TAG = re.compile(r"\s*</?([a-zA-Z][a-zA-Z0-9]*)")
_ESCAPED_QUOTE = re.compile(r"^ ?(?:&gt;(?!!) ?)+", re.MULTILINE)  # ">!" begins a spoiler
_FORUM_QUOTE = re.compile(r"\[quote(?:[= ]([^\[\]\n]*))?\]|(\[/quote\])", re.IGNORECASE)


def add_markdown(page: Page, start: int, end: int) -> None:
    text = written = page.source[start:end]
    if "&gt;" in text:  # Reddit's interface escapes the mark of a quotation
        text = _ESCAPED_QUOTE.sub(lambda marks: marks[0].replace("&gt;", "  > "), text)
    if "[/" in text:
        text = _without_forum_quotes(page, text, start)
    if "||" in text:  # Discord's spoilers, which come in pairs
        text = text.replace("||", 2 * HIDDEN, text.count("||") // 2 * 2)
    if text is not written:
        page.source = page.source[:start] + text + page.source[end:]

    places: Sequence[int] = range(start, end + 1)
    if not text.isascii():  # the parser counts bytes
        data = text.encode(errors="replace")
        continues = np.frombuffer(data + b" ", np.uint8) >> 6 == 0b10
        text, places = data.decode(), (np.cumsum(~continues) + (start - 1)).data
    events = pyromark.events_with_range(text, options=_OPTIONS, merge_text=True)
    _add_events(page, islice(events, MOST_PARTS), places)
    if next(events, None):
        reached = page.pieces[-1][2] if page.pieces else start
        page.close_quotes(reached)
        page.add_escaped(reached, end)


def _without_forum_quotes(page: Page, text: str, offset: int) -> str:
    """Notes each `[quote]` that is closed, and writes line breaks over its tags."""
    opened: list[re.Match[str]] = []
    chars = list(text)
    for tag in _FORUM_QUOTE.finditer(text):
        if not tag[2]:
            opened.append(tag)
        elif opened:
            opening = opened.pop()
            page.quoted.append((offset + opening.end(), offset + tag.end()))
            name = (opening[1] or "").strip("\"'").partition(", post:")[0]
            page.add_attribution(name, offset + opening.start(), offset + opening.end())
            for start, end in (opening.span(), tag.span()):
                chars[start:end] = "\n" * (end - start)
    return "".join(chars)


def _add_events(page: Page, events: Iterator[Any], places: Sequence[int]) -> None:
    pieces, done = page.pieces, 0
    for event, place in events:
        start, end = places[place["start"]], places[place["end"]]
        if start < done:  # inside a block that was added whole
            continue
        if type(event) is str:  # a line break or a rule
            pieces.append(("\n", start, start))
            continue
        [(kind, value)] = event.items()
        if kind == "Text":
            pieces.append((value.replace(HIDDEN, ""), start, end))
        elif kind == "End":
            if value not in _INLINE:
                pieces.append(("\n", end, end))
                if "BlockQuote" in value:
                    page.close_quote(end)
        elif kind == "Code":
            ticks = (end - start - len(value)) // 2
            pieces.append((value.replace(HIDDEN, ""), start + ticks, end - ticks))
        elif kind == "InlineHtml":
            _add_tags(page, start, end)
        elif value == "HtmlBlock" or "CodeBlock" in value:
            (_add_tags if value == "HtmlBlock" else Page.add_plain)(page, start, end)
            page.add_break(done := end)
        elif type(value) is dict:
            _start(page, value, start, end)


def _start(page: Page, element: dict[str, Any], start: int, end: int) -> None:
    if link := element.get("Link") or element.get("Image"):
        if link["dest_url"] and link["link_type"] not in ("Autolink", "Email"):
            page.add_link(link["dest_url"], start, end)
        if link["title"]:
            page.add_aside(link["title"], start, end)
        return
    page.add_break(start)
    if "BlockQuote" in element:
        page.open_quote(start)


def _add_tags(page: Page, start: int, end: int) -> None:
    """Sites show "<you moron>" as it is written, though Markdown calls it a tag."""
    tag = _TAG.match(page.source, start, end)
    if tag is None or tag[1].lower() in KNOWN_TAGS:
        add_html(page, start, end)
    else:
        page.add_escaped(start, end)
