"""Simulated weeks: moderators see the flags and a sample, and the estimates must hold the truth."""

import json
from dataclasses import replace

import numpy as np
import pytest

from models.examples import Examples
from tests.fixtures.forum import forum_rows, write_rows
from worker.messages.review import is_sampled
from worker.messages.verdicts import ALLOW, REVIEW
from worker.offline.evaluate.coverage import Coverage
from worker.offline.evaluate.runs import judge_examples
from worker.pipeline import load_pipeline

SIZE, SHARE, WEEKS = 40_000, 0.02, 200


@pytest.fixture(scope="module")
def blank():
    return judge_examples(load_pipeline(None), Examples.of(["Hello"] * SIZE, 0), lambda *_: None)


def everything(random, scores, flagged):
    return np.ones(SIZE, bool)


def a_random_half(random, scores, flagged):
    return random.random(SIZE) < 0.5


def few_of_the_sample(random, scores, flagged):
    return flagged | (random.random(SIZE) < 0.2)


def mostly_the_gravest(random, scores, flagged):
    return random.random(SIZE) < np.where(flagged, scores**3, 0.2 + scores)


def only_the_gravest(random, scores, flagged):
    return ~flagged | (scores > 0.7)


def week(blank, seed, reached, live_at=0.5, reports=0.0):
    """Outcomes at a threshold of 0.5, and the truth. Moderators saw the flags of `live_at`."""
    random = np.random.default_rng(seed)
    scores = random.beta(0.25, 2, SIZE).astype(np.float32)
    abusive, was_flag = random.random(SIZE) < scores, scores >= live_at
    sampled = ~was_flag & (random.random(SIZE) < SHARE)
    decided = (was_flag | sampled) & reached(random, scores, was_flag)
    reported = ~sampled & abusive & (random.random(SIZE) < reports)
    outcomes = replace(
        blank,
        scores=np.repeat(scores[:, None], len(blank.names), axis=1),
        actions=np.where(scores >= 0.5, REVIEW, ALLOW).astype(np.int8),
        abusive=np.where(decided | reported, abusive, -1).astype(np.int8),
        stands_for=np.where(decided & sampled, 1 / SHARE, 0),
        queued=decided & was_flag,
    )
    return outcomes, abusive


@pytest.mark.parametrize(
    ("reached", "options"),
    [
        (everything, {}),
        (a_random_half, {}),
        (few_of_the_sample, {}),
        (mostly_the_gravest, {}),
        (only_the_gravest, {}),
        (everything, {"reports": 0.3}),
        (everything, {"live_at": 0.35}),
        (everything, {"live_at": 0.7}),
    ],
)
def test_the_intervals_hold_the_truth_nine_times_in_ten(blank, reached, options):
    held, errors = [], []
    for seed in range(WEEKS):
        outcomes, abusive = week(blank, seed, reached, **options)
        flagged = outcomes.actions != ALLOW
        truth = abusive[flagged].mean(), flagged[abusive].mean(), (abusive & ~flagged).sum()
        stated = Coverage.of(outcomes).estimates(flagged)
        held.append([it.low <= real <= it.high for it, real in zip(stated, truth, strict=True)])
        errors.append(stated.recall.value - truth[1])
    assert np.mean(held, axis=0).min() >= 0.9
    assert abs(np.mean(errors)) < (0.06 if reached is only_the_gravest else 0.03)


def test_replay_and_tune_weigh_the_sample(deploy, cli, tmp_path):
    site, rows = deploy(), forum_rows(20_000)
    for number, row in enumerate(rows):  # each community is estimated by itself, as a week would be
        row["community"] = f"week {number % 40}"
    for row in rows[::9]:  # abuse that no model can see
        row["label"] = 1
    verdicts = cli("score", path := write_rows(tmp_path / "week.jsonl", rows)).lines()
    decisions = [
        {"id": row["id"], "label": row["label"]} | ({} if flagged else {"sample": 0.1})
        for row, verdict in zip(rows, verdicts, strict=True)
        if (flagged := verdict["action"] != "allow") or is_sampled(row["id"], 0.1)
    ]
    site.send(*(json.dumps(row).encode() for row in rows))
    site.decide(*(json.dumps(it).encode() for it in decisions))

    stated = json.loads(cli("replay", "-c", site.path, "--json").out)
    truth = json.loads(cli("evaluate", path, "--json").out)
    assert stated["labels_cover"] == "sample"
    ours, real = stated["verdicts"]["flagged"], truth["verdicts"]["flagged"]
    assert ours["precision"] == pytest.approx(real["precision"])
    for figure in ("recall", "missed"):
        low, high = ours["intervals"][figure]
        assert 0.6 * real[figure] < low <= real[figure] <= high < 1.4 * real[figure]
    held = []
    for name, group in stated["communities"].items():
        low, high = group["verdicts"]["flagged"]["intervals"]["recall"]
        held.append(low <= truth["communities"][name]["verdicts"]["flagged"]["recall"] <= high)
    assert sum(held) >= 36
    tuned = json.loads(cli("tune", "-c", site.path, "--recall", 0.4, "--json").out)
    assert tuned["now"]["recall"] == pytest.approx(ours["recall"])
    assert tuned["recall"] >= 0.4
