"""Reading topics outside any consumer group, up to the ends that they had when opened."""

import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from kafka import errors

from features.errors import FlaglineError
from models.progress import StageProgress
from worker.config import Config
from worker.history.entries import SECONDS_PER_DAY
from worker.offline.replay.bounds import Range, offset_in
from worker.offline.replay.merging import Lane, Rows, Stretch, merge_ready
from worker.stream.kafka.batches import Batch, poll_batches, size_of
from worker.stream.kafka.clients import (
    close_consumer,
    open_consumer,
    partitions_of,
    quieten_library,
    require_topics,
)
from worker.stream.kafka.connection import KafkaUnavailable
from worker.stream.kafka.parcels import MAX_PARCEL_BYTES
from worker.stream.kafka.ranges import explaining_errors

_PATIENCE_SECONDS = 60
_POLL_MS = 200
_FEWEST_ROWS = 2000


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
        if isinstance(bounds.until, float):
            self._offsets_at(bounds.until, partitions)  # fails where records have no times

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
        lanes = {stretch.partition: Lane(stretch, self._now) for stretch in stretches}
        for rows in _regrouped(self._merged(lanes)):
            if since is not None:
                rows = rows._replace(counted=rows.counted & (rows.times >= since))
            yield rows if until is None else rows.take(rows.times < until)
            progress(min(1, sum(it.position - it.stretch.start for it in lanes.values()) / total))

    def close(self) -> None:
        close_consumer(self._consumer)

    def _offsets_at(self, when: float, partitions: Sequence[Any]) -> dict[Any, int]:
        wanted = dict.fromkeys(partitions, max(0, int(when * 1000)))
        with explaining_errors():
            try:
                found = self._consumer.offsets_for_times(wanted)
            except errors.UnsupportedVersionError:
                raise FlaglineError(
                    "this Kafka keeps no times; give --since and --until as offsets"
                ) from None
        return {part: at.offset if at else self._ends[part] for part, at in found.items()}

    def _merged(self, lanes: Mapping[Any, Lane]) -> Iterator[Rows]:
        self.expired = 0
        if not lanes:
            return
        with explaining_errors():
            self._consumer.assign(list(lanes))
            for partition, lane in lanes.items():
                self._consumer.seek(partition, lane.position)
            while any(lane.has_more for lane in lanes.values()):
                self._fetch(lanes)
                yield from merge_ready(list(lanes.values()))

    def _fetch(self, lanes: Mapping[Any, Lane]) -> None:
        """Poll until no lane is starved. Lanes that still have batches are paused meanwhile."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while starved := [part for part, lane in lanes.items() if lane.is_starved]:
            if time.monotonic() > deadline:
                raise KafkaUnavailable(
                    f"Kafka has sent nothing of {starved[0].topic}, partition "
                    f"{starved[0].partition}, for {_PATIENCE_SECONDS} s; try again when it is back"
                )
            for partition, lane in lanes.items():
                wanted = lane.has_more and not lane.fetched
                (self._consumer.resume if wanted else self._consumer.pause)(partition)
            try:
                for partition, batches in poll_batches(self._consumer, _POLL_MS).items():
                    lanes[partition].fetched += batches
            except errors.OffsetOutOfRangeError as error:
                self._skip_expired(lanes, error.args[0])

    def _skip_expired(self, lanes: Mapping[Any, Lane], wanted: Mapping[Any, int]) -> None:
        for partition, earliest in self._consumer.beginning_offsets(list(wanted)).items():
            lane = lanes[partition]
            if earliest <= wanted[partition]:
                raise FlaglineError(f"the topic {partition.topic} became shorter; try again")
            self.expired += max(0, min(earliest, lane.stretch.end) - wanted[partition])
            self._consumer.seek(partition, earliest)
            lane.fetched.append(Batch(wanted[partition], earliest, None))


def _regrouped(parts: Iterator[Rows]) -> Iterator[Rows]:
    """Small parts joined, since a batch has a fixed cost in the pipeline."""
    held: list[Rows] = []
    count = size = 0
    for part in parts:
        held.append(part)
        count += len(part.values)
        if count < _FEWEST_ROWS:
            size += size_of(part.values)
        if count >= _FEWEST_ROWS or size >= MAX_PARCEL_BYTES:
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
