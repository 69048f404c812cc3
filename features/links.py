"""Links and e-mail addresses in a text, and the host that each link leads to."""

import re
from collections.abc import Container, Iterable, Iterator
from functools import cache, lru_cache
from itertools import islice
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

import idna

MOST_LINKS = 1000

# The parser takes 15 microseconds a word, so it gets only the words that could hold a link.
may_hold_a_link = re.compile(r"[.。](?<=[^\s.].)\w[\w-]|://").search
_WORD = re.compile(r"\S+")
_WIDE_DOT = re.compile(r"(?<=[A-Za-z0-9])。(?=[a-z]{2})")  # browsers take it for a dot
# Emoji, and scripts that put no space between a link and the words around it.
_UNSPACED = re.compile(r"[\u0e00-\u0eff\u2000-\u2bff\u3000-\ud7ff\ufe0f\U0001f000-\U0003ffff]")
_GLUE = re.compile(r"[^\x00-\x7f]|[_:]")
_LEAD_IN = re.compile(r"\.{2,}|^[^/@]*=")
_NAMES_OF_THINGS = ("asp.net", "ado.net", "vb.net", "socket.io")

# Top-level domains that are more often a file's ending, a name in code, or the word after a full
# stop that lacks its space. "notes.md" and "ok.so" are links only with a scheme, www or a path.
_DOUBTFUL_ENDINGS = frozenset(
    "ac am as at be by call cc data day do email family final fit free game games got help here "
    "host hot house how id im in int is it java la life like love man map md me men mk mm mov my "
    "name new next no now one open page pl play post properties ps py read rs run save se search "
    "select sh show so style support target team tf to today top us video watch win work world "
    "wow wtf you zip".split()
)


class Link(NamedTuple):
    start: int
    end: int
    host: str
    """In lower case and punycode. Empty for an e-mail address."""
    doubtful: bool = False
    """It may be no link at all."""


def find_links(text: str) -> list[Link]:
    """With e-mail addresses, which have no host. At most `MOST_LINKS` words are tried."""
    words = (word for word in _WORD.finditer(text) if may_hold_a_link(word[0]))
    return [link for word in islice(words, MOST_LINKS) for link in _links_in(word)]


def host_of(url: str) -> str:
    """As a browser would read it. Empty if the address has none."""
    try:
        host = urlsplit(url.strip().replace("\\", "/")).hostname or ""
    except ValueError:
        return ""
    return _ascii(unquote(host)).rstrip(".")


def domain_of(typed: str) -> str:
    """The domain that an operator means by `Example.com`, `*.example.com` or an address."""
    name = typed.strip().removeprefix("*").removeprefix(".")
    url = name if "://" in name else f"//{name}"
    if not re.fullmatch(r"[\w-]+(\.[\w-]+)*", domain := host_of(url)):
        raise ValueError(f"{typed!r} is not a domain, such as example.com")
    if urlsplit(url).path.strip("/"):
        raise ValueError(f"{typed!r} has a path; give the domain alone, or use a pattern")
    return domain


def is_within(host: str, domains: Container[str]) -> bool:
    """Whether it is one of the domains, or a subdomain of one."""
    labels = host[-255:].split(".")
    return any(".".join(labels[first:]) in domains for first in range(len(labels)))


def target_host(target: str) -> str:
    """Of a link's target in markup, where people often leave out the scheme."""
    found = (link.host for link in find_links(target) if link.start == 0 and not link.doubtful)
    return host_of(target) or next(found, "")


def _links_in(word: re.Match[str]) -> Iterator[Link]:
    text = _LEAD_IN.sub(lambda found: " " * len(found[0]), _WIDE_DOT.sub(".", word[0]))
    readings = dict.fromkeys([_UNSPACED.sub(" ", text), text, _GLUE.sub(" ", text)])
    found: Iterable[Any] = next(filter(None, map(_parser().match, readings)), ())
    for match in islice(found, MOST_LINKS):
        start, end = word.start() + match.index, word.start() + match.last_index
        if match.schema == "mailto:":
            yield Link(start, end, "")
        elif host := host_of(match.url):
            bare = not (match.schema or "/" in match.raw or host.startswith("www."))
            is_call = text.startswith("(", match.last_index)
            yield Link(start, end, host, bare and (is_call or _reads_as_words(match.raw)))


def _reads_as_words(name: str) -> bool:
    rest, _, ending = name.rpartition(".")
    if ending.istitle() and ending not in ("Com", "Net", "Org"):
        return True
    return name.lower() in _NAMES_OF_THINGS or (
        ending.lower() in _DOUBTFUL_ENDINGS and "-" not in rest
    )


def _ascii(host: str) -> str:
    return host.lower() if host.isascii() else _punycode(host[-255:])


@lru_cache(1024)
def _punycode(host: str) -> str:
    try:
        return idna.encode(host, uts46=True).decode()
    except idna.IDNAError:
        return host.lower()


@cache
def _parser() -> Any:
    from linkify_it import LinkifyIt
    from linkify_it.tlds import TLDS

    parser = LinkifyIt(options={"fuzzy_link": True, "url_auth": True})
    return parser.tlds([*TLDS, "example", "onion"])
