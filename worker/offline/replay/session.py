"""One range of the comments topic, which can be run through any pipelines, any number of times."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from models.progress import Progress
from worker.config import Config
from worker.history.entries import Entries
from worker.history.memory import MemoryLedger
from worker.inputs import Comment, Decision, FileOptions, Parser
from worker.offline.evaluate.outcomes import Outcomes, Recorder
from worker.offline.replay.bounds import Range
from worker.offline.replay.labels import (
    Labels,
    Seen,
    decisions_in,
    unreadable_decisions,
    version_keys,
)
from worker.offline.replay.topics import TOMBSTONE, Rows, Stretch, Topics, parse
from worker.pipeline import Pipeline
from worker.verdicts import Verdicts


class Step(NamedTuple):
    """A batch, as each pipeline judged it."""

    verdicts: list[Verdicts]
    in_range: NDArray[np.intp]
    counted: NDArray[np.intp]
    """The rows in range, less deletes and repeats."""
    labels: NDArray[np.float32] | None


@dataclass
class Tally:
    """What the range held besides the comments that count."""

    repeats: int = 0
    deletes: int = 0
    labelled: int = 0
    skipped: Counter[str] = field(default_factory=Counter)

    def as_json(self) -> dict[str, int]:
        tombstones = self.skipped[TOMBSTONE]
        return {
            "repeats": self.repeats,
            "deletes": self.deletes,
            "tombstones": tombstones,
            "dead_letters": self.skipped.total() - tombstones,
        }


class Replay:
    """Publishes nothing, commits nothing, joins no group and never connects to Redis."""

    def __init__(
        self,
        config: Config,
        since: str | None = None,
        until: str | None = None,
        labels: Path | None = None,
        options: FileOptions | None = None,
    ) -> None:
        now = time.time()
        self.tally = Tally()
        """Of the latest run."""
        self._config = config
        self._bounds = Range.parse(since, until, now)
        self._labels = Labels.from_file(labels, options) if labels else None
        self._parser = Parser(config)
        self._bad_decisions = Counter[str]()
        keys = ["comments_topic", *(["decisions_topic"] if config.kafka.decisions_topic else [])]
        self._topics = Topics(config, keys, now)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._topics.close()

    def outcomes(self, pipeline: Pipeline, progress: Progress) -> Outcomes:
        recorder = Recorder(pipeline)
        for step in self.run([pipeline], progress):
            recorder.add(step.verdicts[0], step.labels, rows=step.counted)
        return recorder.finish()

    def run(
        self, pipelines: Sequence[Pipeline], progress: Progress, *, need_history: bool = False
    ) -> Iterator[Step]:
        """A pipeline keeps a history only if that can change an action, or if it is needed."""
        labels = self._read_labels(progress)
        windows = [
            p.config.history.window_days if need_history or p.policy.uses_history else 0
            for p in pipelines
        ]
        ledgers = [MemoryLedger(window) if window else None for window in windows]
        self.tally, seen = Tally(), Seen()
        stretches = self._stretches(max(windows))
        for rows in self._topics.read(stretches, self._bounds, lambda d: progress("Replaying", d)):
            comments, in_range, decisions, places = self._parse(rows)
            for ledger in filter(None, ledgers):
                ledger.interleave(decisions, places)
            verdicts = [p.judge(comments, it) for p, it in zip(pipelines, ledgers, strict=True)]
            counted = self._count(comments, in_range, seen)
            joined = labels.of(comments) if labels else None
            if joined is not None:
                self.tally.labelled += int((~np.isnan(joined[counted])).any(axis=1).sum())
            yield Step(verdicts, in_range, counted, joined)

    def notes(self) -> list[str]:
        """What the user should know about the latest run."""
        notes = unreadable_decisions(self._bad_decisions)
        if self._labels and not self.tally.labelled:
            notes.append(f"None of the {len(self._labels):,} labels is for a comment in the range.")
        if causes := [f"{n:,} {why}" for why, n in self.tally.skipped.items() if why != TOMBSTONE]:
            notes.append(f"Left out, as they would be dead letters: {', '.join(causes)}.")
        if self._topics.expired:
            notes.append(f"{self._topics.expired:,} records expired before they could be read.")
        return notes

    def _read_labels(self, progress: Progress) -> Labels | None:
        # All of the topic, since a comment can be decided long after the range has ended.
        if self._labels is None and self._config.kafka.decisions_topic:
            self._labels = Labels.from_decisions(
                decisions_in(self._topics, self._config, Range(), self._bad_decisions, progress)
            )
        return self._labels

    def _stretches(self, warm_days: int) -> list[Stretch]:
        stretches = self._topics.stretches("comments_topic", self._bounds, warm_days)
        if warm_days and self._config.kafka.decisions_topic:
            since = self._bounds.since if isinstance(self._bounds.since, float) else None
            stretches += self._topics.stretches("decisions_topic", Range(since), warm_days)
        return stretches

    def _parse(
        self, rows: Rows
    ) -> tuple[list[Comment], NDArray[np.intp], Entries, NDArray[np.intp]]:
        """The comments, those of them in range, the decisions, and their places among comments."""
        rows = rows._replace(order=np.arange(len(rows.order)))
        comments, kept = parse(
            rows.take(~rows.is_decision), self._parser.comments, Comment, self.tally.skipped
        )
        decisions, made = parse(
            rows.take(rows.is_decision), self._parser.decisions, Decision, Counter()
        )
        entries = Entries.of_decisions(decisions, made.times.tolist())
        return comments, kept.counted.nonzero()[0], entries, kept.order.searchsorted(made.order)

    def _count(
        self, comments: list[Comment], in_range: NDArray[np.intp], seen: Seen
    ) -> NDArray[np.intp]:
        deleted = np.array([comment.deleted for comment in comments], np.bool_)
        texts = in_range[~deleted[in_range]]
        counted = texts[seen.add(version_keys(comments)[texts])]
        self.tally.deletes += len(in_range) - len(texts)
        self.tally.repeats += len(texts) - len(counted)
        return counted
