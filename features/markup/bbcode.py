"""The visible text of BBCode."""

from collections.abc import Mapping

from bbcode import Parser

from features.markup.page import Page

_INLINE = "b i u s sub sup strike color colour size font highlight spoiler ispoiler url email user"
_BLOCKS = frozenset("quote code list * li ul ol center left right indent hr table tr td th".split())
_EMBEDS = frozenset("img video media youtube attach".split())  # they hold an address, not text

_PARSER = Parser(install_defaults=False)
for _tag in (*_INLINE.split(), *_BLOCKS, *_EMBEDS):
    _PARSER.add_simple_formatter(_tag, "")  # only its tokeniser is used, which needs the names


def add_bbcode(page: Page, start: int, end: int) -> None:
    # The tokeniser would shorten "\r\n". Otherwise, its tokens add up to the source.
    tokens = _PARSER.tokenize(page.source[start:end].replace("\r", "\n"))
    quotes: list[int] = []
    at, embedded = start, False
    for kind, tag, options, text in tokens:
        start, at = at, at + len(text)
        if tag in _BLOCKS:
            page.add_break(start)
        if kind == Parser.TOKEN_TAG_START:
            _add_options(page, tag, options, start, at)
            quotes += [at] * (tag == "quote")
        elif tag == "quote" and quotes:  # one that is never closed quotes nothing
            page.quoted.append((quotes.pop(), at))
        elif not tag and embedded and "://" in text and len(text.split()) == 1:
            page.add_link(text, start, at)
        elif not tag:
            page.add_plain(start, at)
        embedded = kind == Parser.TOKEN_TAG_START and tag in _EMBEDS


def _add_options(page: Page, tag: str, options: Mapping[str, str], start: int, end: int) -> None:
    if not (value := options.get(tag)):
        return
    if tag in ("url", "img"):
        page.add_link(value, start, end)
    elif tag == "quote":
        page.add_attribution(value.partition(", post:")[0], start, end)
    elif tag == "spoiler":
        page.add_aside(value, start, end)
