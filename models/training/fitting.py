"""Fitting a model to labelled comments, from scratch or with another model as the prior's mean."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from features.compile.simd import WIDTH
from features.errors import FlaglineError
from features.markup import Markup, render
from features.recipe import Recipe
from features.text.reader import Reader
from models.calibration import Calibration
from models.examples import Examples
from models.file import load_model
from models.labels import LABELS, Threshold
from models.linear.model import Model, Weights
from models.papers.recipe import PaperRecipe, simplest
from models.progress import Progress, StageProgress
from models.training.job import Job, MakeLearner, recipe_learner
from models.training.platt import log_losses
from models.training.word_lists import read_word_list

# The prior's variances to try: one for each lane that can hold a score, so one pass tries all.
_FROM_SCRATCH = (0.1, 0.3, 1.0, 3.0, 10.0, 30.0)
_FROM_A_MODEL = (0.05, 0.4, 1.2, 4.0, 12.0, 40.0)
_LIKELIEST = 0.7  # from a model: a few labels choose noisily, so the variance has a prior too


class Training(NamedTuple):
    model: Model
    held_out: NDArray[np.float64]
    """Each row's scores from a fit that did not see it; NaN where there was none."""
    notes: list[str]


def fit(
    examples: Examples,
    *,
    prior: Model | None,
    recipe: Recipe | None = None,
    markup: Markup = "plain",
    progress: Progress | None = None,
    learner: MakeLearner = recipe_learner,
) -> Training:
    """Choose the prior's strength, fit and calibrate, using nothing but the examples.

    A prior keeps its own recipe, and its scores that have no labels. Raises `FlaglineError` on too
    few labels.
    """

    def stage(name: str) -> StageProgress:
        return partial(progress, name) if progress else lambda _: None

    start = prior or blank_model(recipe or Recipe(), examples.texts.tolist())
    trained = scores_to_train(examples, start)
    communities = examples.communities.tolist()
    start = widen(start, trained, communities)
    texts = [seen.text if (seen := render(text, markup)) else text for text in examples.texts]
    job = Job(start, texts, examples.labels, communities, stage("Reading"), learner)

    candidates: tuple[float, ...] = _FROM_A_MODEL if job.adapting else _FROM_SCRATCH
    if start.recipe.variance:
        candidates = (start.recipe.variance,)
    trials = job.cross_validate(
        trained[:1] * len(candidates), candidates, stage("Choosing the prior")
    )
    losses = [_loss(job, trained[0], trials[:, lane]) for lane in range(len(candidates))]
    doubts = np.log(np.array(candidates) / _LIKELIEST) ** 2 / 2 * job.adapting
    best = int(np.argmin(losses + doubts))
    scores = [label if label in trained else None for label in LABELS]
    strengths = [candidates[best]] * len(LABELS)
    if len(trained) > 1:
        logits = job.cross_validate(scores, strengths, stage("Calibrating"))
    else:
        logits = start.scorer.logits(texts, start.community_numbers(communities))
        logits[:, LABELS.index(trained[0])] = trials[:, best]

    calibrations = {
        label: job.calibrate(label, job.calibrations[label], logits[:, LABELS.index(label)])
        for label in trained
    }
    model = replace(
        start,
        weights=Weights.of(job.fit(scores, strengths, stage("Fitting"))),
        calibrations={**start.calibrations, **calibrations},
        evidence={},
    )
    held_out = model.calibrate(np.nan_to_num(logits))
    held_out[np.isnan(trials[:, 0])] = np.nan
    chooser = "The recipe" if start.recipe.variance else "Cross-validation"
    notes = [f"{chooser} chose a prior variance of {candidates[best]:g}."]
    if job.anchored:
        notes.append(
            "The labels cover flagged comments only, so ordinary comments keep their scores."
        )
    return Training(model, held_out, notes)


def _loss(job: Job, score: str, logits: np.typing.NDArray[np.float32]) -> float:
    slope, intercept = job.calibrate(score, job.calibrations[score], logits)
    logits, labels = job.labelled(score, logits)
    return float(log_losses(slope * logits + intercept, labels).sum())


FEWEST_ROWS = 10
FEWEST_OF_EACH = 5
"""Of positive and of negative labels, for a score that has no prior to lean on."""
FEWEST_IN_COMMUNITY = 20

_NEW_THRESHOLDS = dict.fromkeys(LABELS, Threshold(0.9, None)) | {"toxic": Threshold(0.5, 0.98)}


def blank_model(recipe: Recipe, texts: Sequence[str] = ()) -> Model:
    """A model with no weights and no scores, which normalises text as the shipped one does."""
    recipe = simplest(recipe)
    if isinstance(recipe, PaperRecipe) and recipe.rewrites:
        from models.papers.rewriter import memorise

        recipe = memorise(recipe, texts)
    shipped = _with_bad_words(load_model(), recipe.bad_words)
    nothing = Weights.of(np.zeros((0, WIDTH), np.float32))
    return Model(recipe, shipped.alphabet, shipped.lexicon, nothing, {}, {})


def shipped_prior(bad_words: Path | None) -> Model:
    """The shipped model, with this word list in place of its own if there is one."""
    return _with_bad_words(load_model(), read_word_list(bad_words) if bad_words else None)


def _with_bad_words(model: Model, written: Sequence[str] | None) -> Model:
    if written is None:
        return model
    spellings = Reader(Recipe(disguises=False), model.alphabet, model.lexicon).spellings(written)
    lexicon = model.lexicon.with_bad_words(words[0] for words in spellings if len(words) == 1)
    return replace(model, lexicon=lexicon)


def scores_to_train(examples: Examples, start: Model) -> list[str]:
    """Raises `FlaglineError` if the labels cannot train a usable model."""
    trained = []
    for label, column in zip(LABELS, examples.labels.T, strict=True):
        positives, negatives = int(np.sum(column >= 0.5)), int(np.sum(column < 0.5))
        if label in start.labels:
            if positives + negatives >= FEWEST_ROWS:
                trained.append(label)
        elif min(positives, negatives) >= FEWEST_OF_EACH:
            trained.append(label)
        elif label == "toxic":
            raise FlaglineError(
                f"training from scratch needs at least {FEWEST_OF_EACH} toxic and {FEWEST_OF_EACH} "
                f"harmless comments, and there are {positives} and {negatives}"
            )
    if not trained:
        raise FlaglineError(f"training needs at least {FEWEST_ROWS} labelled comments")
    return trained


def widen(start: Model, labels: Sequence[str], communities: Sequence[str | None]) -> Model:
    """The model with room for these scores, and for the communities that have enough rows."""
    new = [label for label in labels if label not in start.labels]
    sizes = Counter(name for name in communities if name and name not in start.communities)
    return replace(
        start,
        calibrations={**start.calibrations, **dict.fromkeys(new, Calibration())},
        thresholds={**start.thresholds, **{label: _NEW_THRESHOLDS[label] for label in new}},
        communities=(
            *start.communities,
            *sorted(n for n, size in sizes.items() if size >= FEWEST_IN_COMMUNITY),
        ),
    )
