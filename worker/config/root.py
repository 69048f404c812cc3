"""The whole config."""

from collections import Counter
from collections.abc import Iterator
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from worker.config.base import Section
from worker.config.desk import DeskConfig
from worker.config.input import FieldPath, InputConfig
from worker.config.kafka import KafkaConfig
from worker.config.monitoring import MonitoringConfig
from worker.config.policy import PolicyConfig
from worker.config.redis import HistoryConfig, RedisConfig
from worker.config.rules import RuleConfig
from worker.config.serve import ServeConfig

_AnyCase = BeforeValidator(lambda value: str(value).lower())


class OutputConfig(Section):
    copy_: tuple[FieldPath, ...] = Field(default=(), alias="copy", max_length=32)


class ReviewConfig(Section):
    sample: float = Field(default=0.005, ge=0, le=1)


class LogConfig(Section):
    level: Annotated[Literal["debug", "info", "warning", "error"], _AnyCase] = "info"
    format: Annotated[Literal["auto", "json", "text"], _AnyCase] = "auto"


class Config(PolicyConfig):
    kafka: KafkaConfig = Field(default_factory=KafkaConfig)
    redis: RedisConfig = Field(default_factory=RedisConfig)
    history: HistoryConfig = Field(default_factory=HistoryConfig)
    monitoring: MonitoringConfig = Field(default_factory=MonitoringConfig)
    serve: ServeConfig = Field(default_factory=ServeConfig)
    desk: DeskConfig = Field(default_factory=DeskConfig)
    log: LogConfig = LogConfig()
    input: InputConfig = InputConfig()
    output: OutputConfig = OutputConfig()
    review: ReviewConfig = ReviewConfig()
    communities: dict[str, PolicyConfig] = Field(default={})

    @model_validator(mode="after")
    def _rules_have_their_own_names(self) -> Self:
        for own in ((), *(community.rules for community in self.communities.values())):
            for name, count in Counter(rule.name for rule in (*self.rules, *own)).items():
                if count > 1:
                    raise ValueError(f"two rules are named {name!r}")
        return self

    @property
    def all_rules(self) -> Iterator[RuleConfig]:
        return (rule for policy in (self, *self.communities.values()) for rule in policy.rules)

    def rate_limits(self, condition: Literal["author_rate", "copies"]) -> dict[int, int]:
        """For each window in seconds that a rule counts in, the highest number it compares with."""
        rates = filter(None, (getattr(rule, condition) for rule in self.all_rules))
        return {rate.seconds: rate.above for rate in sorted(rates, key=lambda rate: rate.above)}

    @property
    def record_paths(self) -> tuple[str, ...]:
        """The paths in a record that verdicts copy or that rules test."""
        tested = (path for rule in self.all_rules for path in rule.fields or ())
        return tuple(dict.fromkeys((*self.output.copy_, *tested)))
