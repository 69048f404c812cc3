"""Telling links and e-mail addresses from words."""

import numpy as np
from numpy.typing import NDArray

from features.compile import compiled
from features.text.alphabet import LETTER
from features.text.hashing import Chars

_AT, _COLON, _DOT, _SLASH, _HYPHEN, _W = (ord(char) for char in "@:./-w")
_HTTP = tuple(ord(char) for char in "http")
_LOWER_CASE = 0x20
_LONGEST_HOST = 64
_LONGEST_SUFFIX = 4

_IN_LINK = np.zeros(128, np.bool_)
_IN_LINK[[char for char in range(33, 127) if chr(char) not in '"<>()[]{}|\\^`']] = True


@compiled
def _has_scheme(chars: Chars, start: int, end: int) -> bool:
    if not 4 <= end - start <= 5 or end + 2 >= len(chars):
        return False
    for at in range(4):
        if chars[start + at] | _LOWER_CASE != _HTTP[at]:
            return False
    return bool(chars[end] == _COLON and chars[end + 1] == chars[end + 2] == _SLASH)


@compiled
def _has_host(kinds: NDArray[np.uint8], chars: Chars, start: int, end: int) -> bool:
    """Is it "www.", a host before a path, or an e-mail address?"""
    if (
        end - start == 3
        and chars[end] == _DOT
        and chars[start] == chars[start + 1] == chars[start + 2] == _W
    ):
        return True
    at, dot, mail = end, 0, False
    while at < min(len(chars), end + _LONGEST_HOST):
        char = chars[at]
        if char == _DOT and at + 1 < len(chars) and kinds[chars[at + 1]] & LETTER:
            dot = at
        elif char == _AT:
            dot, mail = 0, True
        elif char != _HYPHEN and not kinds[char] & LETTER:
            break
        at += 1
    path = at < len(chars) and chars[at] == _SLASH
    return dot > 0 and 2 < at - dot <= _LONGEST_SUFFIX and (mail or path)


@compiled
def link_end(kinds: NDArray[np.uint8], chars: Chars, start: int, end: int) -> int:
    """Where the link that begins with the letters from `start` to `end` ends; `start` if none."""
    if not (_has_scheme(chars, start, end) or _has_host(kinds, chars, start, end)):
        return start
    while end < len(chars) and chars[end] < len(_IN_LINK) and _IN_LINK[chars[end]]:
        end += 1
    return end
