"""An operator's allowed and blocked phrases."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from features.markup.rendered import Span
from features.phrases.search import (
    HIT,
    SCRIPTS,
    UNIT,
    Index,
    Texts,
    enter_chars,
    enter_words,
    find_phrases,
)
from features.text.alphabet import INVISIBLE, LONGEST_FOLD, PUNCTUATION
from features.text.lexicon import KNOWN
from features.text.reader import Reader
from features.text.tokens import pad

_JOINERS = "-‐‑_'’"  # between words, they are no symbols
_GAP = re.compile(rf"[{_JOINERS}\s]+")
_VISIBLE = ("L", "Nd", "Nl", "P", "S")  # the categories that the alphabet reads
_BLANK_LETTERS = "\u115f\u1160\u3164\uffa0\u0640🏻🏼🏽🏾🏿"


@dataclass(frozen=True)
class Phrases:
    allowed: tuple[str, ...] = ()
    blocked: tuple[str, ...] = ()


class PhraseHit(NamedTuple):
    phrase: str
    start: int
    end: int
    quoted: bool = False


class Matches(NamedTuple):
    allowed: list[Span]
    blocked: list[PhraseHit]
    """Without those that lie inside an allowed phrase."""


def can_match(phrase: str) -> bool:
    """Whether it has anything visible to match."""
    return any(
        unicodedata.category(c).startswith(_VISIBLE) and c not in _BLANK_LETTERS for c in phrase
    )


class PhraseMatcher:
    """A phrase matches whole words, in links too, whatever their case, accents and width.

    One with symbols, such as "18+", needs just those symbols. A blocked one without any also
    matches in disguise and run together, as in "#CheapWatches". In scripts that do not space their
    words, a phrase matches inside a longer run of letters.
    """

    def __init__(self, reader: Reader, phrases: Phrases) -> None:
        self._reader, self._written = reader, phrases.allowed + phrases.blocked
        self._index = self._make_index(len(phrases.allowed))

    def find(self, texts: Sequence[str]) -> dict[int, Matches]:
        """By row, for the texts that have any."""
        found: dict[int, Matches] = defaultdict(lambda: Matches([], []))
        ends = {(row, start, number): end for row, number, start, end in self._search(texts)}
        for (row, start, number), end in sorted(ends.items()):
            if number < self._index.allowed:
                found[row].allowed.append((start, end))
            else:
                found[row].blocked.append(PhraseHit(self._written[number], start, end))
        for allowed, blocked in found.values():
            if allowed and blocked:
                excused = {at for start, end in allowed for at in range(start, end)}
                blocked[:] = [h for h in blocked if not excused.issuperset(range(h.start, h.end))]
        return dict(found)

    def _search(self, texts: Sequence[str]) -> Iterator[tuple[int, int, int, int]]:
        reader = self._reader
        for rows, reading in reader.read(texts, skip_links=False):
            count, hits = 4 * (rows.stop - rows.start), np.empty(0, HIT)
            while count > len(hits):
                hits, batch = np.empty(count, HIT), _batch(texts[rows])
                count = find_phrases(
                    self._index, reader.alphabet, reader.words, reading, batch, hits
                )
            hits["text"] += rows.start
            yield from hits[:count].tolist()

    def _make_index(self, allowed: int) -> Index:
        used = set(unicodedata.normalize("NFC", " ".join(self._written)))
        kinds = self._reader.alphabet.kinds
        symbols = {char for char in used if kinds[ord(char)] & PUNCTUATION} - set(_JOINERS)
        unspaced = {char for char in used if SCRIPTS[min(ord(char), len(SCRIPTS) - 1)]}
        invisible = {ord(char): None for char in used if kinds[ord(char)] & INVISIBLE}
        by_words, by_chars = {}, {}
        joined: dict[int, str] = {}
        for number, written in enumerate(self._written):
            composed = min(written, unicodedata.normalize("NFC", written), key=len)
            phrase = composed.translate(invisible).strip()
            if not symbols.isdisjoint(phrase) or phrase != phrase.strip(_JOINERS):
                by_chars[number] = phrase
                continue
            by_words[number], run = written, _GAP.sub("", phrase)
            if len(run) > 1 and number >= allowed:
                (by_chars if run == phrase else joined)[number] = run
            if len(run) > 1 and not unspaced.isdisjoint(phrase):
                by_chars[number] = phrase

        beginnings = np.zeros(4 * sum(map(len, self._written)) + 4096, np.uint8)
        word_hashes = self._enter_words(beginnings, list(by_words.values()))
        char_hashes, _ = self._enter_chars(beginnings, list(by_chars.values()))
        joined_hashes, traits = self._enter_chars(beginnings, list(joined.values()))
        is_new = traits & KNOWN == 0  # "the rapist" must not block "therapist"
        hashes = np.concatenate([word_hashes, char_hashes, joined_hashes[is_new]])
        numbers = np.array([*by_words, *by_chars, *np.array(list(joined))[is_new]], np.int64)
        order, bits = hashes.argsort(), len(hashes).bit_length() + 1
        groups = (hashes[order] >> 64 - bits).searchsorted(np.arange(2**bits + 1, dtype=np.uint64))
        return Index(beginnings, hashes[order], groups.astype(np.int32), numbers[order], allowed)

    def _enter_words(self, beginnings: NDArray[np.uint8], phrases: list[str]) -> NDArray[np.uint64]:
        hashes = np.empty(len(phrases), np.uint64)
        for rows, reading in self._reader.read(phrases, skip_links=False):
            units = np.empty(len(reading.tokens), UNIT)
            enter_words(beginnings, self._reader.words, reading, units, hashes[rows])
        return hashes

    def _enter_chars(
        self, beginnings: NDArray[np.uint8], phrases: list[str]
    ) -> tuple[NDArray[np.uint64], NDArray[np.int64]]:
        hashes, traits = np.empty(len(phrases), np.uint64), np.empty(len(phrases), np.int64)
        entries = self._reader.lexicon.dictionary.entries
        enter_chars(beginnings, self._reader.alphabet, entries, _batch(phrases), hashes, traits)
        return hashes, traits


def _batch(texts: Sequence[str]) -> Texts:
    lengths = np.fromiter(map(len, texts), np.int64, len(texts))
    room = int(lengths.max(initial=0)) + 1
    return Texts(pad(texts), lengths, np.empty(room, np.int32), np.empty(LONGEST_FOLD * room, UNIT))
