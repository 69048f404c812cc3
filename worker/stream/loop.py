"""The delivery loop: at least once, one parcel at a time.

An offset is committed only after Redis has recorded its comment and the broker has acknowledged
its verdict or dead letter. A worker that dies at any step leaves the parcel to be delivered again,
and the ledger's receipts make that harmless.
"""

import gc
import time
from collections import Counter
from dataclasses import dataclass, field

import structlog

from worker.history.ledger import LedgerUnavailable
from worker.messages.dead_letters import DeadLetter
from worker.monitoring.health import Health
from worker.monitoring.metrics import WorkerMetrics
from worker.pipeline import Pipeline
from worker.reload import Reloader
from worker.stream.contents import Contents, Parsers
from worker.stream.history_link import HistoryLink
from worker.stream.inbox import Inbox
from worker.stream.judging import judge
from worker.stream.outbox import Outbox
from worker.stream.waiting import Stop
from worker.verdicts import Verdicts

log = structlog.get_logger()


@dataclass
class Loop:
    inbox: Inbox
    outbox: Outbox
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
                self.inbox.resume()
            pipeline = self.reloader.current()
            self.metrics.use(pipeline)
            try:
                self.deliver_next(pipeline)
            except LedgerUnavailable as error:
                # Polling for it again keeps us in the group however long the outage lasts.
                self.inbox.put_back()
                self.history.failed(error)
            self._watch_kafka()
            self._collect_garbage()
            if until_caught_up and self.inbox.is_caught_up():
                return

    def deliver_next(self, pipeline: Pipeline) -> None:
        """The order of the commit. Nothing is in flight when this begins or returns."""
        # 1. Poll bytes.
        if (parcel := self.inbox.take()) is None:
            return
        lap = self.metrics.stopwatch().lap

        # 2. Parse moderators' decisions.
        contents = Contents(parcel, self._parsers_for(pipeline))
        ledger = self.history.ledger
        if ledger is None and contents.decisions:
            self.inbox.pause_decisions()  # they are of no use without Redis, and must not be lost
            return

        # 3. Apply them. Then, by chunks: parse, score, record and read history, decide, send.
        chunks = []
        try:
            for verdicts, to_publish in judge(contents, pipeline, ledger):
                self.outbox.send_verdicts(to_publish)
                chunks.append(verdicts)
        except LedgerUnavailable:
            self.outbox.settle(contents.origin)
            raise
        lap("publish", {"parse": contents.parsing_seconds}, *[chunk.timings for chunk in chunks])

        # 4. Flush, and check every future.
        refused = self.outbox.settle(contents.origin)

        # 5. Send dead letters, also for verdicts that the broker refused. Flush and check again.
        self.outbox.send_dead_letters(contents.dead_letters + refused)
        self.outbox.settle(contents.origin)
        lap("flush")

        # 6. Commit.
        self.inbox.commit(parcel)
        lap("commit")
        self._report(contents, chunks, refused)

    def _parsers_for(self, pipeline: Pipeline) -> Parsers:
        if self._parsers is None or self._parsers.config is not pipeline.config:
            self._parsers = Parsers(pipeline.config)
        return self._parsers

    def _watch_kafka(self) -> None:
        if cause := self.inbox.outage():
            self.health.lost("kafka", cause)
        elif self.inbox.joined:
            self.health.found("kafka")
            self.health.started = True

    def _collect_garbage(self) -> None:
        """The collector goes by the number of objects, and a few in a cycle can hold a parcel."""
        if (now := time.monotonic()) >= self._collection_due:
            self._collection_due = now + 1
            gc.collect()

    def _report(
        self, contents: Contents, chunks: list[Verdicts], refused: list[DeadLetter]
    ) -> None:
        metrics, letters = self.metrics, contents.dead_letters + refused
        for verdicts in chunks:
            metrics.count(verdicts)
            if verdicts.degraded:
                metrics.degraded.inc(len(verdicts))
        metrics.count_records(
            verdict=contents.comment_count - len(refused),
            decision=len(contents.decisions),
            dead_letter=len(letters),
            tombstone=contents.tombstones,
        )
        for reason, count in Counter(letter.reason for letter in letters).items():
            metrics.dead_letters.labels(reason).inc(count)
        # One line a second at most, however many bad records come.
        if letters and (now := time.monotonic()) >= self._quiet_until:
            self._quiet_until = now + 1
            first = letters[0]
            log.warning("dead letters", count=len(letters), first=first.key, cause=first.detail)
