"""The report: one HTML file that works offline. All text from users is escaped.

Its numbers are binned, so its size is bounded. The page computes no policy: each stop of the
slider arrives with its counts and its TOML.
"""

import base64
import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from worker.messages.verdicts import HIDE, REVIEW, Reason
from worker.offline.evaluate.coverage import Coverage, Kind
from worker.offline.evaluate.display import evaluation_tables, rule_name
from worker.offline.evaluate.outcomes import DAY, Outcomes, RuleKey
from worker.offline.evaluate.summary import Evaluation, Group
from worker.offline.tune.setting import Setting
from worker.offline.tune.sweep import ThresholdSweep
from worker.output.files import write_page
from worker.output.tables import TextTable
from worker.web import stylesheet

_ASSETS = Path(__file__).parent / "assets"
_SCRIPTS = ("uplot/uPlot.iife.min.js", "charts.js", "explorer.js")
_STYLES = ("uplot/uPlot.min.css", "report.css")
_COMMUNITIES = 20
_SCORE_BINS = 50
_TIME_BINS = 120
_TIME_STEPS = (1, 10, 60, 600, 3600, 3 * 3600, 6 * 3600, DAY, 7 * DAY)
_STOPS = [0.001, 0.002, 0.005, *(np.arange(1, 100) / 100), 0.995, 0.998, 0.999, 0.9999]


def write_report(
    path: Path,
    outcomes: Outcomes,
    evaluation: Evaluation,
    title: str,
    extra: Sequence[TextTable] = (),
) -> None:
    """One view is of all comments, with the `extra` tables. Each large community has another."""
    groups = {None: evaluation.overall} | dict([*evaluation.communities.items()][:_COMMUNITIES])
    overall = evaluation.overall.coverage or "all"
    views = [_view(outcomes.of(name), name, group, overall) for name, group in groups.items()]
    tables = {name: evaluation_tables(evaluation, name) for name in groups}
    after_summary = 2 if evaluation.communities else 1
    tables[None][after_summary:after_summary] = extra
    script = f"/* {read_assets('uplot/LICENSE')} */\n{read_assets(*_SCRIPTS)}"
    write_page(
        path,
        read_assets("report.html"),
        title=title,
        model=None if outcomes.fold_thresholds else outcomes.pipeline.model.id,
        uses_history=outcomes.pipeline.policy.uses_history,
        evaluation=evaluation,
        worst=outcomes.worst,
        tables=tables,
        describe=_describe,
        # With no "<", nothing in the data can close its script element.
        views=msgspec.json.encode(views).decode().replace("<", r"\u003c"),
        style=stylesheet() + read_assets(*_STYLES),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def read_assets(*names: str) -> str:
    return "\n".join((_ASSETS / name).read_text("utf-8") for name in names)


def _describe(reason: Reason) -> str:
    if reason.rule == "threshold":
        text = f"{reason.label} {reason.score:.3f}, threshold {reason.threshold:g}"
    else:
        text = rule_name(RuleKey.of(reason)) + (f' "{reason.phrase:.60}"' if reason.phrase else "")
    return text + ", in a quotation" * reason.quoted


def _view(outcomes: Outcomes, community: str | None, group: Group, overall: Kind) -> dict[str, Any]:
    tunable = outcomes.pipeline.policy.thresholds(community)
    names = [name for name in dict.fromkeys(["toxic", *group.scores]) if name in tunable]
    return {
        "community": community,
        "comments": group.comments,
        "days": outcomes.days,
        "timeline": _timeline(outcomes),
        "scores": [
            _score_view(outcomes, group, Setting(name, "review", community), overall)
            for name in names
        ],
    }


def _score_view(
    outcomes: Outcomes, group: Group, setting: Setting, overall: Kind
) -> dict[str, Any]:
    coverage = Coverage.of(outcomes, setting.label).within(overall)
    sweep = ThresholdSweep.of(outcomes, setting, coverage, _STOPS)
    quality, tally = group.scores.get(setting.score), sweep.tally
    # Under cross-validation the scores come from several models, and no one config gives them.
    snippets = [] if outcomes.fold_thresholds else [setting.toml(it) for it in sweep.tables]
    return {
        "name": setting.score,
        "stops": sweep.thresholds.tolist(),
        "now": sweep.now,
        "review": tally.review.tolist(),
        "hide": tally.hide.tolist(),
        **{n: cell.round().astype(int).tolist() for n, cell in tally.weighted._asdict().items()},
        "precision": tally.weighted.precision.round(4).tolist(),
        "recall": None if coverage.kind == "flags" else tally.weighted.recall.round(4).tolist(),
        "coverage": coverage.kind if coverage.rows.any() else None,
        "snippets": snippets,
        "histogram": _histogram(outcomes, setting.score),
        "quality": quality and quality.as_json(),
    }


def _histogram(outcomes: Outcomes, score: str) -> dict[str, list[int]]:
    scores, labels = outcomes.score(score), outcomes.label(score)
    return {
        name: np.histogram(scores[labels == label], _SCORE_BINS, (0, 1))[0].tolist()
        for name, label in (("unlabelled", -1), ("clean", 0), ("toxic", 1))
        if label in labels
    }


def _timeline(outcomes: Outcomes) -> dict[str, Any]:
    """`times` is missing if most comments have no time."""
    times, untimed = outcomes.times, int(np.isnan(outcomes.times).sum())
    if not outcomes.period:
        return {"untimed": untimed}
    first, last = outcomes.period
    shortest = (last - first) / _TIME_BINS
    step = next((s for s in _TIME_STEPS if s >= shortest), np.ceil(shortest / DAY) * DAY)
    edges = np.arange(first // step, last // step + 2) * step
    return {
        "times": edges[:-1].tolist(),
        "step": float(step),
        "review": np.histogram(times[outcomes.actions == REVIEW], edges)[0].tolist(),
        "hide": np.histogram(times[outcomes.actions == HIDE], edges)[0].tolist(),
        "untimed": untimed,
        "strays": int(np.count_nonzero((times < edges[0]) | (times > edges[-1]))),
    }
