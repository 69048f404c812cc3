"""Why a comment is removed, and what that teaches the model."""

from collections.abc import Mapping
from typing import NamedTuple

from worker.desk.items import Verdict


class Ground(NamedTuple):
    title: str
    teaches: tuple[str, ...] = ()
    """The scores for which such a comment is a positive example."""


GROUNDS = {
    "insult": Ground("Insult", ("toxic", "insult")),
    "hate": Ground("Hate", ("toxic", "identity_attack")),
    "threat": Ground("Threat", ("toxic", "threat")),
    "obscene": Ground("Obscenity", ("toxic", "obscene")),
    "spam": Ground("Spam", ("spam",)),
    "personal_data": Ground("Personal data", ()),
    "self_harm": Ground("Self-harm", ("self_harm",)),
    "other": Ground("Other rule", ()),
}


def all_grounds(own: Mapping[str, str]) -> dict[str, Ground]:
    """With those of `desk.grounds`. A new one teaches the score of its name."""
    return GROUNDS | {
        name: Ground(title, GROUNDS[name].teaches if name in GROUNDS else (name,))
        for name, title in own.items()
    }


def score_columns(ground: str | None, grounds: Mapping[str, Ground]) -> dict[str, int | None]:
    """A decision's label for each score that it says something about. No ground is an approval.

    An approval says nothing about `self_harm`: a person at risk has broken no rule.
    """
    if ground is None:
        own = [name for name in grounds if name not in GROUNDS]
        return dict.fromkeys(["toxic", "spam", *own], 0)
    return {"toxic": None} | dict.fromkeys(grounds[ground].teaches, 1)


def automatic_ground(verdict: Verdict) -> str:
    """The gravest ground among the scores that flagged a comment."""
    labels = verdict.labels
    for name in ("threat", "hate", "insult", "obscene", "spam"):
        if GROUNDS[name].teaches[-1] in labels:
            return name
    return "insult" if labels & {"toxic", "severe_toxic"} else "other"
