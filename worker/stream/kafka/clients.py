"""A consumer from the config, with safe defaults and errors that name their cause."""

import logging
import time
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from difflib import get_close_matches
from typing import Any

from kafka import KafkaConsumer, OffsetAndMetadata, TopicPartition, errors
from kafka.coordinator.assignors.cooperative_sticky import CooperativeStickyAssignor
from kafka.coordinator.assignors.range import RangePartitionAssignor
from kafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from kafka.coordinator.consumer import ConsumerCoordinator
from kafka.protocol.metadata import MetadataRequest

from features.errors import FlaglineError
from worker.config.kafka import KafkaConfig
from worker.stream.kafka.connection import (
    ANSWER_SECONDS,
    GRACE_SECONDS,
    Connection,
    KafkaUnavailable,
    client_settings,
)
from worker.stream.kafka.fetching import Batch, Fetcher, cut, poll_batches
from worker.stream.kafka.wire import NO_EPOCH

_DEFAULTS = {
    "enable_auto_commit": False,
    "isolation_level": "read_committed",
    # Raise where there is no offset to read from, rather than skip records in silence.
    "auto_offset_reset": "none",
    "fetch_max_bytes": 8 * 2**20,
    "max_partition_fetch_bytes": 2 * 2**20,
    # The two above are only wishes: a broker may send more, and refusing it would stop the topic.
    "receive_message_max_bytes": 2**31 - 1,
    # A poll takes all that has arrived, so the next fetch asks for every partition. Otherwise a
    # fetch for the empty ones alone would hold up the rest for fetch_max_wait_ms.
    "max_poll_records": 2**31,
    "kafka_client": lambda **settings: Connection(**settings).client,
}
_ASSIGNORS = {
    assignor.name: assignor
    for assignor in (RangePartitionAssignor, RoundRobinPartitionAssignor, CooperativeStickyAssignor)
}


class _Coordinator(ConsumerCoordinator):  # type: ignore[misc]
    def need_rejoin(self) -> bool:
        """The library abandons a join that began for new partitions if a poll ends during it."""
        return bool(self.rejoining or super().need_rejoin())

    def refresh_committed_offsets_if_needed(self, timeout_ms: float | None = None) -> bool:
        """The library drops a commit's leader epoch, by which a broker tells where logs differ."""
        missing = self._subscription.missing_fetch_positions()
        try:
            commits = self.fetch_committed_offsets(missing, timeout_ms)
        except errors.KafkaTimeoutError:
            return False
        for partition, commit in commits.items():
            self._subscription.seek(partition, commit)
        return True


class Consumer(KafkaConsumer):  # type: ignore[misc]
    """Never commits by itself. Its polls give `RecordBatch`es, and its look-ups never hang."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self._fetcher.__class__, self._coordinator.__class__ = Fetcher, _Coordinator
        self.fetcher: Fetcher = self._fetcher
        self.connection: Connection = self._manager

    def seek(self, partition: Any, offset: int, leader_epoch: int = NO_EPOCH) -> None:
        self._subscription.seek(partition, OffsetAndMetadata(offset, "", leader_epoch))

    def positions(self) -> dict[Any, Any]:
        """The OffsetAndMetadata that each partition is fetched from, where it is known."""
        return dict(self._subscription.all_consumed_offsets())

    def partitions_for_topic(self, topic: str) -> set[int]:
        [found] = _describe(self.connection, [topic])
        return {partition.partition_index for partition in found.partitions}

    def beginning_offsets(self, partitions: Collection[Any]) -> dict[Any, int]:
        return self._look_up(super().beginning_offsets, partitions)

    def end_offsets(self, partitions: Collection[Any]) -> dict[Any, int]:
        return self._look_up(super().end_offsets, partitions)

    def offsets_for_times(self, timestamps: Mapping[Any, int]) -> dict[Any, Any]:
        return self._look_up(super().offsets_for_times, timestamps)

    def fault_among(self, partitions: Iterable[Any]) -> str | None:
        return next(filter(None, map(self.connection.fault_of, partitions)), None)

    def close(self) -> None:
        """Leave the group if the broker is there to be told."""
        with suppress(errors.KafkaError):
            super().close(autocommit=False, timeout_ms=3000)

    def _look_up(self, ask: Callable[..., Any], partitions: Collection[Any]) -> dict[Any, Any]:
        """The library skips a partition that has no leader, and then fails or gives no offset."""
        deadline, cause = time.monotonic() + 3 * GRACE_SECONDS, None
        while time.monotonic() < deadline:
            self.connection.refresh({partition.topic for partition in partitions})
            try:
                found = dict(ask(partitions, timeout_ms=1000 * ANSWER_SECONDS / 2))
            except (KeyError, errors.RetriableError) as error:
                cause = self.fault_among(partitions) or f"Kafka gives no offsets ({error})"
            else:
                if not (cause := self.fault_among(partitions)):
                    return found
            time.sleep(0.2)
        raise KafkaUnavailable(self.connection.outage() or cause)


def open_consumer(config: KafkaConfig, group_id: str | None = None, *, member: bool = False) -> Any:
    """A connected `Consumer`. Only a `member` may subscribe; any other reads a group's offsets.

    Raises `KafkaUnavailable` if no server answers, and `FlaglineError` for a wrong setting.
    """
    settings = client_settings(config, _DEFAULTS | config.client | config.consumer)
    if name := settings.get("partition_assignment_strategy"):
        settings["partition_assignment_strategy"] = [_ASSIGNORS[name]]
    if not member:
        settings.pop("group_instance_id", None)
    # [kafka.client] may hold settings that only a producer knows.
    known = {key: value for key, value in settings.items() if key in Consumer.DEFAULT_CONFIG}
    try:
        return Consumer(group_id=group_id, **known)
    except (errors.KafkaError, ValueError) as error:
        raise FlaglineError(
            f"kafka-python refuses its settings ({error}); see [kafka.client] and [kafka.consumer]"
        ) from None


def require_topics(consumer: Consumer, topics: Mapping[str, str]) -> dict[str, Any]:
    """Each topic's metadata, or `FlaglineError`. `topics` maps config keys to their values."""
    described = {topic.name: topic for topic in _describe(consumer.connection, topics.values())}
    problems = []
    for key, topic in topics.items():
        error = errors.for_code(described[topic].error_code)
        if error is errors.TopicAuthorizationFailedError:
            problems.append(
                f"this user may not see the topic {topic}; grant the ACLs that "
                f"docs/operations.md lists, or change kafka.{key}"
            )
        elif error in (errors.UnknownTopicOrPartitionError, errors.InvalidTopicError):
            others = {it.name for it in _describe(consumer.connection, None)} - described.keys()
            guesses = get_close_matches(topic, others, n=1, cutoff=0.8)
            hint = f" (did you mean {guesses[0]}?)" if guesses else ""
            problems.append(
                f"the topic {topic} does not exist{hint}; create it "
                f"(kafka-topics.sh --create --topic {topic}) or change kafka.{key}"
            )
    if problems:
        raise FlaglineError("\n".join(problems))
    return described


