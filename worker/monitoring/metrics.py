"""Every Prometheus metric. Label values come from the code or the config, never from a record."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import chain
from time import perf_counter

import numpy as np
from prometheus_client import (
    CONTENT_TYPE_PLAIN_0_0_4,
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
    generate_latest,
)
from prometheus_client.core import (
    CounterMetricFamily,
    HistogramMetricFamily,
    InfoMetricFamily,
    Metric,
)

from models.labels import LABELS
from worker.inputs.events import REASONS
from worker.messages.verdicts import ACTIONS
from worker.monitoring.health import SERVERS, Health
from worker.pipeline import Pipeline
from worker.reload import Reloader
from worker.verdicts import Verdicts

CONTENT_TYPE = CONTENT_TYPE_PLAIN_0_0_4

OUTCOMES = ("verdict", "decision", "dead_letter", "tombstone")
STAGES = ("parse", "score", "history", "decide", "publish", "flush", "commit")
# A row is a file's, so no record on a topic has that fault.
DEAD_LETTER_REASONS = (*sorted({*REASONS} - {"invalid_row"}), "verdict_refused", "scoring_failed")
_SCORE_BOUNDS = np.array([0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99])
_STAGE_BOUNDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)

disable_created_metrics()  # type: ignore[no-untyped-call]


class Metrics:
    """What every way of serving verdicts reports, on a registry of its own."""

    def __init__(self, reloader: Reloader) -> None:
        self._reloader = reloader
        self.use(reloader.current())
        self._actions = np.zeros(len(ACTIONS), np.int64)
        self._scores = np.zeros((len(LABELS), len(_SCORE_BOUNDS) + 1), np.int64)
        self._score_sums = np.zeros(len(LABELS))
        self._rows: dict[tuple[str, ...], np.ndarray] = {}
        self.registry = CollectorRegistry(auto_describe=True)
        self.registry.register(self)
        ProcessCollector(registry=self.registry)

    def use(self, pipeline: Pipeline) -> None:
        """Name the model and policy in use. The scraping thread must not ask the reloader."""
        self._model, self._policy = pipeline.model.id, pipeline.policy.id

    def count(self, verdicts: Verdicts) -> None:
        """Add a batch's actions and scores, with no Python step for each comment."""
        if (rows := self._rows.get(verdicts.scores.names)) is None:
            rows = np.array([LABELS.index(label) for label in verdicts.scores.names])
            self._rows[verdicts.scores.names] = rows
        cells = _SCORE_BOUNDS.searchsorted(verdicts.scores.values) + rows * self._scores.shape[1]
        counts = np.bincount(cells.ravel(), minlength=self._scores.size)
        self._scores += counts.reshape(self._scores.shape)
        self._score_sums[rows] += verdicts.scores.values.sum(axis=0)
        self._actions += np.bincount(verdicts.actions, minlength=len(ACTIONS))

    def render(self) -> bytes:
        return generate_latest(self.registry)

    def collect(self) -> Iterator[Metric]:
        actions = CounterMetricFamily("flagline_verdicts", "Verdicts given.", labels=["action"])
        for action, count in zip(ACTIONS, self._actions.tolist(), strict=True):
            actions.add_metric([action], count)
        yield actions

        scores = HistogramMetricFamily("flagline_score", "Scores given.", labels=["label"])
        bounds = [*map(str, _SCORE_BOUNDS.tolist()), "+Inf"]
        for label, counts, total in zip(LABELS, self._scores, self._score_sums, strict=True):
            scores.add_metric([label], list(zip(bounds, counts.cumsum(), strict=True)), total)
        yield scores

        reloads = CounterMetricFamily(
            "flagline_reloads", "Changes of config or model.", labels=["result"]
        )
        reloads.add_metric(["ok"], self._reloader.reloads)
        reloads.add_metric(["failed"], self._reloader.failures)
        yield reloads

        in_use = {"model": self._model, "policy": self._policy}
        yield InfoMetricFamily("flagline_pipeline", "The model and policy in use.", in_use)


class Stopwatch:
    """Times one parcel's stages, which follow each other."""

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
