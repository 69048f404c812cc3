import random
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from features.errors import FlaglineError
from models.examples import Examples
from models.storage import load_model, save_model
from models.training.fitting import fit
from worker.inputs import FileOptions, read_examples

EVERYDAY = (
    "the map round team was good late tonight we should try again north gate open new".split()
)
LANGUAGES = {
    "German": (
        "das ist ein sehr guter Tag und wir gehen heute nach Hause",
        "Dummkopf Trottel Depp",
    ),
    "Russian": ("сегодня хороший день и мы идём домой очень рано спасибо", "дурак болван тупица"),
    "Hindi": ("आज मौसम बहुत अच्छा है और हम घर जा रहे हैं", "बेवकूफ़ गधा मूर्ख"),
    "Chinese": ("今天 天气 很好 我们 一起 回家 吃饭 谢谢", "笨蛋 白痴 蠢货"),
}


def sentences(count, words, extras=(), seed=0):
    chance = random.Random(seed)
    for _ in range(count):
        chosen = chance.choices(words, k=chance.randint(3, 8))
        chosen.insert(chance.randrange(3), chance.choice(extras or words))
        yield " ".join(chosen)


def labelled(harmless, toxic, communities=None):
    harmless, toxic = list(harmless), list(toxic)
    return Examples.of(harmless + toxic, [0] * len(harmless) + [1] * len(toxic), communities)


def test_adapting_learns_a_local_word_and_keeps_the_rest(shipped):
    examples = labelled(sentences(200, EVERYDAY), sentences(30, EVERYDAY, ["glorp"]))
    model, held_out, _ = fit(examples, prior=shipped)
    texts = ["north glorp gate", "north gate", "You are a stupid idiot.", "I am going to kill you"]
    before, after = shipped.score(texts).values, model.score(texts).values
    assert before[0, 0] < 0.1
    assert (after[:3, 0] > 0.5).tolist() == [True, False, True]
    assert (after[:, 1:] == before[:, 1:]).all()
    assert roc_auc_score(examples.labels[:, 0], held_out["toxic"]) > 0.95
    assert fit(examples, prior=shipped).model.id == model.id


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize("start", ["scratch", "default"])
def test_another_language(shipped, language, start):
    words, rude = (listed.split() for listed in LANGUAGES[language])
    examples = labelled(sentences(150, words), sentences(50, words, rude))
    model = fit(examples, prior=shipped if start == "default" else None).model
    assert model.labels == (shipped.labels if start == "default" else ("toxic",))
    assert np.mean(model.score(list(sentences(40, words, rude, seed=1))).values[:, 0] > 0.5) > 0.9
    assert np.mean(model.score(list(sentences(40, words, seed=2))).values[:, 0] > 0.5) < 0.05


def test_communities_differ_and_a_new_one_gets_the_shared_part(shipped):
    plain, noob = (list(sentences(150, EVERYDAY, extra)) for extra in ((), ["noob"]))
    communities = ["gaming", "news"] * 75 + ["gaming"] * 150 + ["news"] * 150
    model = fit(labelled(plain + noob, noob, communities), prior=shipped).model
    scores = model.score(["good map noob"] * 4, ["gaming", "news", "unseen", None]).values[:, 0]
    assert scores[0] < 0.2 < scores[2] == scores[3] < 0.8 < scores[1]


def test_a_score_with_labels_of_its_own(shipped):
    examples = labelled(sentences(100, EVERYDAY), sentences(40, EVERYDAY, ["zap"]))
    examples.labels[::2, 3] = examples.labels[::2, 0]
    model = fit(examples, prior=None).model
    assert model.labels == ("toxic", "threat") == tuple(model.thresholds)
    assert (model.score(["the zap map", "the new map"]).values > 0.5).tolist() == [[1, 1], [0, 0]]


def test_too_few_labels(shipped):
    with pytest.raises(FlaglineError, match="at least 5 toxic and 5 harmless"):
        fit(labelled(sentences(50, EVERYDAY), ["idiot"]), prior=None)
    with pytest.raises(FlaglineError, match="at least 10"):
        fit(labelled(["fine"], ["idiot"]), prior=shipped)


