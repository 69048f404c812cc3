"""The alert rules and the dashboard."""

import json
import re
from collections import defaultdict

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.fixtures.deploy import DEPLOY, ROOT
from worker.monitoring.health import Health
from worker.reload import Reloader
from worker.stream.metrics import WorkerMetrics

FOLDER = DEPLOY / "monitoring"
RULES = [
    rule
    for group in yaml.safe_load((FOLDER / "alerts.yml").read_text())["groups"]
    for rule in group["rules"]
]
ALERTS = [rule["alert"] for rule in RULES if "alert" in rule]
RECORDED = {rule["record"] for rule in RULES if "record" in rule}
QUERIES = [
    target["expr"].replace("$__rate_interval", "5m")
    for panel in json.loads((FOLDER / "dashboard.json").read_text())["panels"]
    for target in panel["targets"]
]
ADDED_BY_PROMETHEUS = {"job", "instance"}


@pytest.fixture(scope="module")
def exported(service):
    """Each series' name, with the values of its labels, from a worker and from the service."""
    worker = WorkerMetrics(Reloader(None), Health(120))
    worker.lag.labels("comments").set(0)
    series = defaultdict(lambda: defaultdict(set))
    for text in (worker.render().decode(), service.get("/metrics").text):
        for family in text_string_to_metric_families(text):
            for sample in family.samples:
                labels = series[sample.name]
                for label, value in sample.labels.items():
                    labels[label].add(value)
    return {name: dict(labels) for name, labels in series.items()}


def test_every_metric_label_and_label_value_named_exists(exported):
    for query in QUERIES + [rule["expr"] for rule in RULES]:
        selectors = re.findall(r"((?:flagline|process)_\w+)(\{.*?\})?", query)
        recorded = set(re.findall(r"flagline:[\w:]+", query))
        assert selectors or recorded, query
        assert recorded <= RECORDED, query
        for name, matchers in selectors:
            assert name in exported, query
            for label, value in re.findall(r'(\w+)!?="(.*?)"', matchers):
                assert value in exported[name][label], query
        known = ADDED_BY_PROMETHEUS.union(*(exported[name] for name, _ in selectors))
        for labels in re.findall(r"(?:by|on) \((.*?)\)", query):
            assert set(labels.split(", ")) <= known, query


def test_alerts_fire_when_they_should_and_not_otherwise(tool):
    tool("promtool", "check", "rules", FOLDER / "alerts.yml")
    tool("promtool", "test", "rules", FOLDER / "alerts.test.yml")


def test_every_alert_has_a_test_and_advice():
    cases = (FOLDER / "alerts.test.yml").read_text()
    advice = (ROOT / "docs/monitoring.md").read_text()

    assert [alert for alert in ALERTS if alert not in cases] == []
    assert [alert for alert in ALERTS if alert not in advice] == []


def test_the_dashboards_queries_are_promql(tool, tmp_path):
    rules = [{"record": f"query_{n}", "expr": query} for n, query in enumerate(QUERIES)]
    file = tmp_path / "rules.yml"
    file.write_text(yaml.safe_dump({"groups": [{"name": "dashboard", "rules": rules}]}))

    assert f"{len(QUERIES)} rules found" in tool("promtool", "check", "rules", file)
