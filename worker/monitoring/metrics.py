"""The metrics of verdicts. Label values come from the code or the config, never from a record."""

import weakref
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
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

from worker.messages.verdicts import ACTIONS
from worker.pipeline import Pipeline
from worker.reload import Reloader
from worker.verdicts import Verdicts

CONTENT_TYPE = CONTENT_TYPE_PLAIN_0_0_4

_SCORE_BOUNDS = (0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
_SCORE_BOUNDS_AND_1 = np.array([*_SCORE_BOUNDS, 1])

disable_created_metrics()  # type: ignore[no-untyped-call]


class Metrics:
    """What every way of serving verdicts reports, on a registry of its own."""

    def __init__(self, reloader: Reloader) -> None:
        self._reloader = reloader
        self._pipeline: Callable[[], Pipeline | None] = lambda: None
        self._actions: dict[str, NDArray[np.int64]] = {}
        self._scores: dict[str, NDArray[np.int64]] = {}
        self._score_sums: dict[str, float] = {}
        self._hits: Counter[tuple[str, str]] = Counter()
        self.use(reloader.current())
        self.registry = CollectorRegistry(auto_describe=True)
        self.registry.register(self)
        ProcessCollector(registry=self.registry)

    def use(self, pipeline: Pipeline) -> None:
        """Name the model and policy in use. The scraping thread must not ask the reloader.

        Each series starts at zero, so that an alert can see its first increase.
        """
        if self._pipeline() is pipeline:
            return
        self._pipeline = weakref.ref(pipeline)
        self._model, self._policy = pipeline.model.id, pipeline.policy.id
        for scope in pipeline.policy.scopes:
            self._actions.setdefault(scope.name or "", np.zeros(len(ACTIONS), np.int64))
        for label in pipeline.labels:
            self._score_sums.setdefault(label, 0)
            self._scores.setdefault(label, np.zeros(len(_SCORE_BOUNDS) + 1, np.int64))
            self._hits["threshold", label] += 0
        self._hits.update({("custom", rule.name): 0 for rule in pipeline.config.all_rules})
        self._hits["blocked_phrase", ""] += 0

    def count(self, verdicts: Verdicts) -> None:
        """Add a batch of the pipeline in use, with no Python step for an allowed comment."""
        scopes = verdicts.policy.scopes
        actions = _counts(verdicts.batch.scopes, verdicts.actions, len(scopes), len(ACTIONS))
        for number in np.flatnonzero(actions.any(axis=1)).tolist():
            self._actions[scopes[number].name or ""] += actions[number]

        names, values = verdicts.scores.names, verdicts.scores.values
        buckets = _SCORE_BOUNDS_AND_1.searchsorted(values)  # NaN falls past the last one
        counts = _counts(np.arange(len(names)), buckets, len(names), len(_SCORE_BOUNDS) + 2)
        for label, row, total in zip(
            names, counts[:, :-1], np.nansum(values, 0).tolist(), strict=True
        ):
            self._scores[label] += row
            self._score_sums[label] += total

        for hits in verdicts.batch.hits.values():
            self._hits.update(
                {(h.reason.rule, h.reason.name or h.reason.label or "") for h in hits}
            )

    def render(self) -> bytes:
        return generate_latest(self.registry)

    def collect(self) -> Iterator[Metric]:
        by_community = self._actions.copy()  # a reload may add one meanwhile
        actions = CounterMetricFamily("flagline_verdicts", "Verdicts given.", labels=["action"])
        for action, count in zip(ACTIONS, np.sum([*by_community.values()], 0), strict=True):
            actions.add_metric([action], count)
        yield actions

        communities = CounterMetricFamily(
            "flagline_community_verdicts",
            "Verdicts by configured community. The empty name is all others.",
            labels=["community", "action"],
        )
        for name, counts in by_community.items():
            for action, count in zip(ACTIONS, counts, strict=True):
                communities.add_metric([name, action], count)
        yield communities

        hits = CounterMetricFamily(
            "flagline_rule_hits", "Comments that met a rule.", labels=["rule", "name"]
        )
        for rule_and_name, count in dict.copy(self._hits).items():
            hits.add_metric(rule_and_name, count)
        yield hits

        scores = HistogramMetricFamily("flagline_score", "Scores given.", labels=["label"])
        bounds = [*map(str, _SCORE_BOUNDS), "+Inf"]
        for label, counts in self._scores.copy().items():
            buckets = list(zip(bounds, counts.cumsum(), strict=True))
            scores.add_metric([label], buckets, self._score_sums[label])
        yield scores

        reloads = CounterMetricFamily(
            "flagline_reloads", "Changes of config or model.", labels=["result"]
        )
        reloads.add_metric(["ok"], self._reloader.reloads)
        reloads.add_metric(["failed"], self._reloader.failures)
        yield reloads

        in_use = {"model": self._model, "policy": self._policy}
        yield InfoMetricFamily("flagline_pipeline", "The model and policy in use.", in_use)


def _counts(rows: NDArray[Any], columns: NDArray[Any], height: int, width: int) -> NDArray[np.intp]:
    """How often each cell of a table is named."""
    cells = (rows * width + columns).ravel()
    return np.bincount(cells, minlength=height * width).reshape(height, width)
