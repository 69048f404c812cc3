"""The model, weigher and learner of a study, which lives in memory only.

Its table gives each community a whole copy of the shared rows, so that no method suffers from
hash collisions more than another. Naive Bayes and the linear SVM come from scikit-learn.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from sklearn.feature_extraction import FeatureHasher
from sklearn.naive_bayes import MultinomialNB
from sklearn.svm import LinearSVC

from features.text.buckets import RESERVED
from models.linear.weights import Columns, WeighedTokens, Weigher
from models.model import Model
from models.papers.documents import DocumentWeigher, Vectors, with_values
from models.papers.learner import DocumentLearner, Problem, Solver
from models.papers.reader import FilteredReader
from models.papers.recipe import PaperRecipe
from models.papers.study.domains import METHODS
from models.papers.study.method import Study
from models.papers.study.syntax import chunk_features, resolve_pronouns, tag_features
from models.progress import StageProgress
from models.training.learner import Prior


class StudyVectors(Vectors):
    def __init__(self, reader: FilteredReader, study: Study, communities: int) -> None:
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


class StudyWeigher(DocumentWeigher):
    vectors: StudyVectors

    def weighed_tokens(
        self, texts: Sequence[str], communities: Sequence[int] | None = None
    ) -> Iterator[WeighedTokens]:
        """By the shared weights: the kernel would look for a community's in its own region."""
        return super().weighed_tokens(texts)


@dataclass(frozen=True, eq=False)
class StudyModel(Model):
    recipe: PaperRecipe
    study: Study = field(default_factory=Study)

    @cached_property
    def weigher(self) -> Weigher:
        reader = FilteredReader(self.recipe, self.alphabet, self.lexicon)
        vectors = StudyVectors(reader, self.study, len(self.communities))
        return StudyWeigher(vectors, self.weights.table(vectors.width))


class StudyLearner(DocumentLearner):
    def __init__(
        self,
        weigher: StudyWeigher,
        texts: list[str],
        communities: list[int],
        progress: StageProgress,
    ) -> None:
        super().__init__(weigher, texts, communities, progress)
        study, self._stride = weigher.vectors.study, weigher.vectors.stride
        self.solve = SOLVERS.get(study.learner, self.solve)
        self._method = METHODS.get(study.domains, METHODS["feda"])

    def fit_communities(self, problem: Problem, prior: Prior) -> tuple[NDArray[np.intp], Columns]:
        if not any(self.communities):
            return super().fit_communities(problem, prior)
        weights = self._method(problem, np.array(self.communities), self.solve)
        weights[1:] -= weights[0]
        buckets = self.buckets + self._stride * np.arange(len(weights))[:, None]
        return buckets.ravel(), weights.reshape(-1, weights.shape[-1])


_SVM_COST = 0.1  # a margin is about a third of a logit, and this the square of that


class _Labelled(NamedTuple):
    number: int
    rows: csr_array
    truth: NDArray[np.bool_]
    costs: NDArray[np.float32]


def fit_naive_bayes(
    rows: csr_array, labels: Columns, costs: Columns, variances: Columns, _offsets: Columns
) -> Columns:
    """Multinomial, with Laplace's smoothing. It has no place for the ratios."""
    weights = np.zeros_like(variances)
    for score in _labelled(rows, labels, costs):
        columns = RESERVED + np.flatnonzero(variances[RESERVED:, score.number])
        if len(columns):
            factors = np.sqrt(variances[columns, score.number])
            factors /= factors.min()
            model = MultinomialNB().fit(
                _scaled(score.rows[:, columns], factors), score.truth, score.costs
            )
            weights[columns, score.number] = factors * np.diff(model.feature_log_prob_, axis=0)[0]
            weights[0, score.number] = np.diff(model.class_log_prior_)[0]
    return weights


def fit_svm(
    rows: csr_array, labels: Columns, costs: Columns, variances: Columns, _offsets: Columns
) -> Columns:
    """The squared hinge loss, with the prior's variances as its penalty."""
    weights = np.zeros_like(variances)
    for score in _labelled(rows, labels, costs):
        spreads = np.sqrt(variances[:, score.number])
        model = LinearSVC(C=_SVM_COST, fit_intercept=False, dual=False, tol=0.01)
        model.fit(_scaled(score.rows, spreads), score.truth, score.costs)
        weights[:, score.number] = spreads * model.coef_[0]
    return weights


def _labelled(rows: csr_array, labels: Columns, costs: Columns) -> Iterator[_Labelled]:
    """Those whose counted rows hold both classes."""
    for number in range(costs.shape[1]):
        counted = np.flatnonzero(costs[:, number])
        truth = labels[counted, number] >= 0.5
        if truth.any() and not truth.all():
            yield _Labelled(number, rows[counted], truth, costs[counted, number])


def _scaled(rows: csr_array, factors: NDArray[np.float32]) -> csr_array:
    return with_values(rows, rows.data * factors[rows.indices])


SOLVERS: dict[str, Solver] = {"naive-bayes": fit_naive_bayes, "svm": fit_svm}
