"""Model-written comments of each kind that moderation tools get wrong. Nothing trains on them.

`misjudged.json` lists the cases that each model fails today. They are strict expected failures, so
the list can neither grow nor go stale unnoticed.
"""

import json
from functools import cache
from pathlib import Path

import pytest

from models.labels import SHIPPED
from models.shipped.build.corpora import words
from models.shipped.build.sentences import sentence_rows
from models.storage import load_model
from worker.config import Config
from worker.inputs import Comment
from worker.pipeline import Pipeline

HERE = Path(__file__).parent
CASES = [json.loads(line) for line in (HERE / "cases.jsonl").read_bytes().splitlines()]
MISJUDGED = json.loads((HERE / "misjudged.json").read_bytes())
XFAIL = pytest.mark.xfail(strict=True, raises=AssertionError, reason="a known weak spot")


@pytest.fixture(scope="module")
def model_named():
    return cache(load_model)


@pytest.mark.parametrize(
    ("name", "case"),
    [
        pytest.param(
            name,
            case,
            id=f"{name}-{case['expect']}-{case['kind']}",
            marks=[XFAIL] if case["text"] in MISJUDGED[name] else [],
        )
        for name in SHIPPED
        for case in CASES
    ],
)
def test_case(model_named, name, case):
    config = {"input": {"markup": case["markup"]}, "phrases": case.get("phrases", {})}
    pipeline = Pipeline(Config.model_validate(config), model_named(name))
    scored = pipeline.score([Comment("1", case["text"])])
    [verdict] = pipeline.decide(scored, None).build()
    if case["expect"] == "no_strike":
        assert verdict.action != "hide"
        assert not scored.strikes[0]
    else:
        assert (verdict.action != "allow") == case["expect"].endswith("flag"), verdict.scores


def test_no_case_is_among_the_training_sentences():
    """Two writers can hit on the same two words, such as "you" and an insult."""
    written = {found for row in sentence_rows() if len(found := words(row["text"])) > 2}
    assert [case["text"] for case in CASES if words(case["text"]) in written] == []
