from dataclasses import replace

import numpy as np
import pytest

from features.errors import FlaglineError
from models.examples import Examples
from models.metrics.folds import fit_folds, split
from models.scorer import Scores
from models.training.fitting import Training


class Memoriser:
    """Notes the texts that it has seen. Held out, a text is its own score, from 0 to 100."""

    labels = ("toxic",)

    def __init__(self, examples):
        self.seen = set(examples.texts)


def memorise(examples):
    held_out = Scores(("toxic",), examples.texts.astype(float)[:, None], [])
    return Training(Memoriser(examples), held_out, [])


@pytest.fixture
def examples():
    random = np.random.default_rng(0)
    scores = random.uniform(0, 100, 400)
    return Examples.of([str(s) for s in scores], scores + random.normal(0, 5, 400) > 70)


def test_each_row_is_tested_once_and_each_fold_has_its_share_of_toxic_rows(examples):
    examples.labels[:2, 0] = np.nan
    folds = split(examples, 5)
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(400))
    assert not any(set(training) & set(test) for training, test in folds)
    assert np.ptp([np.nansum(examples.labels[test, 0]) for _, test in folds]) <= 1


def test_thresholds_come_from_rows_that_the_fit_did_not_see(examples):
    for fold in fit_folds(examples, memorise, 4, "accuracy"):
        assert not set(examples.texts[fold.rows]) & set(fold.model.seen)
        assert 63 < fold.thresholds["toxic"] < 77


def test_a_folds_own_rows_do_not_move_its_threshold(examples):
    first = next(fit_folds(examples, memorise, 4, "accuracy"))
    texts = examples.texts.copy()
    texts[first.rows] = "3"
    assert next(fit_folds(replace(examples, texts=texts), memorise, 4, "accuracy")).thresholds == (
        first.thresholds
    )


def test_too_few_of_a_class_is_named():
    with pytest.raises(FlaglineError, match="there are 2 and 8"):
        split(Examples.of(list("abcdefghij"), [1, 1] + [0] * 8), 3)
