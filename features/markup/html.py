"""The visible text of HTML."""

from turbohtml import Token, TokenType, tokenize

from features.markup.page import Page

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
KNOWN_TAGS = _INLINE | _BLOCKS

_TEXT, _START_TAG = TokenType.TEXT, TokenType.START_TAG
# Follows the source. It is a token of its own, unless it ends something that was left open.
_LAST = "<br '\">"


def add_html(page: Page, start: int, end: int) -> None:
    # Tokens know their line and column. With form feeds for line breaks, there is only one line.
    line = page.source[start:end].replace("\n", "\f").replace("\r", "\f")
    tokens, pieces = tokenize(line + _LAST), page.pieces
    token, at, unseen = next(tokens), start, False
    for following in tokens:
        tag, further = token.tag, start + following.col
        if tag:
            if tag in _BLOCKS:
                pieces.append(("\n", at, at))
            unseen = tag in _UNSEEN and token.type is _START_TAG
            if token.attrs:
                _add_attributes(page, token, at, further)
            if tag in _QUOTES:
                (page.open_quote if token.type is _START_TAG else page.close_quote)(at)
        elif token.type is _TEXT and not unseen:
            pieces.append(((token.data or "").replace("\f", "\n"), at, further))
        token, at = following, further
    if at < end:  # what was never closed counts as text, so that it hides nothing
        page.add_escaped(at, end)


def _add_attributes(page: Page, token: Token, start: int, end: int) -> None:
    for name, value in token.attrs or ():
        if value and name in ("alt", "title"):
            page.add_aside(value.replace("\f", "\n"), start, end)
        elif value and name == "href":
            page.add_link(value.replace("\f", ""), start, end)  # as browsers do
