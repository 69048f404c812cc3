"""Everything that applies to one community's comments, with the config's layers merged."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from features.phrases import Phrases
from models.labels import Threshold
from worker.config.base import ConfigError, Section
from worker.config.policy import CLEAN_BELOW, PolicyConfig, ThresholdConfig
from worker.messages.verdicts import ACTIONS, Reason
from worker.rules.thresholds import NEVER, levels, resolve_thresholds


@dataclass(frozen=True)
class Rules:
    thresholds: dict[str, Threshold]
    phrases: Phrases
    blocked_action: int
    repeat_strikes: int
    repeat_review: float
    """`NEVER` unless the rule for repeat offenders is on."""

    @classmethod
    def merge(cls, defaults: Mapping[str, Threshold], layers: Sequence[PolicyConfig]) -> Self:
        """Raises `ConfigError` for a threshold on a score that the model does not give."""
        for layer in layers:
            for label, threshold in layer.thresholds:
                if label not in defaults and threshold != ThresholdConfig():
                    given = ", ".join(defaults)
                    raise ConfigError(
                        f"thresholds.{label} is set, but the model gives only {given}"
                    )
        thresholds = resolve_thresholds(defaults, [layer.thresholds for layer in layers])
        phrases = [layer.phrases for layer in layers]
        repeat = [layer.repeat_offenders for layer in layers]
        usual_review, _ = levels(thresholds["toxic"])
        repeat_review = _last_set(repeat, "review") or max(usual_review / 2, CLEAN_BELOW)
        return cls(
            thresholds=thresholds,
            phrases=Phrases(
                allowed=tuple(sorted({phrase for part in phrases for phrase in part.allowed})),
                blocked=tuple(sorted({phrase for part in phrases for phrase in part.blocked})),
            ),
            blocked_action=ACTIONS.index(_last_set(phrases, "blocked_action")),
            repeat_strikes=_last_set(repeat, "strikes"),
            repeat_review=repeat_review if _last_set(repeat, "enabled") else NEVER,
        )

    def history_reasons(self, score: float, chance: float, strikes: int) -> list[Reason]:
        """Why to review a comment that its text's `score` allows. `chance` has history in it."""
        reasons = []
        if strikes >= self.repeat_strikes and score >= self.repeat_review:
            level = self.repeat_review
            reasons.append(Reason("repeat_offender", "toxic", score, level, strikes=strikes))
        if chance > score and chance >= (level := levels(self.thresholds["toxic"])[0]):
            reasons.append(Reason("history_evidence", "toxic", chance, level))
        return reasons


def _last_set(layers: Sequence[Section], key: str) -> Any:
    """A key's value in the narrowest layer that sets it, else its default."""
    setting = [layer for layer in layers if key in layer.model_fields_set]
    return getattr((setting or layers)[-1], key)
