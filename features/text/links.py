"""Addresses: links, e-mail addresses and @names.

An ordinary address must not cause a flag, whatever words it happens to hold. So a name is skipped,
and a link's words are features apart from the same words in a sentence. Only an address that is a
sentence in disguise, such as "@you_stupid_fool", is read as one. Tokeniser 1 skips all addresses,
except for a name that is a single insult.
"""

import numpy as np
from numpy.typing import NDArray

from features.compile import compiled
from features.text.alphabet import LETTER, SIGN
from features.text.hashing import Chars, to_chars
from features.text.lexicon import (
    AMBIGUOUS,
    ANONYMOUS,
    BAD,
    CLASS,
    COMMON,
    FOREIGN,
    KNOWN,
    TARGET,
    look_up,
)
from features.text.tokens import AS_WRITTEN, IN_LINK, Source, Tokens, emit, slot_of
from features.text.vocabulary import NO_WORD, Vocabulary

_AT, _COLON, _DOT, _SLASH, _HYPHEN, _UNDERSCORE, _W = (ord(char) for char in "@:./-_w")
_YOU, _YOUR, _YOURSELF = map(to_chars, ("you", "your", "yourself"))
_HTTP = tuple(ord(char) for char in "http")
_LOWER_CASE = 0x20
_LONGEST_HOST = 64
_LONGEST_SUFFIX = 4
_MOST_WORDS = 12  # of a host or a path
_REACH = 4  # words from "you" to the insult

_ALLOWED = np.zeros(128, np.bool_)
_ALLOWED[[char for char in range(33, 127) if chr(char) not in '"<>()[]{}|\\^`']] = True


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
    while end < len(chars) and chars[end] < len(_ALLOWED) and _ALLOWED[chars[end]]:
        end += 1
    return end


@compiled
def name_end(kinds: NDArray[np.uint8], chars: Chars, start: int) -> int:
    """Where the @name at `start` ends; `start` if there is none."""
    if chars[start] != _AT or (start > 0 and kinds[chars[start - 1]] & (LETTER | SIGN)):
        return start
    end = start + 1
    while end < len(chars) and (kinds[chars[end]] & LETTER or chars[end] == _UNDERSCORE):
        end += 1
    return end if end > start + 1 else start


@compiled
def is_plain_name(vocabulary: Vocabulary, source: Source, start: int, end: int) -> bool:
    """Is the name one word that counts as if it had no "@"?"""
    if end == start or not vocabulary.tokeniser.reads_links:
        return False
    word = vocabulary.words[slot_of(vocabulary, source, start + 1, end, AS_WRITTEN)]
    everyday = word.traits & KNOWN and word.traits & (COMMON | CLASS)
    return bool(everyday and not (word.traits & AMBIGUOUS or word.more))


@compiled
def _add_words(
    vocabulary: Vocabulary,
    source: Source,
    out: Tokens,
    count: int,
    span: tuple[int, int],
    manner: int,
) -> int:
    """The first runs of letters in a stretch of an address. Gives the new count."""
    kinds, (start, limit), most = vocabulary.alphabet.kinds, span, count + _MOST_WORDS
    while start < limit and count < most:
        end = start
        while end < limit and kinds[source.chars[end]] & LETTER:
            end += 1
        if end > start:
            slot = slot_of(vocabulary, source, start, end, manner)
            if not vocabulary.words[slot].traits & NO_WORD:
                count = emit(vocabulary.words, out, count, slot, start, end, False)
        start = end + 1
    return count


@compiled
def _is_sentence(vocabulary: Vocabulary, tokens: Tokens, is_path: bool) -> bool:
    """A path may be a headline about anything, so it must insult the reader."""
    entries = vocabulary.dictionary.entries
    you = (
        look_up(entries, _YOU) & CLASS,
        look_up(entries, _YOUR) & CLASS,
        look_up(entries, _YOURSELF) & CLASS,
    )
    last_you = last_bad = -_REACH - 1
    bad = targets = identities = 0
    for at in range(len(tokens)):
        traits = vocabulary.words[tokens[at].slot].traits
        if traits & CLASS and traits & (CLASS | FOREIGN) in you:
            if last_bad == at - 1 or not is_path:
                return True
            last_you = at
        elif traits & (BAD | AMBIGUOUS) == BAD:
            if at - last_you <= _REACH:
                return True
            last_bad, bad = at, bad + 1
        identity = traits & (ANONYMOUS | KNOWN) == ANONYMOUS | KNOWN
        identities += identity
        targets += not identity and traits & (TARGET | AMBIGUOUS) == TARGET
    return not is_path and (bad > 1 or (identities > 0 and targets > 0))


@compiled
def _host_end(chars: Chars, start: int, end: int) -> int:
    for at in range(start + 1, end):
        if chars[at] == _SLASH and np.int64(chars[at - 1]) not in (_COLON, _SLASH):
            return at
    return end


@compiled
def add_address(
    vocabulary: Vocabulary, source: Source, out: Tokens, count: int, start: int, end: int
) -> int:
    """Add what counts of an address. Gives the new count."""
    words, is_name = vocabulary.words, source.chars[start] == _AT
    if is_name:
        slot = slot_of(vocabulary, source, start + 1, end, AS_WRITTEN)
        insult = words[slot].traits & (BAD | AMBIGUOUS) == BAD and not words[slot].more
        if insult or is_plain_name(vocabulary, source, start, end):
            return emit(words, out, count, slot, start, end, False)
    if vocabulary.tokeniser.reads_links:
        middle = _host_end(source.chars, start, end)
        for part in ((start, middle), (middle, end)):
            further = _add_words(vocabulary, source, out, count, part, AS_WRITTEN)
            if _is_sentence(vocabulary, out[count:further], part[0] == middle):
                count = further
            elif not is_name:
                count = _add_words(vocabulary, source, out, count, part, IN_LINK)
    return count
