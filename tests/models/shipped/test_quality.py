"""The shipped model: the cases that must hold, and the figures of the model card."""

import json
from pathlib import Path

import pytest

from models.shipped.build.figures import model_figures
from models.shipped.build.sentences import generate
from worker.config import Config
from worker.messages.comments import Comment
from worker.pipeline import Pipeline

# Model-written. Nothing is trained on them.
CASES = [
    json.loads(line)
    for line in Path(__file__).with_name("cases.jsonl").read_text(encoding="utf-8").splitlines()
]

AT_LEAST = {
    "AUC, five-site mean": 0.838,
    "NoisyHate recall, plain": 0.29,
    "NoisyHate recall, disguised": 0.26,
    "HateCheck hate recall": 0.52,
    "Span F1": 0.66,
}
AT_MOST = {
    "Harmless identity sentences flagged": 0.024,
    "Clean Reddit rows reviewed": 0.02,
    "Clean Reddit rows hidden": 0.001,
}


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
    figures = model_figures(shipped, data)
    assert {name: figures[name] for name, least in AT_LEAST.items() if figures[name] < least} == {}
    assert {name: figures[name] for name, most in AT_MOST.items() if figures[name] > most} == {}


def test_no_case_is_among_the_generated_sentences():
    assert generate(avoid=[case["text"] for case in CASES])[0] == generate()[0]


def test_generated_sentences_can_be_avoided():
    sentence = generate()[0][0]
    assert sentence not in generate(avoid=[sentence.upper() + "?"])[0]
