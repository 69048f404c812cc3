"""A comparison as one HTML file that works offline, with no script."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from models.papers.study.comparison import COMPARED, Result
from worker.offline.compare.display import comparison_tables, gain
from worker.offline.evaluate.display import FIGURE_NAMES
from worker.offline.report.page import read_assets
from worker.output.files import write_page


class _Bar(NamedTuple):
    """Places are percentages of a chart's width, with no difference at 50."""

    name: str
    against: str
    caption: str
    value: float
    low: float
    high: float


def write_report(path: Path, results: Sequence[Result], folds: int, title: str) -> None:
    write_page(
        path,
        read_assets("comparison.html"),
        title=title,
        charts={FIGURE_NAMES[figure]: _bars(results, figure) for figure in COMPARED},
        tables=comparison_tables(results, folds),
        style=read_assets("report.css"),
    )


def _bars(results: Sequence[Result], figure: str) -> list[_Bar]:
    gains = [(r.name, r.against, r.gains[figure]) for r in results if r.against]
    gains = [row for row in gains if not math.isnan(row[-1].value)]
    reach = max((abs(end) for *_, estimate in gains for end in estimate), default=0) or 1
    return [
        _Bar(name, against, gain(estimate), *(round(50 + 48 * end / reach, 1) for end in estimate))
        for name, against, estimate in gains
    ]
