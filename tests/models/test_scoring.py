from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import structs

from features.compile.lanes import LANES
from features.phrases import PhraseHit, Phrases
from features.text.rows import RowBuilder

INSULT = "You are a stupid idiot."
FRIENDLY = (
    "We walked along the river after lunch and the children fed the swans. Thanks again for the "
    "lovely recipe, it worked well. The new library opens on Monday with a talk on local history. "
    "Our choir is looking for two more tenors, and everyone is welcome to come and listen. "
)
WORDS = st.sampled_from((INSULT + " " + FRIENDLY + "und ist dick i d 1d10t f*ck").split())
TEXTS = st.lists(WORDS | st.text(max_size=5), max_size=20).map(" ".join)


def marked(model, text, **options):
    return [text[start:end] for start, end in model.assess([text], **options).spans([0])[0]]


@given(st.lists(TEXTS, max_size=6))
def test_scores_do_not_depend_on_the_batch(shipped, texts):
    together = shipped.assess(texts).scores
    assert together.shape == (len(texts), 6)
    for row in reversed(range(len(texts))):
        assert (shipped.assess([texts[row]]).scores[0] == together[row]).all()


def test_scores_survive_a_full_vocabulary_and_a_huge_text(shipped):
    model, texts = replace(shipped), [INSULT, FRIENDLY, "Das ist zu dick", "youareanidiot"]
    before, reader = model.assess(texts).scores, model.scorer.reader
    generation = reader.generation
    model.assess([f"w{number}x" for number in range(150_000)])
    assert reader.generation > generation
    assert (model.assess(texts).scores == before).all()
    model.assess(["ﷺ㎮你" * 80_000, "a" * 250_000])
    assert (model.assess(texts).scores == before).all()


def test_scoring_is_the_dot_product_with_the_training_row(shipped):
    """With the window switched off."""
    model = replace(shipped, recipe=structs.replace(shipped.recipe, context=1, leeway=99, sure=999))
    reader, table = model.scorer.reader, model.scorer.table
    [(_, reading)] = reader.read([FRIENDLY + INSULT])
    row = RowBuilder(reader).rows(reading).toarray()[0]
    whole, words = row[:5] @ table[:5], row[5:] @ table[5:]
    expected = whole + words / np.sqrt(words[6] + model.recipe.smoothing)
    assert model.scorer.logits([FRIENDLY + INSULT])[0, :6] == pytest.approx(expected[:6], abs=1e-3)


def test_calibration_rises_and_has_six_digits(shipped):
    logits = np.repeat(np.linspace(-30, 30, 121, dtype=np.float32)[:, None], LANES, axis=1)
    scores = shipped.calibrate(logits)
    assert (np.diff(scores, axis=0) > 0).all()
    assert 0 < scores.min() < scores.max() < 1
    assert all(score == float(f"{score:.6g}") for score in scores.ravel().tolist())


@pytest.mark.parametrize(
    "insult", [INSULT, "shut up, you pathetic loser", "I am going to kill you"]
)
@pytest.mark.parametrize("punctuation", [True, False])
@given(before=st.integers(0, 3000), after=st.integers(0, 3000))
def test_no_amount_of_friendly_text_hides_abuse(shipped, insult, punctuation, before, after):
    words = (FRIENDLY * 60).split()
    text = " ".join([*words[:before], insult, *words[:after]])
    text = text if punctuation else text.replace(".", "").replace(",", "")
    limits = [shipped.thresholds[label].review for label in shipped.labels]
    assert (shipped.assess([text]).scores >= limits).any()


@pytest.mark.parametrize("text", [FRIENDLY, "Oh dear, that went badly. ", "no "])
def test_length_alone_raises_no_score(toxic, text):
    assert toxic(text * 300) <= toxic(text) * 1.1 < 0.2


def test_identities_score_alike(shipped):
    names = "gay Muslim Christian Black white trans deaf Jewish Mexican".split()
    scores = shipped.assess([f"Why are {name} neighbours so loud?" for name in names]).scores
    assert np.ptp(scores, axis=0).max() < 0.002  # what is left comes from the capital letter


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
    assert marked(shipped, text, markup=markup) == words


def test_a_quotation_counts_but_not_as_the_authors(shipped):
    texts = [f"> {INSULT}\n\nPlease be kind.", f"> {FRIENDLY}\n\n{INSULT}"]
    assessment = shipped.assess(texts, markup="markdown")
    assert assessment.own_scores[0, 0] < 0.1 < 0.7 < assessment.scores[0, 0]
    assert assessment.scores[1, 0] >= assessment.own_scores[1, 0] > 0.7


def test_an_allowed_phrase_excuses_only_itself(shipped, toxic):
    phrases = {None: Phrases(allowed=("Stupid Idiot Cup",), blocked=("idiot",))}
    event = "the STUPID idiot cup starts at noon"
    assert toxic(event, phrases=phrases) < 0.1 < toxic(event)
    assert not shipped.assess([event], phrases=phrases).blocked
    both = shipped.assess([f"{event}, you idiot"], phrases=phrases)
    assert both.scores[0, 0] > 0.7
    assert both.blocked == {0: [PhraseHit("idiot", 41, 46)]}


def test_an_allowed_word_does_not_excuse_the_words_run_together_with_it(toxic):
    phrases = {None: Phrases(allowed=("kill", "stupididiot"))}
    assert toxic("youstupididiotkill", phrases=phrases) == toxic("youstupididiotkill") > 0.7
    assert toxic("the stupididiot cup", phrases=phrases) < 0.1


def test_every_hit_is_found_however_many_a_text_has(shipped):
    phrases = {None: Phrases(blocked=("ha", "ha ho", "ho hum", "?"))}
    hits = shipped.assess(["ho", "ha ho " * 50], phrases=phrases).blocked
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
    assessment = shipped.assess([text, "pills", text], ["shop", "shop", None], "markdown", phrases)
    found = {row: [text[h.start : h.end] for h in hits] for row, hits in assessment.blocked.items()}
    assert found == ({0: [hit]} if hit else {})
