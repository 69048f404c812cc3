"""The scores that a model can give, and the thresholds that turn one into an action."""

from typing import NamedTuple

LABELS = (
    "toxic",
    "insult",
    "obscene",
    "threat",
    "identity_attack",
    "severe_toxic",
    "spam",
    "self_harm",
)
"""The scores of the shipped models. `train --score` adds others."""
ABUSE = LABELS[: LABELS.index("spam")]
"""`toxic` and its kinds."""
SCORE_NAME = "[a-z][a-z0-9_]{0,39}"
MOST_SCORES = 32
SHIPPED = ("default", "deep")
"""The names of the models that come with Flagline."""


class Threshold(NamedTuple):
    """The scores at or above which a comment is reviewed or hidden; `None` is never."""

    review: float | None
    hide: float | None
