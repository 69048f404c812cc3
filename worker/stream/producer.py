"""What the worker writes: verdicts, review items and dead letters."""

from collections.abc import Sequence

from worker.config.kafka import KafkaConfig
from worker.messages.dead_letters import DeadLetter
from worker.stream.judging import Judge, Outgoing
from worker.stream.kafka.connection import GIVE_UP_SECONDS, KafkaUnavailable
from worker.stream.kafka.producing import Producer
from worker.stream.waiting import Backoff


class VerdictProducer:
    """Each call returns once the broker has acknowledged all that it will ever take.

    It waits out an outage. It raises `Stopped`, and `KafkaUnavailable` if the outage lasts.
    """

    def __init__(self, config: KafkaConfig, backoff: Backoff) -> None:
        self._config, self._backoff = config, backoff
        self._producer = Producer(config)
        self._waited = False

    def send_verdicts(self, judge: Judge) -> None:
        """A verdict or review item that the broker refuses makes its record a dead letter."""
        self._send(self._config.flags_topic, judge.flags, judge)
        if self._config.review_topic:
            self._send(self._config.review_topic, judge.review_items, judge)

    def send_dead_letters(self, letters: Sequence[DeadLetter]) -> None:
        """A letter that is too large for the topic is cut until it fits."""
        topic = self._config.dead_letter_topic
        while letters:
            keys = [letter.key.encode() for letter in letters]
            refused = self._write(topic, keys, [letter.encode() for letter in letters])
            for row, error in refused.items():
                if letters[row] == letters[row].halved():
                    raise KafkaUnavailable(f"{topic} refuses even an empty dead letter ({error})")
            letters = [letters[row].halved() for row in refused]

    def close(self) -> None:
        self._producer.close()

    def _send(self, topic: str, outgoing: Outgoing, judge: Judge) -> None:
        for place, error in self._write(topic, outgoing.keys, outgoing.values).items():
            detail = f"{topic} refused the verdict: {type(error).__name__}"
            judge.reject(outgoing.rows[place], "verdict_refused", detail)

    def _write(self, topic: str, keys: list[bytes], values: list[bytes]) -> dict[int, Exception]:
        refused = self._producer.write(topic, keys, values, self._wait)
        if self._waited:
            self._waited = False
            self._backoff.succeeded()
        return refused

    def _wait(self, cause: str, seconds: float) -> None:
        if seconds > GIVE_UP_SECONDS:
            raise KafkaUnavailable(cause)
        self._waited = True
        self._backoff.note(cause)
