"""The sections that turn scores into actions. Each can be set per community too."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, model_validator

from worker.config.base import Section
from worker.config.rules import RuleConfig

MAX_RULES = 10_000
CLEAN_BELOW = 0.1
"""A comment whose `toxic` score is under this is clean: no history can get it flagged."""


def _read_level(value: object) -> object:
    if value == "never":
        return value
    try:
        if 0 <= (level := float(str(value))) <= 1:
            return level
    except ValueError:
        pass
    raise ValueError('must be a score from 0 to 1, or "never"')


def _check_phrase(phrase: str) -> str:
    from features.phrases import can_match

    if not can_match(phrase):
        raise ValueError(f"{phrase!r} has nothing visible, so it could never match")
    return phrase.strip()


Level = Annotated[float | Literal["never"], BeforeValidator(_read_level)]
Phrase = Annotated[str, AfterValidator(_check_phrase)]


class ThresholdConfig(Section):
    """`None` is "not set here": the wider setting or the model's default applies."""

    review: Level | None = None
    hide: Level | None = None

    @model_validator(mode="after")
    def _review_comes_first(self) -> Self:
        match self.review, self.hide:
            case float(review), float(hide) if review > hide:
                raise ValueError("review must not be above hide")
        return self


class ThresholdsConfig(Section):
    """A model may give further scores, so the policy refuses an unknown name, not the loader."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, ThresholdConfig] = Field(init=False)

    toxic: ThresholdConfig = ThresholdConfig()
    insult: ThresholdConfig = ThresholdConfig()
    obscene: ThresholdConfig = ThresholdConfig()
    threat: ThresholdConfig = ThresholdConfig()
    identity_attack: ThresholdConfig = ThresholdConfig()
    severe_toxic: ThresholdConfig = ThresholdConfig()
    spam: ThresholdConfig = ThresholdConfig()
    self_harm: ThresholdConfig = ThresholdConfig()

    @model_validator(mode="after")
    def _people_at_risk_stay_visible(self) -> Self:
        if isinstance(self.self_harm.hide, float):
            raise ValueError("self_harm never hides a comment; set only its review")
        return self


class PhrasesConfig(Section):
    allowed: tuple[Phrase, ...] = ()
    blocked: tuple[Phrase, ...] = ()
    blocked_action: Literal["review", "hide"] = "review"


class RepeatOffendersConfig(Section):
    enabled: bool = False
    strikes: int = Field(default=3, ge=1)
    review: float | None = Field(default=None, ge=CLEAN_BELOW, le=1)


class ModelConfig(Section):
    path: Path | None = None
    """A file, or the bare name of a shipped model."""
    force: bool = False


class PolicyConfig(Section):
    """The policy of all comments, or what one community changes in it."""

    thresholds: ThresholdsConfig = ThresholdsConfig()
    phrases: PhrasesConfig = PhrasesConfig()
    repeat_offenders: RepeatOffendersConfig = RepeatOffendersConfig()
    model: ModelConfig = ModelConfig()
    rules: tuple[RuleConfig, ...] = Field(default=(), max_length=MAX_RULES)
