"""The metrics that only the Kafka worker has."""

from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from itertools import chain
from time import perf_counter

from prometheus_client import Counter, Gauge, Histogram

from worker.inputs.events import REASONS
from worker.monitoring.health import SERVERS, Health
from worker.monitoring.metrics import Metrics
from worker.reload import Reloader

OUTCOMES = ("verdict", "decision", "dead_letter", "tombstone", "skipped")
STAGES = ("parse", "score", "history", "decide", "publish", "flush", "commit")
# A row is a file's, so no record on a topic has that fault.
DEAD_LETTER_REASONS = (*sorted({*REASONS} - {"invalid_row"}), "verdict_refused", "scoring_failed")
_STAGE_BOUNDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


class Stopwatch:
    """Times one batch's stages, which follow each other."""

    def __init__(self, stages: Mapping[str, Histogram]) -> None:
        self._stages, self._last = stages, perf_counter()

    def lap(self, stage: str, *within: Mapping[str, float]) -> None:
        """`stage` has just ended. `within` gives the seconds that other stages took of it."""
        started, self._last = self._last, perf_counter()
        others: dict[str, float] = defaultdict(float)
        for name, seconds in chain.from_iterable(part.items() for part in within):
            others[name] += seconds
        for name, seconds in others.items():
            self._stages[name].observe(seconds)
        self._stages[stage].observe(self._last - started - sum(others.values()))


class WorkerMetrics(Metrics):
    """Adds what only the Kafka worker has."""

    def __init__(self, reloader: Reloader, health: Health) -> None:
        super().__init__(reloader)
        records = self._counter("records", "Records, by how they ended.", "outcome")
        self._records = {outcome: records.labels(outcome) for outcome in OUTCOMES}
        self.dead_letters = self._counter(
            "dead_letters", "Dead letters sent.", "reason", DEAD_LETTER_REASONS
        )
        self.skipped = self._counter("skipped_records", "Records that are no comments.", "reason")
        self.dropped_fields = self._counter(
            "dropped_fields", "Unreadable optional fields.", "field"
        )
        self.history_losses = self._counter("history_losses", "Times that Redis was found emptied.")
        self.degraded = self._counter("degraded_verdicts", "Verdicts given without history.")
        self.commit_failures = self._counter("commit_failures", "Commits refused or timed out.")
        self.offset_resets = self._counter("offset_resets", "Offsets that Kafka no longer had.")
        self.expired = self._counter("expired_records", "Offsets that expired before being read.")
        self.lag = self._gauge("lag_records", "Offsets behind, in our partitions.", "topic")
        self.partitions = self._gauge("assigned_partitions", "Partitions that this worker reads.")
        stages = Histogram(
            "flagline_stage_seconds",
            "Time for one batch.",
            ["stage"],
            buckets=_STAGE_BOUNDS,
            registry=self.registry,
        )
        self._stages = {stage: stages.labels(stage) for stage in STAGES}
        self._gauge("live", "0 if the loop is stuck.").set_function(lambda: health.live)
        self._gauge("ready", "1 if records can be delivered.").set_function(lambda: health.ready)
        outage = self._gauge("outage", "1 while a server is away.", "server")
        for server in SERVERS:
            outage.labels(server).set_function(partial(health.is_away, server))

    def count_records(self, **outcomes: int) -> None:
        for outcome, count in outcomes.items():
            if count:
                self._records[outcome].inc(count)

    def stopwatch(self) -> Stopwatch:
        return Stopwatch(self._stages)

    def _counter(
        self, name: str, meaning: str, label: str | None = None, values: tuple[str, ...] = ()
    ) -> Counter:
        labels = [label] if label else []
        counter = Counter(f"flagline_{name}", meaning, labels, registry=self.registry)
        for value in values:  # a series must start at zero for an alert to see its first increase
            counter.labels(value)
        return counter

    def _gauge(self, name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(f"flagline_{name}", meaning, labels, registry=self.registry)
