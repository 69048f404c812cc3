"""Partitions merged by timestamp, each keeping its own order."""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from worker.inputs.comment import MAX_SECONDS_AHEAD
from worker.stream.kafka.batches import Batch, Records, size_of
from worker.stream.kafka.parcels import MAX_PARCEL_BYTES

_ROWS_AT_ONCE = 6000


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

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: slice | list[int] | NDArray[Any]) -> Self:
        columns: list[Any] = [column[rows] for column in self]
        return type(self)(*columns)


class Lane:
    """A stretch being read: batches as fetched, and the next few records decoded."""

    def __init__(self, stretch: Stretch, now: float) -> None:
        self.stretch = stretch
        self.fetched: deque[Batch] = deque()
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
            batch = self.fetched.popleft()
            records.extend(decoded := batch.decode())
            self.position = batch.next_offset
            size += size_of(decoded.values)
            if len(records) >= share * _ROWS_AT_ONCE or size >= share * MAX_PARCEL_BYTES:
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
            np.fromiter(records.values, object, len(records)),
            np.array(records.times(self._now)),
            order,
            offsets >= self.stretch.first,
            np.full(len(records), self.stretch.is_decisions),
        )
        return rows.take(slice(offsets.searchsorted(self.stretch.end)))


def merge_ready(lanes: Sequence[Lane]) -> Iterator[Rows]:
    """All that is certain to come next, in order. Ends when a lane is starved, or all are done."""
    while True:
        for lane in lanes:
            lane.refill(1 / len(lanes))
        ready = [lane for lane in lanes if len(lane.rows.order)]
        if not ready or any(lane.is_starved for lane in lanes):
            return
        horizon = min((lane.rows.order[-1] for lane in ready if lane.has_more), default=np.inf)
        rows = Rows.join([lane.give_up_to(horizon) for lane in ready])
        yield rows.take(rows.order.argsort(kind="stable"))
