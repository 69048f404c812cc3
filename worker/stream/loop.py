"""The delivery loop: at least once, one batch at a time.

An offset is committed only after Redis has recorded its comment and the broker has acknowledged
its verdict or dead letter. A worker that dies at any step leaves the batch to be delivered again,
and the ledger's receipts make that harmless.
"""

import gc
import time
from collections import Counter
from dataclasses import dataclass, field

import structlog

from worker.history.ledger import LedgerUnavailable
from worker.history.redis.ledger import RedisLedger
from worker.messages.dead_letters import DeadLetter
from worker.monitoring.health import Health
from worker.pipeline import Pipeline
from worker.reload import Reloader
from worker.stream.consumer import GroupConsumer
from worker.stream.judging import Judge, Parsers
from worker.stream.metrics import WorkerMetrics
from worker.stream.producer import VerdictProducer
from worker.stream.waiting import Backoff, Stop
from worker.verdicts import Verdicts

_PROBE_SECONDS = 2


class HistoryLink:
    def __init__(self, ledger: RedisLedger, health: Health, stop: Stop, *, wait: bool) -> None:
        self._ledger, self._health, self._wait = ledger, health, wait
        self._backoff = Backoff("redis", health, stop)
        self._probe_due = 0.0

    @property
    def ledger(self) -> RedisLedger | None:
        """`None` while the worker is going on without it."""
        return None if not self._wait and self._health.is_away("redis") else self._ledger

    def failed(self, error: LedgerUnavailable) -> None:
        """Pause before the next try, or give up on Redis until a probe finds it."""
        if self._wait:
            self._backoff.wait(error)
        else:
            self._health.lost("redis", str(error), blocking=False)
        self._probe_due = time.monotonic() + _PROBE_SECONDS

    def probe_if_due(self) -> None:
        """Learn that an outage has ended, or that one has begun while the topic is quiet."""
        if (started := time.monotonic()) < self._probe_due:
            return
        try:
            self._ledger.probe()
        except LedgerUnavailable as error:
            self._health.lost("redis", str(error), blocking=self._wait)
        else:
            self._backoff.succeeded()
        # A Redis that hangs must not take most of the time of a worker that goes on without it.
        now = time.monotonic()
        self._probe_due = now + max(_PROBE_SECONDS, 0 if self._wait else 5 * (now - started))


log = structlog.get_logger()


@dataclass
class Loop:
    consumer: GroupConsumer
    producer: VerdictProducer
    history: HistoryLink
    reloader: Reloader
    metrics: WorkerMetrics
    health: Health
    _parsers: Parsers | None = field(default=None, init=False)
    _quiet_until: float = field(default=0, init=False)
    _collection_due: float = field(default=0, init=False)

    def run(self, stop: Stop, *, until_caught_up: bool) -> None:
        """Raises `Stopped` if asked to stop in an outage, and `KafkaUnavailable`."""
        while not stop.requested:
            self.health.beat()
            self.history.probe_if_due()
            if self.history.ledger:
                self.consumer.resume()
            pipeline = self.reloader.current()
            self.metrics.use(pipeline)
            try:
                self.deliver_next(pipeline)
            except LedgerUnavailable as error:
                # Polling for it again keeps us in the group however long the outage lasts.
                self.consumer.put_back()
                self.history.failed(error)
            self._watch_kafka()
            self._collect_garbage()
            if until_caught_up and self.consumer.is_caught_up():
                return

    def deliver_next(self, pipeline: Pipeline) -> None:
        """The order of the commit. Nothing is in flight when this begins or returns."""
        # 1. Poll bytes.
        if (batch := self.consumer.take()) is None:
            return
        lap = self.metrics.stopwatch().lap

        # 2. Parse moderators' decisions.
        judge = Judge(batch, pipeline, self._parsers_for(pipeline))
        ledger = self.history.ledger
        if ledger is None and judge.decisions:
            self.consumer.pause_decisions()  # of no use without Redis, and not to be lost
            return

        # 3. Apply them. Then, by chunks: parse, score, record and read history, decide, send.
        chunks = []
        try:
            for verdicts, to_publish in judge.verdicts(ledger):
                self.producer.send_verdicts(to_publish)
                chunks.append(verdicts)
        except LedgerUnavailable:
            self.producer.settle(judge.origin)
            raise
        lap("publish", {"parse": judge.parsing_seconds}, *[chunk.timings for chunk in chunks])

        # 4. Flush, and check every future.
        refused = self.producer.settle(judge.origin)

        # 5. Send dead letters, also for verdicts that the broker refused. Flush and check again.
        self.producer.send_dead_letters(judge.dead_letters + refused)
        self.producer.settle(judge.origin)
        lap("flush")

        # 6. Commit.
        self.consumer.commit(batch)
        lap("commit")
        self._report(judge, chunks, refused)

    def _parsers_for(self, pipeline: Pipeline) -> Parsers:
        if self._parsers is None or self._parsers.config is not pipeline.config:
            self._parsers = Parsers(pipeline.config)
        return self._parsers

    def _watch_kafka(self) -> None:
        if cause := self.consumer.outage():
            self.health.lost("kafka", cause)
        elif self.consumer.joined:
            self.health.found("kafka")
            self.health.started = True

    def _collect_garbage(self) -> None:
        """The collector goes by the number of objects, and a few in a cycle can hold a batch."""
        if (now := time.monotonic()) >= self._collection_due:
            self._collection_due = now + 1
            gc.collect()

    def _report(self, judge: Judge, chunks: list[Verdicts], refused: list[DeadLetter]) -> None:
        metrics, letters = self.metrics, judge.dead_letters + refused
        for verdicts in chunks:
            metrics.count(verdicts)
            if verdicts.degraded:
                metrics.degraded.inc(len(verdicts))
        metrics.count_records(
            verdict=judge.comment_count - len(refused),
            decision=len(judge.decisions),
            dead_letter=len(letters),
            tombstone=judge.tombstones,
        )
        for reason, count in Counter(letter.reason for letter in letters).items():
            metrics.dead_letters.labels(reason).inc(count)
        # One line a second at most, however many bad records come.
        if letters and (now := time.monotonic()) >= self._quiet_until:
            self._quiet_until = now + 1
            first = letters[0]
            log.warning("dead letters", count=len(letters), first=first.key, cause=first.detail)
