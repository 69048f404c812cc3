import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from worker.sampling import weighted_estimates


def test_a_sampled_comment_stands_for_many():
    found = weighted_estimates(
        abusive=[1, 0, 1, 0],
        flagged=[1, 1, 0, 0],
        weights=[1, 1, 200, 200],
        counts=[600, 400, 7, 500],
    )
    assert found.precision.value == 0.6
    assert found.missed.value == 1400
    assert found.recall.value == 0.3


def test_recall_is_unknown_without_a_judged_allowed_comment():
    found = weighted_estimates([1, 1, 0, 0], [1, 1, 1, 0], 1, counts=[1, 1, 1, 0])
    assert found.precision.value == pytest.approx(2 / 3)
    assert math.isnan(found.recall.value)
    assert math.isnan(found.missed.value)


def test_a_small_clean_sample_leaves_the_interval_wide():
    recall = weighted_estimates([1, 0], [1, 0], [1, 200], counts=[100, 10]).recall
    assert (recall.value, recall.high) == (1, 1)
    assert recall.low < 0.15


@given(st.integers(0, 500), st.integers(1, 500))
def test_equal_weights_give_the_exact_binomial_interval(right, wrong):
    precision = weighted_estimates([1, 0], True, 1, [right, wrong]).precision
    exact = binomtest(right, right + wrong).proportion_ci()
    assert precision[1:] == pytest.approx(exact, abs=1e-8)


@pytest.mark.parametrize("comments", [5_000, 100_000, 2_000_000])
@pytest.mark.parametrize("recall", [0.3, 0.6, 0.95])
def test_the_interval_holds_the_true_recall_in_nine_weeks_of_ten(comments, recall):
    random, share, held = np.random.default_rng(0), 0.005, 0
    for _ in range(200):
        caught, missed, clean = random.multinomial(
            comments, [0.03 * recall, 0.03 * (1 - recall), 0.97]
        )
        counts = [caught, *random.binomial([missed, clean], share)]
        found = weighted_estimates([1, 1, 0], [1, 0, 0], [1, 1 / share, 1 / share], counts).recall
        held += found.low <= caught / (caught + missed) <= found.high
    assert held >= 180
