"""The thresholds in force, from the model's defaults and the config's changes to them."""

import math
from collections.abc import Mapping, Sequence

from models.labels import Threshold
from worker.config.policy import ThresholdsConfig

NEVER = math.inf

ALWAYS_REVIEWED = ("threat", "identity_attack")
"""Tolerance for rudeness is not tolerance for these, so raising `toxic` leaves their review on."""


def resolve_thresholds(
    defaults: Mapping[str, Threshold], layers: Sequence[ThresholdsConfig]
) -> dict[str, Threshold]:
    """The defaults under each layer in turn: the global one, then a community's.

    The scores rise together, so raising `toxic` would do little if an insult were still flagged
    at its default. A raised level of `toxic` therefore turns off that level of the other scores'
    defaults. Whatever the config sets for them stays.
    """
    base_review, base_hide = levels(defaults["toxic"])
    review, hide = _layered("toxic", base_review, base_hide, layers)
    review_raised = review > base_review
    hide_raised = hide > base_hide or _sets_hide_never(layers)
    resolved = {"toxic": _threshold(review, hide)}
    for label, default in defaults.items():
        if label != "toxic":
            own_review, own_hide = levels(default)
            if review_raised and label not in ALWAYS_REVIEWED:
                own_review = NEVER
            if hide_raised or (review_raised and label not in ALWAYS_REVIEWED):
                own_hide = NEVER
            resolved[label] = _threshold(*_layered(label, own_review, own_hide, layers))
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
        change = getattr(layer, label)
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
