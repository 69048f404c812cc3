"""Fitting a model to labelled comments, from scratch or with another model as the prior's mean."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from features.errors import FlaglineError
from features.markup import Markup, render
from features.recipe import Recipe
from features.text.reader import Reader
from models.examples import Examples
from models.labels import LABELS, MOST_SCORES, SCORE_NAME, Threshold
from models.linear.weights import Columns, Weights, WeightTable
from models.model import Model
from models.papers.recipe import PaperRecipe, simplest
from models.progress import Progress, StageProgress
from models.scorer import Scores
from models.storage import load_model
from models.training.job import Job, MakeLearner, Trial, recipe_learner
from models.training.word_lists import read_word_list

# The prior's variances to try. They share one pass over the rows.
_FROM_SCRATCH = (0.1, 0.3, 1.0, 3.0, 10.0, 30.0)
_FROM_A_MODEL = (0.05, 0.4, 1.2, 4.0, 12.0, 40.0)
_LIKELIEST = 2.0  # from a model: a few labels choose noisily, so the variance has a prior too

FEWEST_ROWS = 10
FEWEST_OF_EACH = 5
"""Of positive and of negative labels, for a score that has no prior to lean on."""
FEWEST_IN_COMMUNITY = 20
_COMMENT_FIELDS = "id text label author_id thread_id community created_at version deleted".split()

# For a score that the starting model lacks. The finer ones mostly repeat what `toxic` flags.
_EVEN_ODDS = Threshold(0.5, None)
_NEW_THRESHOLDS = {
    "toxic": Threshold(0.5, 0.98),
    **dict.fromkeys(
        ("insult", "obscene", "threat", "identity_attack", "severe_toxic"), Threshold(0.9, None)
    ),
}


class Training(NamedTuple):
    model: Model
    held_out: Scores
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

    start = (
        prior.for_training() if prior else blank_model(recipe or Recipe(), examples.texts.tolist())
    )
    known, trained = start.labels, scores_to_train(examples, start)
    start = widen(start, trained, examples.communities.tolist())
    job = Job(start, known, _rendered(examples, markup), stage("Reading"), learner)

    # A prior's scores share one strength. So do those from scratch. A score added has its own.
    groups = [[label for label in trained if label in known or not known]]
    groups += [[label] for label in trained if label not in groups[0]]
    strengths, logits, notes = dict.fromkeys(start.labels, 0.0), job.logits.copy(), []
    for group in filter(None, groups):
        strength, held = _choose_strength(
            job, group[0], group[0] in known, stage("Choosing the prior")
        )
        strengths |= dict.fromkeys(group, strength)
        logits[:, start.labels.index(group[0])] = held
        if others := group[1:]:
            logits[:, [start.labels.index(label) for label in others]] = job.cross_validate(
                [Trial(label, strength) for label in others], stage("Calibrating")
            )
        chooser = "The recipe" if start.recipe.variance else "Cross-validation"
        which = "" if group is groups[0] else f" for {group[0]}"
        notes.append(f"{chooser} chose a prior variance of {strength:g}{which}.")

    table = job.fit([Trial(*pair) for pair in strengths.items()], stage("Fitting"))
    model = replace(
        _calibrated(job, known, trained, logits), weights=Weights.of(table), evidence={}
    )
    numbers = model.community_numbers(examples.communities.tolist())
    held_out = model.calibrate(np.nan_to_num(logits), numbers)
    held_out.values[np.isnan(logits).any(axis=1)] = np.nan
    if job.community and groups[0]:
        notes.append(
            f"All labels come from the community {job.community!r}, so scores elsewhere "
            "change very little. To train for everyone, leave the community out of the data."
        )
    if job.anchored:
        notes.append(
            "The labels cover flagged comments only, so they cannot show how the new model treats "
            "other comments. Check that with `flagline replay` before it goes live."
        )
    return Training(model, held_out, notes)


def _rendered(examples: Examples, markup: Markup) -> Examples:
    texts = [
        seen.text if (seen := render(text, own or markup)) else text
        for text, own in zip(examples.texts, examples.markups, strict=True)
    ]
    return replace(examples, texts=np.array(texts, object))


def _calibrated(job: Job, known: Sequence[str], trained: Sequence[str], logits: Columns) -> Model:
    """The starting model, calibrated on held-out logits for all, or for the job's one community."""
    start = job.start
    shared = dict(start.calibrations)
    own = {name: dict(found) for name, found in start.community_calibrations.items()}
    for label in trained:
        place = own.setdefault(job.community, {}) if job.community and label in known else shared
        place[label] = job.calibrate(label, logits[:, start.labels.index(label)])
    return replace(start, calibrations=shared, community_calibrations=own)


