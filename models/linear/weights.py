"""A weight table applied to texts."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from features.compile.simd import WIDTH, Matrix
from features.text.reader import Reader
from features.text.tokens import Tokens
from features.text.walk import Reading
from models.linear.pooling import Pooling, Scratch, pool, sum_words, weigh_tokens


class WeighedTokens(NamedTuple):
    """Lasts until the scorer's next step."""

    tokens: Tokens
    ends: NDArray[np.int32]
    """Text i has `tokens[ends[i] : ends[i + 1]]`."""
    weights: Matrix


class Weigher:
    """Sums a word's weights when it first sees the word. Not thread-safe."""

    def __init__(self, reader: Reader, table: Matrix) -> None:
        self.reader, self.table = reader, table
        recipe = reader.recipe
        self._pooling = Pooling(
            recipe.window, *(float(getattr(recipe, name)) for name in Pooling._fields[1:])
        )
        self._generation = self._summed = 0
        self._sums = np.empty((0, WIDTH), np.float32)

    def with_table(self, table: Matrix) -> Self:
        return type(self)(self.reader, table)

    def logits(self, texts: Sequence[str], communities: Sequence[int] | None = None) -> Matrix:
        logits = np.empty((len(texts), WIDTH), np.float32)
        for rows, reading in self.reader.read(texts, communities):
            weights = self._weigh(reading)
            pool(self.table, weights, reading, self._pooling, self._scratch, logits[rows])
        return logits

    def weighed_tokens(
        self, texts: Sequence[str], communities: Sequence[int] | None = None
    ) -> Iterator[WeighedTokens]:
        """Some of the texts at a time."""
        for _, reading in self.reader.read(texts, communities):
            yield WeighedTokens(reading.tokens, reading.token_ends, self._weigh(reading))

    def _weigh(self, reading: Reading) -> Matrix:
        reader = self.reader
        if self._generation != reader.generation:
            self._generation, self._summed = reader.generation, 0
        if len(self._sums) != len(reader.words):  # new ones each time would fragment the heap
            self._allocate()
        new = slice(self._summed, reader.slots)
        if new.start < new.stop:
            sum_words(self.table, *reader.word_buckets(reader.words[new]), self._sums[new])
            self._summed = new.stop
        weights = self._weights[: len(reading.tokens)]
        weigh_tokens(self.table, self._sums, reading.tokens, reading.contexts, weights)
        return weights

    def _allocate(self) -> None:
        window = self._pooling.window
        rows = window + self.reader.most_tokens + WIDTH
        self._sums = np.empty((len(self.reader.words), WIDTH), np.float32)
        self._weights = np.empty((rows, WIDTH), np.float32)
        self._scratch = Scratch(
            values=np.zeros((rows, WIDTH), np.float32),
            masses=np.zeros(rows, np.float32),
            scales=np.empty((window, WIDTH), np.float32),
        )
