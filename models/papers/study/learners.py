"""Naive Bayes and the linear SVM from scikit-learn, as solvers: one classifier for each lane."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from sklearn.naive_bayes import MultinomialNB
from sklearn.svm import LinearSVC

from features.compile.lanes import Table
from features.text.buckets import RESERVED
from models.papers.documents.learner import Solver
from models.papers.documents.vectors import with_values

_SVM_COST = 0.1  # a margin is about a third of a logit, and this the square of that


class _Lane(NamedTuple):
    number: int
    rows: csr_array
    truth: NDArray[np.bool_]
    costs: NDArray[np.float32]


def fit_naive_bayes(
    rows: csr_array, labels: Table, costs: Table, variances: Table, _offsets: Table
) -> Table:
    """Multinomial, with Laplace's smoothing. It has no place for the ratios."""
    weights = np.zeros_like(variances)
    for lane in _lanes(rows, labels, costs):
        columns = RESERVED + np.flatnonzero(variances[RESERVED:, lane.number])
        if len(columns):
            factors = np.sqrt(variances[columns, lane.number])
            factors /= factors.min()
            model = MultinomialNB().fit(
                _scaled(lane.rows[:, columns], factors), lane.truth, lane.costs
            )
            weights[columns, lane.number] = factors * np.diff(model.feature_log_prob_, axis=0)[0]
            weights[0, lane.number] = np.diff(model.class_log_prior_)[0]
    return weights


def fit_svm(
    rows: csr_array, labels: Table, costs: Table, variances: Table, _offsets: Table
) -> Table:
    """The squared hinge loss, with the prior's variances as its penalty."""
    weights = np.zeros_like(variances)
    for lane in _lanes(rows, labels, costs):
        spreads = np.sqrt(variances[:, lane.number])
        model = LinearSVC(C=_SVM_COST, fit_intercept=False, dual=False, tol=0.01)
        model.fit(_scaled(lane.rows, spreads), lane.truth, lane.costs)
        weights[:, lane.number] = spreads * model.coef_[0]
    return weights


def _lanes(rows: csr_array, labels: Table, costs: Table) -> Iterator[_Lane]:
    """Those whose counted rows hold both classes."""
    for number in range(costs.shape[1]):
        counted = np.flatnonzero(costs[:, number])
        truth = labels[counted, number] >= 0.5
        if truth.any() and not truth.all():
            yield _Lane(number, rows[counted], truth, costs[counted, number])


def _scaled(rows: csr_array, factors: NDArray[np.float32]) -> csr_array:
    return with_values(rows, rows.data * factors[rows.indices])


SOLVERS: dict[str, Solver] = {"naive-bayes": fit_naive_bayes, "svm": fit_svm}
