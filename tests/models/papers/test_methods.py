import random

import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import roc_auc_score
from sklearn.naive_bayes import MultinomialNB

from benchmarks.published.crf import CrfTagger
from features.errors import FlaglineError
from models.examples import Examples
from models.labels import LABELS
from models.papers.study.syntax import chunk_features, resolve_pronouns, tag_features
from models.shipped.build.tagger import span_f1
from models.storage import load_model
from tests.fixtures.recipes import forum_examples, method


@pytest.mark.parametrize(
    ("text", "resolved"),
    [
        ("I met Ann Lee. She lies.", "I met Ann Lee. Ann Lee lies."),
        ("@bob_7 is back, ban him", "@bob_7 is back, ban @bob_7"),
        ("The mods saw the post. They hid it.", "The mods saw the post. mods hid post."),
        ("Well, he said you did it.", "Well, he said you did it."),
    ],
)
def test_pronouns(text, resolved):
    assert resolve_pronouns(text) == resolved


def test_tags_and_chunks(small_tagger):
    text = "You are a complete fool."
    assert {"PRP", "JJ NN"} <= set(tag_features(text))
    assert {"[NP a complete fool]", "[VP are][NP fool]"} <= set(chunk_features(text))


@pytest.mark.parametrize("option", ["tags", "chunks", "pronouns"])
def test_syntax_reaches_the_scores(small_tagger, option):
    """Each pair has the same words, so that unigrams alone cannot tell it apart."""
    pair = ["the budget is it the recipe", "the recipe is it the budget"]
    if option == "tags":
        pair = ["You are wrong", "wrong are You"]
    examples = Examples.of([f"{text} . {n}" for n in range(20) for text in pair], [1, 0] * 20)
    plain, studied = (
        method("unigrams", f"study.{option}={on}")
        .fit(examples)
        .model.score([*pair, "\ud800"])
        .values
        for on in ("false", "true")
    )
    assert plain[0, 0] == pytest.approx(plain[1, 0], abs=1e-4)
    assert studied[0, 0] > 0.5 > studied[1, 0]


def test_naive_bayes_is_scikit_learns():
    examples = forum_examples(200)
    texts = [" ".join(filter(str.isalpha, text.lower().split())) for text in examples.texts]
    examples = Examples.of(texts, examples.labels[:, 0])
    model = method("unigrams", "bits=18 study.learner=naive-bayes").fit(examples).model
    counts = CountVectorizer(token_pattern=r"\S+").fit_transform(texts)
    expected = MultinomialNB().fit(counts, examples.labels[:, 0]).predict_joint_log_proba(counts)
    np.testing.assert_allclose(
        model.weigher.logits(texts)[:, 0], np.diff(expected)[:, 0], atol=0.05
    )


@pytest.mark.parametrize("learner", ["naive-bayes", "svm"])
def test_there_is_a_classifier_for_each_score(learner):
    examples = forum_examples(400, communities=True)
    examples.labels[:, LABELS.index("obscene")] = ["source" in text for text in examples.texts]
    model = method("unigrams", f"study.learner={learner}").fit(examples).model
    scores = model.score(examples.texts.tolist()).values
    assert model.labels == ("toxic", "obscene") and model.communities == ()
    for column, label in enumerate(model.labels):
        assert roc_auc_score(examples.labels[:, LABELS.index(label)], scores[:, column]) > 0.95


def three_domains():
    """All mind "fool". Two mind "noob", and the third "hello". Only `a` has seen "twit"."""
    choose, rows = random.Random(0), []
    for number in range(600):
        domain = "abc"[number % 3]
        word = choose.choice(["fool", "noob", "hello", "fine"] + ["twit"] * 4 * (domain == "a"))
        rude = word in ("fool", "twit", "hello" if domain == "c" else "noob")
        rows.append((f"{word} {'x' * choose.randint(1, 40)}", rude, domain))
    return Examples.of(*zip(*rows, strict=True))


def scores_by_domain(name):
    model = method("unigrams", f"study.domains={name}").fit(three_domains()).model
    return lambda word: model.score([word] * 4, ["a", "b", "c", "new"]).values[:, 0]


def test_pooling_ignores_domains_and_dom_id_only_shifts_them():
    assert len(set(scores_by_domain("pooled")("noob"))) == 1
    scores = scores_by_domain("dom-id")
    gaps = np.log(scores("noob") / (1 - scores("noob")) * (1 - scores("hello")) / scores("hello"))
    assert len(set(scores("noob"))) > 1
    np.testing.assert_allclose(gaps, gaps[0], atol=0.02)


@pytest.mark.parametrize("name", ["separate", "feda", "mdr", "mtrl"])
def test_each_domain_gets_its_own_meaning_of_a_word(name):
    scores = scores_by_domain(name)
    assert (scores("noob") > scores("hello"))[:3].tolist() == [True, True, False]
    shares = name != "separate"
    assert (scores("twit") > scores("unseen"))[1] == shares
    assert (scores("fool") > scores("fine"))[3] == shares


def test_the_control_keeps_each_domains_rate_and_nothing_else():
    examples = three_domains()
    shuffled = method("default", "study.shuffle_domains=true").prepare(examples)
    for label in (0, 1):
        rows = examples.labels[:, 0] == label
        assert sorted(shuffled.communities[rows]) == sorted(examples.communities[rows])
    assert np.mean(shuffled.communities == examples.communities) < 0.5


@pytest.mark.parametrize(
    ("base", "changes", "message"),
    [
        ("default", "study.learner=svm", "need weighting"),
        ("paper", "study.learner=svm study.domains=mdr", 'needs learner = "logistic"'),
        ("paper", "study.tag=true", "did you mean tags"),
        ("paper", "study.domains=mtrl", "two communities or more"),
    ],
)
def test_a_study_that_cannot_run_says_why(base, changes, message):
    with pytest.raises(FlaglineError, match=message):
        method(base, changes).prepare(forum_examples(50))


def test_the_crf_marks_an_unseen_word_by_its_dictionary():
    frames = ["{} says hello to all", "what a {} of a day", "he is the {}", "so, {}, go home now"]
    texts, spans = [], []
    for frame in frames * 5:
        for word in ("idiot", "loser", "imbecile", "table", "friend", "winner"):
            rude, start = word in ("idiot", "loser", "imbecile"), frame.index("{")
            texts.append(frame.format(word))
            spans.append([(start, start + len(word))] * rude)
    tagger = CrfTagger(load_model().weigher.reader, texts, spans)
    assert span_f1(tagger.spans(["my friend is a M0RON, sadly", ""]), [[(15, 20)], []]) == 1
