"""The reading side of the worker: take a batch, then commit it or put it back.

A poll happens only when all that the last one brought has been delivered or put back. So whenever
the group rebalances, which it does inside a poll, the consumer's positions are safe to commit.
"""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from typing import Any

import structlog
from kafka import OffsetAndMetadata, errors
from kafka.consumer.fetcher import RecordTooLargeError
from kafka.structs import MemberState

from features.errors import FlaglineError
from worker.config.kafka import KafkaConfig
from worker.stream.kafka.clients import close_consumer, open_consumer, partitions_of, require_topics
from worker.stream.kafka.connection import KafkaUnavailable, outage
from worker.stream.kafka.fetching import Batch, RecordBatch, cut, poll_batches
from worker.stream.metrics import WorkerMetrics

_POLL_MS = 500
_COMMIT_MS = 10_000
_LAG_SECONDS = 1

# Errors that waiting will not mend.
_ADVICE = {
    errors.AuthorizationError: "let this user read the input topics and join kafka.group_id",
    errors.UnsupportedCodecError: "install the codec; `flagline check` names it",
    errors.UnsupportedVersionError: "the broker is too old for a setting in [kafka]",
    errors.InvalidSessionTimeoutError: "set session_timeout_ms within the broker's limits",
    errors.FencedInstanceIdError: "give each worker its own group_instance_id",
    errors.InconsistentGroupProtocolError: "another program uses kafka.group_id",
    RecordTooLargeError: "raise max_partition_fetch_bytes in [kafka.consumer]",
}

log = structlog.get_logger()


class GroupConsumer:
    """After `KafkaUnavailable`, close it and open another, which resumes at the last commit."""

    def __init__(self, config: KafkaConfig, metrics: WorkerMetrics) -> None:
        self._config, self._metrics = config, metrics
        self._batches: Iterator[Batch] = iter(())
        self._undelivered: dict[Any, range] = {}
        self._commit_owed = False
        self._assignment: set[Any] | None = None
        self._goals: dict[Any, int] = {}
        self._lag_due = 0.0
        self._consumer = open_consumer(config, config.group_id)
        try:
            require_topics(self._consumer, config.topics)
        except BaseException:
            self.close()
            raise
        self._consumer.subscribe(config.input_topics)

    @property
    def joined(self) -> bool:
        return bool(self._consumer.group_metadata().state == MemberState.STABLE)

    def outage(self) -> str | None:
        """Why the last poll brought nothing, unless it was for want of records."""
        return outage(self._consumer)

    def take(self) -> Batch | None:
        """The next records, or `None` after half a second without any."""
        with self._handling_errors():
            if not self._undelivered:
                self._accept(self._poll())
            return next(self._batches, None)
        return None

    def commit(self, batch: Batch) -> None:
        """Record a batch as delivered. A refusal is routine: it is made up for, or redelivered."""
        for partition, offset in batch.next_offsets.items():
            if rest := range(offset, self._undelivered.pop(partition).stop):
                self._undelivered[partition] = rest
        with self._handling_errors():
            if not self._commit(batch.next_offsets):
                self.put_back()  # the group is moving on; rejoin it before doing more

    def put_back(self) -> None:
        """Forget all that is not delivered, so that it is fetched again."""
        for partition, rest in self._undelivered.items():
            self._consumer.seek(partition, rest.start)
        self._accept({})

    def pause_decisions(self) -> None:
        """Put everything back, and take only comments until `resume`."""
        self.put_back()
        ours, topic = self._consumer.assignment(), self._config.decisions_topic
        self._consumer.pause(*[partition for partition in ours if partition.topic == topic])

    def resume(self) -> None:
        self._consumer.resume(*self._consumer.paused())

    def is_caught_up(self) -> bool:
        """Has each partition been committed up to the end that it had when it became ours?"""
        if self._undelivered or self._commit_owed or not self.joined:
            return False
        with self._handling_errors():
            ours = self._consumer.assignment()
            if new := ours - self._goals.keys():
                self._goals |= self._consumer.end_offsets(new)
            return all(map(self._has_reached_goal, ours))
        return False

    def close(self) -> None:
        """Leave the group, so that the others need not wait for our session to expire."""
        close_consumer(self._consumer)

    def _poll(self) -> Mapping[Any, list[RecordBatch]]:
        if self.joined:
            if self._commit_owed:
                self._commit(None)
            self._report()
        return poll_batches(self._consumer, _POLL_MS)

    def _accept(self, fetched: Mapping[Any, list[RecordBatch]]) -> None:
        self._batches = cut(fetched, self._config.batch_records)
        self._undelivered = {
            partition: range(batches[0].offset, batches[-1].next_offset)
            for partition, batches in fetched.items()
        }

    def _commit(self, next_offsets: Mapping[Any, int] | None) -> bool:
        """Commit the given offsets, or with `None` all positions."""
        given = next_offsets and {key: OffsetAndMetadata(at) for key, at in next_offsets.items()}
        try:
            self._consumer.commit(given, timeout_ms=_COMMIT_MS)
        except (
            errors.CommitFailedError,
            errors.RebalanceInProgressError,
            errors.RetriableError,
        ) as error:
            if not self._commit_owed:
                log.warning("commit failed; some records may be read again", cause=str(error))
            self._metrics.commit_failures.inc()
            self._commit_owed = True
            return False
        if next_offsets is None:
            self._commit_owed = False
        return True

    def _has_reached_goal(self, partition: Any) -> bool:
        ahead = self._position(partition) - self._goals[partition]
        # Until a fetch has succeeded, a position past the end may be one from a deleted topic.
        return ahead == 0 or (ahead > 0 and self._consumer.highwater(partition) is not None)

    def _position(self, partition: Any) -> int:
        position = self._consumer.position(partition, timeout_ms=_POLL_MS)
        return -1 if position is None else int(position)

    def _report(self) -> None:
        if time.monotonic() < self._lag_due:
            return
        ours = self._consumer.assignment()
        if ours != self._assignment:
            self._assignment = ours
            self._metrics.partitions.set(len(ours))
            log.info("reading", partitions=sorted(f"{topic}/{number}" for topic, number in ours))
        lags = dict.fromkeys(self._config.input_topics, 0)
        for partition in ours:
            end = self._consumer.highwater(partition)
            if end is not None and (position := self._position(partition)) >= 0:
                lags[partition.topic] += max(0, end - position)
        for topic, lag in lags.items():
            self._metrics.lag.labels(topic).set(lag)
        self._lag_due = time.monotonic() + _LAG_SECONDS

    def _start(self, missing: set[Any]) -> None:
        """Commit the start at once, so that a crash or another worker does not choose again."""
        starts = first_offsets(self._consumer, self._config, missing)
        for partition in missing:
            self._consumer.seek(partition, starts[partition])
        self._commit(starts)

    @contextmanager
    def _handling_errors(self) -> Iterator[None]:
        """Mend a missing offset and skip the rest of the block; turn other errors into ours."""
        try:
            try:
                yield
            except errors.NoOffsetForPartitionError as error:
                self._start(error.args[0])
            except errors.OffsetOutOfRangeError as error:
                resume_after_gap(self._consumer, error.args[0], self._metrics)
                self._commit_owed = True
            except errors.LogTruncationError as error:
                resume_after_truncation(self._consumer, error.divergent_offsets, self._metrics)
                self._commit_owed = True
        except errors.KafkaError as error:
            for kind, advice in _ADVICE.items():
                if isinstance(error, kind):
                    raise FlaglineError(f"cannot read from Kafka ({error}); {advice}") from None
            # A poll that fails may have moved past records that it never returned.
            raise KafkaUnavailable(f"cannot read from Kafka ({error})") from None


