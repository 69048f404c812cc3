"""Reading topics outside any consumer group, merged by time, up to their ends when opened."""

import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any, NamedTuple, Self

import numpy as np
from kafka import errors
from numpy.typing import NDArray

from features.errors import FlaglineError
from models.progress import StageProgress
from worker.config import Config
from worker.history.entries import SECONDS_PER_DAY, Position
from worker.inputs import Rejection, Skipped
from worker.inputs.events import MAX_SECONDS_AHEAD
from worker.offline.replay.bounds import Range, offset_in
from worker.stream.kafka.clients import (
    explaining_errors,
    open_consumer,
    partitions_of,
    quieten_library,
    require_topics,
)
from worker.stream.kafka.connection import KafkaUnavailable
from worker.stream.kafka.fetching import (
    MAX_BATCH_BYTES,
    RecordBatch,
    Records,
    poll_batches,
    size_of,
)

_ROWS_AT_ONCE = 6000
_PATIENCE_SECONDS = 60
_POLL_MS = 200
_FEWEST_ROWS = 2000


class Stretch(NamedTuple):
    """What to read of one partition. Only the records from `first` on count; others warm up."""

    partition: Any
    start: int
    first: int
    end: int
    is_decisions: bool


class Rows(NamedTuple):
    """Records of any partitions, in columns."""

    values: NDArray[np.object_]
    times: NDArray[np.float64]
    """The records' own in seconds, else the time of the replay."""
    order: NDArray[np.int64]
    """What they are merged by: the highest plausible timestamp so far in their partition."""
    counted: NDArray[np.bool_]
    is_decision: NDArray[np.bool_]
    partitions: NDArray[np.int32]
    sources: NDArray[np.object_]
    """The `Records` that each row is from, for what is seldom needed."""
    places: NDArray[np.intp]
    """Where it stands in those."""

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: slice | list[int] | NDArray[Any]) -> Self:
        columns: list[Any] = [column[rows] for column in self]
        return type(self)(*columns)

    def position(self, row: int) -> Position:
        offset = _Seldom(self, "offsets")[row]
        return Position(float(self.times[row]), int(self.partitions[row]), offset)

    def parse(
        self, read: Callable[..., Sequence[Any]], skipped: Counter[str]
    ) -> tuple[list[Any], Self]:
        """A parser's events, and the rows that they are from. Others are tallied if they count."""
        keys, headers = _Seldom(self, "keys"), _Seldom(self, "headers")
        results = read(self.values.tolist(), self.times.tolist(), keys, headers)
        if {Rejection, Skipped}.isdisjoint(map(type, results)):
            return list(results), self
        good = []
        for row, result in enumerate(results):
            if not isinstance(result, Rejection | Skipped):
                good.append(row)
            elif self.counted[row]:
                skipped[result.reason] += 1
        return [results[row] for row in good], self.take(good)


@dataclass(frozen=True)
class _Seldom:
    """A column of `Records`, looked up only for the rows that someone asks for."""

    rows: Rows
    column: str

    def __getitem__(self, row: int) -> Any:
        return getattr(self.rows.sources[row], self.column)[int(self.rows.places[row])]


