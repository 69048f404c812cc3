"""The rule that flags a score at or above its threshold, and the thresholds that are in force.

A quotation can get a comment reviewed. Only the author's own words can hide it or earn a strike.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches

import numpy as np
from numpy.typing import NDArray

from models.labels import Threshold
from models.scorer import Scorer
from worker.config.base import ConfigError
from worker.config.policy import ThresholdConfig, ThresholdsConfig
from worker.messages.verdicts import HIDE, Reason
from worker.rules.rule import Batch, Check, Hit, Rule, Scope, has_letter

NEVER = math.inf

RUDENESS = ("insult", "obscene", "severe_toxic")
"""These rise with `toxic`, so a higher threshold for it turns their defaults off. Tolerance for
rudeness is no tolerance for anything else."""
AT_RISK = "self_harm"

Floats = NDArray[np.floating]


class Thresholds(Rule):
    def __init__(self, scopes: Sequence[Scope]) -> None:
        super().__init__(scopes)
        self._levels: dict[tuple[str, ...], Floats] = {}

    def apply(self, batch: Batch) -> Iterator[Hit]:
        seen, own = batch.assessment.scores, batch.assessment.own_scores
        if seen.names not in self._levels:
            self._levels[seen.names] = level_table(self.scopes, seen.names)
        review_at, hide_at = self._levels[seen.names]
        scopes = batch.scopes if len(self.scopes) > 1 else 0
        actions = score_actions(
            seen.values, own.values, review_at[scopes], hide_at[scopes], seen.names
        )
        rows, columns = cells = actions.nonzero()
        if not len(rows):
            return
        places = batch.scopes[rows], columns
        quoted = own.values[cells] < review_at[places]
        found = zip(
            rows.tolist(),
            actions[cells].tolist(),
            map(seen.names.__getitem__, columns.tolist()),
            np.where(quoted, seen.values[cells], own.values[cells]).tolist(),
            np.where(actions[cells] == HIDE, hide_at[places], review_at[places]).tolist(),
            quoted.tolist(),
            (~quoted & ~_at_risk(own.values[rows], review_at[places[0]], seen.names)).tolist(),
            strict=True,
        )
        for row, action, label, score, level, is_quoted, strike in found:
            if has_letter(batch.comments[row].text):
                reason = Reason("threshold", label, score, level, quoted=is_quoted)
                yield Hit(row, action, reason, strike=strike, cause=label)

    def explain(self, batch: Batch, row: int) -> Iterator[Check]:
        if not has_letter(batch.comments[row].text):
            yield Check("thresholds", False, "no score flags a text without letters")

    def settings(self, scope: Scope) -> Mapping[str, object]:
        return {"thresholds": scope.thresholds}


def score_actions(
    seen: Floats, own: Floats, review_at: Floats, hide_at: Floats, names: Sequence[str]
) -> NDArray[np.int8]:
    """The action that each score gives. `own` are the scores without quotations."""
    hides = (own >= hide_at) & ~_at_risk(own, review_at, names)[..., None]
    return np.add(seen >= review_at, hides, dtype=np.int8)


def _at_risk(own: Floats, review_at: Floats, names: Sequence[str]) -> NDArray[np.bool_]:
    """People in despair use harsh words, so no score hides them or counts against them."""
    if AT_RISK not in names:
        return np.zeros(own.shape[:-1], np.bool_)
    column = names.index(AT_RISK)
    return np.asarray(own[..., column] >= review_at[..., column])


def level_table(scopes: Sequence[Scope], names: Sequence[str]) -> Floats:
    """The lowest scores that flag, and those that hide, each by scope and score."""
    off = Threshold(None, None)
    table = [[levels(scope.thresholds.get(name, off)) for name in names] for scope in scopes]
    return np.array(table).transpose(2, 0, 1).copy()


def in_force(model: Scorer, layers: Sequence[ThresholdsConfig]) -> dict[str, Threshold]:
    """Raises `ConfigError` for a threshold on a score that the model does not give."""
    for label, threshold in layers[-1]:
        if label not in model.labels and threshold != ThresholdConfig():
            hint = "".join(
                f"; did you mean {n}?" for n in get_close_matches(label, model.labels, 1)
            )
            given = ", ".join(model.labels)
            raise ConfigError(f"thresholds.{label} is set, but the model gives only {given}{hint}")
    return resolve_thresholds({label: model.thresholds[label] for label in model.labels}, layers)


def resolve_thresholds(
    defaults: Mapping[str, Threshold], layers: Sequence[ThresholdsConfig]
) -> dict[str, Threshold]:
    """The defaults under each layer in turn: the global one, then a community's.

    Raising `toxic` would do little if an insult were still flagged at its default. A higher
    `review` therefore turns off the defaults for `RUDENESS`, and a higher `hide` turns off every
    default `hide`. Whatever the config sets for a score stays.
    """
    base_review, base_hide = levels(defaults["toxic"])
    review, hide = _layered("toxic", base_review, base_hide, layers)
    review_raised = review > base_review
    hide_raised = hide > base_hide or _sets_hide_never(layers)
    resolved = {"toxic": _threshold(review, hide)}
    for label, default in defaults.items():
        if label != "toxic":
            own_review, own_hide = levels(default)
            if review_raised and label in RUDENESS:
                own_review = NEVER
            if hide_raised or (review_raised and label in RUDENESS):
                own_hide = NEVER
            own_review, own_hide = _layered(label, own_review, own_hide, layers)
            resolved[label] = _threshold(own_review, NEVER if label == AT_RISK else own_hide)
    return resolved


def levels(threshold: Threshold) -> tuple[float, float]:
    """The lowest scores that flag and that hide, as numbers to compare with."""
    review, hide = (NEVER if level is None else level for level in threshold)
    return min(review, hide), hide


def _layered(
    label: str, review: float, hide: float, layers: Sequence[ThresholdsConfig]
) -> tuple[float, float]:
    """Where a layer sets one level past the other, the other moves with it."""
    for layer in layers:
        change = getattr(layer, label, ThresholdConfig())
        if change.review is not None:
            review = NEVER if change.review == "never" else change.review
            hide = max(hide, review)
        if change.hide is not None:
            hide = NEVER if change.hide == "never" else change.hide
            review = min(review, hide)
    return review, hide


def _sets_hide_never(layers: Sequence[ThresholdsConfig]) -> bool:
    settings = [layer.toxic.hide for layer in layers if layer.toxic.hide is not None]
    return settings[-1:] == ["never"]


def _threshold(review: float, hide: float) -> Threshold:
    return Threshold(*(None if level == NEVER else level for level in (review, hide)))
