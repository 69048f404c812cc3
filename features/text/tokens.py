"""Cutting a text into tokens."""

import numpy as np
from numpy.typing import NDArray

from features.compile import compiled
from features.text.alphabet import INVISIBLE, LETTER, PUNCTUATION, SIGN, SOLITARY, STOP
from features.text.hashing import Chars
from features.text.lexicon import (
    AMBIGUOUS,
    BAD,
    LONGEST_DISGUISE,
)
from features.text.links import link_end
from features.text.source import Runs, Source, find_runs, key_of
from features.text.vocabulary import NO_WORD, Vocabulary, Words, intern

TOKEN = np.dtype(
    [
        ("slot", np.int32),
        ("start", np.int32),  # in its own text
        ("end", np.int32),
        ("opens", np.bool_),  # a sentence
        ("echo", np.bool_),  # see `context`
    ],
    align=True,
)
Tokens = NDArray[np.void]

_AT, _DOLLAR, _BANG, _STAR, _COLON, _DOT, _UNDERSCORE = (ord(char) for char in "@$!*:._")


@compiled
def emit(
    words: Words, out: Tokens, count: int, slot: int, start: int, end: int, opens: bool
) -> int:
    for piece in range(slot, slot + words[slot].more + 1):
        token = out[count]
        token.slot, token.start, token.end = piece, start, end
        token.opens = opens and piece == slot
        count += 1
    return count


@compiled
def slot_of(vocabulary: Vocabulary, source: Source, start: int, end: int, joined: bool) -> int:
    """The slot of a stretch of the text. One that is `joined` may have anything between letters."""
    key = key_of(source, start, end, joined)
    return intern(vocabulary, key, source.chars[start:end], not joined, source.community)


@compiled
def _signed_end(kinds: NDArray[np.uint8], chars: Chars, start: int) -> int:
    """Where the word at `start` ends if the signs in it are letters or masks."""
    end, limit = start, min(len(chars), start + LONGEST_DISGUISE)
    while end < limit and kinds[chars[end]] & (LETTER | INVISIBLE | SIGN):
        end += 1
    if end < len(chars) and end == limit:
        return start
    emphasised = start > 0 and chars[start - 1] == _STAR
    while end > start and kinds[chars[end - 1]] & SIGN:
        if chars[end - 1] == _DOLLAR or (chars[end - 1] == _STAR and not emphasised):
            break
        end -= 1
    return end


@compiled
def _unusual(vocabulary: Vocabulary, source: Source, start: int, end: int) -> tuple[int, int]:
    """Read letters that a sign, a colon or a dot follows, or a sign where `start == end`.

    Gives a slot and its end; or slot 0 and the end of something to skip, `start` if nothing.
    """
    chars, kinds = source.chars, vocabulary.alphabet.kinds
    if end > start or chars[start] in (_AT, _DOLLAR, _BANG):
        signed_end = _signed_end(kinds, chars, start)
        if signed_end > max(end, start + 1):
            slot = slot_of(vocabulary, source, start, signed_end, False)
            if not vocabulary.words[slot].traits & NO_WORD:
                return slot, signed_end
    if not source.skip_links:
        return 0, start
    if end > start:
        return 0, link_end(kinds, chars, start, end)
    if chars[start] != _AT or (start > 0 and kinds[chars[start - 1]] & (LETTER | SIGN)):
        return 0, start
    return _mention(vocabulary, source, start)


@compiled
def _mention(vocabulary: Vocabulary, source: Source, start: int) -> tuple[int, int]:
    """A name after "@" is skipped, unless it is nothing but a plain insult."""
    chars, end = source.chars, start + 1
    while end < len(chars) and (
        vocabulary.alphabet.kinds[chars[end]] & LETTER or chars[end] == _UNDERSCORE
    ):
        end += 1
    if end == start + 1:
        return 0, start
    slot = slot_of(vocabulary, source, start + 1, end, False)
    word = vocabulary.words[slot]
    return (slot if word.traits & (BAD | AMBIGUOUS) == BAD and not word.more else 0), end


@compiled
def _may_go_on(kinds: NDArray[np.uint8], padded: Chars, at: int) -> bool:
    """Could the character at `at` be part of a word or a link?"""
    char = padded[at]
    joins = kinds[char] & SIGN or char in (_COLON, _DOT)
    return bool(joins and (kinds[padded[at + 1]] or char in (_STAR, _DOLLAR)))


@compiled
def _next_token(vocabulary: Vocabulary, source: Source, start: int) -> tuple[int, int]:
    """The slot of the token at `start`, and its end. Slot 0 is something to skip, or no token."""
    chars, kinds, end = source.chars, vocabulary.alphabet.kinds, start
    if kinds[chars[start]] & LETTER:
        while end < len(chars) and kinds[chars[end]] & (LETTER | INVISIBLE):
            end += 1
    slot, further = 0, start
    if _may_go_on(kinds, source.padded, end):
        slot, further = _unusual(vocabulary, source, start, end)
    if further == start and kinds[chars[start]] & (LETTER | SOLITARY):
        further = max(end, start + 1)
        slot = slot_of(vocabulary, source, start, further, False)
    return slot, further


@compiled
def cut(vocabulary: Vocabulary, source: Source, runs: Runs, out: Tokens) -> tuple[int, int]:
    """Write the text's tokens. Gives their number, and that of the punctuation marks.

    `_next_token` is the definition. Nine runs in ten are a familiar word, or nothing, before a
    plain gap, and take a shortcut.
    """
    kinds, words = vocabulary.alphabet.kinds, vocabulary.words
    start = run_start = count = punctuation = 0
    opens = True
    for run in range(find_runs(vocabulary, source, runs)):
        end, slot = runs.ends[run], runs.slots[run]
        gap = kinds[source.padded[end]]
        if (
            start == run_start
            and (start == end or (words[slot].key == runs.keys[run] and not words[slot].more))
            and not (
                gap and (gap & (INVISIBLE | SOLITARY) or _may_go_on(kinds, source.padded, end))
            )
        ):
            if start < end:
                token = out[count]
                token.slot, token.start, token.end, token.opens = slot, start, end, opens
                count, opens = count + 1, False
            if gap:
                punctuation += gap & PUNCTUATION != 0
                opens |= gap & STOP != 0
            start = end + 1
        else:
            while start < min(end + 1, len(source.chars)):
                found, further = _next_token(vocabulary, source, start)
                if found:
                    count, opens = emit(words, out, count, found, start, further, opens), False
                elif further == start:
                    punctuation += kinds[source.chars[start]] & PUNCTUATION != 0
                    opens |= kinds[source.chars[start]] & STOP != 0
                start = max(further, start + 1)
        run_start = end + 1
    return count, punctuation