class Cursor:
    """A stretch being read: batches as fetched, and the next few records decoded."""

    def __init__(self, stretch: Stretch, now: float) -> None:
        self.stretch = stretch
        self.fetched: deque[RecordBatch] = deque()
        self._pieces: Iterator[tuple[Records, int]] | None = None
        self.position = stretch.start
        """The offset after all that is decoded."""
        self._now = now
        self._latest = 0
        self.rows = self._as_rows(Records())

    @property
    def has_more(self) -> bool:
        return self.position < self.stretch.end

    @property
    def is_starved(self) -> bool:
        return self.has_more and not self.fetched and not len(self.rows.order)

    def refill(self, share: float) -> None:
        """Decode fetched batches, if no rows are left, up to a share of what may be held."""
        if len(self.rows.order):
            return
        records, size = Records(), 0
        while self.fetched and self.has_more:
            self._pieces = self._pieces or self.fetched[0].pieces()
            decoded, self.position = next(self._pieces)
            if self.position >= self.fetched[0].next_offset:
                self.fetched.popleft()
                self._pieces = None
            records.extend(decoded)
            size += size_of(decoded.values)
            if len(records) >= share * _ROWS_AT_ONCE or size >= share * MAX_BATCH_BYTES:
                break
        self.rows = self._as_rows(records)

    def give_up_to(self, horizon: float) -> Rows:
        count = self.rows.order.searchsorted(horizon, side="right")
        given, self.rows = self.rows.take(slice(count)), self.rows.take(slice(count, None))
        return given

    def _as_rows(self, records: Records) -> Rows:
        offsets = np.array(records.offsets, np.int64)
        stamps = np.array(records.timestamps, np.int64)
        # One stamp from the far future would hold its partition back until all others had ended.
        stamps[stamps > (self._now + MAX_SECONDS_AHEAD) * 1000] = 0
        order = np.maximum.accumulate(np.maximum(stamps, self._latest))
        self._latest = int(order.max(initial=self._latest))
        rows = Rows(
            values=np.fromiter(records.values, object, len(records)),
            times=np.array(records.times(self._now)),
            order=order,
            counted=offsets >= self.stretch.first,
            is_decision=np.full(len(records), self.stretch.is_decisions),
            partitions=np.full(len(records), self.stretch.partition.partition, np.int32),
            sources=np.fromiter(repeat(records), object, len(records)),
            places=np.arange(len(records)),
        )
        return rows.take(slice(offsets.searchsorted(self.stretch.end)))


def merge_ready(cursors: Sequence[Cursor]) -> Iterator[Rows]:
    """All that is certain to come next, in order. Ends when a cursor starves or all are done."""
    while True:
        for cursor in cursors:
            cursor.refill(1 / len(cursors))
        ready = [cursor for cursor in cursors if len(cursor.rows.order)]
        if not ready or any(cursor.is_starved for cursor in cursors):
            return
        horizon = min(
            (cursor.rows.order[-1] for cursor in ready if cursor.has_more), default=np.inf
        )
        rows = Rows.join([cursor.give_up_to(horizon) for cursor in ready])
        yield rows.take(rows.order.argsort(kind="stable"))


