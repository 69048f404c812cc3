"""Records as columns, a producer's batch at a time.

kafka-python builds two objects for each record and makes some twenty calls, which takes longer
than scoring the comment. Here its fetcher hands over batches whole and still compressed, and a
compiled loop finds the three fields that we use. This leans on the library's internals, hence the
pin on its minor version; the tests compare the result with the library's own.
"""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from kafka.consumer.fetcher import Fetcher
from kafka.errors import CorruptRecordError
from kafka.protocol.consumer import IsolationLevel

from worker.stream.kafka.wire import FIELDS, NO_VALUE, find_records

NO_TIMESTAMP = -1
_LONGEST_PAUSE = 0.2


@dataclass(slots=True)
class Records:
    """Consecutive records of one partition. Timestamps are milliseconds, or `NO_TIMESTAMP`."""

    offsets: list[int] = field(default_factory=list)
    timestamps: list[int] = field(default_factory=list)
    values: list[bytes | None] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.offsets)

    def __getitem__(self, rows: slice) -> "Records":
        return Records(self.offsets[rows], self.timestamps[rows], self.values[rows])

    def times(self, now: float) -> list[float]:
        """What each comment's time defaults to, in seconds: its record's, else `now`."""
        return [stamp / 1000 if stamp > 0 else now for stamp in self.timestamps]

    def extend(self, more: "Records") -> None:
        self.offsets += more.offsets
        self.timestamps += more.timestamps
        self.values += more.values


def size_of(values: Iterable[bytes | None]) -> int:
    return sum(map(len, filter(None, values)))


class RecordBatch(NamedTuple):
    """A producer's batch, as fetched. Reading resumes at `next_offset`, whatever gaps it has."""

    offset: int
    """No record before this one is wanted; a fetch can begin in the middle of a batch."""
    next_offset: int
    encoded: Any
    """`None` for a transaction's marker or its aborted records, which only fill offsets."""

    def decode(self) -> Records:
        """Call once. Raises a KafkaError if the batch is damaged or its codec is missing."""
        if self.encoded is None:
            return Records()
        records = _decode(self.encoded) if self.encoded.magic >= 2 else _decode_old(self.encoded)
        if records and records.offsets[0] < self.offset:
            return records[sum(offset < self.offset for offset in records.offsets) :]
        return records


def poll_batches(consumer: Any, timeout_ms: float) -> dict[Any, list[RecordBatch]]:
    """All that has arrived, by TopicPartition. Asks for more, so the broker works meanwhile."""
    batches: dict[Any, list[RecordBatch]] = consumer.poll(timeout_ms=timeout_ms)
    if batches:
        consumer._fetcher.send_fetches()
    return batches


def keep_batches_whole(consumer: Any) -> None:
    """From now on the consumer's polls give a `RecordBatch` where they gave a ConsumerRecord."""
    consumer._fetcher.__class__ = _Fetcher


class _WholeBatches(Fetcher.PartitionRecords):  # type: ignore[misc]
    next_fetch_offset: int

    def _unpack_records(
        self, partition: Any, batches: Any, *_deserializers: Any
    ) -> Iterator[RecordBatch]:
        while (fetched := batches._next_slice) is not None:
            batch = batches.next_batch()
            if self.check_crcs and not batch.validate_crc():
                raise CorruptRecordError(f"{partition} is damaged at offset {batch.base_offset}")
            if batch.magic >= 2:
                batch._buffer = fetched  # or we would hold a copy of each batch until its turn
                self.leader_epoch = batch.leader_epoch
                end, hidden = batch.next_offset, self._is_hidden(batch)
            else:  # an old-format batch carries the offset of its last record
                end, hidden = batch.base_offset + 1, False
            if end > (start := self.next_fetch_offset):
                self.next_fetch_offset = end
                yield RecordBatch(start, end, None if hidden else batch)
        self.drain()

    def _is_hidden(self, batch: Any) -> bool:
        """Is it a marker, or part of an aborted transaction? Call for each batch, in order."""
        if self.isolation_level == IsolationLevel.READ_COMMITTED and batch.is_transactional:
            self._consume_aborted_transactions_up_to(batch.last_offset)
            # Compaction can leave a marker's batch empty.
            if batch.records_count and self._contains_abort_marker(batch):
                self.aborted_producer_ids.discard(batch.producer_id)
            elif self._is_batch_aborted(batch):
                return True
        return bool(batch.is_control_batch)


