"""One verdict with the thresholds, rules and features behind it, for a person at a terminal."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from rich.console import Group
from rich.table import Table
from rich.text import Text

from features.errors import FlaglineError
from models.explanation import Feature, weigh
from models.labels import Threshold
from models.model import Model
from worker.inputs import Comment, Parser, Rejection
from worker.inputs.events import MAX_ID_CHARS
from worker.messages.verdicts import Reason, Verdict
from worker.output.terminal import note, printable
from worker.pipeline import Pipeline
from worker.rules.rule import Check
from worker.rules.thresholds import levels

_ACTION_STYLES = {"allow": "bold green", "review": "bold yellow", "hide": "bold red"}


class Explanation(NamedTuple):
    text: str
    verdict: Verdict
    thresholds: Mapping[str, Threshold]
    checks: Sequence[Check]
    label: str
    """The score that `features` are about."""
    features: Sequence[Feature]


def explain_text(
    pipeline: Pipeline, text: str, community: str | None, fields: dict[str, str]
) -> Explanation:
    record = {"id": 1, "text": text, "community": community}
    [comment] = Parser.flat(pipeline.config).comments([record], [0])
    if not isinstance(comment, Comment):
        raise FlaglineError(comment.detail if isinstance(comment, Rejection) else comment.reason)
    if comment.dropped:
        raise FlaglineError(f"a community's name must be text of {MAX_ID_CHARS} characters at most")
    comment.fields = fields
    verdicts = pipeline.judge([comment], None)
    [verdict], batch = verdicts.build(), verdicts.batch
    scope = pipeline.policy.scopes[batch.scopes[0]]
    label = next((reason.label for reason in verdict.reasons if reason.label), "toxic")
    features = []
    if isinstance(scope.model, Model):
        features = weigh(scope.model, batch.assessment.texts[0], community, label)
    checks = pipeline.policy.explain(batch, 0)
    if community and scope.name is None:
        note(f"The config has no table for {community!r}, so the global settings apply.")
    return Explanation(text, verdict, scope.thresholds, checks, label, features)


def describe(explanation: Explanation, top: int) -> Group:
    text, verdict, thresholds, checks, label, features = explanation
    heading = Text(verdict.action, _ACTION_STYLES[verdict.action])
    for reason in verdict.reasons:
        cause = reason.label or reason.name or reason.rule.replace("_", " ")
        if reason.phrase:
            cause += f" {reason.phrase!r}"
        heading.append(printable(f"  {cause}{' (quoted)' if reason.quoted else ''}"), "not bold")

    scores = _table("score", "", "review", "hide", "gives")
    reached = {reason.label: reason for reason in verdict.reasons if reason.rule == "threshold"}
    for name, threshold in thresholds.items():
        shown = ("never" if level is None else f"{level:g}" for level in threshold)
        score = getattr(verdict.scores, name)
        gives = _outcome(score, threshold, reached.get(name))
        scores.add_row(name, f"{score:.3f}", *shown, gives)

    rules = _table("rule", "applies", "why")
    for check in checks:
        rules.add_row(
            Text(printable(check.name)),
            "yes" if check.applied else "no",
            Text(printable(check.why)),
        )

    weights = _table("read as", "kind", f"weight in {label}")
    for name, kind, weight in features[:top]:
        weights.add_row(Text(printable(name)), kind, f"{weight:+.2f}")
    tables = [part for table in (scores, rules, weights) if table.rows for part in ("", table)]
    return Group(heading, _highlighted(text, verdict), *tables)


def _outcome(score: float, threshold: Threshold, reason: Reason | None) -> str:
    if reason is None:
        return "nothing: see the rules" if score >= levels(threshold)[0] else ""
    if reason.quoted:
        return "review (quoted)"
    return "hide" if reason.threshold == threshold.hide else "review"


def _highlighted(text: str, verdict: Verdict) -> Text:
    """With brackets too, which survive a pipe."""
    text, shown, done = printable(text), Text(), 0
    for span in verdict.spans:
        shown.append(text[done : span.start])
        shown.append(f"[{text[span.start : span.end]}]", "bold red")
        done = span.end
    return shown.append(text[done:])


def _table(*columns: str) -> Table:
    return Table(*columns, box=None, pad_edge=False, header_style="dim")
