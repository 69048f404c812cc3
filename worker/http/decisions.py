"""The way from HTTP to the decisions topic: the only part of the service that uses Kafka."""

import threading
from typing import Any

import structlog
from starlette.concurrency import run_in_threadpool

from features.errors import FlaglineError
from worker.config.kafka import KafkaConfig
from worker.http.replies import RefusalError

_TIMEOUT_SECONDS = 5
_MAX_WAITING = 100

log = structlog.get_logger()


class DecisionsTopic:
    """Connects at the first decision, so that the service starts and scores while Kafka is away."""

    def __init__(self, config: KafkaConfig) -> None:
        self._config = config
        self._producer: Any = None
        self._connecting = threading.Lock()
        self._waiting = 0

    async def send(self, key: str, value: bytes) -> None:
        """Returns once the broker has the record. Raises `RefusalError` otherwise."""
        if self._config.decisions_topic is None:
            message = "This server keeps no suggestions, since kafka.decisions_topic is not set"
            raise RefusalError(400, message, status="FAILED_PRECONDITION")
        if self._waiting >= _MAX_WAITING:
            raise RefusalError(503, "Too many decisions are waiting for Kafka; send it again later")
        self._waiting += 1
        try:
            await run_in_threadpool(self._deliver, key.encode(), value)
        finally:
            self._waiting -= 1

    def close(self) -> None:
        if self._producer is not None:
            from worker.stream.kafka.clients import close_producer

            close_producer(self._producer)  # whatever is still unsent was answered with a 503

    def _deliver(self, key: bytes, value: bytes) -> None:
        from kafka.errors import KafkaError

        from worker.stream.kafka.clients import open_producer

        topic = self._config.decisions_topic
        try:
            with self._connecting:
                self._producer = self._producer or open_producer(self._config)
            delivery = self._producer.send(topic, value, key=key)
            self._producer.flush(_TIMEOUT_SECONDS)
            delivery.get(_TIMEOUT_SECONDS)
        except (FlaglineError, KafkaError) as error:
            log.error("a decision was not delivered", topic=topic, cause=str(error))
            message = f"Kafka did not take the decision for the topic {topic}; send it again later"
            raise RefusalError(503, message) from None
