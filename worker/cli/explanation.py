"""A verdict and the features behind it, for a person at a terminal."""

from collections.abc import Mapping, Sequence

from rich.console import Group
from rich.table import Table
from rich.text import Text

from models.labels import Threshold
from models.linear.explanation import Feature
from worker.messages.verdicts import Verdict
from worker.output.terminal import printable

_ACTION_STYLES = {"allow": "bold green", "review": "bold yellow", "hide": "bold red"}


def describe(
    text: str,
    verdict: Verdict,
    thresholds: Mapping[str, Threshold],
    label: str,
    features: Sequence[Feature],
) -> Group:
    heading = Text(verdict.action, _ACTION_STYLES[verdict.action])
    for reason in verdict.reasons:
        cause = reason.label or f"blocked phrase {reason.phrase!r}"
        heading.append(printable(f"  {cause}{' (quoted)' if reason.quoted else ''}"), "not bold")

    scores = _table("score", "", "review", "hide")
    for name, threshold in thresholds.items():
        levels = ("never" if level is None else f"{level:g}" for level in threshold)
        scores.add_row(name, f"{getattr(verdict.scores, name):.3f}", *levels)

    weights = _table("read as", "kind", f"weight in {label}")
    for name, kind, weight in features:
        weights.add_row(Text(printable(name)), kind, f"{weight:+.2f}")
    return Group(heading, _highlighted(text, verdict), "", scores, "", weights)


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
