"""The overview's precision and recall, against a truth that the tests know."""

import math

import numpy as np
import pytest

from tests.fixtures.desk import item, sampled
from worker.desk import figures
from worker.desk.figures import Stratum
from worker.desk.totals import DAY, EVERYWHERE, SAMPLE, week_of


def quality(desk, scope=EVERYWHERE):
    return desk.read(figures.recent, [scope], desk.now)[scope]


def test_the_sample_is_weighed(desk):
    desk.arrive(*(item(f"f{n}") for n in range(100)), *(sampled(f"s{n}") for n in range(20)))
    desk.decide(*(f"f{n}" for n in range(30)), ground="insult")
    desk.decide(*(f"f{n}" for n in range(30, 50)))
    assert quality(desk).precision.value == 0.6
    assert math.isnan(quality(desk).recall.value)

    desk.decide("s0", ground="insult")
    desk.decide(*(f"s{n}" for n in range(1, 10)))

    found = quality(desk, "news")
    assert (found.flags, found.decided_flags, found.decided_sample) == (100, 50, 10)
    assert found.missed.value == pytest.approx(200)  # half the sample is decided, and it is 1%
    assert found.recall.value == pytest.approx(60 / 260)
    assert desk.read(figures.by_week, "news", desk.now + 7 * DAY)[week_of(desk.now)] == found


def test_flags_from_where_there_is_no_sample_do_not_raise_recall(desk):
    others = [item(f"o{n}", community="games", sample=0) for n in range(9)]
    desk.arrive(item("f"), sampled("s"), *others)
    desk.decide("f", "s", *(one["id"] for one in others), ground="insult")

    assert quality(desk).recall.value == pytest.approx(1 / 101)
    assert math.isnan(quality(desk, "games").recall.value)


def test_leaving_up_a_person_at_risk_is_no_false_flag(desk):
    desk.arrive(item("a"), item("b", label="self_harm"))
    desk.decide("a", ground="insult")
    desk.decide("b")
    assert quality(desk).precision.value == 1


@pytest.mark.parametrize("comments", [20_000, 1_000_000])
@pytest.mark.parametrize("worked", [1, 0.7, 0.3])
def test_in_simulated_weeks_the_intervals_hold_the_truth(comments, worked):
    """Moderators work from the top, and get through only a part of the queue."""
    random, share, held = np.random.default_rng(1), 0.005, np.zeros(2)
    for _ in range(200):
        flags = random.poisson(comments * np.array([0.004, 0.005, 0.007, 0.012]))
        right = random.binomial(flags, [0.92, 0.75, 0.55, 0.3])
        allowed = comments - flags.sum()
        missed = random.binomial(allowed, random.uniform(0.003, 0.04))
        before = np.cumsum(flags) - flags
        reached = np.clip(int(worked * flags.sum()) - before, 0, flags)
        removed = random.hypergeometric(right, flags - right, reached)
        strata = [
            Stratum(band, share, *row)
            for band, row in enumerate(zip(flags, reached, removed, strict=True))
        ]
        bad, good = random.binomial([missed, allowed - missed], share)
        seen = int(worked * (bad + good))
        strata.append(
            Stratum(SAMPLE, share, bad + good, seen, random.hypergeometric(bad, good, seen))
        )

        found = figures.quality(strata)
        truths = right.sum() / flags.sum(), right.sum() / (right.sum() + missed)
        estimates = found.precision, found.recall
        held += [one.low <= truth <= one.high for one, truth in zip(estimates, truths, strict=True)]
    assert held.min() >= 180


def test_training_is_advised_once_the_model_in_use_has_enough_mistakes(desk, monkeypatch):
    monkeypatch.setattr(figures, "TRAINING_DECISIONS", 3)
    monkeypatch.setattr(figures, "TRAINING_EACH_LABEL", 1)
    desk.arrive(item("a"), item("b"), item("c"))
    desk.decide("a", ground="insult")
    desk.decide("b", ground="insult")
    assert not desk.read(figures.pace).training_would_help
    desk.decide("c")
    assert desk.read(figures.pace).training_would_help

    desk.arrive(item("elsewhere", community="games", model="its own"))
    assert desk.read(figures.pace).training_would_help
    desk.arrive(item("new", model="trained"))
    assert not desk.read(figures.pace).training_would_help


def test_a_raid_is_one_decision_to_learn_from(desk):
    desk.arrive(*(item(f"c{n}", "Free gold") for n in range(5)))
    desk.decide(*desk.waiting(), ground="spam")
    assert desk.read(figures.pace).labelled == 1
