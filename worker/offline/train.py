"""A training run as an operator sees it: the new model, and what changed on held-out rows."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from models.examples import Examples
from models.labels import LABELS, Threshold
from models.metrics.confusion import Bools
from models.metrics.folds import classes
from models.metrics.intervals import Estimate, auc_gain
from models.metrics.quality import Quality, decision_quality, score_quality
from models.model import Model
from models.scorer import Scores
from models.training.fitting import Training
from worker.assessment import Assessor
from worker.config import Config
from worker.config.policy import ThresholdsConfig
from worker.history.fitting import fit_evidence
from worker.messages.verdicts import HIDE
from worker.offline.evaluate.coverage import follows_flags
from worker.offline.evaluate.display import FIGURE_NAMES
from worker.offline.evaluate.runs import BATCH, labels_of
from worker.output.tables import UNKNOWN, TextTable, level, percent, with_interval
from worker.rules.thresholds import levels, resolve_thresholds, score_actions

_SHOWN = ("auc", "average_precision", "precision", "recall", "f1", "kappa")
_NEARLY_ALL = 0.9
_INVERTED_AUC = 0.35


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
    held_out: int
    flags_only: bool
    """Allowed comments have no labels, so nobody knows how much abuse is missed."""
    before: Side
    after: Side
    gain: Estimate
    """In AUC."""

    @property
    def looks_inverted(self) -> bool:
        """Whether the earlier model gives clearly higher scores to the comments labelled clean."""
        return self.before.quality.figures["auc"].high < _INVERTED_AUC

    def as_json(self) -> dict[str, Any]:
        return {
            "held_out": self.held_out,
            "before": self.before.as_json(),
            "after": self.after.as_json(),
            "auc_gain": self.gain._asdict(),
        }

    def as_table(self) -> TextTable:
        sides = (self.before, self.after)
        rows = [
            ["Threshold", *(level(side.threshold) for side in sides)],
            ["Flagged", *(percent(side.flag_rate) for side in sides)],
            ["Hidden", *(percent(side.hide_rate) for side in sides)],
            ["Harmless comments hidden", *(f"{side.harmless_hidden:,}" for side in sides)],
        ]
        for name in _SHOWN:
            figures = [side.quality.figures[name] for side in sides]
            unknown = self.flags_only and all(math.isnan(figure.value) for figure in figures)
            shown = [UNKNOWN] * len(sides) if unknown else map(with_interval, figures)
            rows.append([FIGURE_NAMES[name], *shown])
        title = f"On {self.held_out:,} held-out comments"
        caption = f"Gain in AUC: {with_interval(self.gain)}. In brackets: 95% intervals."
        return TextTable(title, ("", "Before", "After"), rows, caption)


class Adaptation(NamedTuple):
    model: Model
    comparison: Comparison | None
    """`None` if no row with the main label was held out."""
    notes: list[str]


def review_training(
    config: Config, before: Model, training: Training, examples: Examples
) -> Adaptation:
    """Add history as evidence, and compare with `before`, on the training's held-out scores."""
    after, held_out = training.model, training.held_out
    rows = ~np.isnan(held_out["toxic"])
    scores = replace(held_out, values=held_out.values.copy())
    if not rows.all():
        scores.values[~rows] = _scores(config, after, examples.take(~rows)).values
    flagged = _actions(config, after, scores, examples) > 0
    history = fit_evidence(examples, held_out["toxic"], flagged, config.history.window_days)
    notes = [*training.notes, *filter(None, [history.note])]
    if any(p.thresholds != ThresholdsConfig() for p in (config, *config.communities.values())):
        notes.append("The config's thresholds override the new model's. Tune them again.")

    notes += _own_score_notes(held_out, examples)

    comparison = None
    rows &= ~np.isnan(examples.label("toxic"))
    if rows.any():
        held, new = examples.take(rows), replace(scores, values=scores.values[rows])
        old = _scores(config, before, held)
        flags_only = _only_flags(held, _actions(config, before, old, held) > 0, old)
        comparison = Comparison(
            held_out=len(held),
            flags_only=flags_only,
            before=_side(config, before, old, held, flags_only),
            after=_side(config, after, new, held, flags_only),
            gain=auc_gain(_truth(held), old["toxic"], new["toxic"], held.weights),
        )
    return Adaptation(training.model.with_evidence(history.evidence), comparison, notes)


def _own_score_notes(held_out: Scores, examples: Examples) -> Iterator[str]:
    for name in examples.names:
        if name not in LABELS and name in held_out.names:
            labels, values = classes(examples.label(name)), held_out[name]
            if (rows := (labels >= 0) & ~np.isnan(values)).any():
                quality = score_quality(labels[rows] == 1, values[rows], values[rows] >= 0.5)
                yield f"Held-out AUC of {name}: {with_interval(quality.figures['auc'])}."


def _only_flags(examples: Examples, flagged: Bools, scores: Scores) -> bool:
    if (examples.weights > 1).any():
        return False
    labels = classes(examples.label("toxic"))
    return bool(flagged.mean() > _NEARLY_ALL) or follows_flags(flagged, labels, scores["toxic"])


def _scores(config: Config, model: Model, examples: Examples) -> Scores:
    values = np.empty((len(examples), len(model.labels)))
    for markup in set(examples.markups):
        assess = Assessor(model, markup or config.input.markup).assess
        rows = np.flatnonzero(examples.markups == markup)
        for batch in np.split(rows, range(BATCH, len(rows), BATCH)):
            texts, communities = examples.texts[batch], examples.communities[batch]
            values[batch] = assess(texts.tolist(), communities.tolist()).scores.values
    return Scores(model.labels, values, [model.id] * len(examples))


def _thresholds(config: Config, model: Model, community: str | None) -> dict[str, Threshold]:
    """The config may name scores that only the other model, or a community's own, gives."""
    own = config.communities.get(community or "")
    layers = [config.thresholds, own.thresholds] if own else [config.thresholds]
    return resolve_thresholds(model.thresholds, layers)


def _actions(config: Config, model: Model, scores: Scores, examples: Examples) -> NDArray[np.int8]:
    """The strictest that any score earns."""
    limits = {
        community: [levels(_thresholds(config, model, community)[name]) for name in scores.names]
        for community in (None, *config.communities)
    }
    numbers = {community: number for number, community in enumerate(limits)}
    rows = [numbers.get(community, 0) for community in examples.communities]
    review_at, hide_at = np.array(list(limits.values()))[rows].transpose(2, 0, 1)
    actions = score_actions(scores.values, scores.values, review_at, hide_at, scores.names)
    return np.asarray(actions.max(axis=1))


def _side(
    config: Config, model: Model, scores: Scores, examples: Examples, flags_only: bool
) -> Side:
    actions = _actions(config, model, scores, examples)
    truth = classes(labels_of(examples).abusive) == 1
    ranking = score_quality(_truth(examples), scores["toxic"], actions > 0, examples.weights)
    verdicts = decision_quality(truth, actions > 0, examples.weights)
    quality = replace(ranking, counts=verdicts.counts, figures=ranking.figures | verdicts.figures)
    return Side(
        threshold=_thresholds(config, model, None)["toxic"].review,
        flag_rate=float(np.average(actions > 0, weights=examples.weights)),
        hide_rate=float(np.average(actions == HIDE, weights=examples.weights)),
        harmless_hidden=int(np.count_nonzero((actions == HIDE) & ~truth)),
        quality=quality.on_flags_only() if flags_only else quality,
    )


def _truth(examples: Examples) -> Bools:
    return np.asarray(classes(examples.label("toxic")) == 1)
