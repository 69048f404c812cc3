"""Documents as vectors.

A feature's value is its count, or 1, or the logarithm of one more than that; times a factor (IDF
and the scaling to 0-1); over the vector's length if the recipe scales by that. The ratios and the
bias stay as they are. A weight table holds each weight with the factor multiplied in, and the
factors as its masses, where 0 stands for that of an unseen feature, which the bias's row has.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack

from features.compile import entry_point
from features.text.buckets import REGIONS, RESERVED, Buckets, Layout, add_copies
from features.text.rows import RowBuilder
from models.linear.weights import Columns, WeighedTokens, Weigher, WeightTable
from models.papers.reader import FilteredReader
from models.papers.recipe import PaperRecipe
from models.progress import StageProgress

Factors = NDArray[np.float32]


class Vectors:
    """Makes a row for each text, with a column for each bucket. Not thread-safe."""

    def __init__(self, reader: FilteredReader) -> None:
        self.reader, self._builder = reader, RowBuilder(reader)

    def counts(self, texts: Sequence[str], progress: StageProgress | None = None) -> csr_array:
        parts = []
        for rows, reading in self.reader.read(texts):
            parts.append(self._builder.rows(reading))
            if progress:
                progress(rows.stop / len(texts))
        return parts[0] if len(parts) == 1 else vstack(parts, format="csr")

    def with_copies(self, rows: csr_array, communities: Sequence[int] | None) -> csr_array:
        """Each row's entries, then the same again in its community's buckets if it has one."""
        if communities is None or not any(communities):
            return rows
        values, buckets = np.empty(2 * rows.nnz, np.float32), np.empty(2 * rows.nnz, np.int32)
        ends = np.zeros(len(rows.indptr), np.int64)
        source = (rows.data, rows.indices.astype(np.int32), rows.indptr.astype(np.int32))
        _copy(self.reader.layout, np.array(communities, np.int64), *source, values, buckets, ends)
        width = REGIONS * self.reader.layout.region
        return csr_array((values[: ends[-1]], buckets[: ends[-1]], ends), (len(ends) - 1, width))


def with_values(rows: csr_array, values: NDArray[np.floating]) -> csr_array:
    return csr_array((values.astype(np.float32, copy=False), rows.indices, rows.indptr), rows.shape)


def frequencies(recipe: PaperRecipe, counts: csr_array) -> csr_array:
    """The values before any factor. The first `RESERVED` columns must be the whole text's."""
    values = np.minimum(counts.data, 1) if recipe.weighting == "binary" else counts.data
    values = np.log1p(values) if recipe.logarithm else values
    return with_values(counts, np.where(counts.indices < RESERVED, counts.data, values))


def fit_factors(recipe: PaperRecipe, rows: csr_array) -> Factors:
    """For each column of these `frequencies`, and in the bias's place that of an unseen feature."""
    factors = np.ones(rows.shape[1])
    if recipe.weighting == "tf-idf":
        documents = np.bincount(rows.indices, minlength=rows.shape[1])
        documents[0] = 0
        factors += np.log((1 + rows.shape[0]) / (1 + documents))
    if recipe.scaling == "0-1":
        factors /= (rows.data * factors[rows.indices])[rows.indices >= RESERVED].max(initial=1)
    return factors.astype(np.float16).astype(np.float32)  # as the model file will hold them


def stored_factors(table: WeightTable, buckets: NDArray[np.integer]) -> Factors:
    factors = table.masses[buckets]
    return np.where(factors > 0, factors, table.masses[0] or np.float32(1))


def over_length(rows: csr_array, factors: Factors) -> csr_array:
    """`factors` has one for each entry."""
    in_text = rows.indices >= RESERVED
    squares = with_values(rows, (rows.data * factors * in_text) ** 2).sum(axis=1)
    lengths = np.repeat(np.sqrt(squares), np.diff(rows.indptr))
    return with_values(rows, rows.data / np.where(in_text, lengths, 1))


@entry_point
def _copy(
    layout: Layout,
    communities: NDArray[np.int64],
    values: NDArray[np.float32],
    buckets: Buckets,
    ends: NDArray[np.int32],
    new_values: NDArray[np.float32],
    new_buckets: Buckets,
    new_ends: NDArray[np.int64],
) -> None:
    for row in range(len(communities)):
        start, size = new_ends[row], ends[row + 1] - ends[row]
        for at in range(size):
            new_buckets[start + at] = buckets[ends[row] + at]
        new_ends[row + 1] = add_copies(layout, communities[row], new_buckets, start, start + size)
        for at in range(new_ends[row + 1] - start):
            new_values[start + at] = values[ends[row] + at % size]


_BATCH = 1024


class FilteredWeigher(Weigher):
    """Gives tokens their places in the text as written."""

    reader: FilteredReader

    def weighed_tokens(
        self, texts: Sequence[str], communities: Sequence[int] | None = None
    ) -> Iterator[WeighedTokens]:
        rewriter, sources = self.reader.rewriter, iter(texts)
        for weighed in super().weighed_tokens(texts, communities):
            for start, end in pairwise(weighed.ends) if rewriter else ():
                tokens = weighed.tokens[start:end]
                rendered = rewriter.rendered(next(sources))  # type: ignore[union-attr]
                places = [rendered.to_source(*span) for span in tokens[["start", "end"]].tolist()]
                tokens["start"], tokens["end"] = np.reshape(places, (-1, 2)).T
            yield weighed


class DocumentWeigher(FilteredWeigher):
    """A text's logits are the dot products of its vector."""

    def __init__(self, vectors: Vectors, table: WeightTable) -> None:
        super().__init__(vectors.reader, table)
        self.vectors = vectors

    def logits(self, texts: Sequence[str], communities: Sequence[int] | None = None) -> Columns:
        recipe, logits = self.reader.recipe, np.empty((len(texts), self.table.scores), np.float32)
        for start in range(0, len(texts), _BATCH):
            batch = slice(start, start + _BATCH)
            rows = frequencies(recipe, self.vectors.counts(texts[batch]))
            if recipe.scaling == "length":
                rows = over_length(rows, stored_factors(self.table, rows.indices))
            rows = self.vectors.with_copies(rows, communities and communities[batch])
            logits[batch] = (rows @ self.table.padded)[:, : self.table.scores]
        return logits


def paper_weigher(reader: FilteredReader, table: WeightTable) -> Weigher:
    if reader.recipe.whole_documents:
        return DocumentWeigher(Vectors(reader), table)
    return FilteredWeigher(reader, table)
