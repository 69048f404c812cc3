"""One batch from bytes to verdicts: parse, score, record in history, decide, encode."""

import time
import traceback
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, NamedTuple

import structlog

from features.errors import FlaglineError
from worker.history.entries import Entries, Position
from worker.history.ledger import Ledger
from worker.inputs import Comment, Forget, Parser, Rejection, Skipped
from worker.messages.dead_letters import DeadLetter, Origin
from worker.pipeline import Pending, Pipeline
from worker.stream.kafka.fetching import Batch, Records
from worker.verdicts import Verdicts

# Redis spends less on a comment in a large chunk, but idles until the first is ready, as the worker
# does while Redis has the last. So a batch goes in chunks: an eighth, then quarters.
_SMALLEST_CHUNK, _LARGEST_FIRST_CHUNK = 400, 1250

log = structlog.get_logger()


@dataclass(slots=True)
class Outgoing:
    """Messages for one topic, and the row of the batch that each came from."""

    keys: list[bytes] = field(default_factory=list)
    values: list[bytes] = field(default_factory=list)
    rows: list[int] = field(default_factory=list)


class _Chunk(NamedTuple):
    comments: list[Comment]
    rows: Sequence[int]


class Judge:
    """Judges one batch. After `run`, its attributes say what became of every record."""

    def __init__(self, batch: Batch, pipeline: Pipeline, parser: Parser) -> None:
        self.verdicts: list[Verdicts] = []
        self.flags, self.review_items = Outgoing(), Outgoing()
        self.dead_letters: dict[int, DeadLetter] = {}
        """By row."""
        self.skipped = Counter[str]()
        """By reason."""
        self._decisions = 0
        self.parsing_seconds = 0.0
        self._pipeline, self._parser = pipeline, parser

        # All partitions in one table, with the decisions first.
        self._records, self._partitions, self.decision_rows = Records(), list[Any](), 0
        topic = pipeline.config.kafka.decisions_topic
        for partition in sorted(batch.records, key=lambda partition: partition.topic != topic):
            records = batch.records[partition]
            self._records.extend(records)
            self._partitions += [partition] * len(records)
            self.decision_rows += len(records) * (partition.topic == topic)
        self._times = self._records.times(time.time())

    def __len__(self) -> int:
        return len(self._records)

    def run(self, ledger: Ledger | None) -> None:
        """With no ledger, verdicts are marked degraded. After an outage all is safe to repeat.

        A comment that makes the pipeline fail becomes a dead letter, so it cannot stop the topic.
        """
        if ledger is not None and self.decision_rows:
            self._apply_decisions(ledger)

        # Redis works on the latest two chunks while the worker finishes one and scores the next.
        begun: deque[tuple[_Chunk, Pending]] = deque()
        for chunk in self._parse_comments():
            try:
                begun.append((chunk, self._begin(chunk, ledger)))
            except Exception as error:
                innocent = self._without_culprits(chunk, error)
                begun.append((innocent, self._begin(innocent, ledger)))
            if len(begun) > 2:
                self._finish(*begun.popleft())
        while begun:
            self._finish(*begun.popleft())

    def outcomes(self) -> dict[str, int]:
        """How many records ended in each way. A tombstone is one, whether or not it deleted."""
        values = self._records.values
        tombstones = values.count(None) - sum(values[row] is None for row in self.dead_letters)
        others = {
            "decision": self._decisions,
            "dead_letter": len(self.dead_letters),
            "tombstone": tombstones,
            "skipped": self.skipped.total(),
        }
        return others | {"verdict": len(self) - sum(others.values())}

    def reject(self, row: int, reason: str, detail: str) -> None:
        """Make a record a dead letter."""
        self.dead_letters[row] = DeadLetter.of(self.origin(row), reason, detail)

    def origin(self, row: int) -> Origin:
        records, partition = self._records, self._partitions[row]
        return Origin(
            topic=partition.topic,
            partition=partition.partition,
            offset=records.offsets[row],
            timestamp=records.timestamps[row],
            value=records.values[row] or b"",
            key=records.keys[row],
            headers=records.headers[row],
        )

    def _apply_decisions(self, ledger: Ledger) -> None:
        events, rows = self._parse(self._parser.decisions, range(self.decision_rows))
        self._decisions = len(events)
        timed = zip(events, map(self._times.__getitem__, rows), strict=True)
        for kind, run in groupby(timed, lambda pair: type(pair[0])):
            if kind is Forget:
                for event, at in run:
                    ledger.forget(event.author_id, at, self._pipeline.windows)
            else:
                ledger.decide(Entries.of_decisions(*zip(*run, strict=True)))

    def _parse_comments(self) -> Iterator[_Chunk]:
        rest = range(self.decision_rows, len(self))
        size = first = min(max(len(rest) // 8 + 1, _SMALLEST_CHUNK), _LARGEST_FIRST_CHUNK)
        while rest:
            if (chunk := _Chunk(*self._parse(self._parser.comments, rest[:size]))).comments:
                yield chunk
            rest, size = rest[size:], 2 * first

    def _parse(
        self, parse: Callable[..., list[Any]], rows: range
    ) -> tuple[list[Any], Sequence[int]]:
        """The events and their rows. Records that are bad or of no interest are set aside."""
        started, records, part = time.perf_counter(), self._records, slice(rows.start, rows.stop)
        events = parse(
            records.values[part], self._times[part], records.keys[part], records.headers[part]
        )
        kept: Sequence[int] = rows
        if not {Rejection, Skipped}.isdisjoint(map(type, events)):
            kept = [row for row, event in zip(rows, events, strict=True) if self._keep(row, event)]
            events = [events[row - rows.start] for row in kept]
        self.parsing_seconds += time.perf_counter() - started
        return events, kept

    def _keep(self, row: int, event: object) -> bool:
        if isinstance(event, Rejection):
            self.reject(row, event.reason, event.detail)
        elif isinstance(event, Skipped) and self._records.values[row] is not None:
            self.skipped[event.reason] += 1
        return not isinstance(event, Rejection | Skipped)

    def _begin(self, chunk: _Chunk, ledger: Ledger | None) -> Pending:
        rows, times, partitions = chunk.rows, self._times, self._partitions
        offsets = self._records.offsets

        def position_of(place: int) -> Position:  # the verdicts keep it, so it must not hold `self`
            row = rows[place]
            return Position(times[row], partitions[row].partition, offsets[row])

        return self._pipeline.begin(
            chunk.comments, ledger, degraded=ledger is None, position_of=position_of
        )

    def _finish(self, chunk: _Chunk, pending: Pending) -> None:
        try:
            self._encode(chunk, pending.finish())
        except Exception as error:
            innocent = self._without_culprits(chunk, error)
            self._encode(innocent, self._begin(innocent, pending.ledger).finish())

    def _encode(self, chunk: _Chunk, verdicts: Verdicts) -> None:
        places, has_desk = verdicts.to_publish(), self._pipeline.config.kafka.review_topic
        flags = verdicts.encode(places) if places else []
        items = dict(verdicts.review_items(verdicts.noteworthy()) if has_desk else [])
        _add(self.flags, chunk, places, flags)
        _add(self.review_items, chunk, list(items), list(items.values()))
        self.verdicts.append(verdicts)

    def _without_culprits(self, chunk: _Chunk, error: Exception) -> _Chunk:
        """Reject each comment that fails by itself. Raises `error` if none is at fault."""
        if isinstance(error, FlaglineError | MemoryError) or self._fails(Comment("0", "Hello.")):
            raise error
        innocent = []
        for place, comment in enumerate(chunk.comments):
            if kind := self._fails(comment):
                self.reject(chunk.rows[place], "scoring_failed", f"the pipeline raised {kind}")
            else:
                innocent.append(place)
        if len(innocent) == len(chunk.comments):
            raise error
        log.error(
            "a comment cannot be scored; please report this",
            error=type(error).__name__,  # its message might quote the text
            frames="".join(traceback.format_tb(error.__traceback__)),
        )
        return _Chunk([chunk.comments[at] for at in innocent], [chunk.rows[at] for at in innocent])

    def _fails(self, comment: Comment) -> str | None:
        try:
            self._pipeline.judge([comment], None).encode()
        except Exception as error:
            return type(error).__name__
        return None


def _add(outgoing: Outgoing, chunk: _Chunk, places: Sequence[int], values: list[bytes]) -> None:
    outgoing.keys += [chunk.comments[place].id.encode() for place in places]
    outgoing.rows += map(chunk.rows.__getitem__, places)
    outgoing.values += values
