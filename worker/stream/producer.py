"""The writing side of the worker: send, then wait until the broker has acknowledged everything."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from kafka import errors
from kafka.future import Future

from worker.config.kafka import KafkaConfig
from worker.messages.comments import Comment
from worker.messages.dead_letters import DeadLetter, Origin
from worker.stream.kafka.clients import close_producer, open_producer
from worker.stream.kafka.connection import KafkaUnavailable
from worker.stream.waiting import Backoff

_FLUSH_SECONDS = 2

_TOO_LARGE = (errors.MessageSizeTooLargeError, errors.RecordListTooLargeError)
# The fault lies with this record, so it would be refused again. All else is an outage.
_REFUSALS = (*_TOO_LARGE, errors.InvalidRecordError)


class _Message(NamedTuple):
    topic: str
    key: bytes
    value: bytes
    source: Comment | DeadLetter
    """A verdict's comment, or the dead letter itself."""


class VerdictProducer:
    """Holds what was sent until `settle` has seen it acknowledged."""

    def __init__(self, config: KafkaConfig, backoff: Backoff) -> None:
        self._config, self._backoff = config, backoff
        self._producer = open_producer(config)
        self._pending: list[tuple[_Message, Any]] = []
        self._blocked: Any = None

    def send_verdicts(self, verdicts: Iterable[tuple[Comment, bytes]]) -> None:
        topic = self._config.flags_topic
        for comment, verdict in verdicts:
            self._send(_Message(topic, comment.id.encode(), verdict, comment))

    def send_dead_letters(self, letters: Iterable[DeadLetter]) -> None:
        topic = self._config.dead_letter_topic
        for letter in letters:
            self._send(_Message(topic, letter.key.encode(), letter.encode(), letter))

    def settle(self, origin: Callable[[Comment], Origin]) -> list[DeadLetter]:
        """Return only when each message is acknowledged, or is a verdict that the broker refuses.

        Gives a dead letter, not yet sent, for each of those; `origin` finds a comment's record.
        Waits out any outage, sending again only what failed. Raises `Stopped`.
        """
        refused: list[DeadLetter] = []
        if not self._pending:
            return refused
        while self._pending:
            again, cause = [], None
            for message, error in self._failures():
                source = message.source
                if isinstance(source, Comment) and isinstance(error, _REFUSALS):
                    detail = f"{message.topic} refused the verdict: {type(error).__name__}"
                    refused.append(DeadLetter.of(origin(source), "verdict_refused", detail))
                elif (
                    isinstance(source, DeadLetter)
                    and isinstance(error, _TOO_LARGE)
                    and source.original
                ):
                    shorter = source.halved()
                    again.append(message._replace(value=shorter.encode(), source=shorter))
                else:
                    again.append(message)
                    cause = f"cannot write to {message.topic} ({error})"
            if cause:
                self._start_afresh(cause)
            for message in again:
                self._send(message)
        self._backoff.succeeded()
        return refused

    def close(self) -> None:
        close_producer(self._producer)

    def _send(self, message: _Message) -> None:
        try:
            future = self._blocked or self._producer.send(message.topic, message.value, message.key)
        except (errors.KafkaError, ValueError) as error:  # ValueError: the topic has vanished
            future = Future().failure(error)
            if not isinstance(error, _REFUSALS):
                self._blocked = future  # or each of the others would wait for max_block_ms too
        self._pending.append((message, future))

    def _failures(self) -> list[tuple[_Message, Exception]]:
        """Flush, then check every future: a flush returns normally after a failed delivery."""
        self._flush()
        for message, future in self._pending:
            while not future.is_done:
                if not self._flush():
                    self._backoff.note(f"no acknowledgement from {message.topic}")
        pending, self._pending, self._blocked = self._pending, [], None
        return [(message, future.exception) for message, future in pending if future.exception]

    def _flush(self) -> bool:
        """False on a timeout. Returns early when the producer splits a batch that was too big."""
        try:
            with suppress(errors.UnknownError):
                self._producer.flush(_FLUSH_SECONDS)
        except errors.KafkaTimeoutError:
            return False
        return True

    def _start_afresh(self, cause: str) -> None:
        """Only a new producer goes back to the bootstrap servers, should the brokers have moved."""
        self._backoff.wait(cause)
        try:
            fresh = open_producer(self._config)
        except KafkaUnavailable as error:
            self._blocked = Future().failure(error)
        else:
            self.close()
            self._producer = fresh
