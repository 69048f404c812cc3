"""The conditions of `[[rules]]`: each takes some rows of a batch, and keeps those that meet it."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from features.links import Link, is_within
from features.markup.rendered import Span
from worker.config.rules import Range, RuleConfig, Values
from worker.history.ledger import NO_HISTORY, Histories
from worker.inputs.values import spelled
from worker.rules.rule import Batch, has_letter

if TYPE_CHECKING:
    from features.patterns import PatternSet

Met = Mapping[int, Sequence[Span]]
"""The rows that meet a condition, each with the text that met it, as received."""
Condition = Callable[["Facts", Collection[int]], Met]


class Facts:
    """A batch, with what several rules may ask of it."""

    def __init__(self, batch: Batch, patterns: "PatternSet | None") -> None:
        self.batch, self.assessment = batch, batch.assessment
        self._patterns = patterns

    @cached_property
    def pattern_rows(self) -> Mapping[str, list[int]]:
        return self._patterns.search(self.assessment.visible) if self._patterns else {}

    @property
    def histories(self) -> Histories:
        assert self.batch.histories is not None
        return self.batch.histories


def conditions_of(rule: RuleConfig) -> dict[str, Condition]:
    return {key: _BUILDERS[key](getattr(rule, key), rule) for key in rule.conditions}


def _pattern(pattern: str, _: RuleConfig) -> Condition:
    from features.patterns import pattern_spans

    def condition(facts: Facts, rows: Collection[int]) -> Met:
        text = facts.assessment
        return {
            row: text.in_source(row, pattern_spans(pattern, text.visible[row]))
            for row in facts.pattern_rows.get(pattern, ())
            if row in rows
        }

    return condition


def _scores(ranges: Mapping[str, Range], rule: RuleConfig) -> Condition:
    def condition(facts: Facts, rows: Collection[int]) -> Met:
        scores = facts.assessment.own_scores
        met = _where(np.all([r.holds(scores[name]) for name, r in ranges.items()], axis=0), rows)
        if rule.action == "allow":
            return met
        return {row: () for row in met if has_letter(facts.batch.comments[row].text)}

    return condition


def _count(of: Callable[[Histories], NDArray[np.int64]], wanted: Range) -> Condition:
    """A comment without that author or thread has no count, not a count of 0."""

    def condition(facts: Facts, rows: Collection[int]) -> Met:
        counts = of(facts.histories)
        return _where((counts != NO_HISTORY) & wanted.holds(counts), rows)

    return condition


def _fields(wanted: Mapping[str, Range | Values], _: RuleConfig) -> Condition:
    tests = {path: _value_test(values) for path, values in wanted.items()}

    def condition(facts: Facts, rows: Collection[int]) -> Met:
        comments = facts.batch.comments
        for path, test in tests.items():
            rows = [
                row
                for row in rows
                if (fields := comments[row].fields)
                and (value := fields.get(path)) is not None
                and (any(map(test, value)) if type(value) is list else test(value))
            ]
        return dict.fromkeys(rows, ())

    return condition


def _value_test(wanted: Range | Values) -> Callable[[Any], bool]:
    if not isinstance(wanted, Range):
        values = frozenset(map(spelled, wanted))
        return lambda value: spelled(value) in values

    def in_range(value: Any) -> bool:
        with suppress(TypeError, ValueError, OverflowError):
            return bool(wanted.holds(float(value)))
        return False

    return in_range


def _links(wanted: Range, _: RuleConfig) -> Condition:
    def condition(facts: Facts, rows: Collection[int]) -> Met:
        found = _marked_links(facts, rows, lambda link: bool(link.host) and not link.doubtful)
        candidates = rows if wanted.holds(0) else found
        return {row: spans for row in candidates if wanted.holds(len(spans := found.get(row, ())))}

    return condition


def _domains(names: Iterable[str], _: RuleConfig) -> Condition:
    domains = frozenset(names)
    return lambda facts, rows: _marked_links(facts, rows, lambda to: is_within(to.host, domains))


def _domains_except(names: Iterable[str], _: RuleConfig) -> Condition:
    domains = frozenset(names)

    def leads_elsewhere(link: Link) -> bool:
        return bool(link.host) and not (link.doubtful or is_within(link.host, domains))

    return lambda facts, rows: _marked_links(facts, rows, leads_elsewhere)


def _marked_links(facts: Facts, rows: Collection[int], counts: Callable[[Link], bool]) -> Met:
    return {
        row: spans
        for row, links in facts.assessment.links.items()
        if row in rows and (spans := [(link.start, link.end) for link in links if counts(link)])
    }


def _languages(codes: Collection[str], *, among: bool) -> Condition:
    """A text that is too short to tell meets neither condition."""

    def condition(facts: Facts, rows: Collection[int]) -> Met:
        found = zip(rows, facts.assessment.languages(list(rows)), strict=True)
        return {row: () for row, code in found if code and (code in codes) == among}

    return condition


def _personal_data(kinds: Collection[str], rule: RuleConfig) -> Condition:
    from features import personal_data

    finders = [find for kind, find in personal_data.FINDERS.items() if kind in kinds]
    if "phone" in kinds:
        regions = personal_data.USUAL_REGIONS if rule.phone_regions is None else rule.phone_regions
        finders.append(lambda text: personal_data.phones(text, regions))

    def condition(facts: Facts, rows: Collection[int]) -> Met:
        met = (
            dict(_marked_links(facts, rows, lambda link: not link.host)) if "email" in kinds else {}
        )
        texts = facts.assessment.visible
        for row in [row for row in rows if personal_data.has_long_number(texts[row])]:
            if spans := [span for find in finders for span in find(texts[row])]:
                met[row] = [*met.get(row, ()), *facts.assessment.in_source(row, spans)]
        return met

    return condition


def _where(holds: NDArray[np.bool_], rows: Collection[int]) -> Met:
    return {row: () for row in holds.nonzero()[0].tolist() if row in rows}


_BUILDERS: dict[str, Callable[[Any, RuleConfig], Condition]] = {
    "pattern": _pattern,
    "scores": _scores,
    "author_comments": lambda wanted, _: _count(lambda h: h.authors[:, 0], wanted),
    "author_strikes": lambda wanted, _: _count(lambda h: h.authors[:, 1], wanted),
    "thread_strikes": lambda wanted, _: _count(lambda h: h.threads[:, 1], wanted),
    "author_rate": lambda r, _: _count(lambda h: h.author_rate[r.seconds], Range(above=r.above)),
    "copies": lambda r, _: _count(lambda h: h.copies[r.seconds], Range(above=r.above)),
    "fields": _fields,
    "links": _links,
    "domains": _domains,
    "domains_except": _domains_except,
    "languages": lambda codes, _: _languages(codes, among=True),
    "languages_except": lambda codes, _: _languages(codes, among=False),
    "personal_data": _personal_data,
}
