"""The report: one HTML file that works offline. All text from users is escaped."""

import base64
import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from models.metrics.confusion import Bools
from worker.messages.verdicts import HIDE, REVIEW
from worker.offline.evaluate.display import evaluation_tables
from worker.offline.evaluate.outcomes import DAY, Outcomes
from worker.offline.evaluate.summary import Evaluation, Group
from worker.offline.tune.setting import Setting
from worker.offline.tune.sweep import ThresholdSweep
from worker.output.files import write_page
from worker.output.tables import TextTable

_COMMUNITIES = 20
_SCORE_BINS = 50
_TIME_BINS = 120
_TIME_STEPS = (1, 10, 60, 600, 3600, 3 * 3600, 6 * 3600, DAY, 7 * DAY)
_STOPS = [0.001, 0.002, 0.005, *(np.arange(1, 100) / 100), 0.995, 0.998, 0.999, 0.9999]


def views(outcomes: Outcomes, evaluation: Evaluation) -> list[dict[str, Any]]:
    """One for all comments, then one for each of the largest communities."""
    communities = list(evaluation.communities.items())[:_COMMUNITIES]
    return [
        {
            "community": community,
            "comments": group.comments,
            "days": outcomes.days,
            "timeline": _timeline(outcomes, outcomes.rows_of(community)),
            "scores": [
                _score_view(outcomes, group, Setting(name, "review", community))
                for name in dict.fromkeys(["toxic", *group.scores])
            ],
        }
        for community, group in [(None, evaluation.overall), *communities]
    ]


def _score_view(outcomes: Outcomes, group: Group, setting: Setting) -> dict[str, Any]:
    sweep = ThresholdSweep.of(outcomes, setting, _STOPS)
    quality = group.scores.get(setting.score)
    review, hide, counts = sweep.tally
    # Under cross-validation the scores come from several models, and no one config gives them.
    snippets = [] if outcomes.fold_thresholds else [setting.toml(table) for table in sweep.tables]
    return {
        "name": setting.score,
        "stops": sweep.thresholds.tolist(),
        "now": sweep.now,
        "review": review.tolist(),
        "hide": hide.tolist(),
        **{name: cell.astype(int).tolist() for name, cell in counts._asdict().items()},
        "precision": counts.precision.round(5).tolist(),
        "recall": counts.recall.round(5).tolist(),
        "flags_only": outcomes.labels_follow_flags(setting.community, setting.score),
        "snippets": snippets,
        "histogram": _histogram(outcomes, setting),
        "quality": quality and quality.as_json(),
    }


def _histogram(outcomes: Outcomes, setting: Setting) -> dict[str, list[int]]:
    rows, column = outcomes.rows_of(setting.community), outcomes.names.index(setting.score)
    scores, labels = outcomes.scores[rows, column], outcomes.labels[rows, column]
    return {
        name: np.histogram(scores[labels == label], _SCORE_BINS, (0, 1))[0].tolist()
        for name, label in (("unlabelled", -1), ("clean", 0), ("toxic", 1))
        if label in labels
    }


def _timeline(outcomes: Outcomes, rows: Bools) -> dict[str, Any] | None:
    if not (period := outcomes.period):
        return None
    first, last = period
    shortest = (last - first) / _TIME_BINS
    step = next((s for s in _TIME_STEPS if s >= shortest), np.ceil(shortest / DAY) * DAY)
    edges = np.arange(first // step, last // step + 2) * step
    times, actions = outcomes.times[rows], outcomes.actions[rows]
    return {
        "times": edges[:-1].tolist(),
        "step": float(step),
        "review": np.histogram(times[actions == REVIEW], edges)[0].tolist(),
        "hide": np.histogram(times[actions == HIDE], edges)[0].tolist(),
    }


_ASSETS = Path(__file__).parent / "assets"
_SCRIPTS = ("uplot/uPlot.iife.min.js", "charts.js", "explorer.js")
_STYLES = ("uplot/uPlot.min.css", "report.css")


def write_report(
    path: Path,
    outcomes: Outcomes,
    evaluation: Evaluation,
    title: str,
    extra: Sequence[TextTable] = (),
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
        mistakes=outcomes.mistakes,
        tables=[*extra, *evaluation_tables(evaluation)],
        # With no "<", nothing in the data can close its script element.
        views=msgspec.json.encode(views(outcomes, evaluation)).decode().replace("<", r"\u003c"),
        style=read_assets(*_STYLES),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def read_assets(*names: str) -> str:
    return "\n".join((_ASSETS / name).read_text("utf-8") for name in names)
