"""What a poll brought, cut into amounts that the loop takes through all its steps at once."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from worker.stream.kafka.batches import Batch, Records, size_of

MAX_PARCEL_BYTES = 2 * 2**20


@dataclass(slots=True)
class Parcel:
    """Both by TopicPartition. A partition may move on with no records, past a gap."""

    records: dict[Any, Records] = field(default_factory=dict)
    next_offsets: dict[Any, int] = field(default_factory=dict)


def cut(fetched: Mapping[Any, Sequence[Batch]], max_records: int) -> Iterator[Parcel]:
    """Decompresses as it goes, so memory is bounded by a parcel and one producer's batch."""
    parcel, count, size = Parcel(), 0, 0
    for partition, batches in fetched.items():
        for batch in batches:
            for records, next_offset in _pieces(batch, max_records):
                if count + len(records) > max_records or size >= MAX_PARCEL_BYTES:
                    yield parcel
                    parcel, count, size = Parcel(), 0, 0
                if partition in parcel.records:
                    parcel.records[partition].extend(records)
                else:
                    parcel.records[partition] = records
                parcel.next_offsets[partition] = next_offset
                count += len(records)
                size += size_of(records.values)
    if parcel.next_offsets:
        yield parcel


def _pieces(batch: Batch, max_records: int) -> Iterator[tuple[Records, int]]:
    records, start = batch.decode(), 0
    while len(records) - start > max_records:
        yield records[start : start + max_records], records.offsets[start + max_records]
        start += max_records
    yield records[start:] if start else records, batch.next_offset
