"""One set of texts as rows, and any number of fits on them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, hstack, vstack

from features.text.buckets import RESERVED
from features.text.reader import Reader
from features.text.rows import RowBuilder, compact
from models.deep import DeepWeigher
from models.linear.weights import Columns, WeightTable
from models.progress import StageProgress
from models.training.sgd import fit_map

_PSEUDO_ROWS = 2  # that every feature is taken to have been seen in, to temper its log-count ratio
_LEAST_MASS = 0.5
_SHARED_IF_LOCAL = 0.05
_EMBEDDING_VARIANCE = 1.0  # of a text's logit, for each unit of the prior's strength
_HEAD_VARIANCE = 0.03


class Prior(NamedTuple):
    """How far the weights may move from their mean, as variances."""

    strengths: Sequence[float]
    """For each score. A feature's variance is this times 1 plus its squared log-count ratio."""
    bias: float | NDArray[np.float32] = 1.0
    ratios: float | NDArray[np.float32] = 1.0
    """Of the punctuation count, and the ratios of capitals and bad words."""
    copies: float = 1.0
    """A community's copy of a feature has this share of the feature's variance."""
    local: bool | NDArray[np.bool_] = False
    """For each score, whether nearly all that is learned goes to the communities' copies."""


class Learner:
    def __init__(
        self,
        reader: Reader,
        texts: Sequence[str],
        communities: Sequence[int] | None = None,
        progress: StageProgress | None = None,
        deep: DeepWeigher | None = None,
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
        self._encoded = deep and _EncodedRows(deep, texts, communities)

    @property
    def foreign(self) -> NDArray[np.bool_]:
        """Which of `buckets` belong to other languages."""
        return (self.buckets >= self.reader.layout.region) & ~self._copy

    def foreign_share(self) -> float:
        return float((self._rows @ self.foreign.astype(np.float32)).sum() / self._rows.data.sum())

    def move(
        self,
        table: WeightTable,
        labels: Columns,
        costs: Columns,
        prior: Prior,
        offsets: Columns,
        new_mass: NDArray[np.bool_] | bool,
        slopes: NDArray[np.float32] | float = 1.0,
        progress: StageProgress | None = None,
    ) -> None:
        """Move a weight table from the prior's mean to the MAP estimate, in place.

        `offsets` are the calibrated logits under the mean, and `slopes` those of the calibration.
        The `new_mass` features get their mass from the first trained score; others keep theirs.
        Nothing is learned from a row without a cost.
        """
        evidence = self._squared_ratios(labels, costs)
        first = evidence[:, costs.any(axis=0).argmax()]
        learned = np.where(self._whole | self._copy, 0, first + _LEAST_MASS)
        mass = table.masses[self.buckets] = np.where(new_mass, learned, table.masses[self.buckets])

        variances = (evidence + 1) * np.array(prior.strengths, np.float32)
        if new_mass is not True:
            # A prior's masses tell which features mattered on other sites, so those may move more.
            variances *= np.where(self._copy, 1, np.sqrt(mass + _LEAST_MASS / 2))[:, None]
        variances[self._copy] *= prior.copies
        variances[self._whole] = prior.ratios
        variances[self._bias] = prior.bias
        rows, buckets, copies = self._normalised(mass), self.buckets, self._copy
        if encoded := self._encoded:
            rows = hstack([rows, encoded.rows], format="csr")
            buckets, copies = np.append(buckets, encoded.buckets), np.append(copies, encoded.copies)
            variances = np.vstack([variances, encoded.variances(prior)])
        shares = np.where(copies, 1 - _SHARED_IF_LOCAL, _SHARED_IF_LOCAL).astype(np.float32)
        variances *= np.where(prior.local, 2 * shares[:, None], 1)
        change = fit_map(rows, labels, costs, variances, offsets, progress=progress)
        table.values[buckets] += change / slopes

    def _squared_ratios(self, labels: Columns, costs: Columns) -> Columns:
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


class _EncodedRows:
    """The encoder's block of features: each text's shared columns, and its community's copies."""

    def __init__(
        self,
        deep: DeepWeigher,
        texts: Sequence[str],
        communities: Sequence[int] | None,
    ) -> None:
        features, size = np.array(deep.features(texts)), deep.block.size
        numbers = np.array(communities or [0] * len(texts), np.int32)
        own = np.flatnonzero(numbers)
        columns = numbers[own, None] * size + np.arange(size, dtype=np.int32)
        ends = np.append(0, np.cumsum(numbers > 0)).astype(np.int32) * size
        shape = (len(texts), size * (1 + numbers.max()))
        shared = csr_array(features)
        shared.resize(shape)
        self.rows = shared + csr_array((features[own].ravel(), columns.ravel(), ends), shape)
        self.buckets = deep.reader.buckets + np.arange(shape[1])
        self.copies = np.arange(shape[1]) >= size
        self._heads = np.arange(shape[1]) % size < len(deep.block.encoder.heads)
        self._width = deep.block.encoder.width

    def variances(self, prior: Prior) -> Columns:
        embedding = np.array(prior.strengths) * _EMBEDDING_VARIANCE / self._width
        variances = np.where(self._heads[:, None], _HEAD_VARIANCE, embedding).astype(np.float32)
        variances[self.copies] *= prior.copies
        return variances
