"""Records from the broker in whole batches, and cut into the amounts that are judged at once.

`Fetcher` leans on kafka-python's internals, hence the pin on its exact version.
"""

import time
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, groupby
from operator import length_hint
from typing import Any

from kafka.consumer import fetcher
from kafka.protocol.consumer import IsolationLevel
from kafka.record.default_records import DefaultRecordBatch as Format

from worker.stream.kafka.wire import Header, RecordBatch, Records, split_batches

__all__ = [
    "MAX_BATCH_BYTES",
    "Batch",
    "Fetcher",
    "RecordBatch",
    "Records",
    "cut",
    "poll_batches",
    "size_of",
]

MAX_BATCH_BYTES = 4 * 2**20
_LONGEST_PAUSE = 0.2
_PLENTY_BYTES = 2**19


@dataclass(slots=True)
class Batch:
    """All by TopicPartition. A partition may move on with no records, past a gap."""

    records: dict[Any, Records] = field(default_factory=dict)
    next_offsets: dict[Any, int] = field(default_factory=dict)
    leader_epochs: dict[Any, int] = field(default_factory=dict)


def size_of(values: Sequence[bytes | None]) -> int:
    return sum(map(length_hint, values))


def poll_batches(consumer: Any, timeout_ms: float) -> dict[Any, list[RecordBatch]]:
    """All that has arrived, by TopicPartition."""
    return dict(consumer.poll(timeout_ms=timeout_ms))


def cut(
    fetched: Mapping[Any, Sequence[RecordBatch]], max_records: int, max_bytes: int = MAX_BATCH_BYTES
) -> Iterator[Batch]:
    """Decompresses as it goes. A batch ends with the record that takes it to either limit."""
    batch, count, size = Batch(), 0, 0
    for partition, epoch, records, next_offset in _pieces(fetched):
        ends, resume_at = [0, *accumulate(records.sizes)], [*records.offsets, next_offset]
        start, total = 0, len(records)
        while True:
            full_at = bisect_left(ends, ends[start] + max_bytes - size, start)
            stop = min(start + max_records - count, full_at, total)
            part = records if stop - start == total else records[start:stop]
            if (earlier := batch.records.setdefault(partition, part)) is not part:
                earlier.extend(part)
            batch.next_offsets[partition], batch.leader_epochs[partition] = resume_at[stop], epoch
            count, size, start = count + stop - start, size + ends[stop] - ends[start], stop
            if count >= max_records or size >= max_bytes:
                yield batch
                batch, count, size = Batch(), 0, 0
            if stop == total:
                break
    if batch.next_offsets:
        yield batch


def _pieces(
    fetched: Mapping[Any, Sequence[RecordBatch]],
) -> Iterator[tuple[Any, int, Records, int]]:
    for partition, batches in fetched.items():
        for batch in batches:
            for records, next_offset in batch.pieces():
                yield partition, batch.leader_epoch, records, next_offset


class _WholeBatches(fetcher.Fetcher.PartitionRecords):  # type: ignore[misc]
    """Gives a `RecordBatch` where the library gives a ConsumerRecord."""

    next_fetch_offset: int

    def _unpack_records(self, _partition: Any, fetched: Any, *_: Any) -> Iterator[RecordBatch]:
        # The library sends a partition to the back of the next fetch only if this has risen.
        self.bytes_read = fetched.size_in_bytes()
        batches = split_batches(fetched._buffer, check=self.check_crcs)
        for (epoch, _magic), group in groupby(batches, lambda b: (b[0].leader_epoch, b[0].magic)):
            run = list(group)
            last, _whole = run[-1]
            start, end = self.next_fetch_offset, last.base_offset + last.last_offset_delta + 1
            visible = [batch for batch in run if not self._is_hidden(batch[0])]
            if end > start:
                self.next_fetch_offset, self.leader_epoch = end, epoch
                yield RecordBatch(start, end, visible, epoch)
        self.drain()

    def _is_hidden(self, header: Header) -> bool:
        """Is it a marker, or part of an aborted transaction? Call for each batch, in order."""
        is_marker = bool(header.attributes & Format.CONTROL_MASK)
        transactional = header.attributes & Format.TRANSACTIONAL_MASK
        if transactional and self.isolation_level == IsolationLevel.READ_COMMITTED:
            self._consume_aborted_transactions_up_to(header.base_offset + header.last_offset_delta)
            if is_marker:
                self.aborted_producer_ids.discard(header.producer_id)
            return is_marker or header.producer_id in self.aborted_producer_ids
        return is_marker


class Fetcher(fetcher.Fetcher):  # type: ignore[misc]
    """Also asks for more as soon as records are taken, so that the broker works meanwhile."""

    PartitionRecords = _WholeBatches
    gather_ms = 0
    """While records flow, how long the broker may hold a fetch so that it fills."""
    _asked_at = 0.0
    _quiet_since: float | None = None

    def fetch_records(self, *limits: Any, **options: Any) -> Any:
        batches, idle = super().fetch_records(*limits, **options)
        if batches:
            self.send_fetches()
        return batches, idle

    def fetched_records(self, *limits: Any, **options: Any) -> Any:
        batches, has_more = super().fetched_records(*limits, **options)
        if batches or self._quiet_since is None:
            self._quiet_since = time.monotonic()
        return batches, has_more or bool(batches)  # or it would ask for more too

    def send_fetches(self) -> Any:
        now, usual = time.monotonic(), self.config
        quiet = now - (self._quiet_since or now)
        if not self.in_flight_fetches():
            # The library would spin on a broker that answers at once, as one does with an error.
            time.sleep(max(0, self._asked_at + min(quiet / 10, _LONGEST_PAUSE) - now))
            self._asked_at = time.monotonic()
        if quiet * 1000 < self.gather_ms:
            gather = {"fetch_min_bytes": _PLENTY_BYTES, "fetch_max_wait_ms": self.gather_ms}
            self.config: dict[str, Any] = usual | gather
        try:
            return super().send_fetches()
        finally:
            self.config = usual

    def _parse_fetched_data(self, fetch: Any) -> Any:
        """The library fails on null for no records, and forgets the epoch at an empty answer."""
        fetch.partition_data.records = fetch.partition_data.records or b""
        if (batches := super()._parse_fetched_data(fetch)) is not None:
            batches.leader_epoch = self._subscriptions.position(fetch.topic_partition).leader_epoch
        return batches
