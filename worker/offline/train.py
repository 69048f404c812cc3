"""A training run as an operator sees it: the new model, and what changed on held-out rows."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from models.examples import Examples
from models.linear.model import Model
from models.metrics.confusion import Bools, Floats
from models.metrics.folds import classes
from models.metrics.intervals import Estimate, auc_gain
from models.metrics.quality import Quality, score_quality
from models.training.fitting import Training
from worker.assessment import Assessor
from worker.config import Config
from worker.config.policy import ThresholdsConfig
from worker.history.fitting import fit_evidence
from worker.offline.evaluate.display import FIGURE_NAMES
from worker.offline.evaluate.runs import BATCH
from worker.output.tables import Table, level, percent, with_interval
from worker.pipeline import Pipeline
from worker.rules.thresholds import level_table

_SHOWN = ("auc", "average_precision", "precision", "recall", "f1", "kappa")


@dataclass(frozen=True)
class Side:
    threshold: float | None
    flag_rate: float
    quality: Quality
    """The ranking by `toxic`, and the flags from all scores."""

    def as_json(self) -> dict[str, Any]:
        figures = {name: figure.value for name, figure in self.quality.figures.items()}
        return {"threshold": self.threshold, "flag_rate": self.flag_rate, **figures}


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
    after = Pipeline(config, training.model)
    held_out = training.held_out
    scores = np.where(np.isnan(held_out), _scores(after, examples), held_out)
    flagged = _flagged(after, scores, examples)
    history = fit_evidence(examples, held_out[:, 0], flagged, config.history.window_days)
    notes = [*training.notes, *filter(None, [history.note])]
    if any(p.thresholds != ThresholdsConfig() for p in (config, *config.communities.values())):
        notes.append("The config's thresholds override the new model's. Tune them again.")

    comparison = None
    rows = ~np.isnan(held_out[:, 0]) & ~np.isnan(examples.labels[:, 0])
    if rows.any():
        held, old = examples.take(rows), Pipeline(config, before)
        old_scores, truth = _scores(old, held), classes(held.labels[:, 0]) == 1
        comparison = Comparison(
            _side(old, old_scores, held, truth),
            _side(after, scores[rows], held, truth),
            auc_gain(truth, old_scores[:, 0], scores[rows, 0]),
        )
    return Adaptation(training.model.with_evidence(history.evidence), comparison, notes)


def _scores(pipeline: Pipeline, examples: Examples) -> Floats:
    texts, communities = examples.texts.tolist(), examples.communities.tolist()
    assess = Assessor(pipeline.model, pipeline.config.input.markup).assess
    batches = [slice(start, start + BATCH) for start in range(0, len(texts), BATCH)]
    return np.concatenate(
        [assess(texts[rows], communities[rows]).scores.values for rows in batches]
    )


def _flagged(pipeline: Pipeline, scores: Floats, examples: Examples) -> Bools:
    scopes = pipeline.policy.scope_numbers(examples.communities.tolist())
    flag_at = level_table(pipeline.policy.scopes, pipeline.model.labels)[0, scopes]
    return np.asarray((scores >= flag_at).any(axis=1))


def _side(pipeline: Pipeline, scores: Floats, examples: Examples, truth: Bools) -> Side:
    flagged = _flagged(pipeline, scores, examples)
    threshold = pipeline.policy.thresholds()["toxic"].review
    return Side(threshold, float(flagged.mean()), score_quality(truth, scores[:, 0], flagged))
