"""The delivery loop: at least once, one batch at a time.

An offset is committed only after Redis has recorded its comment and the broker has acknowledged
its verdict or dead letter. A worker that dies at any step leaves the batch to be delivered again,
and the ledger's receipts make that harmless.
"""

import gc
import time
import timeit
from collections import Counter
from functools import partial

import structlog

from worker.history.ledger import LedgerUnavailable
from worker.history.redis.ledger import RedisLedger
from worker.inputs import Comment, Parser, RegistryUnavailableError
from worker.monitoring.health import Health
from worker.pipeline import Pipeline
from worker.reload import Reloader
from worker.stream.consumer import GroupConsumer
from worker.stream.judging import Judge
from worker.stream.kafka.fetching import MAX_BATCH_BYTES
from worker.stream.metrics import WorkerMetrics
from worker.stream.producer import VerdictProducer
from worker.stream.waiting import Backoff, Stop

_PROBE_SECONDS = 2
_BATCH_SECONDS = 1
_SENTENCE = "The bus was late again, so we walked to the harbour and had lunch by the water. "

log = structlog.get_logger()


class HistoryLink:
    """What the worker does while Redis is away: wait for it, or go on without history."""

    def __init__(self, ledger: RedisLedger, health: Health, stop: Stop, *, wait: bool) -> None:
        self._ledger, self._health, self._wait = ledger, health, wait
        self._backoff = Backoff("redis", health, stop)
        self._probe_due, self._losses = 0.0, 0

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

    def new_losses(self) -> int:
        """How often Redis was found emptied since the last call."""
        known, self._losses = self._losses, self._ledger.losses
        return self._losses - known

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


class Loop:
    def __init__(
        self,
        history: HistoryLink,
        reloader: Reloader,
        metrics: WorkerMetrics,
        health: Health,
        stop: Stop,
    ) -> None:
        self._history, self._reloader = history, reloader
        self._metrics, self._health, self._stop = metrics, health, stop
        self._registry = Backoff("schema_registry", health, stop)
        self._assignment: list[str] | None = None
        self._quiet_until = self._chores_due = 0.0
        self._use(reloader.current())

    def run(
        self, consumer: GroupConsumer, producer: VerdictProducer, *, until_caught_up: bool
    ) -> None:
        """Raises `Stopped` if asked to stop in an outage, and `KafkaUnavailable`."""
        while not self._stop.requested:
            self._health.beat()
            self._history.probe_if_due()
            if self._history.ledger:
                consumer.resume()
            if (pipeline := self._reloader.current()) is not self._pipeline:
                consumer.put_back()  # it was cut for the former model's pace
                self._use(pipeline)
            consumer.max_records, consumer.max_bytes = self._limits
            try:
                self.deliver_next(consumer, producer)
            except LedgerUnavailable as error:
                # Polling for it again keeps us in the group however long the outage lasts.
                consumer.put_back()
                self._history.failed(error)
            except RegistryUnavailableError as error:
                consumer.put_back()
                self._registry.wait(error)
            self._watch(consumer)
            if until_caught_up and consumer.is_caught_up():
                return

    def deliver_next(self, consumer: GroupConsumer, producer: VerdictProducer) -> None:
        """The order of the commit. Nothing is in flight when this begins or returns."""
        # 1. Poll bytes.
        if (batch := consumer.take()) is None:
            return
        lap = self._metrics.stopwatch().lap
        judge, ledger = Judge(batch, self._pipeline, self._parser), self._history.ledger
        if ledger is None and judge.decision_rows:  # of no use without Redis, and not to be lost
            consumer.pause(self._pipeline.config.kafka.decisions_topic)
            return

        # 2. Apply moderators' decisions. Then parse, score, record and read history, and decide.
        judge.run(ledger)
        lap("publish", {"parse": judge.parsing_seconds}, *[it.timings for it in judge.verdicts])

        # 3. Send verdicts and review items, and wait until the broker has them.
        producer.send_verdicts(judge)

        # 4. Send dead letters, also for verdicts that the broker refused, and wait again.
        producer.send_dead_letters(list(judge.dead_letters.values()))
        lap("flush")

        # 5. Commit.
        consumer.commit(batch)
        lap("commit")
        self._registry.succeeded()
        self._report(judge)

    def _use(self, pipeline: Pipeline) -> None:
        self._pipeline, self._parser = pipeline, Parser(pipeline.config)
        self._limits = batch_limits(pipeline)
        self._metrics.use(pipeline)

    def _watch(self, consumer: GroupConsumer) -> None:
        health, metrics = self._health, self._metrics
        health.rebalancing = not consumer.joined
        if cause := consumer.trouble():
            health.lost("kafka", cause)
        elif consumer.joined:
            health.found("kafka")
            health.started = True
        while consumer.mishaps:
            name, count = consumer.mishaps.popitem()
            getattr(metrics, name).inc(count)
        if (now := time.monotonic()) < self._chores_due:
            return
        self._chores_due = now + 1
        metrics.history_losses.inc(self._history.new_losses())
        gc.collect()  # it goes by the number of objects, and a few in a cycle can hold a batch
        if consumer.joined:
            ours = sorted(f"{topic}/{number}" for topic, number in consumer.partitions)
            if ours != self._assignment:
                self._assignment = ours
                self._registry.succeeded()  # the records that needed it may be another's now
                metrics.partitions.set(len(ours))
                log.info("reading", partitions=ours)
            for topic, lag in consumer.lags().items():
                metrics.lag.labels(topic).set(lag)

    def _report(self, judge: Judge) -> None:
        metrics, letters = self._metrics, list(judge.dead_letters.values())
        for verdicts in judge.verdicts:
            metrics.count(verdicts)
            if verdicts.degraded:
                metrics.degraded.inc(len(verdicts))
        metrics.count_records(**judge.outcomes())
        for reason, count in judge.skipped.items():
            metrics.skipped.labels(reason).inc(count)
        while self._parser.dropped:
            name, count = self._parser.dropped.popitem()
            metrics.dropped_fields.labels(name).inc(count)
        for reason, count in Counter(letter.reason for letter in letters).items():
            metrics.dead_letters.labels(reason).inc(count)
        # One line a second at most, however many bad records come.
        if letters and (now := time.monotonic()) >= self._quiet_until:
            self._quiet_until = now + 1
            first = letters[0]
            log.warning("dead letters", count=len(letters), first=first.key, cause=first.detail)


def batch_limits(pipeline: Pipeline) -> tuple[int, int]:
    """How many records, and how many bytes, its slowest model scores in `_BATCH_SECONDS`.

    So a stop and a rebalance wait for seconds at most, whether the comments are many or long.
    """
    communities = {id(scope.model): scope.name for scope in pipeline.policy.scopes}.values()

    def seconds_each(text: str, count: int) -> float:
        return max(
            min(timeit.repeat(partial(pipeline.score, comments), number=1, repeat=3)) / count
            for community in communities
            for comments in [
                [Comment("0", f"{n} {text}", community=community) for n in range(count)]
            ]
        )

    long = _SENTENCE * 6
    records = _BATCH_SECONDS / seconds_each(_SENTENCE, 16)
    size = _BATCH_SECONDS / seconds_each(long, 4) * len(long)
    return min(int(records) + 1, pipeline.config.kafka.batch_records), min(
        int(size), MAX_BATCH_BYTES
    )