class _Fetcher(Fetcher):  # type: ignore[misc]
    """Also paces itself, where the library would spin on a broker that answers at once.

    A broker does that with an error, or if it cannot hold a fetch until there are records.
    """

    PartitionRecords = _WholeBatches
    _asked_at = 0.0
    _quiet_since: float | None = None

    def fetched_records(self, *limits: Any, **options: Any) -> Any:
        batches, has_more = super().fetched_records(*limits, **options)
        if batches or self._quiet_since is None:
            self._quiet_since = time.monotonic()
        return batches, has_more

    def send_fetches(self) -> Any:
        if not self.in_flight_fetches():
            now = time.monotonic()
            interval = min((now - (self._quiet_since or now)) / 10, _LONGEST_PAUSE)
            if (pause := self._asked_at + interval - now) > 0:
                time.sleep(pause)
            self._asked_at = time.monotonic()
        return super().send_fetches()


def _decode(batch: Any) -> Records:
    iter(batch)  # decompresses
    data, count = bytes(batch._buffer), batch.records_count
    found = np.empty((len(FIELDS), max(0, min(count, len(data)))), np.int64)
    if not find_records(data, batch._pos, batch.base_offset, batch.first_timestamp, found):
        raise CorruptRecordError(f"the batch at offset {batch.base_offset} is damaged")
    offsets, timestamps, starts, ends = found.tolist()
    if batch.timestamp_type == batch.LOG_APPEND_TIME:
        timestamps = [batch.max_timestamp] * count
    spans = zip(starts, ends, strict=True)
    values = [None if start == NO_VALUE else data[start:end] for start, end in spans]
    return Records(offsets, timestamps, values)


def _decode_old(batch: Any) -> Records:
    """The formats before Kafka 0.11, at the library's own pace."""
    records = Records()
    for record in batch:
        records.offsets.append(record.offset)
        records.timestamps.append(record.timestamp or NO_TIMESTAMP)
        records.values.append(record.value)
    return records


MAX_BATCH_BYTES = 2 * 2**20


@dataclass(slots=True)
class Batch:
    """Both by TopicPartition. A partition may move on with no records, past a gap."""

    records: dict[Any, Records] = field(default_factory=dict)
    next_offsets: dict[Any, int] = field(default_factory=dict)


def cut(fetched: Mapping[Any, Sequence[RecordBatch]], max_records: int) -> Iterator[Batch]:
    """Decompresses as it goes, so memory is bounded by a batch and one producer's batch."""
    batch, count, size = Batch(), 0, 0
    for partition, batches in fetched.items():
        for stored in batches:
            for records, next_offset in _pieces(stored, max_records):
                if count + len(records) > max_records or size >= MAX_BATCH_BYTES:
                    yield batch
                    batch, count, size = Batch(), 0, 0
                if partition in batch.records:
                    batch.records[partition].extend(records)
                else:
                    batch.records[partition] = records
                batch.next_offsets[partition] = next_offset
                count += len(records)
                size += size_of(records.values)
    if batch.next_offsets:
        yield batch


def _pieces(batch: RecordBatch, max_records: int) -> Iterator[tuple[Records, int]]:
    records, start = batch.decode(), 0
    while len(records) - start > max_records:
        yield records[start : start + max_records], records.offsets[start + max_records]
        start += max_records
    yield records[start:] if start else records, batch.next_offset
