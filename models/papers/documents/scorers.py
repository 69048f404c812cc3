"""Weight tables applied to filtered words, in windows or to whole documents."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Self

import numpy as np

from features.compile.lanes import LANES, Table
from models.linear.weights import Scorer, WeighedTokens
from models.papers.documents.vectors import Vectors, frequencies, over_length, stored_factors
from models.papers.filters.reader import FilteredReader

_BATCH = 1024


class FilteredScorer(Scorer):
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


class DocumentScorer(FilteredScorer):
    """A text's logits are the dot products of its vector."""

    def __init__(self, vectors: Vectors, table: Table) -> None:
        super().__init__(vectors.reader, table)
        self.vectors = vectors

    def with_table(self, table: Table) -> Self:
        return type(self)(self.vectors, table)

    def logits(self, texts: Sequence[str], communities: Sequence[int] | None = None) -> Table:
        recipe, logits = self.reader.recipe, np.empty((len(texts), LANES), np.float32)
        for start in range(0, len(texts), _BATCH):
            batch = slice(start, start + _BATCH)
            rows = frequencies(recipe, self.vectors.counts(texts[batch]))
            if recipe.scaling == "length":
                rows = over_length(rows, stored_factors(self.table, rows.indices))
            rows = self.vectors.with_copies(rows, communities and communities[batch])
            logits[batch] = rows @ self.table
        return logits


def filtered_scorer(reader: FilteredReader, table: Table) -> Scorer:
    if reader.recipe.whole_documents:
        return DocumentScorer(Vectors(reader), table)
    return FilteredScorer(reader, table)
