"""One range of the comments topic, which can be run through any pipelines, any number of times."""

import math
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from models.metrics.confusion import Bools
from models.progress import Progress
from worker.history.entries import Entries
from worker.history.memory import MemoryLedger
from worker.inputs import Comment, FileOptions, Forget, Parser
from worker.inputs.events import MAX_SECONDS_AHEAD, REASONS
from worker.offline.evaluate.outcomes import Labels, Outcomes, Recorder
from worker.offline.replay.bounds import Range
from worker.offline.replay.decisions import FollowUp
from worker.offline.replay.labels import Keys, LabelIndex, Seen, text_keys
from worker.offline.replay.topics import Rows, Stretch, Topics
from worker.pipeline import Pipeline
from worker.verdicts import Verdicts


class Step(NamedTuple):
    """A batch, as each pipeline judged it."""

    verdicts: list[Verdicts]
    """As if no moderator had approved any of them yet, since that is what is measured."""
    counted: NDArray[np.intp]
    """The rows in range, less deletes and repeats."""
    labels: Labels | None
    erased: Bools
    published: Verdicts
    """The first pipeline's, as the worker would send them."""
    sent: NDArray[np.intp]

    def record(self, recorders: Sequence[Recorder]) -> None:
        for recorder, verdicts in zip(recorders, self.verdicts, strict=True):
            recorder.add(verdicts, self.labels, rows=self.counted, erased=self.erased)


@dataclass
class Tally:
    """What the range held besides the comments that count."""

    repeats: int = 0
    deletes: int = 0
    labelled: int = 0
    skipped: Counter[str] = field(default_factory=Counter)

    @property
    def rejected(self) -> dict[str, int]:
        return {reason: count for reason, count in self.skipped.items() if reason in REASONS}

    def as_json(self) -> dict[str, int]:
        rejected, tombstones = sum(self.rejected.values()), self.skipped["tombstone"]
        return {
            "repeats": self.repeats,
            "deletes": self.deletes,
            "tombstones": tombstones,
            "skipped": self.skipped.total() - rejected - tombstones,
            "dead_letters": rejected,
        }


