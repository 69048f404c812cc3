"""Markup, phrases and spans around the shipped model."""

import json

import pytest

from features.phrases import PhraseHit, Phrases
from worker.assessment import MAX_SPANS, Assessor
from worker.config import Config
from worker.inputs import Comment
from worker.pipeline import Pipeline

INSULT = "You are a stupid idiot."
FRIENDLY = "We walked along the river after lunch and the children fed the swans."


@pytest.mark.parametrize(
    ("markup", "text", "words"),
    [
        ("plain", "😀 Nice photo. You are a moron.", ["moron"]),
        ("plain", "İ ﬁnd you an i d i o t", ["i d i o t"]),
        ("markdown", "[see](https://example.org/moron), you mo**r**on", ["mo**r**on"]),
        ("html", "<p>&lt;you <i>mo</i>r&#111;n</p>", ["mo</i>r&#111;n"]),
    ],
)
def test_spans_are_in_the_text_as_received(shipped, markup, text, words):
    [spans] = Assessor(shipped, markup).assess([text]).spans([0])
    assert [text[start:end] for start, end in spans] == words


def test_a_quotation_counts_but_not_as_the_authors(shipped):
    texts = [f"> {INSULT}\n\nPlease be kind.", f"> {FRIENDLY}\n\n{INSULT}"]
    assessment = Assessor(shipped, "markdown").assess(texts)
    assert assessment.own_scores["toxic"][0] < 0.1 < 0.7 < assessment.scores["toxic"][0]
    assert assessment.scores["toxic"][1] >= assessment.own_scores["toxic"][1] > 0.7


def test_an_allowed_phrase_excuses_only_itself(shipped, toxic):
    phrases = {None: Phrases(allowed=("Stupid Idiot Cup",), blocked=("idiot",))}
    event = "the STUPID idiot cup starts at noon"
    assert toxic(event, phrases=phrases) < 0.1 < toxic(event)
    assert not Assessor(shipped, phrases=phrases).assess([event]).blocked
    both = Assessor(shipped, phrases=phrases).assess([f"{event}, you idiot"])
    assert both.scores["toxic"][0] > 0.7
    assert both.blocked == {0: [PhraseHit("idiot", 41, 46)]}


def test_an_allowed_word_does_not_excuse_the_words_run_together_with_it(toxic):
    phrases = {None: Phrases(allowed=("kill", "stupididiot"))}
    assert toxic("youstupididiotkill", phrases=phrases) == toxic("youstupididiotkill") > 0.7
    assert toxic("the stupididiot cup", phrases=phrases) < 0.1


def test_every_hit_is_found_however_many_a_text_has(shipped):
    phrases = {None: Phrases(blocked=("ha", "ha ho", "ho hum", "?"))}
    hits = Assessor(shipped, phrases=phrases).assess(["ho", "ha ho " * 50]).blocked
    assert [hit[:3] for hit in hits.pop(1)] == [
        hit for at in range(0, 300, 6) for hit in [("ha", at, at + 2), ("ha ho", at, at + 5)]
    ]
    assert not hits


@pytest.mark.parametrize(
    ("text", "hit"),
    [
        ("try BÚY  cheap\u200b pills!", "BÚY  cheap\u200b pills"),
        ("buy ch3ap **pil**ls", "buy ch3ap **pil**ls"),
        ("see https://spam.example/x", "spam.example"),
        ("buy cheap pillows", None),
        ("buy cheap", None),
    ],
)
def test_blocked_phrases(shipped, text, hit):
    phrases = {"shop": Phrases(blocked=("buy cheap pills", "spam.example"))}
    assessment = Assessor(shipped, "markdown", phrases).assess(
        [text, "pills", text], ["shop", "shop", None]
    )
    found = {row: [text[h.start : h.end] for h in hits] for row, hits in assessment.blocked.items()}
    assert found == ({0: [hit]} if hit else {})


@pytest.mark.parametrize("blocked", [[], ["ass"], [f"ass {number}" for number in range(9000)]])
def test_the_verdict_of_the_most_abusive_text_fits_and_keeps_the_threat(shipped, blocked):
    rude = " ".join(f"ass {number * 7919 % 9973}" for number in range(30_000))
    text = f"{rude[:120_000]}. I am going to kill you. {rude}"[:250_000]
    pipeline = Pipeline(Config(phrases={"blocked": blocked}), shipped)
    [encoded] = pipeline.judge([Comment("1", text)], None).encode()
    verdict = json.loads(encoded)
    assert len(encoded) < 30_000
    assert verdict["action"] != "allow"
    assert verdict["spans_truncated"]
    assert len(verdict["spans"]) <= MAX_SPANS
    assert any(120_000 < span["start"] < 120_025 for span in verdict["spans"])
