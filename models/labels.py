"""The scores that a model can give, and the thresholds that turn one into an action."""

from typing import NamedTuple

LABELS = ("toxic", "insult", "obscene", "threat", "identity_attack", "severe_toxic")
SHIPPED = ("default", "deep")
"""The names of the models that come with Flagline."""


class Threshold(NamedTuple):
    """The scores at or above which a comment is reviewed or hidden; `None` is never."""

    review: float | None
    hide: float | None
