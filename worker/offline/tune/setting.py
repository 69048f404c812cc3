"""One threshold in the config: where it stands, the table that moves it, and that table as TOML."""

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import expit, logit

from models.labels import Threshold
from worker.config import Config
from worker.config.policy import PolicyConfig, ThresholdConfig, ThresholdsConfig
from worker.pipeline import Pipeline
from worker.rules.thresholds import NEVER, RUDENESS, levels, resolve_thresholds

TOGETHER = ("toxic", *RUDENESS)
"""The scores that may rise with another. Any other, such as `threat`, moves only by name."""

_BARE_KEY = re.compile(r"[A-Za-z0-9_-]+")
_NEARLY = 1e-6


@dataclass(frozen=True)
class Setting:
    score: str = "toxic"
    action: Literal["review", "hide"] = "review"
    community: str | None = None
    """Whose table it is in. `None` is the global one."""
    all_scores: bool = False
    """Whether the thresholds of `TOGETHER` rise with it, by as much in log-odds."""

    @property
    def label(self) -> str | None:
        """What a goal is measured against. For `toxic` it is whole verdicts, which is `None`."""
        return None if self.score == "toxic" else self.score

    def position(self, pipeline: Pipeline) -> float:
        """`NEVER` if it is off."""
        return self._levels(pipeline, self._table(pipeline.config)).get(self.score, NEVER)

    def table_at(self, pipeline: Pipeline, level: float) -> ThresholdsConfig:
        """The whole table, with this threshold at `level` and all else as the config has it."""
        table = self._with(self._table(pipeline.config), self.score, level)
        if self.all_scores and level > (position := self.position(pipeline)):
            rise = _log_odds(level) - _log_odds(position)
            for name, other in self._levels(pipeline, table).items():
                if name != self.score and name in TOGETHER and other != NEVER:
                    raised = round(float(expit(_log_odds(other) + rise)), 6)
                    table = self._with(table, name, max(other, raised))
        # A higher hide for toxic would turn off the other scores' default hides.
        after, kept = self.resolve(pipeline, table, self.community), {}
        for name, (_, hide) in pipeline.policy.thresholds(self.community).items():
            if name not in (self.score, *TOGETHER) and hide != after[name].hide:
                pinned = {"hide": "never" if hide is None else hide}
                kept[name] = _entry(table, name).model_copy(update=pinned)
        return table.model_copy(update=kept) if kept else table

    def set_to(self, config: Config, level: float) -> Config:
        """The config with only this one threshold changed."""
        return self.applied(config, self._with(self._table(config), self.score, level))

    def applied(self, config: Config, table: ThresholdsConfig) -> Config:
        if self.community is None:
            return config.model_copy(update={"thresholds": table})
        policy = _policy(config, self.community).model_copy(update={"thresholds": table})
        communities = {**config.communities, self.community: policy}
        return config.model_copy(update={"communities": communities})

    def resolve(
        self, pipeline: Pipeline, table: ThresholdsConfig, community: str | None
    ) -> dict[str, Threshold]:
        """What would be in force with `table`, for a community that the setting reaches."""
        config, [scope] = pipeline.config, pipeline.policy.scope_numbers([community])
        if self.community is None:
            layers = [table, _policy(config, community).thresholds]
        else:
            layers = [config.thresholds, table]
        return resolve_thresholds(pipeline.policy.scopes[scope].model.thresholds, layers)

    def toml(self, table: ThresholdsConfig) -> str:
        """Complete, so it can replace the same table in a config."""
        scope = "" if self.community is None else f"communities.{_key(self.community)}."
        lines = [f"[{scope}thresholds]"]
        for name, threshold in table:
            settings = [f"{key} = {_value(level)}" for key, level in threshold if level is not None]
            if settings:
                lines.append(f"{_key(name)} = {{ {', '.join(settings)} }}")
        return "\n".join(lines) + "\n"

    def _table(self, config: Config) -> ThresholdsConfig:
        return (config if self.community is None else _policy(config, self.community)).thresholds

    def _levels(self, pipeline: Pipeline, table: ThresholdsConfig) -> dict[str, float]:
        resolved = self.resolve(pipeline, table, self.community)
        return {name: levels(level)[self.action == "hide"] for name, level in resolved.items()}

    def _with(self, table: ThresholdsConfig, name: str, level: float) -> ThresholdsConfig:
        """The entry's other level gives way, since review can never be above hide."""
        review, hide = (NEVER if v == "never" else v for _, v in _entry(table, name))
        if self.action == "review":
            review, hide = level, hide if hide is None else max(hide, level)
        else:
            review, hide = review if review is None else min(review, level), level
        entry = ThresholdConfig(
            review="never" if review == NEVER else review, hide="never" if hide == NEVER else hide
        )
        return table.model_copy(update={name: entry})


_UNSET = PolicyConfig()


def _policy(config: Config, community: str | None) -> PolicyConfig:
    return _UNSET if community is None else config.communities.get(community, _UNSET)


def _entry(table: ThresholdsConfig, name: str) -> ThresholdConfig:
    return getattr(table, name, _UNSET.thresholds.toxic)


def _log_odds(level: float) -> float:
    return float(logit(np.clip(level, _NEARLY, 1 - _NEARLY)))


def _value(level: float | str) -> str:
    return f'"{level}"' if isinstance(level, str) else repr(level)


def _key(name: str) -> str:
    if _BARE_KEY.fullmatch(name):
        return name
    plain = (c if c.isprintable() and c not in '"\\' else f"\\U{ord(c):08X}" for c in name)
    return f'"{"".join(plain)}"'
