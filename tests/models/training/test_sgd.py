import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.sparse import random_array
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from features.compile.simd import WIDTH
from models.training.sgd import fit_map

VARIANCES = np.array([0.01, 0.1, 0.3, 1, 3, 10, 30, 100], np.float32)


@pytest.fixture(scope="module")
def problem():
    random = np.random.default_rng(0)
    rows = random_array((600, 80), density=0.1, rng=random, dtype=np.float32, format="csr")
    labels = random.random(600) < expit(rows @ random.normal(0, 2, 80))
    return rows, labels.astype(np.float32), random.choice([0, 0.5, 2], 600)


def wide(column):
    return np.repeat(np.float32(column)[:, None], WIDTH, axis=1)


def solve(rows, labels, costs, mean):
    variances = np.tile(VARIANCES, (rows.shape[1], 1))
    change = fit_map(
        rows, wide(labels), wide(costs), variances, wide(rows @ mean), tolerance=1e-6, epochs=500
    )
    return mean[:, None] + change


def test_it_reaches_the_optimum_that_scikit_learn_finds(problem):
    rows, labels, costs = problem
    ours = solve(rows, labels, costs, np.zeros(80))
    for lane, variance in enumerate(VARIANCES):
        theirs = LogisticRegression(
            C=float(variance), fit_intercept=False, solver="newton-cholesky", tol=1e-10
        )
        theirs.fit(rows.astype(np.float64), labels, sample_weight=costs)
        assert ours[:, lane] == pytest.approx(theirs.coef_[0], abs=1e-2)


def test_the_prior_has_a_mean_and_labels_may_be_fractions(problem):
    rows, labels, costs = problem
    labels, mean = 0.1 + 0.7 * labels, np.linspace(-3, 3, 80)

    def objective(weights):
        logits = rows @ weights
        loss = costs @ (np.logaddexp(0, logits) - labels * logits) + sum((weights - mean) ** 2) / 2
        return loss, rows.T @ (costs * (expit(logits) - labels)) + weights - mean

    best = minimize(objective, mean, jac=True, tol=1e-9).x
    assert solve(rows, labels, costs, mean)[:, 3] == pytest.approx(best, abs=2e-3)