def _choose_strength(
    job: Job, score: str, adapting: bool, progress: StageProgress
) -> tuple[float, NDArray[np.float32]]:
    """The prior's variance that does best on held-out rows, and their logits with it."""
    candidates: tuple[float, ...] = _FROM_A_MODEL if adapting else _FROM_SCRATCH
    if job.start.recipe.variance:
        candidates = (job.start.recipe.variance,)
    logits = job.cross_validate([Trial(score, strength) for strength in candidates], progress)
    losses = [job.loss(score, column) for column in logits.T]
    doubts = np.log(np.array(candidates) / _LIKELIEST) ** 2 / 2 * adapting
    best = int(np.argmin(losses + doubts))
    return candidates[best], logits[:, best]


def blank_model(recipe: Recipe, texts: Sequence[str] = ()) -> Model:
    """A model with no weights and no scores, which normalises text as the shipped one does."""
    recipe = simplest(recipe)
    if isinstance(recipe, PaperRecipe) and recipe.rewrites:
        from models.papers.rewriter import memorise

        recipe = memorise(recipe, texts)
    shipped = _with_bad_words(load_model(), recipe.bad_words)
    recipe = structs.replace(recipe, tokeniser_version=shipped.recipe.tokeniser_version)
    nothing = Weights.of(WeightTable.zeros(0, 0))
    return Model(recipe, shipped.alphabet, shipped.lexicon, nothing, {}, {})


def load_prior(source: str, bad_words: Path | None) -> Model:
    """A model to start from, with this word list in place of its own if there is one."""
    return _with_bad_words(load_model(source), read_word_list(bad_words) if bad_words else None)


def _with_bad_words(model: Model, written: Sequence[str] | None) -> Model:
    if written is None:
        return model
    plain = Recipe(disguises=False, tokeniser_version=model.recipe.tokeniser_version)
    spellings = Reader(plain, model.alphabet, model.lexicon).spellings(written)
    lexicon = model.lexicon.with_bad_words(words[0] for words in spellings if len(words) == 1)
    return replace(model, lexicon=lexicon)


def score_columns(prior: Model | None, added: Sequence[str]) -> tuple[str, ...]:
    """The label columns that training can use. Raises `FlaglineError` on a bad name to add."""
    for name in added:
        if not re.fullmatch(SCORE_NAME, name):
            raise FlaglineError(
                f"{name!r} cannot name a score. Use up to 40 lower-case letters, digits and "
                "underscores, starting with a letter, such as off_topic."
            )
        if name in _COMMENT_FIELDS:
            raise FlaglineError(f"{name} is a field of a comment, so it cannot name a score")
    return tuple(dict.fromkeys([*LABELS, *(prior.labels if prior else ()), *added]))


def require_labels(examples: Examples, scores: Sequence[str]) -> None:
    """Raises `FlaglineError` unless each of these scores can be learned from the examples alone."""
    for name in scores:
        positives, negatives = _class_sizes(examples, name)
        if min(positives, negatives) < FEWEST_OF_EACH:
            raise FlaglineError(
                f"the score {name} needs a column of that name with at least {FEWEST_OF_EACH} "
                f"comments labelled 1 and {FEWEST_OF_EACH} labelled 0, and there are {positives} "
                f"and {negatives}"
            )


def _class_sizes(examples: Examples, score: str) -> tuple[int, int]:
    column = examples.label(score)
    return int(np.sum(column >= 0.5)), int(np.sum(column < 0.5))


def scores_to_train(examples: Examples, start: Model) -> list[str]:
    """Raises `FlaglineError` if the labels cannot train a usable model."""
    trained = []
    for label in dict.fromkeys((*LABELS, *examples.names)):
        positives, negatives = _class_sizes(examples, label)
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
    if len({*trained, *start.labels}) > MOST_SCORES:
        raise FlaglineError(f"a model can give at most {MOST_SCORES} scores")
    return trained


def widen(start: Model, labels: Sequence[str], communities: Sequence[str | None]) -> Model:
    """The model with room for these scores, and for the communities that have enough rows."""
    new = [label for label in labels if label not in start.labels]
    sizes = Counter(name for name in communities if name and name not in start.communities)
    # Communities that are trained together share one scale.
    joined = set(communities) if len(set(communities)) > 1 else set()
    kept = {
        name: {label: own[label] for label in own if name not in joined or label not in labels}
        for name, own in start.community_calibrations.items()
    }
    wanted = [*start.labels, *new]
    return replace(
        start.with_scores(
            [label for label in dict.fromkeys([*LABELS, *wanted]) if label in wanted]
        ),
        thresholds={**start.thresholds, **{n: _NEW_THRESHOLDS.get(n, _EVEN_ODDS) for n in new}},
        community_calibrations=kept,
        communities=(
            *start.communities,
            *sorted(n for n, size in sizes.items() if size >= FEWEST_IN_COMMUNITY),
        ),
    )
