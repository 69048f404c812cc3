"""On a stored model of format 2 with ten scores, whose tiny encoder only averages letters."""

import gc
import json
import pickle
import sys
import weakref
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from features.encoder import LONGEST, Encoder
from features.errors import FlaglineError
from models.examples import Examples
from models.explanation import weigh
from models.linear.weights import Weights, WeightTable
from models.storage import load_model, save_model
from models.training.fitting import fit
from tests.fixtures.forum import forum_rows, write_rows
from tests.fixtures.recipes import forum_examples, method

FORMAT_2 = Path(__file__).with_name("format-2.flagline")


@pytest.fixture(scope="module")
def deep():
    return load_model(FORMAT_2)


@pytest.fixture
def encoded(monkeypatch):
    """How often the encoder has read each text."""
    counts, encode = Counter(), Encoder.encode
    monkeypatch.setattr(Encoder, "encode", lambda self, t: counts.update(t) or encode(self, t))
    return counts


def test_a_version_2_file_gives_the_scores_that_it_always_gave(deep):
    expected = json.loads(FORMAT_2.with_suffix(".json").read_text("utf-8"))
    assert (deep.id, list(deep.labels)) == (expected["id"], expected["labels"])
    for case in expected["cases"]:
        scores = deep.score([case["text"]], [case["community"]]).values[0]
        assert scores.tolist() == pytest.approx(case["scores"], rel=1e-4)


@given(st.lists(st.tuples(st.text(max_size=40), st.sampled_from([None, "gaming"])), max_size=5))
def test_scores_do_not_depend_on_the_batch(deep, rows):
    together = deep.score([text for text, _ in rows], [place for _, place in rows]).values
    for scores, (text, place) in zip(together, rows, strict=True):
        assert (deep.score([text], [place]).values[0] == scores).all()


def test_a_score_is_the_same_in_any_column(deep):
    texts, turned = ["You are a stupid idiot.", "Hello"], deep.with_scores(deep.labels[::-1])
    np.testing.assert_allclose(turned.score(texts).values[:, ::-1], deep.score(texts).values)
    causes = [["spoiler"], ["threat"]]
    assert turned.spans(texts, None, causes) == deep.spans(texts, None, causes)


def test_saving_and_pickling_keep_the_encoder(deep, tmp_path):
    save_model(deep, tmp_path / "m")
    for copy in (load_model(tmp_path / "m"), pickle.loads(pickle.dumps(deep))):
        assert (copy.score(["hello"]).values == deep.score(["hello"]).values).all()


def test_models_with_the_same_encoder_share_it(deep):
    assert load_model(FORMAT_2).encoder is deep.encoder


def test_the_missing_extra_is_named_at_load(monkeypatch):
    monkeypatch.setattr("models.deep._in_use", {})
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(FlaglineError, match="'deep' extra"):
        load_model(FORMAT_2)


def letters_only(deep):
    """No weights at all, so that training starts level."""
    return replace(deep, weights=Weights.of(WeightTable.zeros(0, len(deep.labels))))


def gibberish(letters, count, seed):
    random = np.random.default_rng(seed)
    return ["".join(random.choice(list(letters), 3)) + "." * (n % 3) for n in range(count)]


def test_training_moves_the_encoders_weights(deep):
    texts = gibberish("abcdefghijklm", 150, 0) + gibberish("nopqrstuvwxyz", 150, 0)
    model = fit(Examples.of(texts, [0] * 150 + [1] * 150), prior=letters_only(deep)).model
    low, high = (
        model.score(gibberish(s, 50, 1))["toxic"] for s in ("abcdefghijklm", "nopqrstuvwxyz")
    )
    assert np.mean(low < 0.5) > 0.7 and np.mean(high > 0.5) > 0.7
    assert ("meaning", "encoder") in [found[:2] for found in weigh(model, "zzz", None, "toxic")]


def test_harm_that_only_the_encoder_saw_marks_its_sentence(deep):
    table = deep.weights.table(deep.buckets)
    table.values[: deep.reader.buckets] = 0
    model = replace(deep, weights=Weights.of(table))
    sentences = ["Good morning!", "See example.com for a map.", "Why not"]
    text = "  ".join(sentences)
    [[span]] = model.spans([text], None, [["threat"]])
    assert text[slice(*span)] == sentences[model.score(sentences)["threat"].argmax()]
    assert model.spans([text, ""], None, [[], ["threat"]]) == [[], []]


def test_the_encoder_sees_abuse_late_in_a_long_text(deep, shipped, encoded):
    model = replace(shipped, encoder=deep.encoder)
    model.score(["We walked along the river. " * 1000 + "You stupid idiot. " + "So it goes. " * 99])
    [seen] = encoded
    assert "stupid idiot" in seen and len(seen) <= LONGEST


@pytest.mark.parametrize(
    "command", [("train", "--force", "-o"), ("evaluate", "--folds=2", "--report")]
)
def test_commands_encode_each_text_once(cli, deep, shipped, encoded, tmp_path, command):
    save_model(replace(shipped, encoder=deep.encoder), tmp_path / "prior")
    rows = [row | {"text": f"{row['text']} {n}"} for n, row in enumerate(forum_rows(120))]
    path = write_rows(tmp_path / "rows.jsonl", rows)
    assert cli(*command, tmp_path / "out", path, "--from", tmp_path / "prior").code == 0
    counts = [count for text, count in encoded.items() if text[-1:].isdigit()]
    assert counts == [1] * len(rows)


@pytest.mark.parametrize("kind", ["default", "deep", "paper"])
def test_a_dropped_model_is_freed_without_the_garbage_collector(kind, tmp_path):
    source = FORMAT_2 if kind == "deep" else "default"
    if kind == "paper":
        save_model(method("paper").fit(forum_examples(100)).model, source := tmp_path / "m")
    load_model(source).spans(["compiling may leave cycles"])
    load_model(source).score(["compiling may leave cycles"])
    gc.disable()
    try:
        model = load_model(source)
        model.score(["You idiot"]), model.spans(["You idiot"])
        parts = (model, model.weigher, model.reader, model.table.padded, model.lexicon)
        references = list(map(weakref.ref, parts))
        del model, parts
        assert not any(reference() is not None for reference in references)
    finally:
        gc.enable()
