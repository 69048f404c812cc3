"""A model's weights, and their dot products with texts."""

import math
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from features.compile.simd import WIDTH, Matrix
from features.text.reader import Reader
from features.text.tokens import Tokens
from features.text.walk import Reading
from models.linear.pooling import MASS, TAG, Block, Pooling, Scratch, pool, sum_words, weigh_tokens

Columns = NDArray[np.float32]
"""A column for each score."""

_LARGEST_HALF = float(np.finfo(np.float16).max)
_CACHE_LINE = 64  # bytes


@dataclass(frozen=True)
class WeightTable:
    """A row for each bucket. Pages that hold only zeros take no memory."""

    padded: Columns
    """`values`, with zeros up to a multiple of `WIDTH` columns."""
    extras: NDArray[np.float32]
    """`masses` and `tagger`, side by side."""
    scores: int

    @classmethod
    def zeros(cls, buckets: int, scores: int) -> Self:
        padded = _aligned_zeros(buckets, -(-scores // WIDTH) * WIDTH)
        return cls(padded, np.zeros((buckets, 2), np.float32), scores)

    @property
    def values(self) -> Columns:
        return self.padded[:, : self.scores]

    @property
    def masses(self) -> NDArray[np.float32]:
        """What each feature adds to the squared length of a text's vector."""
        return self.extras[:, MASS]

    @property
    def tagger(self) -> NDArray[np.float32]:
        """The weights of the regression that marks offending words."""
        return self.extras[:, TAG]

    def blocks(self) -> list[Block]:
        """The kernel adds `WIDTH` scores at once, so it makes one pass for each block of them."""
        rows, count = self.padded.reshape(-1, WIDTH), self.padded.shape[1] // WIDTH
        return [Block(rows[number:], count, self.extras) for number in range(count)]

    def with_columns(self, columns: Sequence[int]) -> Self:
        """A copy, in which a score's column may appear several times."""
        spare = [0] * (-len(columns) % WIDTH)
        return type(self)(self.padded.take([*columns, *spare], 1), self.extras.copy(), len(columns))


class Weights(NamedTuple):
    """The rows of a `WeightTable` that are not all zero, as a model file holds them."""

    buckets: NDArray[np.int32]
    values: NDArray[np.float16]
    extras: NDArray[np.float16]

    @classmethod
    def of(cls, table: WeightTable) -> Self:
        buckets = np.flatnonzero(table.values.any(axis=1) | table.extras.any(axis=1))
        values, extras = (
            part[buckets].clip(-_LARGEST_HALF, _LARGEST_HALF).astype(np.float16)
            for part in (table.values, table.extras)
        )
        return cls(buckets.astype(np.int32), values, extras)

    def table(self, size: int) -> WeightTable:
        table = WeightTable.zeros(size, self.values.shape[1])
        table.values[self.buckets], table.extras[self.buckets] = self.values, self.extras
        return table


class WeighedTokens(NamedTuple):
    """Lasts until the weigher's next step. Score s is at `[s // WIDTH, row, s % WIDTH]`."""

    tokens: Tokens
    ends: NDArray[np.int32]
    """Text i has `tokens[ends[i] : ends[i + 1]]`."""
    weights: Matrix
    """All that each token adds, and spare rows after the last."""
    extras: NDArray[np.float32]
    word_weights: Matrix
    """What each of the reader's slots adds wherever it stands."""


class Weigher:
    """Applies a table to texts. It sums a word's weights only once. Not thread-safe."""

    def __init__(self, reader: Reader, table: WeightTable) -> None:
        self.reader, recipe = reader, reader.recipe
        self._pooling = Pooling(
            recipe.window, *(float(getattr(recipe, name)) for name in Pooling._fields[1:])
        )
        self._use(table)

    def with_table(self, table: WeightTable) -> Self:
        other = copy(self)
        other._use(table)
        return other

    def logits(self, texts: Sequence[str], communities: Sequence[int] | None = None) -> Columns:
        out = np.empty((len(self._blocks), len(texts), WIDTH), np.float32)
        for rows, reading in self.reader.read(texts, communities):
            self._weigh(reading)
            for at, block in enumerate(self._blocks):
                pool(block, self._tokens[at], reading, self._pooling, self._scratch, out[at, rows])
        logits = out[0] if len(out) == 1 else np.hstack(list(out))
        return np.ascontiguousarray(logits[:, : self.table.scores])

    def weighed_tokens(
        self, texts: Sequence[str], communities: Sequence[int] | None = None
    ) -> Iterator[WeighedTokens]:
        """Some of the texts at a time."""
        for _, reading in self.reader.read(texts, communities):
            self._weigh(reading)
            extras = self._tokens[0].extras
            yield WeighedTokens(
                reading.tokens, reading.token_ends, self._token_weights, extras, self._word_weights
            )

    def _use(self, table: WeightTable) -> None:
        self.table, self._blocks = table, table.blocks()
        self._generation = self._summed = self._slots = 0

    def _weigh(self, reading: Reading) -> None:
        reader = self.reader
        if self._generation != reader.generation:
            self._generation, self._summed = reader.generation, 0
        if self._slots != len(reader.words):  # new buffers each time would fragment the heap
            self._allocate()
        if self._summed < reader.slots:
            buckets, ends = reader.word_buckets(reader.words[self._summed : reader.slots])
            for block, words in zip(self._blocks, self._words, strict=True):
                sum_words(block, buckets, ends, self._summed, words)
            self._summed = reader.slots
        for at, block in enumerate(self._blocks):
            weigh_tokens(block, self._words[at], reading.tokens, reading.contexts, self._tokens[at])

    def _allocate(self) -> None:
        window, self._slots = self._pooling.window, len(self.reader.words)
        rows = window + self.reader.most_tokens + WIDTH
        self._word_weights, self._words = _empty_blocks(len(self._blocks), self._slots)
        self._token_weights, self._tokens = _empty_blocks(len(self._blocks), rows)
        self._scratch = Scratch(
            values=_aligned_zeros(rows, WIDTH),
            masses=np.zeros(rows, np.float32),
            scales=np.empty((window, WIDTH), np.float32),
        )


def _empty_blocks(count: int, rows: int) -> tuple[Matrix, list[Block]]:
    values, extras = _aligned_zeros(count, rows, WIDTH), np.empty((rows, 2), np.float32)
    return values, [Block(part, 1, extras) for part in values]


def _aligned_zeros(*shape: int) -> NDArray[np.float32]:
    """NumPy's own alignment would make every other row take two reads from memory."""
    size = math.prod(shape)
    room = np.zeros(size + _CACHE_LINE, np.float32)
    start = -room.ctypes.data % _CACHE_LINE // room.itemsize
    return room[start : start + size].reshape(shape)
