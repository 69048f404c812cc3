"""The policy: every rule in force, and how their hits become one action for each comment.

The rules that need only the comment come first, and they alone can give a strike. The comment
is then recorded in history, and the rules that use history are applied. The strictest action wins,
except that a hit which allows exempts the comment from all others.
"""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pkgutil import resolve_name

import msgspec
import numpy as np
from numpy.typing import NDArray

from models.labels import Threshold
from models.scorer import Scorer
from worker.assessment import Assessment
from worker.config import Config
from worker.history.ledger import Histories
from worker.inputs.events import Comment
from worker.messages.verdicts import ALLOW
from worker.rules import thresholds
from worker.rules.rule import Batch, Check, Hit, Rule, Scope

RULES = (
    "thresholds:Thresholds",
    "phrases:BlockedPhrases",
    "custom:CustomRules",
    "custom:CustomHistoryRules",
    "repeat_offenders:RepeatOffenders",
    "history_evidence:HistoryEvidence",
)
"""In the order of a verdict's reasons."""


class Policy:
    def __init__(self, config: Config, models: Mapping[str | None, Scorer]) -> None:
        """`models` has the usual one under `None`. Raises `ConfigError` if they do not fit."""
        layers = {None: [config]} | {n: [config, own] for n, own in config.communities.items()}
        self.scopes: list[Scope] = []
        for name, its in layers.items():
            model = models.get(name, models[None])
            in_force = thresholds.in_force(model, [layer.thresholds for layer in its])
            self.scopes.append(Scope(name, its, model, in_force))
        self._numbers = {scope.name: number for number, scope in enumerate(self.scopes)}
        self._all_rules: list[Rule] = [
            resolve_name(f"worker.rules.{rule}")(self.scopes) for rule in RULES
        ]
        enabled = [rule for rule in self._all_rules if rule.enabled]
        self._text_rules = [rule for rule in enabled if not rule.uses_history]
        self._history_rules = [rule for rule in enabled if rule.uses_history]
        self.uses_history = bool(self._history_rules)
        """Whether history can change an action."""
        self.id = self._content_hash(config)

    def scope(self, community: str | None = None) -> Scope:
        return self.scopes[self._numbers.get(community, 0)]

    def thresholds(self, community: str | None = None) -> Mapping[str, Threshold]:
        return self.scope(community).thresholds

    def scope_numbers(self, communities: Sequence[str | None]) -> NDArray[np.intp]:
        if len(self.scopes) == 1:
            return np.zeros(len(communities), np.intp)
        return np.array([self._numbers.get(community, 0) for community in communities], np.intp)

    def judge_text(self, comments: Sequence[Comment], assessment: Assessment) -> Batch:
        """What the comments earn by themselves."""
        batch = Batch(
            comments,
            assessment,
            scopes=self.scope_numbers(assessment.communities or [None] * len(comments)),
            actions=np.zeros(len(comments), np.int8),
            strikes=np.zeros(len(comments), np.bool_),
        )
        _add(batch, [hit for rule in self._text_rules for hit in rule.apply(batch)])
        struck = [row for row, hits in batch.hits.items() for hit in hits if hit.strike]
        batch.strikes[struck] = True
        return batch

    def judge_history(self, batch: Batch, histories: Histories) -> Batch:
        """A new batch, with what history adds. The given one can be judged again."""
        batch = replace(batch, histories=histories)
        if hits := [hit for rule in self._history_rules for hit in rule.apply(batch)]:
            batch.actions = batch.actions.copy()
            batch.hits = {row: found.copy() for row, found in batch.hits.items()}
            _add(batch, hits)
        return batch

    def explain(self, batch: Batch, row: int) -> list[Check]:
        return [check for rule in self._all_rules for check in rule.explain(batch, row)]

    def _content_hash(self, config: Config) -> str:
        """Of what is in force, so that layout, order and unrelated keys do not change it."""
        settings = {
            scope.name: {k: v for rule in self._all_rules for k, v in rule.settings(scope).items()}
            for scope in self.scopes
        }
        window = config.history.window_days if self.uses_history else None
        content = [settings.pop(None), settings, config.input.markup, window]
        return hashlib.sha256(msgspec.json.encode(content, order="sorted")).hexdigest()[:16]


def _add(batch: Batch, hits: Sequence[Hit]) -> None:
    """An exempt comment keeps only the hits that exempt it. No rule applies to a delete."""
    for hit in hits:
        if batch.comments[hit.row].deleted:
            continue
        found = batch.hits.get(hit.row)
        if not found or (hit.action == ALLOW and found[0].action != ALLOW):
            batch.hits[hit.row] = [hit]
        elif hit.action == ALLOW or found[0].action != ALLOW:
            found.append(hit)
    if batch.hits:
        strictest = [max([hit.action for hit in found]) for found in batch.hits.values()]
        batch.actions[list(batch.hits)] = strictest
