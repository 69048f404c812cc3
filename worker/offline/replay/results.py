"""A replay from start to end, what it found, and what `--against` changes."""

import zipfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

import msgspec
import numpy as np

from models.progress import Progress
from models.storage import NAMED_MODELS, load_scorer
from worker.config import load_config
from worker.messages.verdicts import ACTIONS, encode_lines
from worker.offline.evaluate.display import rule_tables, verdict_figures
from worker.offline.evaluate.excerpts import shortened
from worker.offline.evaluate.outcomes import Outcomes, Recorder
from worker.offline.evaluate.summary import Evaluation, evaluate
from worker.offline.replay.session import Replay, Step, Tally
from worker.output.tables import TextTable, level, with_interval
from worker.pipeline import Pipeline

KEPT = 1000
_SHOWN = 25
_EXCERPT = 200
_SHOWN_EXCERPT = 70


class Change(msgspec.Struct):
    """`before` is under `--config`, and `after` under `--against`."""

    id: str
    version: int
    community: str | None
    before: str
    after: str
    toxic_before: float
    toxic_after: float
    label: float | None
    text: str


def load_rival(against: Path, ours: Pipeline, model_path: Path | None) -> Pipeline:
    """Our config with another model, or another config with its model, else `model_path`."""
    if str(against) in NAMED_MODELS or against.suffix == ".flagline" or zipfile.is_zipfile(against):
        return Pipeline(ours.config, load_scorer(against))
    config = load_config(against)
    return Pipeline(config, load_scorer(config.model.path or model_path))


class Changes:
    """Counts them all and keeps the first `KEPT`. `output` gets every one, as JSON Lines."""

    def __init__(self, output: IO[bytes] | None) -> None:
        self.moves = Counter[tuple[str, str]]()
        self.kept: list[Change] = []
        self._output = output

    def add(self, step: Step) -> None:
        before, after = step.verdicts
        rows = step.counted[before.actions[step.counted] != after.actions[step.counted]]
        changes = [_change(step, row) for row in rows.tolist()]
        self.moves.update((change.before, change.after) for change in changes)
        self.kept += changes[: KEPT - len(self.kept)]
        if self._output:
            self._output.write(msgspec.json.Encoder().encode_lines(changes))

    def as_json(self) -> dict[str, Any]:
        moves = {f"{before}_to_{after}": count for (before, after), count in self.moves.items()}
        return {"changed": self.moves.total(), "moves": moves, "changes": self.kept}

    def as_tables(self) -> list[TextTable]:
        total = self.moves.total()
        moves = [(*move, f"{count:,}") for move, count in self.moves.most_common()]
        tables = [TextTable(f"Actions that change: {total:,}", ("From", "To", "Comments"), moves)]
        rows = [
            (
                change.id,
                f"{change.before} ({change.toxic_before:.2f})",
                f"{change.after} ({change.toxic_after:.2f})",
                "" if change.label is None else f"{change.label:g}",
                shortened(change.text, _SHOWN_EXCERPT),
            )
            for change in self.kept[:_SHOWN]
        ]
        if rows:
            more = f"The first {_SHOWN}; --changes FILE writes them all." if total > _SHOWN else ""
            tables.append(TextTable("Which", ("Id", "From", "To", "Label", "Text"), rows, more))
        return tables


def side_by_side(ours: Evaluation, theirs: Evaluation, names: tuple[str, str]) -> TextTable:
    sides = (ours.overall, theirs.overall)
    rows = [["Threshold for toxic", *(level(side.thresholds["toxic"].review) for side in sides)]]
    for count in ("flagged", "review", "hide"):
        rows.append([count.capitalize(), *(f"{getattr(side, count):,}" for side in sides)])
    if all(side.verdicts for side in sides):
        first, second = map(verdict_figures, sides)
        rows += [[name, figure, second[name]] for name, figure in first.items()]
    if all("toxic" in side.scores for side in sides):
        aucs = (side.scores["toxic"].figures["auc"] for side in sides)
        rows.append(["ROC AUC", *map(with_interval, aucs)])
    caption = "Comments that only the second side flags have no labels." * (
        ours.overall.coverage == "flags"
    )
    return TextTable("Side by side", ("", *names), rows, caption)


def _change(step: Step, row: int) -> Change:
    before, after = step.verdicts
    comment = before.comments[row]
    label = np.nan if step.labels is None else step.labels.abusive[row]
    return Change(
        comment.id,
        1 if comment.version is None else comment.version,
        comment.community,
        ACTIONS[before.actions[row]],
        ACTIONS[after.actions[row]],
        float(before.scores["toxic"][row]),
        float(after.scores["toxic"][row]),
        None if np.isnan(label) else round(float(label), 6),
        "" if step.erased[row] else shortened(comment.text, _EXCERPT),
    )


class Results(NamedTuple):
    tally: Tally
    outcomes: Outcomes
    evaluation: Evaluation
    rival: Evaluation | None
    changes: Changes

    def as_json(self) -> dict[str, Any]:
        result = self.evaluation.as_json() | self.tally.as_json()
        if self.rival:
            result |= {"against": self.rival.as_json(), **self.changes.as_json()}
        return result

    def comparison(self, names: tuple[str, str]) -> list[TextTable]:
        """Empty without `--against`. `names` head the two sides."""
        if not self.rival:
            return []
        rules = rule_tables(self.rival.overall, f"Rules under {names[1]}")
        return [
            side_by_side(self.evaluation, self.rival, names),
            *self.changes.as_tables(),
            *(table for table in rules if table.rows),
        ]

    def records(self) -> TextTable:
        rows = [
            ("Comments", f"{self.evaluation.overall.comments:,}"),
            ("With a label", f"{self.tally.labelled:,}"),
        ]
        for name, count in self.tally.as_json().items():
            if count:
                rows.append((f"{name.capitalize().replace('_', ' ')}, left out", f"{count:,}"))
        return TextTable("Records in the range", (), rows)


def run_replay(
    replay: Replay,
    pipelines: Sequence[Pipeline],
    progress: Progress,
    verdicts_to: IO[bytes] | None = None,
    changes_to: IO[bytes] | None = None,
) -> Results:
    """`pipelines` are ours and, optionally, the one to compare it with."""
    recorders, changes = [Recorder(pipeline) for pipeline in pipelines], Changes(changes_to)
    for step in replay.run(pipelines, progress, need_history=verdicts_to is not None):
        step.record(recorders)
        if verdicts_to:
            verdicts_to.write(encode_lines(step.published.build(step.sent)))
        if len(pipelines) > 1:
            changes.add(step)
    progress("Measuring", 1)
    outcomes = recorders[0].finish()
    rival = evaluate(recorders[1].finish(), live=outcomes) if len(recorders) > 1 else None
    return Results(replay.tally, outcomes, evaluate(outcomes), rival, changes)
