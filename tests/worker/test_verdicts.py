"""What a verdict and a review item hold, beyond the action."""

import json
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pytest

from models.labels import Threshold
from models.scorer import Scores
from worker.config import Config
from worker.config.base import ConfigError
from worker.history.memory import MemoryLedger
from worker.inputs import Comment
from worker.messages.review import is_sampled
from worker.pipeline import Pipeline


@dataclass(eq=False)
class Keywords:
    """A score is high where the text has its name."""

    id: str
    labels: tuple[str, ...]
    evidence: dict = field(default_factory=dict)
    reader = None

    @property
    def thresholds(self):
        return dict.fromkeys(self.labels, Threshold(0.5, 0.8))

    def score(self, texts, communities=None):
        values = [[0.9 if name in text else 0.1 for name in self.labels] for text in texts]
        return Scores(
            self.labels, np.reshape(values, (-1, len(self.labels))), [self.id] * len(texts)
        )

    def spans(self, texts, communities=None, causes=None):
        pairs = zip(texts, causes or [()] * len(texts), strict=True)
        return [[(t.index(n), t.index(n) + len(n)) for n in names] for t, names in pairs]


USUAL = Keywords("usual", ("toxic", "threat", "self_harm", "spam"))
OWN = Keywords("own", ("toxic", "spoiler"))


def judged(*comments, **config):
    pipeline = Pipeline(Config(**config), USUAL, {Path("own"): OWN}.get)
    return pipeline.judge(comments, MemoryLedger(7))


def verdicts(*comments, **config):
    return [json.loads(verdict) for verdict in judged(*comments, **config).encode()]


def test_a_community_has_its_own_model_with_its_own_scores():
    films = {"model": {"path": "own"}, "thresholds": {"spoiler": {"hide": "never"}}}
    comments = [Comment(name, "a spoiler", community=name) for name in ("news", "films")]
    usual, own = verdicts(*comments, communities={"films": films})
    assert (usual["model"], usual["action"], *usual["scores"]) == (
        "usual",
        "allow",
        "toxic",
        "threat",
        "spam",
        "self_harm",
    )
    assert (own["model"], own["action"]) == ("own", "review")
    assert (own["scores"], own["spans"]) == (
        {"toxic": 0.1, "spoiler": 0.9},
        [{"start": 2, "end": 9}],
    )
    with pytest.raises(ConfigError, match="spoiler is set"):
        judged(thresholds={"spoiler": {"review": 0.5}})


@pytest.mark.parametrize("text", ["self_harm", "self_harm toxic threat"])
def test_a_person_at_risk_is_reviewed_never_hidden_and_gets_no_strike(text):
    at_risk, after = verdicts(Comment("1", text, "kim"), Comment("2", "toxic", "kim"))
    assert (at_risk["action"], after["action"]) == ("review", "hide")
    assert after["history"]["author"]["flagged"] == 0


def test_tolerance_for_rudeness_leaves_the_other_harms_on():
    comments = [Comment(name, name) for name in USUAL.labels]
    found = verdicts(*comments, thresholds={"toxic": {"review": "never"}})
    assert [verdict["action"] for verdict in found] == ["allow", "review", "review", "review"]


def test_a_blocked_phrase_alone_is_all_that_is_marked(shipped):
    text = "My Muslim mother sells cheap watches"
    pipeline = Pipeline(Config(phrases={"blocked": ["cheap watches"]}), shipped)
    [verdict] = pipeline.judge([Comment("1", text)], None).build()
    assert [text[span.start : span.end] for span in verdict.spans] == ["cheap watches"]


def test_spans_name_their_field_and_an_open_tag_in_one_hides_nothing_in_the_next():
    comment = Comment("1", "spam <!--\n\na threat", text_fields=(("title", 0), ("body", 11)))
    [verdict] = verdicts(comment, input={"markup": "html"})
    assert verdict["spans"] == [
        {"start": 0, "end": 4, "field": "title"},
        {"start": 2, "end": 8, "field": "body"},
    ]


def test_fields_are_copied_unless_they_would_not_fit():
    comment = Comment("1", "Hi", fields={"url": "/a", "user.bio": "x" * 10**6, "role": "staff"})
    [verdict] = verdicts(comment, output={"copy": ["url", "user.bio", "absent"]})
    assert verdict["fields"] == {"url": "/a", "user.bio": None, "absent": None}
    assert "fields" not in verdicts(comment)[0]


def test_the_sample_is_the_asked_share_and_grows_with_it():
    ids = list(map(str, range(40_000)))
    small, large = ({id_ for id_ in ids if is_sampled(id_, share)} for share in (0.005, 0.05))
    assert small < large
    assert (len(small), len(large)) == pytest.approx((200, 2000), rel=0.2)


def test_review_items_carry_the_text_of_flags_and_of_the_sample_only():
    picked, other = (
        next(n for n in map(str, range(99)) if is_sampled(n, 0.5) == w) for w in (1, 0)
    )
    comments = [
        Comment("flag", "toxic", created_at=5),
        Comment(picked, "picked"),
        Comment(other, "an edit", version=2),
        Comment(other, "new"),
    ]
    items = {
        row: json.loads(item)
        for row, item in judged(*comments, review={"sample": 0.5}).review_items([0, 2])
    }
    assert {row: (item["text"], item["sampled"]) for row, item in items.items()} == {
        0: ("toxic", False),
        1: ("picked", True),
        2: ("", False),
    }
    assert items[0].items() >= verdicts(comments[0])[0].items()
    assert (items[0]["created_at"], items[0]["sample"]) == (5, 0.5)
    assert items[0]["thresholds"]["self_harm"] == {"review": 0.5, "hide": None}


def test_without_history_every_tombstone_reaches_the_desk():
    gone = Comment("1", "", deleted=True, tombstone=True)
    pipeline = Pipeline(Config(review={"sample": 0}), USUAL)
    [(_, item)] = pipeline.judge([gone], None, degraded=True).review_items([])
    assert json.loads(item).items() >= {"id": "1", "deleted": True, "text": ""}.items()


@pytest.mark.parametrize(("filler", "cut"), [("你", False), ("😀", True), ("\x01", True)])
def test_the_longest_text_gives_an_item_that_fits_a_record(filler, cut):
    [(_, item)] = judged(Comment("1", "toxic".ljust(250_000, filler))).review_items([0])
    assert len(item) < 1_000_000
    assert json.loads(item).get("truncated", False) == cut
