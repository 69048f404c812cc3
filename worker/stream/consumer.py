"""A member of a consumer group: take a batch, then commit it or put it back.

Records are fetched only when all that the last poll brought has been committed or put back. So
the consumer's positions are safe to commit whenever it holds no records.
"""

import math
import time
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Any

import structlog
from kafka import OffsetAndMetadata, errors
from kafka.structs import MemberState

from features.errors import FlaglineError
from worker.config.kafka import KafkaConfig
from worker.stream.kafka.clients import open_consumer, partitions_of, require_topics
from worker.stream.kafka.connection import ANSWER_SECONDS, KafkaUnavailable
from worker.stream.kafka.fetching import MAX_BATCH_BYTES, Batch, RecordBatch, cut, poll_batches

_POLL_MS = 500
_ANSWER_MS = 1000 * ANSWER_SECONDS
_SHORTER = "the topic has become shorter"

# Errors that waiting will not mend.
_ADVICE = {
    errors.AuthorizationError: "let this user read the input topics and join kafka.group_id",
    errors.UnsupportedCodecError: "install the codec; `flagline check` names it",
    errors.UnsupportedVersionError: "the broker is too old for a setting in [kafka]",
    errors.InvalidSessionTimeoutError: "set session_timeout_ms within the broker's limits",
    errors.FencedInstanceIdError: "give each worker its own group_instance_id",
    errors.InconsistentGroupProtocolError: (
        "the members of kafka.group_id must all have the same partition_assignment_strategy"
    ),
}

log = structlog.get_logger()


