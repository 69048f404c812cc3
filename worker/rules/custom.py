"""The operator's own `[[rules]]`. One applies when all of its conditions hold."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from textwrap import shorten

from worker.config.base import ConfigError
from worker.config.rules import RuleConfig
from worker.messages.verdicts import ACTIONS, ALLOW, REVIEW, Reason
from worker.rules.conditions import Facts, Met, conditions_of
from worker.rules.rule import Batch, Check, Hit, Rule, Scope

_SHOWN_CHARS = 80


class _CustomRule:
    def __init__(self, config: RuleConfig, scope: int) -> None:
        self.config, self.scope = config, scope
        self.conditions = conditions_of(config)
        self._action = ACTIONS.index(config.action)
        self._strike = config.strike and not (config.needs_history or config.finds_people_at_risk)
        high = [name for name, wanted in (config.scores or {}).items() if wanted.above is not None]
        self._cause = high[0] if high else None

    def written(self, key: str) -> str:
        """A condition with what it asks for."""
        wanted = json.dumps(
            self.config.model_dump(mode="json", exclude_none=True)[key], ensure_ascii=False
        )
        return f"{key} = {shorten(wanted, _SHOWN_CHARS)}"

    def hits(self, facts: Facts, rows: Collection[int]) -> Iterator[Hit]:
        steps: list[Met] = []
        for condition in self.conditions.values():
            if not (rows := (met := condition(facts, rows))):
                return
            steps.append(met)
        for row in rows:
            spans = [span for met in steps for span in met[row]]
            quoted = bool(spans) and facts.assessment.is_quoted(row, spans)
            reason = Reason("custom", name=self.config.name, quoted=quoted)
            if self._action != ALLOW:
                action, strike = (REVIEW, False) if quoted else (self._action, self._strike)
                yield Hit(row, action, reason, strike=strike, spans=spans, cause=self._cause)
            elif not quoted:
                yield Hit(row, ALLOW, reason)


class CustomRules(Rule):
    """Those that need only the comment."""

    def __init__(self, scopes: Sequence[Scope]) -> None:
        super().__init__(scopes)
        self._rules = [
            _CustomRule(_checked(config, scope), number)
            for number, scope in enumerate(scopes)
            for config in scope.layers[-1].rules
            if config.needs_history == self.uses_history
        ]
        self._patterns = None
        if patterns := [rule.config.pattern for rule in self._rules if rule.config.pattern]:
            from features.patterns import PatternSet

            self._patterns = PatternSet(patterns)

    @property
    def enabled(self) -> bool:
        return bool(self._rules)

    def apply(self, batch: Batch) -> Iterator[Hit]:
        facts = Facts(batch, self._patterns)
        rows: dict[int, Collection[int]] = {0: range(len(batch.comments))}
        if len(self.scopes) > 1:
            rows = _rows_by_scope(batch) | rows
        matched = facts.pattern_rows
        for rule in self._rules:
            if rule.scope in rows and (not rule.config.pattern or rule.config.pattern in matched):
                yield from rule.hits(facts, rows[rule.scope])

    def explain(self, batch: Batch, row: int) -> Iterator[Check]:
        facts = Facts(batch, self._patterns)
        for rule in self._rules:
            if rule.scope not in (0, batch.scopes[row]):
                continue
            if self.uses_history and batch.histories is None:
                yield Check(rule.config.name, False, "it needs history, and there is none here")
            elif unmet := [
                key for key, holds in rule.conditions.items() if not holds(facts, [row])
            ]:
                yield Check(
                    rule.config.name, False, f"not met: {', '.join(map(rule.written, unmet))}"
                )
            else:
                why = f"met: {', '.join(rule.conditions)}; gives {rule.config.action}"
                yield Check(rule.config.name, True, why)

    def settings(self, scope: Scope) -> Mapping[str, object]:
        own = [rule.model_dump(exclude_defaults=True) for rule in scope.layers[-1].rules]
        return {"rules": own} if own and not self.uses_history else {}


class CustomHistoryRules(CustomRules):
    """Those that need history."""

    uses_history = True


def _checked(rule: RuleConfig, scope: Scope) -> RuleConfig:
    if unknown := [name for name in rule.scores or () if name not in scope.model.labels]:
        raise ConfigError(
            f"the rule {rule.name!r} needs the score {unknown[0]}, but the model gives only "
            + ", ".join(scope.model.labels)
        )
    return rule


def _rows_by_scope(batch: Batch) -> dict[int, Collection[int]]:
    rows: dict[int, dict[int, None]] = defaultdict(dict)
    for row, scope in enumerate(batch.scopes.tolist()):
        rows[scope][row] = None
    return dict(rows)
