"""Real workers, Apache Kafka and Redis under faults. One checker judges them all."""

import gzip
import json
import math
import shutil
import signal
import time
from contextlib import closing
from random import Random

import pytest
from kafka import TopicPartition

from examples.servers.process import wait_for
from examples.servers.worker import write_config
from tests.faults import faults, saboteur
from tests.faults.faults import FAULTS
from tests.faults.rig import CODECS, SESSION_SECONDS, Rig
from tests.fixtures.workers import RUDE, comment

SHORT_ROUND = [
    "redis_reply_lost",
    "kill_after_verdicts",
    "redis_killed",
    "flood_of_bad_records",
    "leader_killed",
]


@pytest.fixture
def rig(cluster, tmp_path):
    if not shutil.which("redis-server"):
        pytest.skip("needs redis-server on PATH")
    with Rig(cluster, tmp_path, seed=1) as rig:
        yield rig


def assert_promise_kept(rig):
    result = rig.finish()
    assert not result.problems, str(result)
    assert result.totals["verdicts"] > 0.9 * rig.traffic.comments
    return result


def test_a_short_round_of_faults_and_the_checker_that_judges_it(rig):
    for name in SHORT_ROUND:
        rig.suffer(FAULTS[name], comments=1500)
    totals = assert_promise_kept(rig).totals
    assert min(totals[kind] for kind in ("repeated verdicts", "dead letters", "decisions")) > 0

    # The same audit fails once a worker has committed too early and then died.
    rig.site.send(*rig.traffic.batch(300)[0])
    faults.kill_at("commit_early", rig)
    assert rig.finish().problems.keys() >= {"lost", "wrong counts"}


@pytest.mark.all_faults
@pytest.mark.parametrize("name", FAULTS)
def test_nothing_is_lost_or_counted_twice(rig, name):
    rig.suffer(FAULTS[name], comments=5000)
    rig.feed(200)
    assert_promise_kept(rig)


@pytest.mark.all_faults
def test_every_codec(rig):
    for codec in CODECS:
        rig.feed(500, codec)
    assert_promise_kept(rig)


@pytest.mark.all_faults
def test_the_checker_catches_a_history_that_lost_its_receipts(rig):
    rig.feed(500)
    assert_promise_kept(rig)
    again = rig.broker.values(rig.site.kafka.comments_topic)
    again = [value for value in again if value and value.startswith(b'{"id": "c')]
    rig.redis_command("FLUSHALL")  # and with it the receipts
    rig.site.send(*reversed(again))
    assert "repeats that differ" in rig.finish().problems


@pytest.mark.all_faults
def test_a_worker_stopped_while_the_broker_is_away_loses_nothing(rig):
    rig.feed(500)
    worker = rig.site.start_worker(**saboteur.program("freeze_before_send"))
    faults.wait_until_frozen(worker)
    for node in rig.broker.nodes[:2]:
        node.kill()
    try:
        worker.thaw()
        worker.wait_for_status("waiting")
        assert worker.stop() == 0
        assert "Traceback" not in worker.output()
    finally:
        rig.broker.start()
    assert_promise_kept(rig)


def test_a_partition_without_a_leader_is_named_while_the_others_go_on(cluster, deploy, cli):
    site = deploy(cluster)
    site.replace_topic("comments_topic", {"min.insync.replicas": "1"}, partitions=3, replicas=1)
    topic = site.kafka.comments_topic
    worker = site.start_worker()
    site.send(*[comment(n, RUDE) for n in range(3)])
    worker.wait_for_records(3)
    named = f"partition 1 of {topic} has no leader"
    cluster.nodes[cluster.leaders(topic)[1]].stop()
    try:
        worker.wait_until(lambda: named in worker.get("/readyz")[1], "the partition to be named")
        assert (worker.get("/healthz")[0], worker.get("/readyz")[0]) == (200, 503)
        worker.wait_until(lambda: math.isnan(worker.metric("flagline_lag_records")), "no lag")
        with closing(cluster.producer(enable_idempotence=False)) as producer:
            producer.send(topic, comment(3, RUDE), partition=0).get()
        worker.wait_for_records(4)

        site.configure(kafka={"group_id": f"{site.kafka.group_id}.new", "start_from": "latest"})
        newcomer = site.start_worker()
        assert named in cli("check", "--config", site.path).out
        assert named in cli("replay", "--config", site.path).err
        assert named in newcomer.wait_for_event("waiting for kafka")["cause"]
    finally:
        cluster.start()
    site.send(*[comment(n, RUDE) for n in range(4, 7)])
    worker.wait_for_records(7)
    for each in (worker, newcomer):
        each.wait_for_status("ok")
        assert "Traceback" not in each.output()


