"""The multi-domain methods of Joshi et al. (2012). Each gives weights for every domain.

A domain is a community's number; 0 is that of all other comments. The result's shape is
(domains, features, scores).
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, hstack
from scipy.special import expit

from features.text.buckets import RESERVED
from models.papers.documents import with_values
from models.papers.learner import Problem, Solver

Numbers = NDArray[np.int64]
PerDomain = NDArray[np.float32]

_COPY_VARIANCE = 0.5  # as a share of the shared weight's
_MTRL_ROUNDS = 3
_MTRL_RIDGE = 0.01


def separate(problem: Problem, domains: Numbers, solve: Solver) -> PerDomain:
    """A classifier for each domain, from that domain's rows alone."""
    return _fit_mixed(problem, domains, solve, np.eye(domains.max() + 1))


def dom_id(problem: Problem, domains: Numbers, solve: Solver) -> PerDomain:
    """One classifier, with a feature that names the domain."""
    count, features = domains.max() + 1, problem.rows.shape[1]
    names = csr_array(np.eye(count, dtype=np.float32)[domains, 1:])
    variances = np.vstack([problem.variances, problem.variances[[0] * (count - 1)]])
    found = solve(*problem._replace(rows=_beside([problem.rows, names]), variances=variances))
    weights = np.repeat(found[None, :features], count, axis=0)
    weights[1:, 0] += found[features:]
    return weights


def feda(problem: Problem, domains: Numbers, solve: Solver) -> PerDomain:
    """Each feature has a shared copy, and one for each domain."""
    mixing = np.eye(domains.max() + 1) * np.sqrt(_COPY_VARIANCE)
    mixing[:, 0] = 1
    return _fit_mixed(problem, domains, solve, mixing)


def mdr(problem: Problem, domains: Numbers, solve: Solver) -> PerDomain:
    """Multi-domain regularisation, in batch form: classifiers averaged by their confidence.

    The shared one averages those of the domains, and each domain then averages it with its own.
    A weight's confidence is its precision under a diagonal Laplace approximation.
    """
    own = separate(problem, domains, solve)
    rows, squares = problem.rows, with_values(problem.rows, problem.rows.data**2)
    evidence = np.zeros_like(own)
    for domain, weights in enumerate(own):
        mine = np.flatnonzero(domains == domain)
        chances = expit(rows[mine] @ weights)
        evidence[domain] = squares[mine].T @ (problem.costs[mine] * chances * (1 - chances))
    # In units of the prior's precision, which the shared classifier must count only once.
    precisions = 1 + evidence * problem.variances
    shared_precision = 1 + (precisions - 1).sum(axis=0)
    shared = (precisions * own).sum(axis=0) / shared_precision
    weights = (shared_precision * shared + precisions * own) / (shared_precision + precisions)
    weights[0] = shared
    return np.asarray(weights, np.float32)


def mtrl(problem: Problem, domains: Numbers, solve: Solver) -> PerDomain:
    """Multi-task relationship learning: by turns the weights, and how the domains covary.

    The first score's weights give the covariance for all scores.
    """
    present = np.unique(domains)
    mixing = np.eye(domains.max() + 1)[:, present]
    for _ in range(_MTRL_ROUNDS):
        weights = _fit_mixed(problem, domains, solve, mixing)
        spreads = np.sqrt(problem.variances[RESERVED:, 0])
        units = weights[present, RESERVED:, 0][:, spreads > 0] / spreads[spreads > 0]
        mixing[present] = _covariance_root(units)
    if 0 not in present:
        weights[0] = weights[present].mean(axis=0)
    return weights


def _covariance_root(weights: NDArray[np.floating]) -> NDArray[np.float64]:
    """The best covariance is the root of W W', scaled here to a mean variance of 1."""
    values, vectors = np.linalg.eigh((weights @ weights.T).astype(np.float64))
    roots = np.sqrt(values.clip(0))
    variances = roots / (roots.mean() or 1) + _MTRL_RIDGE
    return np.asarray(vectors * np.sqrt(variances))


def _fit_mixed(
    problem: Problem, domains: Numbers, solve: Solver, mixing: NDArray[np.float64]
) -> PerDomain:
    """Fit independent sets of weights, of which domain d uses `mixing[d, i]` times set i."""
    rows, sets = problem.rows, mixing.shape[1]
    of_entries = np.repeat(domains, np.diff(rows.indptr))
    blocks = [with_values(rows, rows.data * shares[of_entries]) for shares in mixing.T]
    variances = np.tile(problem.variances, (sets, 1))
    found = solve(*problem._replace(rows=_beside(blocks), variances=variances))
    return np.tensordot(mixing, found.reshape(sets, -1, found.shape[1]), 1).astype(np.float32)


def _beside(blocks: list[csr_array]) -> csr_array:
    rows = hstack(blocks, format="csr")
    rows.eliminate_zeros()
    return rows


METHODS: dict[str, Callable[[Problem, Numbers, Solver], PerDomain]] = {
    "separate": separate,
    "dom-id": dom_id,
    "feda": feda,
    "mdr": mdr,
    "mtrl": mtrl,
}
