"""The one way from texts to features: it owns the kernel's buffers and feeds it in chunks."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from features.recipe import Recipe
from features.text.alphabet import CODE_POINTS, FOLDED_PLANES, LONGEST_FOLD, Alphabet
from features.text.buckets import (
    BAD_CLASS_COUNT,
    REGIONS,
    RESERVED,
    Buckets,
    Layout,
    word_buckets,
)
from features.text.context import (
    CLASS_FEATURES,
    CLASSED,
    CLOCK,
    ECHO,
    ECHO_PLACES,
    SPARE_VOTES,
    Contexts,
    Echoes,
)
from features.text.cutting import Runs
from features.text.disguises import Split
from features.text.hashing import Chars
from features.text.lexicon import LONGEST_DISGUISE, Lexicon
from features.text.tokens import TOKEN, new_salts, pad
from features.text.versions import TOKENISERS
from features.text.vocabulary import (
    SLOTS_PER_CHAR,
    SPELLING_PER_CHAR,
    USED,
    WORD,
    Vocabulary,
    Words,
)
from features.text.walk import Batch, Reading, Scratch, walk

_CHUNK = 1 << 16  # characters read at once, so that a chunk's tokens stay in the processor's cache
_KEPT_SLOTS = 1 << 17  # the vocabulary starts afresh when it has grown past this
_KEPT_SPELLING = 1 << 20


class Reader:
    """Not thread-safe. Memory is bounded by the vocabulary's size and the longest text."""

    def __init__(self, recipe: Recipe, alphabet: Alphabet, lexicon: Lexicon) -> None:
        self.recipe, self.alphabet, self.lexicon = recipe, alphabet, lexicon
        self.layout = Layout(
            region=1 << recipe.bits,
            char_lengths=sum(1 << length for length in set(recipe.char_ngrams)),
            word_ngrams=recipe.word_ngrams,
            classes=recipe.classes,
        )
        self.generation = 0
        """Changes whenever slots get new meanings."""
        self._allocate(_CHUNK)

    @property
    def buckets(self) -> int:
        return REGIONS * self.layout.region

    @property
    def slots(self) -> int:
        """How many slots are in use, the empty slot 0 among them."""
        return int(self._vocabulary.used["slots"])

    @property
    def words(self) -> Words:
        """A record for each slot that there is room for."""
        return self._vocabulary.words

    @property
    def most_tokens(self) -> int:
        """That a reading can have, until `words` grows."""
        return len(self._reading.tokens)

    @property
    def unfiltered(self) -> "Reader":
        """One that reads words as written, whatever word filters the recipe has."""
        return self

    def read(
        self,
        texts: Sequence[str],
        communities: Sequence[int] | None = None,
        *,
        skip_links: bool = True,
    ) -> Iterator[tuple[slice, Reading]]:
        """Some of the texts at a time. A reading and its slots last until the next is made.

        A community is a number from 1 up, or 0 for none.
        """
        lengths = np.fromiter(map(len, texts), np.int64, len(texts))
        numbers = np.zeros_like(lengths) if communities is None else np.array(communities, np.int64)
        for rows, size in _chunks(lengths):
            self._make_room(size)
            batch = Batch(pad(texts[rows]), lengths[rows], numbers[rows], skip_links)
            out = self._reading
            tokens, contexts = walk(self._vocabulary, self.layout, batch, self._scratch, out)
            count = rows.stop - rows.start
            reading = Reading(
                out.tokens[:tokens],
                out.token_ends[: count + 1],
                Contexts(out.contexts.buckets[:contexts], out.contexts.tokens[:contexts]),
                out.whole_values[:count],
                out.whole_buckets[:count],
            )
            yield rows, reading

    def word_buckets(self, words: Words) -> tuple[Buckets, NDArray[np.int64]]:
        """The buckets of some of `self.words`: word i has `buckets[ends[i] : ends[i + 1]]`."""
        most = (int(words["length"].sum()) + (BAD_CLASS_COUNT + 2) * len(words)) * (
            len(self.recipe.char_ngrams) + 1
        )
        buckets, ends = np.empty(2 * most, np.int32), np.zeros(len(words) + 1, np.int64)
        word_buckets(self.layout, words, self._vocabulary.spellings, buckets, ends[1:])
        return buckets[: ends[-1]], ends

    @property
    def chars(self) -> Chars:
        """Holds each word's spelling, from its `start` on."""
        return self._vocabulary.spellings

    def spellings(self, texts: Sequence[str]) -> Iterator[list[str]]:
        """Each text's normalised words."""
        for _, reading in self.read(texts):
            for start, end in pairwise(reading.token_ends):
                yield [self.spelling(slot) for slot in reading.tokens["slot"][start:end]]

    def spelling(self, slot: int) -> str:
        start, length = self.words["start"][slot], self.words["length"][slot]
        return self.chars[start : start + length].tobytes().decode("utf-32-le")

    def _make_room(self, size: int) -> None:
        used = self._vocabulary.used
        if size > self._room:
            self._allocate(2 * size)
        elif used["slots"] > _KEPT_SLOTS or used["chars"] > _KEPT_SPELLING:
            self._vocabulary.places[:] = 0
            used["slots"], used["chars"] = 1, 0
            self.generation += 1

    def _allocate(self, room: int) -> None:
        """Buffers for the worst case. Pages that no text reaches are never touched."""
        self._room = room
        self.generation += 1
        slots = _KEPT_SLOTS + SLOTS_PER_CHAR * room
        self._vocabulary = Vocabulary(
            places=np.zeros(slots + _KEPT_SLOTS, np.int32),
            words=np.zeros(slots, WORD),
            spellings=np.empty(_KEPT_SPELLING + SPELLING_PER_CHAR * room, np.uint32),
            used=np.array([(1, 0)], USED)[0],
            folded=np.empty(LONGEST_FOLD * room, np.uint32),
            plain=np.empty(LONGEST_FOLD * room, np.uint32),
            split=Split(*np.empty((2, LONGEST_DISGUISE + 1), np.int64)),
            alphabet=self.alphabet,
            dictionary=self.lexicon.dictionary,
            tokeniser=TOKENISERS[self.recipe.tokeniser_version],
            disguises=self.recipe.disguises,
            languages=self.recipe.languages,
        )
        tokens = LONGEST_FOLD * room
        contexts = 2 * (self.recipe.word_ngrams + CLASS_FEATURES) * tokens
        self._scratch = Scratch(
            salts=new_salts(),
            origins=np.empty(room, np.int32),
            runs=Runs(
                np.empty(room, np.int64), np.empty(room, np.uint64), np.empty(room, np.int32)
            ),
            votes=np.zeros(tokens + SPARE_VOTES, np.int8),
            echoes=Echoes(np.zeros(ECHO_PLACES + 1, ECHO), np.zeros(1, CLOCK)[0]),
            classed=np.empty(tokens, CLASSED),
        )
        self._reading = Reading(
            tokens=np.empty(tokens, TOKEN),
            token_ends=np.zeros(_CHUNK + 1, np.int32),
            contexts=Contexts(np.empty(contexts, np.int32), np.empty(contexts, np.int32)),
            whole_values=np.empty((_CHUNK, RESERVED), np.float32),
            whole_buckets=np.empty((_CHUNK, 2 * RESERVED), np.int32),
        )


def _chunks(lengths: NDArray[np.int64]) -> Iterator[tuple[slice, int]]:
    """Runs of texts within `_CHUNK`, or one longer text, and their size. A text counts 1 extra."""
    if len(lengths) == 1:
        yield slice(0, 1), int(lengths[0]) + 1
        return
    ends = np.cumsum(lengths + 1)
    start = done = 0
    while start < len(lengths):
        end = max(start + 1, int(np.searchsorted(ends, done + _CHUNK, side="right")))
        yield slice(start, end), int(ends[end - 1]) - done
        start, done = end, int(ends[end - 1])


def warm_up() -> None:
    """Compile the kernel without a model, which would add to the memory that compiling takes."""
    folds = np.zeros(FOLDED_PLANES, np.int64)
    alphabet = Alphabet(np.zeros(CODE_POINTS, np.uint8), folds, folds.astype(np.uint8))
    next(Reader(Recipe(), alphabet, Lexicon.of({}, ())).read([""]))
