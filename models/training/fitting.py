"""Fitting a model to labelled comments, from scratch or with another model as the prior's mean."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from features.markup import Markup, render
from features.recipe import Recipe
from models.examples import Examples
from models.labels import LABELS
from models.linear.model import Model, Weights
from models.progress import Progress, StageProgress
from models.training.job import Job, MakeLearner, recipe_learner
from models.training.platt import log_losses
from models.training.start import blank_model, scores_to_train, widen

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
