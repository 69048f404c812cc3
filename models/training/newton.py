"""The MAP estimate by Newton's method: the optimum that `models.training.sgd` reaches by steps."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import expit

from features.compile.lanes import Table
from models.training.platt import log_losses

_Vector = NDArray[np.floating]
_STEPS = 30
_TOLERANCE = 0.001  # of the first gradient


def fit_newton(
    rows: csr_array, labels: Table, costs: Table, variances: Table, offsets: Table
) -> Table:
    """As `fit_map`, one lane at a time."""
    weights, exact = np.zeros_like(variances), rows.astype(np.float64)
    for lane in np.flatnonzero(costs.any(axis=0)):
        columns = (table[:, lane] for table in (labels, costs, np.sqrt(variances), offsets))
        weights[:, lane] = _minimise(exact, *columns)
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
