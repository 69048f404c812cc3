"""Vectors and solvers, held against scikit-learn's."""

import numpy as np
import pytest
from scipy.sparse import csr_array, random_array
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.linear_model import LogisticRegression

from features.text.buckets import RESERVED
from models.papers.documents import fit_factors, frequencies, over_length, with_values
from models.papers.learner import compact, fit_newton
from models.training.fitting import blank_model
from models.training.sgd import fit_map
from tests.fixtures.recipes import method

TEXTS = ["you fool you fool you", "a fool is a gay dog", "you are a dog !", "so so so so"]


def vectors(changes, texts=TEXTS):
    recipe = method("unigrams", f"bits=20 {changes}").recipe
    counts = blank_model(recipe).weigher.vectors.counts(texts)
    rows = compact(frequencies(recipe, counts))[1]
    factors = fit_factors(recipe, rows)[rows.indices]
    if recipe.scaling == "length":
        rows = over_length(rows, factors)
    return with_values(rows, np.where(rows.indices < RESERVED, 1, factors) * rows.data).toarray()


def assert_same_columns(ours, theirs):
    """In any order, since ours are hashed."""
    ours = ours[:, RESERVED:]
    assert ours.shape == theirs.shape
    np.testing.assert_allclose(ours @ ours.T, theirs @ theirs.T, rtol=3e-3)


def counts(**options):
    return CountVectorizer(token_pattern=r"\S+", **options).fit_transform(TEXTS).toarray()


def test_counts_include_repeats_punctuation_and_identities():
    assert_same_columns(vectors(""), counts())
    assert_same_columns(vectors("weighting=binary"), counts(binary=True))
    assert_same_columns(vectors("logarithm=true"), np.log1p(counts()))
    assert_same_columns(vectors("word_ngrams=3"), counts(ngram_range=(1, 3)))


def test_character_grams_run_across_words():
    padded = [f" {text} " for text in TEXTS]
    grams = CountVectorizer(analyzer="char", ngram_range=(4, 5)).fit_transform(padded).toarray()
    assert_same_columns(vectors("char_ngrams=[4,5]"), np.hstack([counts(), grams]))


def test_tf_idf_and_its_scalings():
    plain = TfidfTransformer(norm=None).fit_transform(counts()).toarray()
    unit = TfidfTransformer().fit_transform(counts()).toarray()
    assert_same_columns(vectors("weighting=tf-idf"), plain)
    assert_same_columns(vectors("weighting=tf-idf scaling=0-1"), plain / plain.max())
    assert_same_columns(vectors("weighting=tf-idf scaling=length"), unit)


def test_ratios_come_from_the_text_as_written_and_can_be_switched_off():
    text = ["YOU Twits, twits!"]
    on = "stemmer=lancaster punctuation=true capitals=true bad_word_ratio=true"
    assert (vectors(f"{on} bad_words=['twits']", text)[0, :RESERVED] > 0).all()
    assert vectors(f"{on} bad_words=['oaf']", text)[0, RESERVED - 1] == 0
    assert vectors("bad_words=['twits']", text)[0, :RESERVED].tolist() == [1, 0, 0, 0, 0]


@pytest.mark.parametrize("solve", [fit_map, fit_newton])
def test_both_solvers_reach_the_map_estimate(solve):
    random = np.random.default_rng(0)
    rows = csr_array(random_array((200, 30), density=0.2, rng=random, dtype=np.float32))
    truth = rows @ random.normal(size=30) + random.normal(size=200) > 0
    costs, variances = np.ones((200, 2), np.float32), np.full((30, 2), 0.5, np.float32)
    costs[:, 1] = 0
    found = solve(rows, truth[:, None] * costs, costs, variances, 0 * costs)
    expected = LogisticRegression(C=0.5, fit_intercept=False, tol=1e-8).fit(rows, truth).coef_[0]
    np.testing.assert_allclose(found[:, 0], expected, atol=0.02)
    assert not found[:, 1:].any()
