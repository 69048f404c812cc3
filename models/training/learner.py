"""One set of texts as rows, and any number of fits on them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack

from features.compile.simd import WIDTH, Matrix
from features.text.buckets import RESERVED
from features.text.reader import Reader
from features.text.rows import RowBuilder, compact
from models.linear.pooling import MASS
from models.progress import StageProgress
from models.training.sgd import fit_map

_PSEUDO_ROWS = 2  # that every feature is taken to have been seen in, to temper its log-count ratio
_LEAST_MASS = 0.5


class Prior(NamedTuple):
    """How far the weights may move from their mean, as variances."""

    strengths: Sequence[float]
    """For each lane. A feature's variance is this times 1 plus its squared log-count ratio."""
    bias: float = 1.0
    ratios: float = 1.0
    """Of the punctuation count, and the ratios of capitals and bad words."""
    copies: float = 1.0
    """A community's copy of a feature has this share of the feature's variance."""


class Learner:
    def __init__(
        self,
        reader: Reader,
        texts: Sequence[str],
        communities: Sequence[int] | None = None,
        progress: StageProgress | None = None,
    ) -> None:
        self.reader = reader
        builder, parts = RowBuilder(reader), []
        whole, bias = np.zeros((2, reader.buckets), np.bool_)
        for rows, reading in reader.read(texts, communities):
            parts.append(builder.rows(reading))
            whole[reading.whole_buckets.clip(0)] = True
            bias[reading.whole_buckets[:, ::RESERVED].clip(0)] = True
            if progress:
                progress(rows.stop / len(texts))
        stacked = vstack(parts, format="csr")
        del parts
        # Fits work on the buckets in use, which for a few hundred labels are a tiny share.
        self.buckets, self._rows = compact(stacked)
        self._whole, self._bias = whole[self.buckets], bias[self.buckets]
        self._copy = self.buckets >= 2 * reader.layout.region
        self._whole_entries = np.flatnonzero(self._whole[self._rows.indices])

    @property
    def foreign(self) -> NDArray[np.bool_]:
        """Which of `buckets` belong to other languages."""
        return (self.buckets >= self.reader.layout.region) & ~self._copy

    def foreign_share(self) -> float:
        return float((self._rows @ self.foreign.astype(np.float32)).sum() / self._rows.data.sum())

    def move(
        self,
        table: Matrix,
        labels: Matrix,
        costs: Matrix,
        prior: Prior,
        offsets: Matrix,
        new_mass: NDArray[np.bool_] | bool,
        slopes: NDArray[np.float32] | float = 1.0,
        progress: StageProgress | None = None,
    ) -> None:
        """Move a weight table from the prior's mean to the MAP estimate, in place.

        `offsets` are the calibrated logits under the mean, and `slopes` those of the calibration.
        The `new_mass` features get their mass from the first lane's labels; the others keep it.
        Nothing is learned from a row without a cost.
        """
        evidence = self._squared_ratios(labels, costs)
        learned = np.where(self._whole | self._copy, 0, evidence[:, 0] + _LEAST_MASS)
        mass = table[self.buckets, MASS] = np.where(new_mass, learned, table[self.buckets, MASS])

        variances = (evidence + 1) * np.array(prior.strengths, np.float32)
        variances[self._copy] *= prior.copies
        variances[self._whole] = prior.ratios
        variances[self._bias] = prior.bias
        change = fit_map(
            self._normalised(mass), labels, costs, variances, offsets, progress=progress
        )
        table[self.buckets] += change / slopes

    def _squared_ratios(self, labels: Matrix, costs: Matrix) -> Matrix:
        """Naive Bayes' log-count ratio of each feature, squared; 0 for one seen in a single row."""
        rows = self._rows
        present = csr_array(
            (np.ones(rows.nnz, np.float32), rows.indices, rows.indptr), rows.shape
        ).T
        positive, negative = present @ (costs * labels), present @ (costs * (1 - labels))
        rate = ((costs * labels).sum(axis=0) + 1) / (costs.sum(axis=0) + 2)
        ratios = np.log((positive / rate + _PSEUDO_ROWS) / (negative / (1 - rate) + _PSEUDO_ROWS))
        repeated = present @ costs.any(axis=1).astype(np.float32) > 1
        return np.asarray(ratios**2 * repeated[:, None], np.float32)

    def _normalised(self, mass: NDArray[np.float32]) -> csr_array:
        rows = self._rows
        norms = np.sqrt(rows @ mass.astype(np.float32) + np.float32(self.reader.recipe.smoothing))
        values = np.repeat(1 / norms, np.diff(rows.indptr))
        values[self._whole_entries] = 1
        values *= rows.data
        return csr_array((values, rows.indices, rows.indptr), rows.shape)


def lanes(columns: NDArray[np.floating]) -> Matrix:
    """The columns, followed by zeros up to `WIDTH`."""
    table = np.zeros((len(columns), WIDTH), np.float32)
    table[:, : columns.shape[1]] = columns
    return table
