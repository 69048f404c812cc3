"""The worker as a process: signals, outages, reloads, metrics and health."""

import json
import socket
from contextlib import closing

import pytest

from examples.servers.kafka import NoidaKafka
from examples.servers.process import HOST, free_port
from tests.faults import saboteur
from tests.fixtures.workers import RUDE, comment


def test_metrics_describe_the_work_and_a_reload_applies_between_batches(deploy):
    site = deploy(partitions=2)
    site.send(comment("a", RUDE, community="<new>"), comment("b"), comment("c"), b"junk", None)
    site.decide(comment("a", RUDE, label=1))
    worker = site.start_worker()
    worker.wait_for_records(6)
    worker.wait_for_status("ok")

    outcomes = {"verdict": 3, "decision": 1, "dead_letter": 1, "tombstone": 1}
    assert {
        key: worker.metric("flagline_records_total", outcome=key) for key in outcomes
    } == outcomes
    assert worker.metric("flagline_verdicts_total", action="allow") == 3  # with the tombstone
    assert worker.metric("flagline_dead_letters_total", reason="invalid_json") == 1
    assert worker.metric("flagline_score_count", label="toxic") == 4
    assert worker.metric("flagline_score_bucket", label="toxic", le="0.5") == 3
    assert worker.metric("flagline_stage_seconds_sum", stage="score") > 0
    assert worker.metric("flagline_assigned_partitions") == 4
    [flag] = site.flags()
    assert worker.metric("flagline_pipeline_info", model=flag["model"], policy=flag["policy"]) == 1
    assert "<new>" not in worker.get("/metrics")[1]
    assert [worker.get(path)[0] for path in ("/healthz", "/readyz", "/other")] == [200, 200, 404]

    site.configure(phrases={"blocked": ["lovely walk"]})
    worker.wait_until(lambda: worker.metric("flagline_reloads_total", result="ok"), "a reload")
    site.configure(phrases={"typo": []})
    worker.wait_until(lambda: worker.metric("flagline_reloads_total", result="failed"), "a failure")
    site.send(comment("d"))
    worker.wait_for_records(7)
    assert sorted(site.flagged_ids()) == ["a", "d"]
    assert worker.metric("flagline_pipeline_info", policy=flag["policy"]) == 0
    assert worker.stop() == 0


def test_sigterm_finishes_the_batch_commits_it_and_takes_no_more(deploy, drain):
    site = deploy(batch_records=10)
    site.send(*[comment(n, RUDE) for n in range(25)])
    worker = site.start_worker(**saboteur.program("sigterm_in_a_batch"))
    assert worker.child.wait(120) == 0
    assert 0 < len(site.flags()) == 25 - site.lag() <= 10
    drain(site)
    assert site.flagged_ids() == list(map(str, range(25)))


def test_two_workers_give_the_counts_of_one(deploy, drain):
    authors = [f"u{n}" for n in range(7)]
    values = [
        comment(n % 900, RUDE if n % 900 % 5 == 0 else "Hello.", author_id=authors[n % 900 % 7])
        for n in range(1201)
    ]
    alone, pair = (deploy(partitions=4) for _ in range(2))
    pair.configure(redis={"prefix": pair.kafka.group_id})
    alone.send(*values)
    drain(alone)

    workers = [pair.start_worker(), pair.start_worker()]
    for worker in workers:
        worker.wait_until(lambda w=worker: w.metric("flagline_assigned_partitions") == 4, "a share")
    pair.send(*values)
    workers[0].wait_until(lambda: pair.lag() == 0, "both to catch up")
    for worker in workers:
        worker.wait_for_records(1)
    assert pair.counts("author", authors) == alone.counts("author", authors)
    assert sum(comments for comments, _ in pair.counts("author", authors).values()) == 900


def test_absent_servers_are_named_and_waited_for(deploy, start_redis, tmp_path):
    kafka, redis_port = NoidaKafka(tmp_path / "kafka"), free_port()
    with kafka.server:
        site = deploy(kafka, {"url": f"redis://:hunter2@{HOST}:{redis_port}"})
        site.send(comment("a", RUDE, author_id="ann"), comment("b", author_id="ann"))
        kafka.server.stop()

        worker = site.start_worker()
        assert kafka.address in worker.wait_for_event("waiting for kafka")["cause"]
        assert f"{HOST}:{redis_port}" in worker.wait_for_event("waiting for redis")["cause"]
        status, report = worker.get("/readyz")
        assert (status, json.loads(report)["outages"].keys()) == (503, {"kafka", "redis"})
        assert worker.get("/healthz")[0] == 200

        kafka.server.start()
        worker.wait_until(lambda: worker.metric("flagline_lag_records") == 2, "the lag to show")
        assert (site.flags(), site.dead_letters()) == ([], [])

        start_redis("--requirepass", "hunter2", port=redis_port)
        worker.wait_for_records(2)
        worker.wait_for_status("ok")
        assert (site.flagged_ids(), site.author("ann")) == (["a"], (2, 1))

        kafka.server.kill()
        worker.wait_for_status("waiting")
        assert worker.stop() == 0
    assert "hunter2" not in worker.output() + report
    assert "Traceback" not in worker.output()


def test_as_an_option_it_goes_on_without_redis_and_keeps_decisions_for_later(deploy, start_redis):
    port = free_port()
    site = deploy(redis={"url": f"redis://{HOST}:{port}", "on_outage": "skip"})
    site.decide(comment("later", author_id="ann", label=1))
    site.send(comment("during", RUDE, author_id="ann"))
    worker = site.start_worker()
    worker.wait_for_records(1)
    worker.wait_for_status("degraded")
    assert worker.get("/readyz")[0] == 200
    assert worker.metric("flagline_degraded_verdicts_total") == 1
    assert site.lag() == 1

    start_redis(port=port)
    worker.wait_for_records(2)
    site.send(comment("later", author_id="ann"), comment("after", RUDE, author_id="ann"))
    worker.wait_for_records(4)
    during, after = site.flags()
    assert (during["degraded"], during["history"]) == (True, None)
    assert "degraded" not in after
    assert after["history"]["author"] == {"comments": 1, "flagged": 1}


def test_a_stuck_worker_fails_its_liveness_probe(deploy):
    site = deploy()
    site.configure(monitoring={"stuck_after_seconds": 1})
    site.send(comment("a"))
    worker = site.start_worker(**saboteur.program("hang"))
    worker.wait_for_event("reading")
    worker.wait_for_status("stuck")
    assert worker.get("/healthz")[0] == 503
    assert worker.metric("flagline_live") == 0
    assert site.lag() == 1


@pytest.mark.parametrize("key", ["comments_topic", "dead_letter_topic"])
def test_a_missing_topic_is_named_and_not_created(deploy, cli, key):
    site = deploy()
    missing = f"{site.kafka.group_id}.missing"
    site.configure(kafka={key: missing})
    outcome = cli("run", "--config", site.path)
    assert outcome.code == 2
    assert f"the topic {missing} does not exist" in outcome.err
    assert f"kafka.{key}" in outcome.err
    with closing(site.broker.consumer()) as consumer:
        assert missing not in consumer.topics()


def test_a_monitoring_port_in_use_is_named(deploy, cli):
    site = deploy()
    with socket.create_server((HOST, 0)) as taken:
        site.configure(monitoring={"port": taken.getsockname()[1]})
        outcome = cli("run", "--config", site.path)
    assert outcome.code == 2
    assert "its own monitoring.port" in outcome.err
