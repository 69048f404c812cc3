"""A training run as an operator sees it: the new model, and what changed on held-out rows."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from models.examples import Examples
from models.linear.model import Model
from models.metrics.confusion import Bools
from models.metrics.folds import classes
from models.metrics.intervals import Estimate, auc_gain
from models.metrics.quality import Quality, score_quality
from models.scorer import Scores
from models.training.fitting import Training
from worker.assessment import Assessor
from worker.config import Config
from worker.config.policy import ThresholdsConfig
from worker.history.fitting import fit_evidence
from worker.messages.verdicts import HIDE
from worker.offline.evaluate.display import FIGURE_NAMES
from worker.offline.evaluate.runs import BATCH
from worker.output.tables import Table, level, percent, with_interval
from worker.pipeline import Pipeline
from worker.rules.thresholds import level_table, score_actions

_SHOWN = ("auc", "average_precision", "precision", "recall", "f1", "kappa")


@dataclass(frozen=True)
class Side:
    threshold: float | None
    flag_rate: float
    hide_rate: float
    harmless_hidden: int
    quality: Quality
    """The ranking by `toxic`, and the flags from all scores."""

    def as_json(self) -> dict[str, Any]:
        figures = {name: figure.value for name, figure in self.quality.figures.items()}
        return {name: value for name, value in vars(self).items() if name != "quality"} | figures


@dataclass(frozen=True)
class Comparison:
    before: Side
    after: Side
    gain: Estimate
    """In AUC."""

    def as_json(self) -> dict[str, Any]:
        return {
            "held_out": int(self.after.quality.counts.total),
            "before": self.before.as_json(),
            "after": self.after.as_json(),
            "auc_gain": self.gain._asdict(),
        }

    def as_table(self) -> Table:
        sides = (self.before, self.after)
        rows = [
            ["Threshold", *(level(side.threshold) for side in sides)],
            ["Flagged", *(percent(side.flag_rate) for side in sides)],
            ["Hidden", *(percent(side.hide_rate) for side in sides)],
            ["Harmless comments hidden", *(f"{side.harmless_hidden:,}" for side in sides)],
        ]
        for name in _SHOWN:
            figures = (with_interval(side.quality.figures[name]) for side in sides)
            rows.append([FIGURE_NAMES[name], *figures])
        title = f"On {self.after.quality.counts.total:,.0f} held-out comments"
        caption = f"Gain in AUC: {with_interval(self.gain)}. In brackets: 95% intervals."
        return Table(title, ("", "Before", "After"), rows, caption)


class Adaptation(NamedTuple):
    model: Model
    comparison: Comparison | None
    """`None` if no row with the main label was held out."""
    notes: list[str]


def review_training(
    config: Config, before: Model, training: Training, examples: Examples
) -> Adaptation:
    """Add history as evidence, and compare with `before`, on the training's held-out scores."""
    after, held_out = Pipeline(config, training.model), training.held_out
    rows = ~np.isnan(held_out["toxic"])
    scores = replace(held_out, values=held_out.values.copy())
    if not rows.all():
        scores.values[~rows] = _scores(after, examples.take(~rows)).values
    flagged = _actions(after, scores, examples) > 0
    history = fit_evidence(examples, held_out["toxic"], flagged, config.history.window_days)
    notes = [*training.notes, *filter(None, [history.note])]
    if any(p.thresholds != ThresholdsConfig() for p in (config, *config.communities.values())):
        notes.append("The config's thresholds override the new model's. Tune them again.")

    comparison = None
    rows &= ~np.isnan(examples.label("toxic"))
    if rows.any():
        held, old = examples.take(rows), Pipeline(config, before)
        old_scores, new_scores = _scores(old, held), replace(scores, values=scores.values[rows])
        truth = classes(held.label("toxic")) == 1
        comparison = Comparison(
            _side(old, old_scores, held, truth),
            _side(after, new_scores, held, truth),
            auc_gain(truth, old_scores["toxic"], new_scores["toxic"]),
        )
    return Adaptation(training.model.with_evidence(history.evidence), comparison, notes)


def _scores(pipeline: Pipeline, examples: Examples) -> Scores:
    model = pipeline.model
    values = np.empty((len(examples), len(model.labels)))
    for markup in set(examples.markups):
        assess = Assessor(model, markup or pipeline.config.input.markup).assess
        rows = np.flatnonzero(examples.markups == markup)
        for batch in np.split(rows, range(BATCH, len(rows), BATCH)):
            texts, communities = examples.texts[batch], examples.communities[batch]
            values[batch] = assess(texts.tolist(), communities.tolist()).scores.values
    return Scores(model.labels, values, [model.id] * len(examples))


def _actions(pipeline: Pipeline, scores: Scores, examples: Examples) -> NDArray[np.int8]:
    """The strictest that any score earns."""
    scopes = pipeline.policy.scope_numbers(examples.communities.tolist())
    review_at, hide_at = level_table(pipeline.policy.scopes, scores.names)[:, scopes]
    return np.asarray(score_actions(scores.values, scores.values, review_at, hide_at).max(axis=1))


def _side(pipeline: Pipeline, scores: Scores, examples: Examples, truth: Bools) -> Side:
    actions = _actions(pipeline, scores, examples)
    return Side(
        threshold=pipeline.policy.thresholds()["toxic"].review,
        flag_rate=float(np.average(actions > 0, weights=examples.weights)),
        hide_rate=float(np.average(actions == HIDE, weights=examples.weights)),
        harmless_hidden=int(np.count_nonzero((actions == HIDE) & ~truth)),
        quality=score_quality(truth, scores["toxic"], actions > 0),
    )
