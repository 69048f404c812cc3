"""The templates, and how they put verdicts, times and figures into plain words."""

import math
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from urllib.parse import quote

import jinja2

from models.metrics.intervals import Estimate
from worker.desk.items import Item, Reason, Threshold, Verdict
from worker.desk.totals import DAY

_SCORES = {
    "toxic": "Toxicity",
    "severe_toxic": "Severe toxicity",
    "obscene": "Obscenity",
    "self_harm": "Self-harm",
}
_RULES = {
    "threshold": "Score threshold",
    "history_evidence": "Text and history",
}
# Not `author_url` and its like, which lead to wherever the commenter chose.
_LINK_FIELD = re.compile(r"(?!.*(author|user|avatar)).*(url|link)", re.IGNORECASE)


def score_title(name: str) -> str:
    return _SCORES.get(name) or name.replace("_", " ").capitalize()


def rule_title(rule: str) -> str:
    if rule.startswith("custom:"):
        return rule.removeprefix("custom:")
    return _RULES.get(rule) or rule.replace("_", " ").capitalize()


def explanations(verdict: Verdict) -> list[str]:
    """A sentence for each reason. A sampled comment gets one of the same kind, and a true one."""
    if verdict.reasons:
        return [_explain(reason, verdict) for reason in verdict.reasons]
    return [
        _explain(Reason("threshold", name, score, threshold.review), verdict)
        for name, score, threshold in scores(verdict)
        if threshold.review is not None
    ][:1]


def _explain(reason: Reason, verdict: Verdict) -> str:
    where = " in a quotation" if reason.quoted else ""
    scored = f"{score_title(reason.label or '')} scored {reason.score or 0:.2f}{where}."
    limit = f"{reason.threshold or 0:g}"
    match reason.rule:
        case "threshold":
            hide = verdict.thresholds.get(reason.label or "", Threshold()).hide
            return (
                f"{scored} {'Hiding' if reason.threshold == hide else 'Review'} starts at {limit}."
            )
        case "blocked_phrase":
            return f"It has the blocked phrase “{reason.phrase}”{where}."
        case "repeat_offender":
            strikes = plural(reason.strikes or 0, "strike")
            return f"{scored} For an author with {strikes}, review starts at {limit}."
        case "history_evidence":
            chance = f"{reason.score or 0:.2f}"
            return f"With the history, the chance of abuse is {chance}. Review starts at {limit}."
    return f"It meets the rule “{reason.name or rule_title(reason.rule)}”."


def scores(verdict: Verdict) -> list[tuple[str, float, Threshold]]:
    """Highest first."""
    found = [
        (name, score, verdict.thresholds.get(name, Threshold()))
        for name, score in verdict.scores.items()
        if score is not None
    ]
    return sorted(found, key=lambda row: -row[1])


def tone(score: float, threshold: Threshold) -> str:
    levels = {"hide": threshold.hide, "review": threshold.review}
    return next(
        (name for name, level in levels.items() if level is not None and score >= level), ""
    )


def pieces(item: Item, limit: int | None = None) -> Iterator[tuple[str, bool]]:
    """The text in order, and whether each piece is marked. With a limit, near the first mark."""
    text, spans = item.text or "", sorted((span.start, span.end) for span in item.verdict.spans)
    done, stop = 0, len(text)
    if limit and stop > limit:
        done = max(0, min(spans[0][0] - limit // 3, stop - limit)) if spans else 0
        stop = done + limit
    yield "…" * (done > 0), False
    for start, end in spans:
        start, end = max(start, done), min(end, stop)
        if start < end:
            yield text[done:start], False
            yield text[start:end], True
            done = end
    yield text[done:stop] + "…" * (stop < len(text)), False


def link(item: Item, template: str | None) -> str | None:
    """The comment on the platform: by `desk.comment_url`, else by a field that holds a URL."""
    fields = item.fields or {}
    if template is None:
        urls = (str(url) for path, url in fields.items() if _LINK_FIELD.fullmatch(path))
        return next((url for url in urls if re.match(r"https?://", url)), None)
    ids = {"id": item.comment_id, "author_id": item.author_id, "thread_id": item.thread_id}
    ids["community"] = item.community
    values = {path: quote(str(part), "/?#=&%") for path, part in fields.items() if part is not None}
    values |= {name: quote(part, "") for name, part in ids.items() if part is not None}
    try:
        return re.sub(r"\{([^{}]+)\}", lambda match: values[match[1]], template)
    except KeyError:
        return None


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def duration(seconds: float) -> str:
    for size, unit, least in ((DAY, "day", 2), (3600, "hour", 2), (60, "minute", 1)):
        if seconds >= size * least:
            return plural(round(seconds / size), unit)
    return plural(round(max(seconds, 0)), "second")


def moment(time: float) -> str:
    at = datetime.fromtimestamp(time, UTC)
    return f"{at.day} {at:%b %Y, %H:%M} UTC"


def short_date(day: int) -> str:
    at = datetime.fromtimestamp(day * DAY, UTC)
    return f"{at.day} {at:%b}"


def is_known(estimate: Estimate) -> bool:
    return not math.isnan(estimate.value)


TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("worker.desk.pages"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
TEMPLATES.filters |= {
    function.__name__: function
    for function in (
        *(score_title, rule_title, explanations, scores, tone, pieces, link),
        *(plural, duration, moment, short_date),
    )
} | {"number": "{:,.0f}".format, "percent": "{:.0%}".format}
TEMPLATES.tests["known"] = is_known
