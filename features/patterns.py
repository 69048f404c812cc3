"""An operator's regular expressions, matched by RE2 in time linear in the text."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any

import re2

from features.errors import FlaglineError
from features.markup.rendered import Span

_OTHER_SPACES = re.compile(r"[^\S\x00-\x7f]")
_MOST_MATCHES = 100  # each search may read all the rest of the text


def check_pattern(pattern: str) -> str:
    """Raises `ValueError` if it is not one, or matches every text."""
    try:
        compiled = _compile(pattern)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace")
        raise ValueError(f"is not a regular expression that RE2 takes ({cause})") from None
    if compiled.search("") and compiled.search("a") and compiled.search("1"):
        raise ValueError("matches empty text, so it would apply to every comment")
    return pattern


def pattern_spans(pattern: str, text: str) -> list[Span]:
    matches = islice(_compile(pattern).finditer(_plain_spaces(text)), _MOST_MATCHES)
    return [match.span() for match in matches if match.end() > match.start()]


class PatternSet:
    """Reads each text once, however many patterns there are."""

    def __init__(self, patterns: Iterable[str]) -> None:
        self._patterns = sorted(set(patterns))
        self._set = re2.Set.SearchSet(_options(megabytes=64))
        try:
            for pattern in self._patterns:
                self._set.Add(pattern)
            self._set.Compile()
        except re2.error:
            raise FlaglineError("the rules' patterns are too large together: over 64 MB") from None

    def search(self, texts: Sequence[str]) -> dict[str, list[int]]:
        """The rows that each pattern matches, for those that match any."""
        rows = defaultdict(list)
        for row, numbers in enumerate(
            map(self._set.Match, map(str.encode, map(_plain_spaces, texts)))
        ):
            for number in numbers or ():
                rows[self._patterns[number]].append(row)
        return rows


def _plain_spaces(text: str) -> str:
    """RE2's `\\s` knows only ASCII, and editors put no-break spaces into comments."""
    return text if text.isascii() else _OTHER_SPACES.sub(" ", text)


@lru_cache(1024)
def _compile(pattern: str) -> Any:
    return re2.compile(pattern, _options(megabytes=8))


def _options(megabytes: int) -> Any:
    options = re2.Options()
    options.log_errors, options.max_mem = False, megabytes << 20
    return options
