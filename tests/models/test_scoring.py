from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import structs

from features.text.rows import RowBuilder

INSULT = "You are a stupid idiot."
FRIENDLY = (
    "We walked along the river after lunch and the children fed the swans. Thanks again for the "
    "lovely recipe, it worked well. The new library opens on Monday with a talk on local history. "
    "Our choir is looking for two more tenors, and everyone is welcome to come and listen. "
)
WORDS = st.sampled_from((INSULT + " " + FRIENDLY + "und ist dick i d 1d10t f*ck").split())
TEXTS = st.lists(WORDS | st.text(max_size=5), max_size=20).map(" ".join)


@given(st.lists(TEXTS, max_size=6))
def test_scores_do_not_depend_on_the_batch(shipped, texts):
    together = shipped.score(texts).values
    assert together.shape == (len(texts), len(shipped.labels))
    for row in reversed(range(len(texts))):
        assert (shipped.score([texts[row]]).values[0] == together[row]).all()


def test_scores_survive_a_full_vocabulary_and_a_huge_text(shipped):
    model, texts = replace(shipped), [INSULT, FRIENDLY, "Das ist zu dick", "youareanidiot"]
    before, reader = model.score(texts).values, model.weigher.reader
    generation = reader.generation
    model.score([f"w{number}x" for number in range(150_000)])
    assert reader.generation > generation
    assert (model.score(texts).values == before).all()
    model.score(["ﷺ㎮你" * 80_000, "a" * 250_000])
    assert (model.score(texts).values == before).all()


def test_scoring_is_the_dot_product_with_the_training_row(shipped):
    """With the window switched off."""
    model = replace(shipped, recipe=structs.replace(shipped.recipe, context=1, leeway=99, sure=999))
    reader, table = model.weigher.reader, model.table
    [(_, reading)] = reader.read([FRIENDLY + INSULT])
    row = RowBuilder(reader).rows(reading).toarray()[0]
    whole, words = row[:5] @ table.values[:5], row[5:] @ table.values[5:]
    expected = whole + words / np.sqrt(row[5:] @ table.masses[5:] + model.recipe.smoothing)
    assert model.weigher.logits([FRIENDLY + INSULT])[0] == pytest.approx(expected, abs=1e-3)


def test_calibration_rises_and_has_six_digits(shipped):
    logits = np.repeat(
        np.linspace(-30, 30, 121, dtype=np.float32)[:, None], len(shipped.labels), axis=1
    )
    scores = shipped.calibrate(logits).values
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
    assert (shipped.score([text]).values >= limits).any()


@pytest.mark.parametrize("text", [FRIENDLY, "Oh dear, that went badly. ", "no "])
def test_length_alone_raises_no_score(toxic, text):
    """Punctuation marks are a feature of their own, which counts up to eight."""
    assert toxic(text * 300) <= toxic(text + "," * 8) * 1.1 < 0.2


def test_identities_score_alike(shipped):
    names = "gay Muslim Christian Black white trans deaf Jewish Mexican".split()
    scores = shipped.score([f"Why are {name} neighbours so loud?" for name in names]).values
    assert np.ptp(scores, axis=0).max() < 0.002  # what is left comes from the capital letter


def marked(model, text, *causes):
    return " | ".join(text[start:end] for start, end in model.spans([text], None, [causes])[0])


def test_spans_name_the_cause(shipped):
    text = "Nice post, idiot. Tomorrow I will kill you. Lovely weather."
    assert "kill" in marked(shipped, text, "threat")
    assert "weather" not in marked(shipped, text, "threat", "toxic")
    assert "idiot" in marked(shipped, text, "insult")
    assert marked(shipped, text) == marked(shipped, text, "a_score_it_lacks") == ""


@pytest.mark.parametrize("cause", ["toxic", "identity_attack", "threat"])
@pytest.mark.parametrize("text", ["We must get rid of Muslims", "Muslims. What a stupid idea."])
def test_a_groups_name_is_never_marked_by_itself(shipped, text, cause):
    assert "Muslims" not in marked(shipped, text, cause).split(" | ")
