"""The shipped model: the cases that must hold, and the figures of the model card."""

import json
from pathlib import Path

import pytest

from benchmarks.quality import english, sets_for
from worker.config import Config
from worker.inputs import Comment
from worker.pipeline import Pipeline

# Model-written. Nothing is trained on them.
CASES = [
    json.loads(line)
    for line in Path(__file__).with_name("cases.jsonl").read_text(encoding="utf-8").splitlines()
]

AT_LEAST = {"AUC, five sites": 0.838}


@pytest.mark.parametrize(
    "case", [case for case in CASES if case["expect"] != "hard_pass"], ids=lambda case: case["kind"]
)
def test_case(shipped, case):
    pipeline = Pipeline(Config.model_validate({"input": {"markup": case["markup"]}}), shipped)
    scored = pipeline.score([Comment("1", case["text"])])
    [verdict] = pipeline.decide(scored, None).build()
    if case["expect"] == "no_strike":
        assert verdict.action != "hide"
        assert not scored.strikes[0]
    else:
        assert (verdict.action != "allow") == (case["expect"] == "flag"), verdict.scores


def test_figures(shipped, data):
    figures = dict(english(sets_for(shipped, data)))
    assert {name: figures[name] for name, least in AT_LEAST.items() if figures[name] < least} == {}