class Replay:
    """Publishes nothing, commits nothing, joins no group and never connects to Redis."""

    def __init__(
        self,
        pipeline: Pipeline,
        since: str | None = None,
        until: str | None = None,
        labels: Path | None = None,
        options: FileOptions | None = None,
    ) -> None:
        config, now = pipeline.config, time.time()
        self.tally = Tally()
        """Of the latest run."""
        self._config, self._scores = config, pipeline.labels
        self._bounds = Range.parse(since, until, now)
        self._labels = LabelIndex.from_file(labels, options, self._scores) if labels else None
        self._parser = Parser(config)
        self._follow_up: FollowUp | None = None
        keys = ["comments_topic", *(["decisions_topic"] if config.kafka.decisions_topic else [])]
        self._topics = Topics(config, keys, now)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._topics.close()

    def outcomes(self, pipeline: Pipeline, progress: Progress) -> Outcomes:
        recorder = Recorder(pipeline)
        for step in self.run([pipeline], progress):
            step.record([recorder])
        return recorder.finish()

    def run(
        self, pipelines: Sequence[Pipeline], progress: Progress, *, need_history: bool = False
    ) -> Iterator[Step]:
        """A pipeline keeps a history only if that can change an action, or if it is needed."""
        follow_up = self._read_follow_up(progress)
        windows = [
            p.config.history.window_days if need_history or p.policy.uses_history else 0
            for p in pipelines
        ]
        ledgers = [MemoryLedger(window) if window else None for window in windows]
        self.tally, seen = Tally(), Seen()
        stretches = self._stretches(max(windows))
        for rows in self._topics.read(stretches, self._bounds, lambda d: progress("Replaying", d)):
            for part, forgotten in self._between_erasures(rows):
                comments, kept, verdicts = self._judge(part, pipelines, ledgers)
                for ledger, pipeline in zip(ledgers, pipelines, strict=True):
                    if ledger and forgotten:
                        ledger.forget(*forgotten, pipeline.windows)
                keys, in_range = text_keys(comments), kept.counted.nonzero()[0]
                counted = self._count(comments, keys, in_range, seen)
                labels = self._labels.of(comments, keys) if self._labels else None
                if labels is not None:
                    known = ~np.isnan(np.c_[labels.scores, labels.abusive][counted])
                    self.tally.labelled += int(known.any(axis=1).sum())
                if publication := verdicts[0].publication:
                    in_range = in_range[~publication.withheld[in_range]]
                yield Step(
                    verdicts=[each.before_approvals() for each in verdicts],
                    counted=counted,
                    labels=labels,
                    erased=follow_up.erased(comments),
                    published=verdicts[0],
                    sent=in_range,
                )

    def notes(self) -> list[str]:
        """What the user should know about the latest run."""
        notes = self._follow_up.notes() if self._follow_up else []
        if self._labels and not self.tally.labelled:
            notes.append(f"None of the {len(self._labels):,} labels is for a comment in the range.")
        if causes := [f"{n:,} {why}" for why, n in self.tally.rejected.items()]:
            notes.append(f"Left out, as they would be dead letters: {', '.join(causes)}.")
        if self._topics.expired:
            notes.append(f"{self._topics.expired:,} records expired before they could be read.")
        return notes

    def _read_follow_up(self, progress: Progress) -> FollowUp:
        """To the topics' ends, since a comment can be decided or deleted long after the range."""
        if self._follow_up is None:
            self._follow_up = follow_up = FollowUp(self._topics, self._parser, progress)
            since = self._bounds.since
            if self._config.kafka.decisions_topic:
                earliest = since - MAX_SECONDS_AHEAD if isinstance(since, float) else 0
                follow_up.read_decisions(Range(), made_from=math.inf if self._labels else earliest)
            follow_up.read_comments(Range(since))
            if self._labels is None:
                self._labels = LabelIndex.from_decisions(follow_up.latest(), self._scores)
        return self._follow_up

    def _stretches(self, warm_days: int) -> list[Stretch]:
        stretches = self._topics.stretches("comments_topic", self._bounds, warm_days)
        if warm_days and self._config.kafka.decisions_topic:
            since = self._bounds.since if isinstance(self._bounds.since, float) else None
            stretches += self._topics.stretches("decisions_topic", Range(since), warm_days)
        return stretches

    def _between_erasures(self, rows: Rows) -> Iterator[tuple[Rows, tuple[str, float] | None]]:
        """The rows, cut at each request to forget an author, with that author and its time."""
        rows, start = rows._replace(order=np.arange(len(rows.order))), 0
        if self._follow_up and self._follow_up.forgotten:
            events, made = rows.take(rows.is_decision).parse(self._parser.decisions, Counter())
            for event, row, at in zip(events, made.order, made.times.tolist(), strict=True):
                if isinstance(event, Forget):
                    yield rows.take(slice(start, row)), (event.author_id, at)
                    start = row + 1
        yield rows.take(slice(start, None)), None

    def _judge(
        self, rows: Rows, pipelines: Sequence[Pipeline], ledgers: Sequence[MemoryLedger | None]
    ) -> tuple[list[Comment], Rows, list[Verdicts]]:
        """The comments, the rows that they are from, and each pipeline's verdicts."""
        comments, kept = rows.take(~rows.is_decision).parse(
            self._parser.comments, self.tally.skipped
        )
        decisions, made = rows.take(rows.is_decision).parse(self._parser.decisions, Counter())
        entries = Entries.of_decisions(decisions, made.times.tolist())
        for ledger in filter(None, ledgers):
            ledger.interleave(entries, kept.order.searchsorted(made.order))
        verdicts = [
            pipeline.judge(comments, ledger, position_of=kept.position)
            for pipeline, ledger in zip(pipelines, ledgers, strict=True)
        ]
        return comments, kept, verdicts

    def _count(
        self, comments: list[Comment], keys: Keys, in_range: NDArray[np.intp], seen: Seen
    ) -> NDArray[np.intp]:
        is_delete = np.array([comment.deleted for comment in comments], np.bool_)[in_range]
        texts = in_range[~is_delete]
        counted = texts[seen.add(keys[texts])]
        tombstones = sum(comments[row].tombstone for row in in_range[is_delete])
        self.tally.skipped["tombstone"] += tombstones
        self.tally.deletes += len(in_range) - len(texts) - tombstones
        self.tally.repeats += len(texts) - len(counted)
        return counted
