"""Fills the template, with every script and style inline. All text from users is escaped."""

import base64
import hashlib
from collections.abc import Sequence
from pathlib import Path

import msgspec

from worker.offline.evaluate.display import evaluation_tables
from worker.offline.evaluate.outcomes import Outcomes
from worker.offline.evaluate.summary import Evaluation
from worker.offline.report.views import views
from worker.output.files import write_page
from worker.output.tables import Table

_ASSETS = Path(__file__).parent / "assets"
_SCRIPTS = ("uplot/uPlot.iife.min.js", "charts.js", "explorer.js")
_STYLES = ("uplot/uPlot.min.css", "report.css")


def write_report(
    path: Path, outcomes: Outcomes, evaluation: Evaluation, title: str, extra: Sequence[Table] = ()
) -> None:
    """The file's size does not grow with the number of comments. `extra` tables come first."""
    script = f"/* {read_assets('uplot/LICENSE')} */\n{read_assets(*_SCRIPTS)}"
    write_page(
        path,
        read_assets("report.html"),
        title=title,
        model=None if outcomes.fold_thresholds else outcomes.pipeline.model.id,
        uses_history=outcomes.pipeline.policy.uses_history,
        evaluation=evaluation,
        exhibits=outcomes.exhibits,
        tables=[*extra, *evaluation_tables(evaluation)],
        # With no "<", nothing in the data can close its script element.
        views=msgspec.json.encode(views(outcomes, evaluation)).decode().replace("<", r"\u003c"),
        style=read_assets(*_STYLES),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def read_assets(*names: str) -> str:
    return "\n".join((_ASSETS / name).read_text("utf-8") for name in names)
