"""Fits on whole documents. Each learns its factors and its choice of features from its own rows."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import expit

from features.text.buckets import RESERVED
from features.text.rows import compact
from models.calibration import log_losses
from models.linear.weights import Columns, WeightTable
from models.papers.documents import (
    DocumentWeigher,
    Factors,
    fit_factors,
    frequencies,
    over_length,
    stored_factors,
    with_values,
)
from models.progress import StageProgress
from models.training.learner import Prior
from models.training.sgd import fit_map

Solver = Callable[[csr_array, Columns, Columns, Columns, Columns], Columns]
_RATIO_VARIANCE = 4.0
_RANKING_EPOCHS = 10  # the filter needs only the order of the weights


class Problem(NamedTuple):
    """A solver's arguments."""

    rows: csr_array
    labels: Columns
    costs: Columns
    variances: Columns
    offsets: Columns


class DocumentLearner:
    """Stands in for `Learner`. A prior's strength is the variance of a typical row's logit."""

    def __init__(
        self,
        weigher: DocumentWeigher,
        texts: Sequence[str],
        communities: Sequence[int],
        progress: StageProgress | None = None,
    ) -> None:
        self.recipe, self.vectors, self.communities = (
            weigher.reader.recipe,
            weigher.vectors,
            communities,
        )
        self.solve: Solver = fit_newton if self.recipe.solver == "newton" else fit_map
        counts = self.vectors.counts(texts, progress)
        self.buckets, self._rows = compact(frequencies(self.recipe, counts))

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
        """As `Learner.move`. A prior's factors stay, or its other scores would change."""
        counted, rows = np.flatnonzero(costs.any(axis=1)), self._rows
        if not table.masses[0]:
            learned = fit_factors(self.recipe, rows[counted])
            table.masses[self.buckets] = np.where(learned == learned[0], 0, learned)
            table.masses[0] = learned[0]
        factors = stored_factors(table, self.buckets)
        factors[:RESERVED] = 1
        if self.recipe.scaling == "length":
            rows = over_length(rows, factors[rows.indices])

        variances = self.variances(rows[counted], factors, prior)
        problem = Problem(rows, labels, costs, variances, offsets)
        if self.recipe.keep < 1:
            rough = fit_map(*problem, epochs=_RANKING_EPOCHS) / factors[:, None]
            variances *= _largest(rough, variances, self.recipe.keep)
        buckets, change = self.fit_communities(problem, prior)
        table.values[buckets] += change / slopes
        if progress:
            progress(1)

    def fit_communities(self, problem: Problem, prior: Prior) -> tuple[NDArray[np.intp], Columns]:
        """Buckets and their weights: the shared ones, and each community's copies (FEDA)."""
        if not any(self.communities):
            return self.buckets, self.solve(*problem)
        shared = problem.rows
        shape = (shared.shape[0], self.vectors.reader.buckets)
        by_bucket = csr_array((shared.data, self.buckets[shared.indices], shared.indptr), shape)
        buckets, rows = compact(self.vectors.with_copies(by_bucket, self.communities))
        originals = self.vectors.with_copies(
            with_values(by_bucket, shared.indices), self.communities
        )
        columns = np.zeros(len(buckets), np.intp)
        columns[rows.indices] = originals.data  # whole numbers this small are exact in a float
        variances = problem.variances[columns]
        variances[~np.isin(buckets, self.buckets)] *= prior.copies
        return buckets, self.solve(*problem._replace(rows=rows, variances=variances))

    def variances(self, rows: csr_array, factors: Factors, prior: Prior) -> Columns:
        """A factor in the weight is its square in the variance. A dropped feature has none."""
        in_text = rows.indices >= RESERVED
        columns, values = rows.indices[in_text], (rows.data * factors[rows.indices])[in_text]
        kept = np.zeros(len(factors), np.bool_)
        # A sparse matrix's minimum is 0, so the cut-off is a share of its maximum.
        kept[columns[values >= values.max(initial=0) * self.recipe.cut_off / 100]] = True
        squares = with_values(rows, (rows.data * factors[rows.indices] * kept[rows.indices]) ** 2)
        lengths = squares.sum(axis=1)
        typical = np.median(lengths[lengths > 0]) if lengths.any() else 1
        variances = np.outer(kept * factors**2 / typical, prior.strengths).astype(np.float32)
        variances[0] = prior.bias * _RATIO_VARIANCE
        variances[1:RESERVED] = prior.ratios * _RATIO_VARIANCE
        return variances


def _largest(weights: Columns, variances: Columns, share: float) -> NDArray[np.bool_]:
    """For each score, that share of the features with the largest weights, and the whole text's."""
    kept = np.ones(weights.shape, np.bool_)
    for score, sizes in enumerate(np.abs(weights[RESERVED:].T)):
        fitted = sizes[(variances[RESERVED:, score] > 0) & (sizes > 0)]
        if len(fitted):
            kept[RESERVED:, score] = sizes >= np.quantile(fitted, 1 - share)
    return kept


_Vector = NDArray[np.floating]
_STEPS = 30
_TOLERANCE = 0.001  # of the first gradient


def fit_newton(
    rows: csr_array, labels: Columns, costs: Columns, variances: Columns, offsets: Columns
) -> Columns:
    """The optimum of `fit_map` by Newton's method, one score at a time."""
    weights, exact = np.zeros_like(variances), rows.astype(np.float64)
    for score in np.flatnonzero(costs.any(axis=0)):
        columns = (table[:, score] for table in (labels, costs, np.sqrt(variances), offsets))
        weights[:, score] = _minimise(exact, *columns)
    return weights


def _minimise(
    rows: csr_array, labels: _Vector, costs: _Vector, spreads: _Vector, offsets: _Vector
) -> _Vector:
    """Conjugate gradients find each step, so the Hessian is never formed.

    The unknowns are the weights in units of the prior's standard deviations.
    """

    def logits_at(units: _Vector) -> _Vector:
        return np.asarray(offsets + rows @ (spreads * units))

    def objective(units: _Vector) -> tuple[float, _Vector]:
        logits = logits_at(units)
        gradient = spreads * (rows.T @ (costs * (expit(logits) - labels))) + units
        return float(costs @ log_losses(logits, labels) + units @ units / 2), gradient

    def hessian_times(units: _Vector, direction: _Vector) -> _Vector:
        chances = expit(logits_at(units))
        curvature = costs * chances * (1 - chances)
        return np.asarray(
            spreads * (rows.T @ (curvature * (rows @ (spreads * direction)))) + direction
        )

    start = np.zeros(len(spreads))
    options = {"maxiter": _STEPS, "gtol": _TOLERANCE * np.linalg.norm(objective(start)[1])}
    found = minimize(
        objective, start, jac=True, hessp=hessian_times, method="trust-ncg", options=options
    )
    return np.asarray(spreads * found.x)