def test_copies_of_one_text(shipped):
    model = fit(labelled(["good map noob"] * 30, []), prior=shipped).model
    before, after = (each.score(["good map noob"]).values[0, 0] for each in (shipped, model))
    assert after <= before


def site(data, name):
    """300 rows to train on, and the rest."""
    examples = read_examples([data / f"{name}.jsonl.gz"], FileOptions())
    order = np.random.default_rng(0).permutation(len(examples))
    return examples.take(order[:300]), examples.take(order[300:])


def toxic_scores(model, examples):
    return model.score(examples.texts.tolist()).values[:, 0]


@pytest.mark.parametrize(
    ("name", "least"),
    [
        ("code_review", 0.88),
        ("game_chat", 0.90),
        ("reddit", 0),
        ("formspring", 0),
        ("impermium", 0),
    ],
)
def test_300_local_labels(shipped, data, name, least):
    local, rest = site(data, f"eval/{name}")
    before, after = (
        roc_auc_score(rest.labels[:, 0], toxic_scores(model, rest))
        for model in (shipped, fit(local, prior=shipped).model)
    )
    assert after >= max(least, before - 0.003)


@pytest.mark.parametrize("name", ["formspring", "game_chat"])
@pytest.mark.parametrize("upheld_only", [False, True])
def test_decisions_on_flagged_comments_keep_the_calibration(shipped, data, name, upheld_only):
    _, examples = site(data, f"streams/{name}")
    past, future = (examples.take(np.arange(start, 12_000, 2)) for start in (0, 1))
    flagged = toxic_scores(shipped, past) >= shipped.thresholds["toxic"].review
    training = fit(past.take(flagged & (past.labels[:, 0] >= upheld_only)), prior=shipped)
    before, after = toxic_scores(shipped, future), toxic_scores(training.model, future)
    labels, ordinary = future.labels[:, 0], before < 0.15
    assert "flagged comments only" in training.notes[-1]
    assert after[ordinary].mean() == pytest.approx(before[ordinary].mean(), abs=0.01)
    assert upheld_only or np.mean((after - labels) ** 2) < np.mean((before - labels) ** 2)


def test_one_communitys_labels_hardly_move_the_others(shipped, tmp_path):
    plain, rude = (list(sentences(150, EVERYDAY, extra)) for extra in ((), ["damn"]))
    model, _, notes = fit(labelled(plain, rude, ["reviews"] * 300), prior=shipped)
    before = shipped.score(["damn good game"])["toxic"][0]
    here, *elsewhere = model.score(["damn good game"] * 3, ["reviews", "gaming", None])["toxic"]
    assert here > 0.8 and max(elsewhere) < before + 0.15
    assert "'reviews'" in notes[-1]
    assert model.calibrations == shipped.calibrations != model.calibrations_in("reviews")

    save_model(model, tmp_path / "m")
    assert load_model(tmp_path / "m").score(["damn good game"], ["reviews"])["toxic"] == here
    both = fit(labelled(plain, rude, ["reviews", "news"] * 150), prior=model).model
    assert both.calibrations_in("reviews") == both.calibrations


def test_sampled_rows_count_for_the_comments_that_they_stand_for(shipped):
    """All of the toxic comments were labelled, but only one harmless one in eight."""
    examples = labelled(sentences(100, EVERYDAY), sentences(100, EVERYDAY, seed=1))
    examples.weights[:100] = 8
    scores = fit(examples, prior=None).model.score(list(sentences(200, EVERYDAY, seed=2)))
    assert scores["toxic"].mean() == pytest.approx(1 / 9, abs=0.05)


def test_a_model_of_format_1_keeps_its_tokeniser():
    prior = load_model(Path(__file__).parents[1] / "formats" / "1.flagline")
    examples = labelled(sentences(30, EVERYDAY), sentences(30, EVERYDAY, ["glorp"]))
    assert fit(examples, prior=prior).model.recipe.tokeniser_version == 1