class GroupConsumer:
    """After `KafkaUnavailable`, close it and open another, which resumes at the last commit.

    By default it is a worker. With `topics` and `group_id`, it reads those from their beginning.
    """

    def __init__(
        self, config: KafkaConfig, topics: Sequence[str] = (), group_id: str | None = None
    ) -> None:
        self.max_records, self.max_bytes = config.batch_records, MAX_BATCH_BYTES
        """The limits of a batch."""
        self.mishaps = Counter[str]()
        """`commit_failures`, `offset_resets` and `expired`. The caller may clear it."""
        self._topics = list(topics or config.input_topics)
        self._start_from = "earliest" if group_id else config.start_from
        self._batches: Iterator[Batch] = iter(())
        self._undelivered: dict[Any, tuple[Any, int]] = {}
        """By partition: the OffsetAndMetadata to go on from, and the end of what was fetched."""
        self._commit_owed = False
        self._goals: dict[Any, int] = {}
        self._topic_ids: dict[str, object] = {}
        self._polled_at = self._filled_at = 0.0
        self._first_poll_at = math.inf
        self._consumer = open_consumer(config, group_id or config.group_id, member=True)
        self._consumer.fetcher.gather_ms = config.batch_wait_ms
        needed = {key: name for key, name in config.topics.items() if not topics or name in topics}
        try:
            require_topics(self._consumer, needed)
        except BaseException:
            self.close()
            raise
        self._consumer.subscribe(self._topics)

    @property
    def joined(self) -> bool:
        return bool(self._consumer.group_metadata().state == MemberState.STABLE)

    @property
    def partitions(self) -> set[Any]:
        return set(self._consumer.assignment())

    def take(self) -> Batch | None:
        """The next records, or `None` after half a second without any."""
        with self._handling_errors():
            if self._consumer.connection.fenced:
                raise errors.FencedInstanceIdError
            if self._undelivered and time.monotonic() > self._polled_at + _POLL_MS / 1000:
                self._stay_in_group()
            if not self._undelivered:
                self._accept(self._poll())
            return next(self._batches, None)
        return None

    def commit(self, batch: Batch) -> None:
        """Record a batch as delivered. A refusal is routine: it is made up for, or redelivered."""
        commits = {}
        for partition, offset in batch.next_offsets.items():
            commits[partition] = OffsetAndMetadata(offset, "", batch.leader_epochs[partition])
            if offset < (end := self._undelivered.pop(partition)[1]):
                self._undelivered[partition] = commits[partition], end
        with self._handling_errors():
            if not self._commit(commits):
                self.put_back()  # the group is moving on; rejoin it before doing more

    def put_back(self) -> None:
        """Forget all that is not delivered, so that it is fetched again."""
        for partition in self._undelivered.keys() & self.partitions:
            start, _end = self._undelivered[partition]
            self._consumer.seek(partition, start.offset, start.leader_epoch)
        self._accept({})

    def pause(self, topic: str | None) -> None:
        """Put everything back, and take nothing of this topic until `resume`."""
        self.put_back()
        self._consumer.pause(*[part for part in self.partitions if part.topic == topic])

    def resume(self) -> None:
        self._consumer.resume(*self._consumer.paused())

    def trouble(self) -> str | None:
        """Why the consumer is out of its group, or cannot read one of its partitions."""
        consumer, settings = self._consumer, self._consumer.config
        if cause := consumer.connection.outage():
            return str(cause)
        silence = time.monotonic() - max(consumer.connection.heartbeat_at, self._first_poll_at)
        if self.joined:
            if cause := consumer.fault_among(sorted(self.partitions - consumer.paused())):
                return str(cause)
            if silence > max(ANSWER_SECONDS, 3 * settings["heartbeat_interval_ms"] / 1000):
                return f"the group's coordinator has taken no heartbeat for {silence:.0f} s"
        elif silence > max(settings["session_timeout_ms"], settings["request_timeout_ms"]) / 1000:
            return f"not in the group for {silence:.0f} s: its coordinator or a member is away"
        return None

    def lags(self) -> dict[str, float]:
        """Offsets behind in our partitions, by topic. NaN where one's end is not known."""
        lags = dict.fromkeys(self._topics, 0.0)
        positions = self._consumer.positions() | {p: at for p, (at, _) in self._undelivered.items()}
        for partition in self.partitions:
            end = self._consumer.highwater(partition)
            if self._consumer.connection.fault_of(partition):
                lags[partition.topic] = math.nan
            elif end is not None and partition in positions:
                lags[partition.topic] += max(0, end - positions[partition].offset)
        return lags

    def is_caught_up(self) -> bool:
        """Has each partition been committed up to the end that it had when it became ours?"""
        if self._undelivered or self._commit_owed or not self.joined or self.trouble():
            return False
        with self._handling_errors():
            if new := self.partitions - self._goals.keys():
                self._goals |= self._consumer.end_offsets(new)
            return all(map(self._has_reached_goal, self.partitions))
        return False

    def close(self) -> None:
        """Leave the group, so that the others need not wait for our session to expire."""
        self._consumer.close()

    def _poll(self) -> Mapping[Any, list[RecordBatch]]:
        if self.joined:
            self._restart_new_topics()
            if self._commit_owed and self._commit(self._consumer.positions()):
                self._commit_owed = False
        self._first_poll_at = min(self._first_poll_at, time.monotonic())
        # Each broker holds its fetch for as long, so one poll then gets the answers of all.
        time.sleep(max(0, self._filled_at - time.monotonic()))
        fetched = poll_batches(self._consumer, _POLL_MS)
        self._polled_at, wait_ms = time.monotonic(), self._consumer.fetcher.gather_ms
        ends = [
            (self._consumer.highwater(p) or 0, got[-1].next_offset) for p, got in fetched.items()
        ]
        if wait_ms and ends and all(stored <= read for stored, read in ends):
            self._filled_at = self._polled_at + wait_ms / 1000 + 0.002
        return fetched

    def _stay_in_group(self) -> None:
        """Poll for no records, since a slow model may take minutes over one fetch."""
        consumer, before = self._consumer, self._consumer.group_metadata()
        active, self._polled_at = self.partitions - consumer.paused(), time.monotonic()
        consumer.pause(*active)
        try:
            strays = poll_batches(consumer, 0)  # of partitions that a rebalance has just brought
        finally:
            consumer.resume(*active & self.partitions)
        if consumer.group_metadata() != before:
            self._undelivered |= _extents(strays)
            self.put_back()

    def _accept(self, fetched: Mapping[Any, list[RecordBatch]]) -> None:
        self._batches = cut(fetched, self.max_records, self.max_bytes)
        self._undelivered = _extents(fetched)

    def _commit(self, commits: Mapping[Any, Any]) -> bool:
        try:
            self._consumer.commit(commits, timeout_ms=_ANSWER_MS)
        except (
            errors.CommitFailedError,
            errors.RebalanceInProgressError,
            errors.RetriableError,
        ) as error:
            if not self._commit_owed:
                log.warning("commit failed; some records may be read again", cause=str(error))
            self.mishaps["commit_failures"] += 1
            self._commit_owed = True
            return False
        return True

    def _has_reached_goal(self, partition: Any) -> bool:
        position = self._consumer.positions().get(partition)
        ahead = position.offset - self._goals[partition] if position else -1
        # Until a fetch has succeeded, a position past the end may be one from a deleted topic.
        return ahead == 0 or (ahead > 0 and self._consumer.highwater(partition) is not None)

    def _start(self, missing: set[Any]) -> None:
        """Commit the start at once, so that a crash or another worker does not choose again.

        `start_from` is for a new group only. A partition added later is read from its beginning,
        or the comments that reached it before the rebalance would be lost.
        """
        consumer, start_from = self._consumer, self._start_from
        everything = {*partitions_of(consumer, self._topics), *missing}
        commits = {part: consumer.committed(part, timeout_ms=_ANSWER_MS) for part in everything}
        if any(offset is not None for offset in commits.values()):
            # Another worker may have chosen our start since we found none.
            earliest = consumer.beginning_offsets(missing)
            starts = {part: commits[part] or earliest[part] for part in missing}
        else:
            log.info(
                "starting a new group",
                group=consumer.config["group_id"],
                start_from=str(start_from),
            )
            starts = _offsets_at(consumer, everything, start_from)
        for partition in missing:
            consumer.seek(partition, starts[partition])
        self._commit({partition: OffsetAndMetadata(at) for partition, at in starts.items()})

    def _restart_new_topics(self) -> set[Any]:
        """A topic that was deleted and made anew has other records at our offsets."""
        restarted = set()
        for topic in self._topics:
            now = self._consumer.connection.cluster.topic_id(topic)
            if now and self._topic_ids.setdefault(topic, now) != now:
                restarted |= (ours := {part for part in self.partitions if part.topic == topic})
                self._resume_at(self._consumer.beginning_offsets(ours), "the topic was made anew")
                self._topic_ids[topic], self._start_from = now, "earliest"
        return restarted

    def _resume_after_gap(self, wanted: Mapping[Any, int]) -> None:
        """An offset has expired, or is past the end with no epoch to tell where the logs differ."""
        for partition, earliest in self._consumer.beginning_offsets(list(wanted)).items():
            self.mishaps["expired"] += (expired := max(0, earliest - wanted[partition]))
            event = "records expired before they were read" if expired else _SHORTER
            self._resume_at({partition: earliest}, event, wanted=wanted[partition], expired=expired)

    def _resume_after_truncation(self, forks: Mapping[Any, Any]) -> None:
        """A new leader lacks records that we read. Go back to where its log differs."""
        earliest = self._consumer.beginning_offsets(list(forks))
        for partition in forks.keys() - self._restart_new_topics():
            offset = forks[partition].offset if forks[partition] else earliest[partition]
            self._resume_at({partition: offset}, _SHORTER)

    def _resume_at(self, offsets: Mapping[Any, int], event: str, **details: int) -> None:
        for partition in offsets.keys() & self.partitions:
            log.error(event, **partition._asdict(), resuming_at=offsets[partition], **details)
            self._consumer.seek(partition, offsets[partition])
            self._goals.pop(partition, None)
            self.mishaps["offset_resets"] += 1
            self._commit_owed = True

    @contextmanager
    def _handling_errors(self) -> Iterator[None]:
        """Mend a missing offset and skip the rest of the block; turn other errors into ours."""
        try:
            try:
                yield
            except errors.NoOffsetForPartitionError as error:
                self.put_back()
                self._start(error.args[0])
            except errors.OffsetOutOfRangeError as error:
                self.put_back()
                self._resume_after_gap(error.args[0])
            except errors.LogTruncationError as error:
                self.put_back()
                self._resume_after_truncation(error.divergent_offsets)
        except errors.KafkaError as error:
            for kind, advice in _ADVICE.items():
                if isinstance(error, kind):
                    raise FlaglineError(f"cannot read from Kafka ({error}); {advice}") from None
            # A poll that fails may have moved past records that it never returned.
            raise KafkaUnavailable(f"cannot read from Kafka ({error})") from None


def _extents(fetched: Mapping[Any, list[RecordBatch]]) -> dict[Any, tuple[Any, int]]:
    return {
        partition: (OffsetAndMetadata(got[0].offset, "", got[0].leader_epoch), got[-1].next_offset)
        for partition, got in fetched.items()
    }


def _offsets_at(consumer: Any, partitions: Collection[Any], when: str | datetime) -> dict[Any, int]:
    if when == "earliest":
        return dict(consumer.beginning_offsets(partitions))
    offsets = dict(consumer.end_offsets(partitions))
    if isinstance(when, datetime):
        milliseconds = max(0, int(when.timestamp() * 1000))
        found = consumer.offsets_for_times(dict.fromkeys(partitions, milliseconds))
        offsets |= {partition: first.offset for partition, first in found.items() if first}
    return offsets
