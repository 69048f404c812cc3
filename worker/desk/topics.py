"""The desk's side of Kafka: reading items and decisions, and sending its own decisions.

Offsets are stored in the database, in the transaction that files their records. So there is no
consumer group, and a database that is restored from a backup reads on from where it was.
"""

import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec
import structlog
from sqlalchemy import Connection, select

from worker.config import Config
from worker.desk import decisions, erasure, intake, outbox
from worker.desk.items import Arrival
from worker.desk.storage import tables
from worker.desk.storage.database import Database, upsert
from worker.inputs import Decision, Forget, Parser
from worker.stream.kafka.clients import (
    explaining_errors,
    open_consumer,
    read_ranges,
    require_topics,
    stored_ranges,
)
from worker.stream.kafka.fetching import Records
from worker.stream.kafka.producing import Producer

BATCH_RECORDS = 500
"""Few enough that a moderator does not notice the wait for the database."""

_ARRIVAL = msgspec.json.Decoder(Arrival)

log = structlog.get_logger()


class _Numbered(msgspec.Struct):
    decision_id: str


class TopicReader:
    """`read_until` is the time up to which the decisions topic has been read."""

    def __init__(self, config: Config, database: Database) -> None:
        self._config, self._database, self._parser = config, database, Parser(config)
        self._review, self._decisions = config.kafka.review_topic, config.kafka.decisions_topic
        self._consumer: Any = None
        self._round: Iterator[None] | None = None
        self.read_until = 0.0

    def step(self) -> bool:
        """File one batch; false once both topics are read to their ends."""
        self._round = self._round or self._read_both()
        with explaining_errors(), suppress(StopIteration):
            next(self._round)
            return True
        self._round = None
        return False

    def close(self) -> None:
        consumer, self._consumer, self._round = self._consumer, None, None
        if consumer:
            consumer.close()

    def _read_both(self) -> Iterator[None]:
        topics = {"review_topic": self._review or "", "decisions_topic": self._decisions or ""}
        if self._consumer is None:
            self._consumer = open_consumer(self._config.kafka)
            require_topics(self._consumer, topics)
        started = time.time()
        # The decisions' end is fixed first, so that each one finds its item already filed.
        decided = self._unread(topics["decisions_topic"])
        for ranges in (self._unread(topics["review_topic"]), decided):
            if not any(ranges.values()):
                continue
            for batch in read_ranges(self._consumer, ranges, BATCH_RECORDS):
                for partition, next_offset in batch.next_offsets.items():
                    records = batch.records.get(partition) or Records()
                    self._file(partition, records, next_offset)
                yield
        self.read_until = started

    def _unread(self, topic: str) -> dict[Any, range]:
        ranges = stored_ranges(self._consumer, topic)
        with self._database.read() as db:
            offsets = _offsets(db)
        for partition, stored in ranges.items():
            offset = offsets.get(_name(partition), stored.start)
            if stored.start <= offset <= stored.stop:
                ranges[partition] = range(offset, stored.stop)
                continue
            cause = "its records expired unread" if offset < stored.start else "it was made anew"
            log.warning(
                "reading a partition from its start", partition=_name(partition), cause=cause
            )
            with self._database.write() as db:
                _store_offset(db, partition, stored.start)
        return ranges

    def _file(self, partition: Any, records: Records, next_offset: int) -> None:
        now = time.time()
        with self._database.write() as db:
            # During an upgrade, a second desk may have filed some of these already.
            offset = _offsets(db).get(_name(partition), 0)
            records = records[sum(one < offset for one in records.offsets) :]
            times = [min(at, now) for at in records.times(now)]
            if partition.topic == self._review:
                arrivals = _arrivals(partition, records, times, self._config.review.sample)
                intake.take_in(db, self._config.desk, arrivals, now)
            else:
                self._apply_decisions(db, records, times)
            _store_offset(db, partition, max(offset, next_offset))

    def _apply_decisions(self, db: Connection, records: Records, times: list[float]) -> None:
        ids = [_decision_id(value) for value in records.values]
        # Other programs may number their decisions too, and a backup lacks the desk's later ones.
        own = {one.id for one in decisions.load_decisions(db, tables.decisions.c.id.in_(ids))}
        outbox.acknowledge(db, "kafka", own)
        events = self._parser.decisions(records.values, times, records.keys, records.headers)
        for event, its_id, at in zip(events, ids, times, strict=True):
            if isinstance(event, Forget):
                erasure.forget(db, event.author_id, at)
            elif isinstance(event, Decision) and its_id not in own:
                decisions.adopt(db, event.id, event.version, event.label, at)


class DecisionSender:
    """Sends a decision again only once `reader` has shown that it is not on the topic."""

    def __init__(self, config: Config, database: Database, reader: TopicReader) -> None:
        self._kafka, self._database, self._reader = config.kafka, database, reader
        self._producer: Producer | None = None

    def step(self) -> bool:
        """Send some of what is due; true if there was any."""
        self._producer = self._producer or Producer(self._kafka)
        due = outbox.claim(
            self._database, "kafka", time.time(), BATCH_RECORDS, self._reader.read_until
        )
        if due:
            keys, values = (
                [one.comment_id.encode() for one in due],
                [one.body.encode() for one in due],
            )
            self._producer.deliver(self._kafka.decisions_topic or "", keys, values)
            with self._database.write() as db:
                outbox.acknowledge(db, "kafka", [message.id for message in due])
        return bool(due)

    def close(self) -> None:
        producer, self._producer = self._producer, None
        if producer:
            producer.close()


def _arrivals(partition: Any, records: Records, times: list[float], sample: float) -> list[Arrival]:
    """`sample` is for items that do not state theirs."""
    found = []
    for offset, value, at in zip(records.offsets, records.values, times, strict=True):
        try:
            arrival = _ARRIVAL.decode(value or b"")
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            where = {"partition": _name(partition), "offset": offset}
            log.warning("skipped a record that is no review item", **where, cause=str(error)[:200])
            continue
        arrival.received_at = at
        if arrival.sample is None:
            arrival.sample = sample
        found.append(arrival)
    return found


def _decision_id(value: bytes | None) -> str | None:
    try:
        return msgspec.json.decode(value or b"", type=_Numbered).decision_id
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None


def _name(partition: Any) -> str:
    return f"{partition.topic}:{partition.partition}"


def _offsets(db: Connection) -> dict[str, int]:
    return dict(db.execute(select(tables.counters)).all())


def _store_offset(db: Connection, partition: Any, offset: int) -> None:
    upsert(db, tables.counters, [{"name": _name(partition), "value": offset}])
