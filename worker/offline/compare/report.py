"""A comparison as tables, and as one HTML file that works offline with no script."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from models.metrics.intervals import Estimate
from models.papers.study.comparison import COMPARED, Result, winner
from worker.offline.evaluate.display import FIGURE_NAMES
from worker.output.files import write_page
from worker.output.tables import TextTable, decimal
from worker.web import stylesheet

_SHOWN = ("auc", "accuracy", "precision", "recall", "f1", "kappa")
_SCALE_STEP = 0.005


def comparison_tables(results: Sequence[Result], folds: int) -> list[TextTable]:
    quality = TextTable(
        f"{results[0].quality.counts.total:,.0f} comments, {folds} folds",
        ("Recipe", *(FIGURE_NAMES[name] for name in _SHOWN)),
        [[r.name, *(decimal(r.quality.figures[name].value) for name in _SHOWN)] for r in results],
        "Every setting and threshold was chosen inside each training fold.",
    )
    gains = TextTable(
        "Differences",
        ("Recipe", "Against", *(FIGURE_NAMES[name] for name in COMPARED)),
        [[r.name, r.against, *(gain(r.gains[n]) for n in COMPARED)] for r in results if r.against],
        "In brackets: paired 95% intervals. A star marks one that leaves out zero.",
    )
    costs = TextTable(
        "Size and speed",
        ("Recipe", "Features", "Training, seconds", "Comments a second"),
        [
            [r.name, f"{features:,}", f"{seconds:.2f}", f"{speed:,.0f}"]
            for r in results
            for *_, features, seconds, speed in [r.run]
        ],
        "Medians over the folds, in processor time. Scoring is that of one fold's comments.",
    )
    return [quality, gains, costs] if gains.rows else [quality, costs]


def conclusion(results: Sequence[Result]) -> str:
    """Names the winner by AUC, and says whether its lead could be chance."""
    if not (lead := winner(results)):
        return ""
    best, second, margin = lead
    found = (
        f"“{best.name}” ranks these comments best, with an AUC of "
        f"{decimal(best.quality.figures['auc'].value)}. Its lead over “{second.name}” is "
        f"{gain(margin).removesuffix(' *')}"
    )
    return found + (", which is clear." if margin.low > 0 else ", which could be chance.")


def gain(estimate: Estimate) -> str:
    value, low, high = estimate
    if math.isnan(value):
        return decimal(value)
    return f"{value:+.3f} ({low:+.3f} to {high:+.3f}){'' if low <= 0 <= high else ' *'}"


class _Bar(NamedTuple):
    """Places are percentages of a chart's width, with no difference at 50."""

    name: str
    against: str
    caption: str
    value: float
    low: float
    high: float


class _Chart(NamedTuple):
    figure: str
    reach: float
    """The difference at either end of the scale."""
    bars: list[_Bar]


def write_report(path: Path, results: Sequence[Result], folds: int, title: str) -> None:
    write_page(
        path,
        Path(__file__).with_name("comparison.html").read_text("utf-8"),
        title=title,
        conclusion=conclusion(results),
        charts=[_chart(results, figure) for figure in COMPARED],
        tables=comparison_tables(results, folds),
        style=stylesheet(),
    )


def _chart(results: Sequence[Result], figure: str) -> _Chart:
    gains = [(r.name, r.against, r.gains[figure]) for r in results if r.against]
    gains = [row for row in gains if not math.isnan(row[-1].value)]
    furthest = max((abs(end) for *_, estimate in gains for end in estimate), default=0)
    reach = (furthest // _SCALE_STEP + 1) * _SCALE_STEP
    bars = [
        _Bar(name, against, gain(estimate), *(round(50 + 50 * end / reach, 1) for end in estimate))
        for name, against, estimate in gains
    ]
    return _Chart(FIGURE_NAMES[figure], reach, bars)
