import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn import metrics

from models.metrics.confusion import Confusion
from models.metrics.curves import Reliability, Sweep, areas
from models.metrics.intervals import area_estimates, auc_gain, figure_estimates
from models.metrics.quality import score_quality

# Few distinct scores, so that ties are common.
samples = st.lists(st.tuples(st.booleans(), st.integers(0, 12)), min_size=2, max_size=60)


def draw(random, size):
    """Calibrated scores, and labels of which about a fifth are toxic."""
    scores = expit(random.normal(-2.5, 2.5, size))
    return random.random(size) < scores, scores


@given(samples)
def test_figures_equal_scikit_learns(sample):
    truth, scores = np.array([t for t, _ in sample]), np.array([s / 12 for _, s in sample])
    flagged = scores >= 0.5
    assume(truth.any() and not truth.all() and flagged.any())
    figures = score_quality(truth, scores, flagged).figures
    expected = {
        "auc": metrics.roc_auc_score(truth, scores),
        "average_precision": metrics.average_precision_score(truth, scores),
        "accuracy": metrics.accuracy_score(truth, flagged),
        "precision": metrics.precision_score(truth, flagged),
        "recall": metrics.recall_score(truth, flagged),
        "clean_accuracy": metrics.recall_score(~truth, ~flagged),
        "f1": metrics.f1_score(truth, flagged),
        "kappa": metrics.cohen_kappa_score(truth, flagged),
    }
    assert {name: figures[name].value for name in expected} == pytest.approx(expected)
    assert all(figure.low <= figure.value <= figure.high for figure in figures.values())


def test_curves_of_a_worked_example():
    sweep = Sweep.of(np.array([True, False, True, False]), np.array([0.9, 0.7, 0.6, 0.1]))
    assert sweep.counts.false_flag_rate.tolist() == [0, 0, 0.5, 0.5, 1]
    assert sweep.counts.kappa.tolist() == [0, 0.5, 0, 0.5, 0]
    assert areas(sweep.counts)["auk"] == 0.25
    assert sweep.eleven_points() == pytest.approx([1] * 6 + [2 / 3] * 5)
    assert sweep.best_threshold("f1") == pytest.approx(0.35)


def test_calibration_error_is_the_gap_per_comment():
    truth, scores = np.array([True, False, False, False]), np.array([1, 0.9, 0.05, 0.05])
    assert Reliability.of(truth, scores).error == pytest.approx((0.45 + 0.05) / 2)


def test_one_class_leaves_only_what_needs_both_undefined():
    scores = np.array([0.9, 0.8, 0.2])
    figures = score_quality(np.ones(3, bool), scores, scores > 0.5).figures
    assert figures["recall"].value == pytest.approx(2 / 3)
    assert np.isnan([figures["auc"].value, figures["false_flag_rate"].value]).all()


def test_a_few_perfect_answers_are_not_certainty():
    scores = np.array([0.9, 0.8, 0.7, 0.2, 0.1, 0.05])
    figures = score_quality(scores > 0.5, scores, scores > 0.5).figures
    assert figures["auc"].value == figures["precision"].value == 1
    assert max(figures["auc"].low, figures["precision"].low) < 0.8


def test_intervals_hold_the_true_value_about_19_times_in_20():
    random = np.random.default_rng(1)

    def estimates(size):
        truth, scores = draw(random, size)
        counts = Confusion.of(truth, scores >= 0.5)
        return area_estimates(Sweep.of(truth, scores)) | figure_estimates(counts)

    true, trials = estimates(300_000), [estimates(400) for _ in range(120)]
    for name, (value, _, _) in true.items():
        held = np.mean([trial[name].low <= value <= trial[name].high for trial in trials])
        width = np.mean([trial[name].high - trial[name].low for trial in trials])
        assert held >= 0.89, name
        assert width < 5 * np.std([trial[name].value for trial in trials]), name


def test_auc_gain_is_paired():
    random = np.random.default_rng(2)
    truth, scores = draw(random, 2000)
    noisy = scores + random.normal(0, 0.1, len(scores))
    gain = auc_gain(truth, noisy, scores)
    expected = metrics.roc_auc_score(truth, scores) - metrics.roc_auc_score(truth, noisy)
    assert gain.value == pytest.approx(expected)
    assert 0 < gain.low < gain.value < gain.high
    assert auc_gain(truth, scores, scores**2) == (0, 0, 0)


def test_a_weight_counts_as_that_many_rows_but_is_less_certain():
    random = np.random.default_rng(0)
    truth, weights = random.random(300) < 0.3, random.integers(1, 30, 300)
    scores, other = (np.round((truth * gap + random.random(300)) / 2, 2) for gap in (0.4, 0.6))
    rows = np.repeat(np.arange(300), weights)
    weighted = score_quality(truth, scores, scores > 0.5, weights.astype(float))
    repeated = score_quality(truth[rows], scores[rows], scores[rows] > 0.5)
    pairs = [(figure, repeated.figures[name]) for name, figure in weighted.figures.items()]
    gain = auc_gain(truth, scores, other, weights.astype(float))
    for ours, theirs in [*pairs, (gain, auc_gain(truth[rows], scores[rows], other[rows]))]:
        assert ours.value == pytest.approx(theirs.value)
        assert ours.high - ours.low > 3 * (theirs.high - theirs.low)
    assert weighted.details["calibration"]["error"] == pytest.approx(
        repeated.details["calibration"]["error"]
    )
    assert weighted.counts.total == 300
