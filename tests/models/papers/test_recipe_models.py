"""Models of other recipes do all that the default one does."""

import json
import pickle
import subprocess
import sys
from dataclasses import replace
from functools import cache

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from features.errors import FlaglineError
from features.phrases import Phrases
from models.examples import Examples
from models.labels import LABELS
from models.storage import load_model, save_model
from models.training.fitting import fit
from tests.fixtures.recipes import forum_examples, method
from worker.assessment import Assessor

RECIPES = [
    ("paper", ""),
    ("paper", "solver=newton variance=10 word_ngrams=2 weighting=binary"),
    ("reduced", "synonyms=true variants=levenshtein stop_words=true scaling=length"),
    ("default", "stemmer=lancaster abbreviations=true across_words=true capitals=false"),
]
every_recipe = pytest.mark.parametrize("recipe", RECIPES, ids=" ".join)


@cache
def trained(base, changes=""):
    return method(base, changes).fit(forum_examples(400, communities=True)).model


@every_recipe
def test_it_learns_and_survives_its_file(recipe, tmp_path):
    model, test = trained(*recipe), forum_examples(300, seed=1, communities=True)
    save_model(model, tmp_path / "m")
    inputs = (test.texts.tolist(), test.communities.tolist())
    scores = model.score(*inputs).values
    assert roc_auc_score(test.labels[:, 0], scores[:, 0]) > 0.9
    assert np.array_equal(load_model(tmp_path / "m").score(*inputs).values, scores)
    assert np.array_equal(pickle.loads(pickle.dumps(model)).score(*inputs).values, scores)


@every_recipe
def test_spans_point_into_the_text_as_received(recipe):
    text = "<p>BTW  the &quot;bridges&quot; were fine, <b>MORON</b>!</p>"
    [spans] = Assessor(trained(*recipe), "html").assess([text]).spans([0])
    assert [text[start:end] for start, end in spans] == ["MORON"]


@every_recipe
@given(texts=st.lists(st.text(st.characters() | st.sampled_from("u r.\"' \n\ud800")), max_size=4))
def test_any_text_gets_the_score_that_it_gets_alone(recipe, texts):
    model = trained(*recipe)
    together = Assessor(model).assess(texts, ["gaming"] * len(texts))
    assert np.isfinite(together.scores.values).all()
    for text, scores, spans in zip(
        texts, together.scores.values, together.spans(range(len(texts))), strict=True
    ):
        assert np.array_equal(model.score([text], ["gaming"]).values[0], scores)
        assert all(0 <= start < end <= len(text) for start, end in spans)


def test_a_text_longer_than_the_readers_buffers():
    text = "u r fine. " * 8000 + "moron"
    [spans] = map(sorted, trained(*RECIPES[3]).spans(["hello", text])[1:])
    assert spans[-1] == (len(text) - 5, len(text))


def test_phrases_match_words_as_written_not_their_stems():
    phrases = {None: Phrases(blocked=("universe",))}
    assessment = Assessor(trained("paper"), phrases=phrases).assess(
        ["my university", "my Universe"]
    )
    assert {row: hits[0][1:3] for row, hits in assessment.blocked.items()} == {1: (3, 11)}


def test_communities_get_weights_of_their_own():
    texts = [f"what a {word} number {n}" for n in range(30) for word in ("clown", "mime")] * 2
    examples = Examples.of(texts, [1, 0] * 30 + [0, 1] * 30, ["a"] * 60 + ["b"] * 60)
    model = method("paper", "keep=1").fit(examples).model
    in_a, in_b = model.score(["what a clown"] * 2, ["a", "b"]).values[:, 0]
    assert in_a > 0.5 > in_b


def test_adapting_learns_new_words_and_leaves_scores_without_labels_alone():
    first = forum_examples(300)
    first.labels[:, LABELS.index("insult")] = first.labels[:, 0]
    prior = method("bag-of-words", "scaling=length").fit(first).model
    more = Examples.of([f"Such a zorblax, day {'x' * n}" for n in range(30)], [1] * 30)
    model = fit(Examples.join([forum_examples(200, seed=2), more]), prior=prior).model
    before, after = (
        m.score(["Such a zorblax", "Nobody asked you, idiot."]).values for m in (prior, model)
    )
    assert before[0, 0] < 0.5 < after[0, 0] and after[1, 0] > 0.5
    assert np.array_equal(before[:, 1], after[:, 1])


def features(changes, examples):
    return (
        np.count_nonzero(method("unigrams", changes).fit(examples).model.weights.values[:, 0]) - 1
    )


def test_the_filter_keeps_its_share_of_the_features():
    examples = forum_examples(300)
    assert features("keep=0.25", examples) == pytest.approx(features("", examples) / 4, abs=3)


def test_the_cut_off_drops_features_that_are_never_large():
    texts = ["ha " * 10, "ho ho ho", "hm hm fine", "bad"] * 5
    examples = Examples.of(texts, [0, 1, 0, 1] * 5)
    assert [features(f"cut_off={p}", examples) for p in (0, 15, 25)] == [5, 3, 2]


def test_a_model_refuses_to_run_with_another_dictionary(tmp_path):
    model = trained(*RECIPES[2])
    assert [name for name, _ in model.recipe.memory.resources] == ["WordNet"]
    memory = msgspec.structs.replace(model.recipe.memory, resources=(("WordNet", "0123"),))
    save_model(
        replace(model, recipe=msgspec.structs.replace(model.recipe, memory=memory)), tmp_path / "m"
    )
    with pytest.raises(FlaglineError, match=r"trained with another WordNet \(0123\)"):
        load_model(tmp_path / "m")


def test_the_commands_train_adapt_and_serve_the_paper_recipe(cli, forum, tmp_path):
    first, second, words = tmp_path / "first", tmp_path / "second", tmp_path / "words.txt"
    words.write_text("moron\nidiot\n")
    assert (
        cli("train", forum, "--recipe", "paper", "--bad-words", words, "--output", first).code == 0
    )
    assert cli("train", forum, "--from", first, "--output", second).code == 0
    assert load_model(second).recipe == load_model(first).recipe

    text = "You are a moron."
    [verdict] = cli("score", "-", "--model", second, input=json.dumps({"text": text})).lines()
    assert verdict["action"] != "allow"
    marked = {word for span in verdict["spans"] for word in text[slice(*span.values())].split()}
    assert marked and marked <= {"You", "are", "a", "moron"}


def test_the_default_model_imports_none_of_this():
    script = (
        "import sys, worker.cli.main; from models.storage import load_model;"
        "load_model().spans(['you fool']); print(*sys.modules)"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    heavy = {
        "nltk",
        "enchant",
        "rapidfuzz",
        "models.papers.filters",
        "models.papers.documents",
        "models.papers.study",
    }
    assert heavy.isdisjoint(loaded.stdout.split())
