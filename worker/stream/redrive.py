"""Dead letters through the pipeline again, after a fix.

It cannot loop: it stops at the end that it saw when it began, and it writes only verdicts. A letter
that fails again stays where it is, and the next run begins at the first of those.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from typing import Any

import msgspec
from kafka import OffsetAndMetadata, TopicPartition

from models.progress import StageProgress
from worker.history.redis.ledger import RedisLedger
from worker.inputs import Parser
from worker.messages.dead_letters import DeadLetter
from worker.monitoring.health import Health
from worker.pipeline import Pipeline
from worker.stream.judging import Judge
from worker.stream.kafka.clients import (
    explaining_errors,
    open_consumer,
    read_ranges,
    require_topics,
    stored_ranges,
)
from worker.stream.kafka.fetching import MAX_BATCH_BYTES, Batch, Records
from worker.stream.kafka.wire import NO_TIMESTAMP
from worker.stream.producer import VerdictProducer
from worker.stream.waiting import Backoff, Stop


@dataclass
class Summary:
    mended: int = 0
    still_dead: Counter[str] = field(default_factory=Counter)
    """By reason."""
    expired: int = 0
    """Cut letters whose original is no longer on its topic."""
    foreign: int = 0
    """Records that are not dead letters from this config's input topics."""


def redrive(
    pipeline: Pipeline, stop: Stop, progress: StageProgress, *, again: bool = False
) -> Summary:
    """With `again`, begin at the first letter, whatever earlier runs have mended."""
    config = pipeline.config.kafka
    with ExitStack() as stack, explaining_errors():
        letters = stack.enter_context(closing(open_consumer(config, f"{config.group_id}.redrive")))
        require_topics(letters, config.topics)
        run = _Run(pipeline, stack, stop)
        ranges = stored_ranges(letters, config.dead_letter_topic)
        if not again:
            ranges = {part: _unmended(letters, part, span) for part, span in ranges.items()}
        total, seen = sum(map(len, ranges.values())), 0
        held: set[Any] = set()
        for batch in read_ranges(letters, ranges, config.batch_records):
            stop.check()
            for partition, records in batch.records.items():
                first_failure = run.retry(records)
                if partition not in held:
                    at = batch.next_offsets[partition] if first_failure is None else first_failure
                    letters.commit({partition: OffsetAndMetadata(at)})
                if first_failure is not None:
                    held.add(partition)
                seen += len(records)
                progress(seen / total)
        run.catch_up(stop)
        return run.summary


def _unmended(consumer: Any, partition: Any, stored: range) -> range:
    done = consumer.committed(partition, timeout_ms=10_000) or 0
    return range(done, stored.stop) if stored.start < done <= stored.stop else stored


class _Run:
    def __init__(self, pipeline: Pipeline, stack: ExitStack, stop: Stop) -> None:
        config = pipeline.config
        self.summary = Summary()
        self._mended: dict[Any, dict[bytes | None, int]] = defaultdict(dict)
        """By partition and key, the offset of the first record that now has a verdict."""
        self._pipeline, self._parser = pipeline, Parser(config)
        self._ledger = stack.enter_context(closing(RedisLedger(config)))
        self._ledger.probe()
        self._originals = stack.enter_context(closing(open_consumer(config.kafka)))
        backoff = Backoff("kafka", Health(config.monitoring.stuck_after_seconds), stop)
        self._producer = stack.enter_context(closing(VerdictProducer(config.kafka, backoff)))

    def retry(self, records: Records) -> int | None:
        """Deliver what can be mended. Gives the offset of the first letter that fails again."""
        places: dict[str, int] = {}
        failures = []
        for batch in self._original_batches(records, places):
            judge = self._deliver(batch)
            self._note_keys(judge)
            self.summary.mended += len(judge) - len(judge.dead_letters)
            for letter in judge.dead_letters.values():
                self.summary.still_dead[letter.reason] += 1
                failures.append(places[letter.key])
        return min(failures, default=None)

    def catch_up(self, stop: Stop) -> None:
        """A mended flag may be for a text that has since been edited or deleted.

        So the later records with its key are delivered again, which is always safe.
        """
        for partition, offsets in self._mended.items():
            stored = stored_ranges(self._originals, partition.topic)[partition]
            later = {partition: range(max(min(offsets.values()) + 1, stored.start), stored.stop)}
            for batch in read_ranges(
                self._originals, later, self._pipeline.config.kafka.batch_records
            ):
                stop.check()
                records = batch.records[partition]
                places = enumerate(zip(records.keys, records.offsets, strict=True))
                if rows := [row for row, (key, at) in places if at > offsets.get(key, at)]:
                    batch.records[partition] = records.take(rows)
                    self._deliver(batch)

    def _deliver(self, batch: Batch) -> Judge:
        judge = Judge(batch, self._pipeline, self._parser)
        judge.run(self._ledger)
        self._producer.send_verdicts(judge)
        return judge

    def _note_keys(self, judge: Judge) -> None:
        for origin in map(judge.origin, judge.flags.rows):
            if origin.key:
                offsets = self._mended[TopicPartition(origin.topic, origin.partition)]
                offsets[origin.key] = min(origin.offset, offsets.get(origin.key, origin.offset))

    def _original_batches(self, records: Records, places: dict[str, int]) -> Iterator[Batch]:
        """The records that the letters stand for. Notes each letter's own offset in `places`."""
        batch, size = Batch(), 0
        for offset, value in zip(records.offsets, records.values, strict=True):
            if (letter := self._read_letter(value)) is None:
                self.summary.foreign += 1
            elif letter.key in places:  # a redelivery wrote it twice
                continue
            elif (original := self._original(letter)) is None:
                self.summary.expired += 1
            else:
                places[letter.key] = offset
                partition = TopicPartition(letter.topic, letter.partition)
                batch.records.setdefault(partition, Records()).extend(original)
                size += sum(original.sizes)
            if size >= MAX_BATCH_BYTES:
                yield batch
                batch, size = Batch(), 0
        yield batch

    def _read_letter(self, value: bytes | None) -> DeadLetter | None:
        try:
            letter = msgspec.json.decode(value or b"", type=DeadLetter)
        except (ValueError, RecursionError):
            return None
        return letter if letter.topic in self._pipeline.config.kafka.input_topics else None

    def _original(self, letter: DeadLetter) -> Records | None:
        if not letter.truncated:
            return Records(
                offsets=[letter.offset],
                timestamps=[NO_TIMESTAMP if letter.timestamp is None else letter.timestamp],
                values=[letter.original],
                keys=[letter.original_key],
                headers=[letter.original_headers],
                sizes=[letter.size],
            )
        partition = TopicPartition(letter.topic, letter.partition)
        if letter.offset not in stored_ranges(self._originals, letter.topic).get(partition, ()):
            return None
        wanted = {partition: range(letter.offset, letter.offset + 1)}
        for batch in read_ranges(self._originals, wanted, 1):
            for value in (records := batch.records[partition]).values:
                # A topic that was made anew holds some other record at that offset.
                if value and len(value) == letter.size and value.startswith(letter.original):
                    return records
        return None