def first_offsets(consumer: Any, config: KafkaConfig, missing: set[Any]) -> dict[Any, int]:
    """Where to begin in partitions with no commit; for a new group, in all of its partitions.

    `start_from` is for a new group only. A partition added later is read from its beginning, or
    the comments that reached it before the rebalance would be lost.
    """
    everything = {*partitions_of(consumer, config.input_topics), *missing}
    commits = {part: consumer.committed(part, timeout_ms=10_000) for part in everything}
    if any(offset is not None for offset in commits.values()):
        # Another worker may have chosen our start since we found none.
        earliest = consumer.beginning_offsets(missing)
        return {part: commits[part] or earliest[part] for part in missing}
    log.info("starting a new group", group=config.group_id, start_from=str(config.start_from))
    if config.start_from == "earliest":
        return dict(consumer.beginning_offsets(everything))
    offsets = dict(consumer.end_offsets(everything))
    if isinstance(config.start_from, datetime):
        milliseconds = max(0, int(config.start_from.timestamp() * 1000))
        found = consumer.offsets_for_times(dict.fromkeys(everything, milliseconds))
        offsets |= {partition: first.offset for partition, first in found.items() if first}
    return offsets


def resume_after_gap(consumer: Any, wanted: Mapping[Any, int], metrics: WorkerMetrics) -> None:
    """Go on from the earliest record where the wanted offset has expired, or is past the end."""
    for partition, earliest in consumer.beginning_offsets(list(wanted)).items():
        expired = max(0, earliest - wanted[partition])
        log.error(
            "records expired before they were read" if expired else "the topic has become shorter",
            topic=partition.topic,
            partition=partition.partition,
            wanted=wanted[partition],
            resuming_at=earliest,
            expired=expired,
        )
        metrics.offset_resets.inc()
        metrics.expired.inc(expired)
        consumer.seek(partition, earliest)


def resume_after_truncation(
    consumer: Any, forks: Mapping[Any, Any], metrics: WorkerMetrics
) -> None:
    """A new leader lacks records that we read. Go back to where its log differs, if it knows."""
    for partition, fork in forks.items():
        offset = fork.offset if fork else consumer.beginning_offsets([partition])[partition]
        log.error(
            "the topic has become shorter",
            topic=partition.topic,
            partition=partition.partition,
            resuming_at=offset,
        )
        metrics.offset_resets.inc()
        consumer.seek(partition, offset)
