"""Brokers to run against, and plain ways to fill and read their topics.

`NoidaKafka` starts at once and speaks today's protocol, but a killed consumer blocks its group
for good. `examples.servers.apache_kafka` has the real broker, for faults.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition

from examples.servers.process import Server, free_port, noida_command, wait_for


class Broker:
    """Any cluster. `client` holds the kafka-python settings that it needs: `[kafka.client]`."""

    def __init__(
        self, address: str, client: Mapping[str, Any] | None = None, replicas: int = 1
    ) -> None:
        self.address, self.replicas = address, replicas
        self.client = dict(client or {})

    def create_topics(
        self,
        *names: str,
        partitions: int = 1,
        replicas: int | None = None,
        settings: Mapping[str, str] | None = None,
    ) -> None:
        layout = {"num_partitions": partitions, "replication_factor": replicas or self.replicas}
        with closing(self.admin()) as admin:
            admin.create_topics(dict.fromkeys(names, layout | {"configs": settings or {}}))
            admin.wait_for_topics(names, timeout_ms=60_000)

    def admin(self, **settings: Any) -> Any:
        return KafkaAdminClient(**self._settings({}, settings))

    def consumer(self, **settings: Any) -> Any:
        defaults = {"enable_auto_commit": False, "fetch_max_wait_ms": 10}
        return KafkaConsumer(**self._settings(defaults, settings))

    def producer(self, **settings: Any) -> Any:
        defaults = {"linger_ms": 20, "max_request_size": 20_000_000, "metrics_enabled": False}
        return KafkaProducer(**self._settings(defaults, settings))

    def send(self, topic: str, values: Iterable[bytes | None], **settings: Any) -> list[Any]:
        """Deal `values` to the partitions in turn. Gives each one's RecordMetadata."""
        with closing(self.producer(**settings)) as producer:
            count = len(producer.partitions_for(topic))
            futures = [
                producer.send(topic, value, key=b"%d" % number, partition=number % count)
                for number, value in enumerate(values)
            ]
            return [future.get() for future in futures]

    def records(self, topic: str) -> Iterator[Any]:
        """Every ConsumerRecord that `topic` holds now."""
        with closing(self.consumer(max_partition_fetch_bytes=4_000_000)) as consumer:
            ends = consumer.end_offsets(_partitions(consumer, topic))
            consumer.assign(list(ends))
            consumer.seek_to_beginning()
            while any(consumer.position(partition) < end for partition, end in ends.items()):
                for records in consumer.poll(timeout_ms=100, max_records=10_000).values():
                    yield from records

    def values(self, topic: str) -> list[bytes]:
        return [record.value for record in self.records(topic)]

    def lag(self, group: str, topic: str) -> int:
        """How many offsets of `topic` lie past what `group` has committed."""
        with closing(self.consumer(group_id=group)) as consumer:
            ends = consumer.end_offsets(_partitions(consumer, topic))
            return sum(end - (consumer.committed(part) or 0) for part, end in ends.items())

    def _settings(self, defaults: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
        brisk = {"reconnect_backoff_max_ms": 500, "retry_backoff_ms": 20}
        return (
            {"bootstrap_servers": self.address.split(",")} | brisk | defaults | self.client | given
        )


def _partitions(consumer: Any, topic: str) -> list[Any]:
    numbers = wait_for(lambda: consumer.partitions_for_topic(topic), f"the topic {topic}")
    return [TopicPartition(topic, number) for number in numbers]


class NoidaKafka(Broker):
    def __init__(self, folder: Path) -> None:
        port = free_port()
        self.server = Server(noida_command("kafka", port, folder), port, folder)
        super().__init__(self.server.address)


@contextmanager
def noida_kafka(folder: Path) -> Iterator[NoidaKafka]:
    broker = NoidaKafka(folder)
    with broker.server:
        yield broker