def partitions_of(consumer: Consumer, topics: Iterable[str]) -> list[Any]:
    """The TopicPartitions of topics that exist."""
    return [
        TopicPartition(topic, number)
        for topic in topics
        for number in sorted(consumer.partitions_for_topic(topic))
    ]


def stored_ranges(consumer: Consumer, topic: str) -> dict[Any, range]:
    """The offsets that each TopicPartition holds now."""
    partitions = partitions_of(consumer, [topic])
    starts, ends = consumer.beginning_offsets(partitions), consumer.end_offsets(partitions)
    return {partition: range(starts[partition], ends[partition]) for partition in partitions}


def read_ranges(consumer: Consumer, ranges: Mapping[Any, range], limit: int) -> Iterator[Batch]:
    """The records in each TopicPartition's range, `limit` at a time. Takes over the consumer."""
    ends = {partition: span.stop for partition, span in ranges.items() if span}
    consumer.assign(list(ends))
    consumer.resume(*ends)
    for partition in ends:
        consumer.seek(partition, ranges[partition].start)
    moved_at = time.monotonic()
    while ends:
        if fetched := poll_batches(consumer, 500):
            yield from (_trimmed(batch, ends) for batch in cut(fetched, limit))
            moved_at = time.monotonic()
        elif time.monotonic() > moved_at + ANSWER_SECONDS and (
            cause := consumer.connection.outage() or consumer.fault_among(ends)
        ):
            raise KafkaUnavailable(cause)
        for partition, batches in fetched.items():
            if batches[-1].next_offset >= ends[partition]:
                del ends[partition]
                consumer.pause(partition)


@contextmanager
def explaining_errors() -> Iterator[None]:
    """For a command that reads once, and so reports a Kafka error instead of waiting."""
    try:
        yield
    except errors.AuthorizationError as error:
        raise FlaglineError(
            f"Kafka refuses this user ({error}); grant the ACLs that docs/operations.md lists"
        ) from None
    except errors.KafkaError as error:
        raise KafkaUnavailable(f"cannot read from Kafka ({error}); try again") from None


def quieten_library(level: str) -> None:
    """kafka-python logs several errors for each retry. The worker names an outage once instead."""
    logging.getLogger("kafka").setLevel(logging.WARNING if level == "debug" else logging.CRITICAL)


def _describe(connection: Connection, topics: Iterable[str] | None) -> list[Any]:
    named = topics and [MetadataRequest.MetadataRequestTopic(name=topic) for topic in topics]
    request = MetadataRequest(
        topics=named, allow_auto_topic_creation=False, include_topic_authorized_operations=True
    )
    return list(connection.ask(request).topics)


def _trimmed(batch: Batch, ends: Mapping[Any, int]) -> Batch:
    for partition, records in batch.records.items():
        end = ends[partition]
        if batch.next_offsets[partition] > end:
            batch.records[partition] = records[: bisect_left(records.offsets, end)]
            batch.next_offsets[partition] = end
    return batch
