"""The metrics of verdicts. Label values come from the code or the config, never from a record."""

from collections.abc import Iterator

import numpy as np
from prometheus_client import (
    CONTENT_TYPE_PLAIN_0_0_4,
    CollectorRegistry,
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
from worker.messages.verdicts import ACTIONS
from worker.pipeline import Pipeline
from worker.reload import Reloader
from worker.verdicts import Verdicts

CONTENT_TYPE = CONTENT_TYPE_PLAIN_0_0_4

_SCORE_BOUNDS = np.array([0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99])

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