def test_a_raid_is_caught_by_two_workers_of_which_one_is_killed(data, real_broker, deploy):
    lines = gzip.decompress((data / "eval/reddit.jsonl.gz").read_bytes()).splitlines()[:1500]
    values = [comment(n, json.loads(line)["text"], author_id=n) for n, line in enumerate(lines)]
    random, slogan = (
        Random(1),
        "everyone should leave this forum today and come over to our new server",
    )
    for n in range(200):
        words = slogan.split()
        words.insert(
            random.randrange(len(words)), random.choice(["really", "now", "please", "just"])
        )
        text = f"@user{random.randrange(999)} {' '.join(words)}{'!' * random.randrange(4)} {n}"
        values.append(comment(f"raid{n}", text, author_id=f"raider{n}"))
    random.shuffle(values)

    brisk = {"session_timeout_ms": 1000 * SESSION_SECONDS, "heartbeat_interval_ms": 300}
    site = deploy(real_broker, partitions=4, consumer=brisk, batch_records=100)
    rule = {"name": "raid", "action": "review", "copies": {"above": 5, "seconds": 600}}
    site.configure(redis={"prefix": site.kafka.group_id})
    write_config(site.path, site.settings | {"rules": [rule]})
    survivor, victim = site.start_worker(), site.start_worker(**saboteur.program("after_decide"))
    for worker in (survivor, victim):
        worker.wait_until(lambda w=worker: w.metric("flagline_assigned_partitions") == 4, "a share")
    site.send(*values)
    assert victim.child.wait(120) == -signal.SIGKILL
    survivor.wait_until(lambda: site.lag() == 0, "the survivor to catch up")

    hit = {
        flag["id"] for flag in site.flags() if {"rule": "custom", "name": "raid"} in flag["reasons"]
    }
    assert 0.9 * 195 <= len(hit) <= 195
    assert all(id.startswith("raid") for id in hit)


def earliest(site):
    partition = TopicPartition(site.kafka.comments_topic, 0)
    with closing(site.broker.consumer()) as consumer:
        return consumer.beginning_offsets([partition])[partition]


@pytest.mark.all_faults
def test_offsets_that_retention_took_are_reported(real_broker, deploy, drain):
    site = deploy(real_broker)
    site.replace_topic("comments_topic", {"segment.bytes": "1048576", "retention.bytes": "500000"})
    drain(site)
    site.send(*[comment(n, RUDE, padding="x" * 1000) for n in range(2000)])
    gap = wait_for(lambda: earliest(site), "retention to delete a segment")
    assert "records expired before they were read" in drain(site)
    first = int(site.flagged_ids()[0])
    assert first >= gap
    assert site.flagged_ids() == list(map(str, range(first, 2000)))


def test_gaps_that_compaction_left_do_not_hold_the_worker(real_broker, deploy, drain):
    site = deploy(real_broker)
    site.replace_topic(
        "comments_topic",
        {"segment.ms": "100", "cleanup.policy": "compact", "min.cleanable.dirty.ratio": "0"},
    )
    topic = site.kafka.comments_topic
    for round in range(5):  # the keys repeat
        site.send(*[comment(f"{round}-{n}", RUDE) for n in range(300)], batch_size=5000)
        time.sleep(0.2)
    wait_for(lambda: len(site.broker.values(topic)) < 700, "compaction")
    drain(site)
    assert site.lag() == 0
    assert {f"4-{n}" for n in range(300)} <= set(site.flagged_ids())
    assert len(site.flags()) < 700
