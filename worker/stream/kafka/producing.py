"""Writing many records at once, and knowing what became of each.

KafkaProducer spends longer on a record than the whole pipeline does, and its `flush` returns
normally after a failed delivery. This sends the library's Produce requests with batches from
`wire`. A partition has one batch in flight, so a retry can repeat records but not reorder them.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from kafka import KafkaProducer, TopicPartition, errors
from kafka.future import Future
from kafka.protocol.producer import ProduceRequest

from worker.config.kafka import KafkaConfig
from worker.stream.kafka.connection import (
    GRACE_SECONDS,
    Connection,
    KafkaUnavailable,
    client_settings,
)
from worker.stream.kafka.kernel import Integers
from worker.stream.kafka.wire import HEADER_BYTES, Messages

_DEFAULTS = {
    "max_request_size": 1_000_000,  # Event Hubs hangs up at 1,046,528, with the request's header
    "batch_size": 2**19,
    "max_in_flight_requests_per_connection": 1000,  # one for each thread that writes
}
# The fault lies with the records, so they would be refused again. All else is an outage.
_REFUSALS = (
    errors.MessageSizeTooLargeError,
    errors.RecordListTooLargeError,
    errors.InvalidRecordError,
)
_RETRY_SECONDS = 0.1


@dataclass(slots=True)
class _Queue:
    """The rows that one partition has not acknowledged. The first `sent` are in flight."""

    partition: Any
    rows: Integers
    batch_bytes: int
    sent: int = 0


class Producer:
    """Thread-safe. Making one connects, and raises as `Connection` does."""

    def __init__(self, config: KafkaConfig) -> None:
        own = client_settings(config, _DEFAULTS | config.client | config.producer)
        self._settings = KafkaProducer.DEFAULT_CONFIG | own
        self._connection = Connection(**self._settings)
        self._connection.network.start()

    def deliver(
        self, topic: str, keys: Sequence[bytes], values: Sequence[bytes], seconds: float = 5
    ) -> None:
        """Return once the broker has acknowledged every record, or raise `KafkaUnavailable`."""

        def give_up_when_due(cause: str, waited: float) -> None:
            if waited > seconds:
                raise KafkaUnavailable(cause)

        for error in self.write(topic, keys, values, give_up_when_due).values():
            raise KafkaUnavailable(f"{topic} refuses a record ({error})")

    def write(
        self,
        topic: str,
        keys: Sequence[bytes],
        values: Sequence[bytes],
        on_outage: Callable[[str, float], None],
    ) -> dict[int, Exception]:
        """Return once each record is acknowledged or refused for good, and give the refused rows.

        It retries for as long as it takes. Meanwhile it tells `on_outage`, which may raise, the
        cause and the seconds since the last progress.
        """
        refused: dict[int, Exception] = {}
        moved_at = time.monotonic()
        for fault in self._attempts(topic, Messages(keys, values), refused) if keys else ():
            if fault is None:
                moved_at = time.monotonic()
                continue
            if (waited := time.monotonic() - moved_at) > GRACE_SECONDS:
                on_outage(f"cannot write to {topic}: {fault}", waited)
            time.sleep(_RETRY_SECONDS)
        return refused

    def close(self) -> None:
        self._connection.network.stop()
        self._connection.client.close()

    def _attempts(
        self, topic: str, messages: Messages, refused: dict[int, Exception]
    ) -> Iterator[str | None]:
        """After each round of requests, and while one is overdue, gives what is wrong, if any."""
        connection = self._connection
        while not (numbers := connection.cluster.partitions_for_topic(topic)):
            connection.refresh([topic])
            if not connection.cluster.partitions_for_topic(topic):
                yield connection.outage() or "it does not exist, or this user may not see it"
        queues = self._queues(topic, len(numbers), messages, refused)
        while queues := [queue for queue in queues if len(queue.rows)]:
            faults = []
            for answer, sent in connection.run(self._send, queues, messages):
                while not answer.is_done:
                    with suppress(errors.KafkaError):
                        connection.run(connection.wait_for, answer, 1000 * GRACE_SECONDS)
                    if not answer.is_done:
                        yield "no acknowledgement"
                for queue, error in _outcomes(answer, sent):
                    if not _settle(queue, error, messages, refused):
                        faults.append(connection.fault_of(queue.partition) or _advise(error))
            if faults:
                connection.refresh([topic])
            yield faults[0] if faults else None

    def _queues(
        self, topic: str, count: int, messages: Messages, refused: dict[int, Exception]
    ) -> list[_Queue]:
        limit, numbers = (
            self._settings["max_request_size"] - HEADER_BYTES,
            messages.partitions(count),
        )
        for row in np.flatnonzero(messages.sizes > limit).tolist():
            refused[row], numbers[row] = errors.MessageSizeTooLargeError("max_request_size"), -1
        size = min(limit, self._settings["batch_size"])
        return [
            _Queue(TopicPartition(topic, number), np.flatnonzero(numbers == number), size)
            for number in sorted(set(numbers.tolist()) - {-1})
        ]

    def _send(self, queues: list[_Queue], messages: Messages) -> list[tuple[Any, list[_Queue]]]:
        """One request for each leader, with the next batch of as many partitions as fit."""
        settings, by_leader = self._settings, defaultdict(list)
        room: dict[Any, int] = defaultdict(lambda: settings["max_request_size"])
        for queue in queues:
            leader = self._connection.cluster.leader_for_partition(queue.partition)
            ends = messages.sizes[queue.rows].cumsum()
            queue.sent = max(1, int(ends.searchsorted(queue.batch_bytes, side="right")))
            if (size := HEADER_BYTES + int(ends[queue.sent - 1])) <= room[leader]:
                room[leader] -= size
                by_leader[leader].append(queue)
        return [(self._request(leader, sent, messages), sent) for leader, sent in by_leader.items()]

    def _request(self, leader: int | None, queues: list[_Queue], messages: Messages) -> Any:
        settings, data = self._settings, ProduceRequest.TopicProduceData
        if self._connection.cluster.broker_metadata(leader) is None:
            return Future().failure(errors.LeaderNotAvailableError())
        batches = [
            data.PartitionProduceData(
                index=queue.partition.partition,
                records=messages.encode(queue.rows[: queue.sent], settings["compression_type"]),
            )
            for queue in queues
        ]
        request = ProduceRequest(
            transactional_id=None,
            acks=-1 if settings["acks"] == "all" else settings["acks"],
            timeout_ms=settings["request_timeout_ms"],
            topic_data=[data(name=queues[0].partition.topic, partition_data=batches)],
            min_version=3,
            max_version=9,
        )
        return self._connection.send(request, leader)


def _outcomes(answer: Any, sent: list[_Queue]) -> list[tuple[_Queue, Exception | None]]:
    """A partition that the answer leaves out has not been acknowledged."""
    found = {
        part.index: errors.for_code(part.error_code)(part.error_message)
        if part.error_code
        else None
        for topic in (answer.value.responses if answer.succeeded() else ())
        for part in topic.partition_responses
    }
    missing = answer.exception or errors.UnknownError()
    return [(queue, found.get(queue.partition.partition, missing)) for queue in sent]


def _settle(
    queue: _Queue, error: Exception | None, messages: Messages, refused: dict[int, Exception]
) -> bool:
    """False for an outage. A refused batch is halved until the record at fault stands alone."""
    if error and not isinstance(error, _REFUSALS):
        return False
    if error and queue.sent > 1:
        queue.batch_bytes = int(messages.sizes[queue.rows[: queue.sent]].sum()) // 2
        return True
    if error:
        refused[int(queue.rows[0])] = error
    queue.rows = queue.rows[queue.sent :]
    return True


def _advise(error: Exception | None) -> str:
    forbidden = isinstance(error, errors.AuthorizationError)
    return f"{error}; grant this user Write on the topic" if forbidden else str(error)
