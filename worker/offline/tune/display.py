"""A tuning as JSON, or as TOML with the trade-off and the expected figures in comments."""

import math
from typing import Any

import numpy as np

from worker.offline.tune.search import Choice, Tuning
from worker.output.tables import UNKNOWN, TextTable, decimal, level, percent, render, with_interval
from worker.rules.thresholds import NEVER

_SHOWN_THRESHOLDS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
_FIGURES = {
    "precision": "Precision",
    "recall": "Recall",
    "false_flag_rate": "False-flag rate",
    "f1": "F1",
    "kappa": "Kappa",
}


def as_toml(tuning: Tuning) -> str:
    """All of it can be pasted into a config."""
    tables = [_trade_off(tuning)]
    if tuning.choice:
        tables.append(_expected(tuning, tuning.choice))
    return render(tables, prefix="# ") + "\n" + (_snippet(tuning) or "")


def as_json(tuning: Tuning) -> dict[str, Any]:
    result: dict[str, Any] = {
        "goal": {"figure": tuning.goal.figure, "target": tuning.goal.target},
        "score": tuning.setting.score,
        "action": tuning.setting.action,
        "community": tuning.setting.community,
        "comments": tuning.comments,
        "labelled": int(tuning.now.tally.labelled.total),
        "labels_cover": tuning.coverage.kind if tuning.coverage.rows.any() else None,
        "days": tuning.days,
        "threshold": None,
    }
    if tuning.choice:
        forecasts = tuning.forecasts(tuning.choice)
        intervals = {name: forecasts[name][1:] for name in (*_FIGURES, "reviews_per_day")}
        result |= _figures(tuning, tuning.choice) | {"intervals": intervals}
    return result | {
        "toml": _snippet(tuning),
        "enough_labels": tuning.enough_labels,
        "notes": tuning.notes,
        "now": _figures(tuning, tuning.now),
        "trade_off": [_figures(tuning, choice) for choice in _shown(tuning)],
    }


def _snippet(tuning: Tuning) -> str | None:
    return tuning.setting.toml(tuning.sweep.tables[tuning.choice.step]) if tuning.choice else None


def _shown(tuning: Tuning) -> list[Choice]:
    steps = np.searchsorted(tuning.sweep.thresholds, _SHOWN_THRESHOLDS)
    choices = [Choice(int(step), tuning.sweep.tally.at(step)) for step in steps]
    by_step = {choice.step: choice for choice in (*choices, tuning.now, tuning.choice) if choice}
    return [by_step[step] for step in sorted(by_step)]


def _figures(tuning: Tuning, choice: Choice) -> dict[str, Any]:
    review, hide = choice.tally.review, choice.tally.hide
    threshold = float(tuning.sweep.thresholds[choice.step])
    return {
        "threshold": None if threshold == NEVER else threshold,
        "flagged": int(review + hide),
        "review": int(review),
        "hide": int(hide),
        "reviews_per_day": float(review / tuning.days),
        "right_flags": int(choice.tally.labelled.caught),
        **{
            name: float(choice.tally.weighted.figure(name))
            if tuning.knows(name, choice.step)
            else math.nan
            for name in _FIGURES
        },
    }


def _trade_off(tuning: Tuning) -> TextTable:
    setting, labelled = tuning.setting, tuning.now.tally.labelled.total
    marks = {tuning.now.step: "now"} | ({tuning.choice.step: "chosen"} if tuning.choice else {})
    rows = []
    for choice in _shown(tuning):
        figures = _figures(tuning, choice)
        row = {
            "": marks.get(choice.step, ""),
            "Threshold": level(figures["threshold"]),
            "Review": f"{figures['review']:,}",
            "Hide": f"{figures['hide']:,}",
        }
        if not math.isnan(tuning.days):
            row["Per day"] = f"{figures['reviews_per_day']:,.1f}"
        if labelled and tuning.flags_only:
            is_known = tuning.knows("precision", choice.step)
            row["Precision"] = decimal(figures["precision"]) if is_known else UNKNOWN
            row["Right flags"] = f"{figures['right_flags']:,}" if is_known else UNKNOWN
            row["Recall"] = UNKNOWN
        elif labelled:
            shown = dict.fromkeys(["precision", "recall", "false_flag_rate", tuning.goal.figure])
            row |= {_FIGURES[name]: decimal(figures[name]) for name in shown if name in _FIGURES}
        rows.append(row)
    place = "all communities" if setting.community is None else setting.community
    title = (
        f"The {setting.action} threshold of {setting.score} in {place}: "
        f"{tuning.comments:,} comments, {labelled:,.0f} labelled"
    )
    return TextTable.of(title, rows)


def _expected(tuning: Tuning, choice: Choice) -> TextTable:
    forecasts, now = tuning.forecasts(choice), _figures(tuning, tuning.now)
    flagged = _figures(tuning, choice)["flagged"]
    rows = [("Flagged", *(percent(n / tuning.comments) for n in (now["flagged"], flagged)))]
    if not math.isnan(tuning.days):
        expected = "{:,.1f} ({:,.1f} to {:,.1f})".format(*forecasts["reviews_per_day"])
        rows.append(("Reviews a day", f"{now['reviews_per_day']:,.1f}", expected))
    if choice.tally.labelled.total:
        rows += [
            (title, decimal(now[name]), with_interval(forecasts[name]))
            for name, title in _FIGURES.items()
            if tuning.knows(name, choice.step)
        ]
    caption = "In brackets: where as many new comments will land, 19 times in 20."
    return TextTable(f"For {tuning.goal}", ("", "Now", "With this table"), rows, caption)
