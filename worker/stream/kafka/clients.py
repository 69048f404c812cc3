"""Consumers and producers from the config, with safe defaults and errors that name their cause."""

import logging
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from difflib import get_close_matches
from typing import Any

from kafka import KafkaConsumer, KafkaProducer, TopicPartition
from kafka.errors import AuthorizationError, KafkaError, RetriableError

from features.errors import FlaglineError
from worker.config.kafka import KafkaConfig
from worker.stream.kafka.connection import KafkaUnavailable, connect, outage, within
from worker.stream.kafka.fetching import Batch, cut, keep_batches_whole, poll_batches

_COMMON = {
    "client_id": "flagline",
    "bootstrap_timeout_ms": 10_000,
    "reconnect_backoff_max_ms": 2000,
    "allow_auto_create_topics": False,
    "metrics_enabled": False,
    "kafka_client": connect,
}
_CONSUMER = {
    "enable_auto_commit": False,
    # Raise where there is no offset to read from, rather than skip records in silence.
    "auto_offset_reset": "none",
    "fetch_max_bytes": 8 * 2**20,
    "max_partition_fetch_bytes": 2 * 2**20,
    # The two above are only wishes: a broker may send more, and refusing it would stop the topic.
    "receive_message_max_bytes": 2**31 - 1,
    # A poll takes all that has arrived, so the next fetch asks for every partition. Otherwise a
    # fetch for the empty ones alone would hold up the rest for fetch_max_wait_ms.
    "max_poll_records": 2**31,
}
_PRODUCER = {
    "acks": "all",
    # One refused record leaves the library's idempotent producer dead, and fails every other
    # record with that one's error. Without it a retry can only repeat a record, in order.
    "enable_idempotence": False,
    "max_in_flight_requests_per_connection": 1,
    "max_block_ms": 5000,
    # Senders flush. Until they do, records gather into few requests.
    "linger_ms": 1000,
    "batch_size": 2**18,
}


def open_consumer(config: KafkaConfig, group_id: str | None = None) -> Any:
    """A connected KafkaConsumer that never commits by itself. Read it with `poll_batches`.

    Raises `KafkaUnavailable` if no server answers, and `FlaglineError` for a wrong setting.
    """
    settings: dict[str, Any] = _CONSUMER | {"group_id": group_id} | config.client | config.consumer
    if settings.get("api_version", (0, 11)) >= (0, 11):  # the first with transactions
        settings.setdefault("isolation_level", "read_committed")
    consumer = _open(KafkaConsumer, config, settings)
    keep_batches_whole(consumer)
    return consumer


def open_producer(config: KafkaConfig) -> Any:
    """A connected KafkaProducer: send, flush, then check every future. Raises as above."""
    return _open(KafkaProducer, config, _PRODUCER | config.client | config.producer)


def close_consumer(consumer: Any) -> None:
    """Leave the group if the broker is there to be told."""
    with suppress(KafkaError):
        consumer.close(autocommit=False, timeout_ms=3000)


def close_producer(producer: Any) -> None:
    """Close at once. What has not been acknowledged is dropped, where `close` alone would raise."""
    producer._sender.force_close()
    with suppress(KafkaError):
        producer.close(timeout=2)


def require_topics(consumer: Any, topics: Mapping[str, str]) -> None:
    """Raise `FlaglineError` for any missing topic. `topics` maps config keys to their values."""
    try:
        existing = within(consumer.config["request_timeout_ms"] / 1000, consumer.topics)
    except RetriableError as error:
        raise KafkaUnavailable(f"Kafka did not list its topics ({error})") from None
    problems = []
    for key, topic in topics.items():
        if topic not in existing:
            guesses = get_close_matches(topic, existing - set(topics.values()), n=1, cutoff=0.8)
            hint = f" (did you mean {guesses[0]}?)" if guesses else ""
            problems.append(
                f"the topic {topic} does not exist, or this user may not see it{hint}; create it "
                f"(kafka-topics.sh --create --topic {topic}) or change kafka.{key}"
            )
    if problems:
        raise FlaglineError("\n".join(problems))


def partitions_of(consumer: Any, topics: Iterable[str]) -> list[Any]:
    """The TopicPartitions of topics that exist."""
    return [
        TopicPartition(topic, number)
        for topic in topics
        for number in sorted(consumer.partitions_for_topic(topic))
    ]


def quieten_library(level: str) -> None:
    """kafka-python logs several errors for each retry. The worker names an outage once instead."""
    logging.getLogger("kafka").setLevel(logging.WARNING if level == "debug" else logging.CRITICAL)


def _open(kind: Any, config: KafkaConfig, settings: Mapping[str, Any]) -> Any:
    # [kafka.client] may hold settings that only the other kind of client knows.
    known = {key: value for key, value in settings.items() if key in kind.DEFAULT_CONFIG}
    try:
        return kind(bootstrap_servers=list(config.bootstrap_servers), **(_COMMON | known))
    except (KafkaError, ValueError, RuntimeError) as error:
        raise FlaglineError(
            f"kafka-python refuses its settings ({error}); "
            "see [kafka.client], [kafka.consumer] and [kafka.producer]"
        ) from None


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


def read_ranges(consumer: Any, ranges: Mapping[Any, range], max_records: int) -> Iterator[Batch]:
    """The records in each TopicPartition's range, and no others. Takes over the consumer."""
    ends = {partition: span.stop for partition, span in ranges.items() if span}
    consumer.assign(list(ends))
    consumer.resume(*ends)
    for partition in ends:
        consumer.seek(partition, ranges[partition].start)
    while ends:
        if not (fetched := poll_batches(consumer, 500)) and (cause := outage(consumer)):
            raise KafkaUnavailable(cause)
        for batch in cut(fetched, max_records):
            yield _trimmed(batch, ends)
        for partition, batches in fetched.items():
            if batches[-1].next_offset >= ends[partition]:
                del ends[partition]
                consumer.pause(partition)


def _trimmed(batch: Batch, ends: Mapping[Any, int]) -> Batch:
    for partition, records in batch.records.items():
        end = ends[partition]
        if batch.next_offsets[partition] > end:
            batch.records[partition] = records[: bisect_left(records.offsets, end)]
            batch.next_offsets[partition] = end
    return batch
