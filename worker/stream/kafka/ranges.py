"""Reading given offsets of a topic, outside any consumer group."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from kafka.errors import AuthorizationError, KafkaError

from features.errors import FlaglineError
from worker.stream.kafka.batches import poll_batches
from worker.stream.kafka.clients import partitions_of
from worker.stream.kafka.connection import KafkaUnavailable, outage
from worker.stream.kafka.parcels import Parcel, cut


@contextmanager
def explaining_errors() -> Iterator[None]:
    """For a command that reads once, and so reports a Kafka error instead of waiting."""
    try:
        yield
    except AuthorizationError as error:
        raise FlaglineError(
            f"Kafka refuses this user ({error}); grant the ACLs that docs/operations.md lists"
        ) from None
    except KafkaError as error:
        raise KafkaUnavailable(f"cannot read from Kafka ({error}); try again") from None


def stored_ranges(consumer: Any, topic: str) -> dict[Any, range]:
    """The offsets that each TopicPartition holds now."""
    partitions = partitions_of(consumer, [topic])
    starts, ends = consumer.beginning_offsets(partitions), consumer.end_offsets(partitions)
    return {partition: range(starts[partition], ends[partition]) for partition in partitions}


def read_ranges(consumer: Any, ranges: Mapping[Any, range], max_records: int) -> Iterator[Parcel]:
    """The records in each TopicPartition's range, and no others. Takes over the consumer."""
    ends = {partition: span.stop for partition, span in ranges.items() if span}
    consumer.assign(list(ends))
    consumer.resume(*ends)
    for partition in ends:
        consumer.seek(partition, ranges[partition].start)
    while ends:
        if not (fetched := poll_batches(consumer, 500)) and (cause := outage(consumer)):
            raise KafkaUnavailable(cause)
        for parcel in cut(fetched, max_records):
            yield _trimmed(parcel, ends)
        for partition, batches in fetched.items():
            if batches[-1].next_offset >= ends[partition]:
                del ends[partition]
                consumer.pause(partition)


def _trimmed(parcel: Parcel, ends: Mapping[Any, int]) -> Parcel:
    for partition, records in parcel.records.items():
        end = ends[partition]
        if parcel.next_offsets[partition] > end:
            parcel.records[partition] = records[: bisect_left(records.offsets, end)]
            parcel.next_offsets[partition] = end
    return parcel
