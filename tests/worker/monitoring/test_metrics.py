import re
from pathlib import Path

import numpy as np

from tests.fixtures.workers import KIND, RUDE
from worker.inputs.events import Comment
from worker.monitoring.health import Health
from worker.reload import Reloader
from worker.stream.metrics import DEAD_LETTER_REASONS, WorkerMetrics

DOCS = Path(__file__).parents[3] / "docs"


def test_the_score_histogram_is_prometheus_own_kind():
    reloader = Reloader(None)
    metrics = WorkerMetrics(reloader, Health(1))
    verdicts = reloader.current().judge([Comment("a", KIND), Comment("b", RUDE)], None)
    verdicts.scores["toxic"][:] = [0.5, 1.0]
    metrics.count(verdicts)
    metrics.count(verdicts)

    def value(name, **labels):
        return metrics.registry.get_sample_value(f"flagline_score_{name}", labels)

    buckets = [value("bucket", label="toxic", le=bound) for bound in ("0.4", "0.5", "0.99", "+Inf")]
    assert buckets == [0, 2, 2, 4]
    for label in verdicts.scores.names:
        assert np.isclose(value("sum", label=label), 2 * verdicts.scores[label].sum())


def test_the_docs_list_every_metric_and_reason():
    page = "".join(path.read_text() for path in DOCS.glob("*.md"))
    suffixes = {"counter": "_total", "info": "_info"}
    families = WorkerMetrics(Reloader(None), Health(1)).registry.collect()
    names = {family.name + suffixes.get(family.type, "") for family in families}
    documented = set(re.findall(r"`(flagline_(?!http)\w+)`", page))
    assert documented == {name for name in names if name.startswith("flagline_")}
    assert {reason for reason in DEAD_LETTER_REASONS if f"`{reason}`" not in page} == set()
