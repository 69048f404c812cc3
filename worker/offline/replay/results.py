"""A replay from start to end, and what it found as JSON and as tables."""

from collections.abc import Sequence
from typing import IO, Any, NamedTuple

from models.progress import Progress
from worker.messages.verdicts import encode_lines
from worker.offline.evaluate.outcomes import Outcomes, Recorder
from worker.offline.evaluate.summary import Evaluation, evaluate
from worker.offline.replay.changes import Changes, side_by_side
from worker.offline.replay.session import Replay, Tally
from worker.output.tables import Table, percent
from worker.pipeline import Pipeline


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

    def tables(self, names: tuple[str, str]) -> list[Table]:
        """What a replay adds to an evaluation's tables. `names` head the two sides."""
        overall = self.evaluation.overall
        share = f" ({percent(overall.flagged / overall.comments)})" if overall.comments else ""
        rows = [
            ("Comments", f"{overall.comments:,}"),
            ("Flagged", f"{overall.flagged:,}{share}"),
            ("With a label", f"{self.tally.labelled:,}"),
        ]
        for name, count in self.tally.as_json().items():
            if count:
                rows.append((f"{name.capitalize().replace('_', ' ')}, left out", f"{count:,}"))
        tables = [Table("Replay", (), rows)]
        if self.rival:
            tables += [side_by_side(self.evaluation, self.rival, names), *self.changes.as_tables()]
        return tables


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
        for recorder, verdicts in zip(recorders, step.verdicts, strict=True):
            recorder.add(verdicts, step.labels, rows=step.counted)
        if verdicts_to:
            verdicts_to.write(encode_lines(step.verdicts[0].build(step.in_range)))
        if len(pipelines) > 1:
            changes.add(step)
    progress("Measuring", 1)
    rival = evaluate(recorders.pop().finish()) if len(recorders) > 1 else None
    outcomes = recorders[0].finish()
    return Results(replay.tally, outcomes, evaluate(outcomes), rival, changes)