class Topics:
    """`keys` name the topics as the config does, such as `comments_topic`."""

    def __init__(self, config: Config, keys: Sequence[str], now: float) -> None:
        self.expired = 0
        """Records that the broker deleted while the last `read` was under way."""
        self._now = now
        self._topics = {key: config.kafka.topics[key] for key in keys}
        quieten_library(config.log.level)
        self._consumer = open_consumer(config.kafka)
        try:
            require_topics(self._consumer, self._topics)
            with explaining_errors():
                partitions = partitions_of(self._consumer, self._topics.values())
                self._beginnings = self._consumer.beginning_offsets(partitions)
                self._ends = self._consumer.end_offsets(partitions)
        except BaseException:
            self.close()
            raise

    def stretches(self, key: str, bounds: Range, warm_days: int | None = None) -> list[Stretch]:
        """Where a range lies in a topic, led by the history that its first comments would see."""
        partitions = sorted(part for part in self._ends if part.topic == self._topics[key])
        _check_partitions(bounds, partitions)
        firsts = starts = self._beginnings
        if isinstance(since := bounds.since, float):
            firsts = starts = self._offsets_at(since, partitions)
            if warm_days:
                midnight = since // SECONDS_PER_DAY * SECONDS_PER_DAY
                starts = self._offsets_at(midnight - warm_days * SECONDS_PER_DAY, partitions)
        elif since:
            firsts = {p: max(offset_in(since, p.partition) or 0, firsts[p]) for p in partitions}
            starts = starts if warm_days else firsts

        def stretch(part: Any) -> Stretch:
            until = offset_in(bounds.until, part.partition)
            end = self._ends[part] if until is None else min(until, self._ends[part])
            return Stretch(part, starts[part], firsts[part], end, key == "decisions_topic")

        return [found for found in map(stretch, partitions) if found.start < found.end]

    def read(
        self, stretches: Sequence[Stretch], bounds: Range, progress: StageProgress
    ) -> Iterator[Rows]:
        """The records, merged by time. Each is held against `bounds`, as times can be unordered."""
        since, until = (bound if isinstance(bound, float) else None for bound in bounds)
        total = sum(stretch.end - stretch.start for stretch in stretches)
        cursors = {stretch.partition: Cursor(stretch, self._now) for stretch in stretches}
        for rows in _regrouped(self._merged(cursors)):
            if since is not None:
                rows = rows._replace(counted=rows.counted & (rows.times >= since))
            yield rows if until is None else rows.take(rows.times < until)
            progress(min(1, sum(it.position - it.stretch.start for it in cursors.values()) / total))

    def close(self) -> None:
        self._consumer.close()

    def _offsets_at(self, when: float, partitions: Sequence[Any]) -> dict[Any, int]:
        wanted = dict.fromkeys(partitions, max(0, int(when * 1000)))
        with explaining_errors():
            found = self._consumer.offsets_for_times(wanted)
        return {part: at.offset if at else self._ends[part] for part, at in found.items()}

    def _merged(self, cursors: Mapping[Any, Cursor]) -> Iterator[Rows]:
        self.expired = 0
        if not cursors:
            return
        with explaining_errors():
            self._consumer.assign(list(cursors))
            for partition, cursor in cursors.items():
                self._consumer.seek(partition, cursor.position)
            while any(cursor.has_more for cursor in cursors.values()):
                self._fetch(cursors)
                yield from merge_ready(list(cursors.values()))

    def _fetch(self, cursors: Mapping[Any, Cursor]) -> None:
        """Poll until no cursor is starved. Cursors that still have batches are paused meanwhile."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while starved := [part for part, cursor in cursors.items() if cursor.is_starved]:
            if time.monotonic() > deadline:
                raise KafkaUnavailable(
                    f"Kafka has sent nothing of {starved[0].topic}, partition "
                    f"{starved[0].partition}, for {_PATIENCE_SECONDS} s; try again when it is back"
                )
            for partition, cursor in cursors.items():
                wanted = cursor.has_more and not cursor.fetched
                (self._consumer.resume if wanted else self._consumer.pause)(partition)
            try:
                for partition, batches in poll_batches(self._consumer, _POLL_MS).items():
                    cursors[partition].fetched += batches
            except errors.OffsetOutOfRangeError as error:
                self._skip_expired(cursors, error.args[0])

    def _skip_expired(self, cursors: Mapping[Any, Cursor], wanted: Mapping[Any, int]) -> None:
        for partition, earliest in self._consumer.beginning_offsets(list(wanted)).items():
            cursor = cursors[partition]
            if earliest <= wanted[partition]:
                raise FlaglineError(f"the topic {partition.topic} became shorter; try again")
            self.expired += max(0, min(earliest, cursor.stretch.end) - wanted[partition])
            self._consumer.seek(partition, earliest)
            cursor.fetched.append(RecordBatch(wanted[partition], earliest, None))


def _regrouped(parts: Iterator[Rows]) -> Iterator[Rows]:
    """Small parts joined, since a batch has a fixed cost in the pipeline."""
    held: list[Rows] = []
    count = size = 0
    for part in parts:
        held.append(part)
        count += len(part.values)
        if count < _FEWEST_ROWS:
            size += size_of(part.values.tolist())
        if count >= _FEWEST_ROWS or size >= MAX_BATCH_BYTES:
            yield Rows.join(held)
            held, count, size = [], 0, 0
    if held:
        yield Rows.join(held)


def _check_partitions(bounds: Range, partitions: Sequence[Any]) -> None:
    named = {number for bound in bounds if isinstance(bound, dict) for number in bound}
    if unknown := named - {None, *(partition.partition for partition in partitions)}:
        raise FlaglineError(
            f"the topic {partitions[0].topic} has no partition {unknown.pop()}; "
            f"it has 0 to {len(partitions) - 1}"
        )
