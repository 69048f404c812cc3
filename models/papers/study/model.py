"""A study's model. It lives in memory only, and scores through `Model.assess` like any other.

Its table gives each community a whole copy of the shared rows, so that no method suffers from
hash collisions more than another.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from sklearn.feature_extraction import FeatureHasher

from features.compile.lanes import LANES, Table
from features.text.buckets import RESERVED
from features.text.reader import Reader
from models.linear.model import Model
from models.linear.weights import Scorer, WeighedTokens
from models.papers.documents.learner import DocumentLearner, Problem
from models.papers.documents.scorers import DocumentScorer
from models.papers.documents.vectors import Vectors
from models.papers.filters.reader import FilteredReader
from models.papers.study.domains import METHODS
from models.papers.study.learners import SOLVERS
from models.papers.study.options import Study
from models.papers.study.pronouns import resolve_pronouns
from models.papers.study.syntax import chunk_features, tag_features
from models.progress import StageProgress
from models.training.learner import Prior


class StudyVectors(Vectors):
    def __init__(self, reader: Reader, study: Study, communities: int) -> None:
        super().__init__(reader)
        self.study = study
        self.stride = reader.layout.region * (2 if reader.recipe.languages else 1)
        self.width = max(reader.buckets, self.stride * (1 + communities))

    def counts(self, texts: Sequence[str], progress: StageProgress | None = None) -> csr_array:
        resolved = list(map(resolve_pronouns, texts)) if self.study.pronouns else texts
        counts = super().counts(resolved, progress)
        if self.study.tags or self.study.chunks:
            buckets = self.reader.layout.region - RESERVED
            hasher = FeatureHasher(buckets, input_type="string", alternate_sign=False)
            named = hasher.transform(map(self._syntax, texts)).astype(np.float32)
            counts += csr_array((named.data, named.indices + RESERVED, named.indptr), counts.shape)
        return counts

    def with_copies(self, rows: csr_array, communities: Sequence[int] | None) -> csr_array:
        numbers = np.repeat(communities or [0] * rows.shape[0], np.diff(rows.indptr))
        shape = (rows.shape[0], self.width)
        copies = (rows.data * (numbers > 0), rows.indices + numbers * self.stride, rows.indptr)
        return csr_array((rows.data, rows.indices, rows.indptr), shape) + csr_array(copies, shape)

    def _syntax(self, text: str) -> Iterator[str]:
        text = text.encode(errors="replace").decode()  # the hasher refuses lone surrogates
        if self.study.tags:
            yield from tag_features(text)
        if self.study.chunks:
            yield from chunk_features(text)


class StudyScorer(DocumentScorer):
    vectors: StudyVectors

    def weighed_tokens(
        self, texts: Sequence[str], communities: Sequence[int] | None = None
    ) -> Iterator[WeighedTokens]:
        """By the shared weights: the kernel would look for a community's in its own region."""
        return super().weighed_tokens(texts)


@dataclass(frozen=True, eq=False)
class StudyModel(Model):
    study: Study = field(default_factory=Study)

    @cached_property
    def scorer(self) -> Scorer:
        reader = FilteredReader(self.recipe, self.alphabet, self.lexicon)
        vectors = StudyVectors(reader, self.study, len(self.communities))
        return StudyScorer(vectors, self.weights.table(vectors.width))


class StudyLearner(DocumentLearner):
    def __init__(
        self, scorer: StudyScorer, texts: list[str], communities: list[int], progress: StageProgress
    ) -> None:
        super().__init__(scorer, texts, communities, progress)
        study, self._stride = scorer.vectors.study, scorer.vectors.stride
        self.solve = SOLVERS.get(study.learner, self.solve)
        self._method = METHODS.get(study.domains, METHODS["feda"])

    def fit_communities(self, problem: Problem, prior: Prior) -> tuple[NDArray[np.intp], Table]:
        if not any(self.communities):
            return super().fit_communities(problem, prior)
        weights = self._method(problem, np.array(self.communities), self.solve)
        weights[1:] -= weights[0]
        buckets = self.buckets + self._stride * np.arange(len(weights))[:, None]
        return buckets.ravel(), weights.reshape(-1, LANES)
