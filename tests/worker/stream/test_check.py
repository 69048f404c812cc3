import json
import tomllib
from contextlib import closing

import pytest
from kafka import codec
from redis import Redis

from examples.servers.process import free_port
from tests.fixtures.workers import RUDE, comment

STATUSES = ("ok ", "warning ", "failed ")


@pytest.fixture
def check(cli):
    def check(site):
        outcome = cli("check", "--config", site.path, "--json")
        problems = {}
        for finding in json.loads(outcome.out):
            if finding["status"] != "ok":
                key = finding["subject"], finding["status"]
                problems[key] = problems.get(key, "") + finding["message"]
        return outcome.code, problems

    return check


def test_a_sound_deployment_passes_and_is_left_as_it_was(deploy, start_redis, cli, check):
    redis = start_redis("--appendonly", "yes", "--appendfsync", "always")
    site = deploy(redis={"url": redis.url}, partitions=2)
    site.send(*[comment(n, author_id="ann") for n in range(300)])
    assert check(site) == (0, {})
    assert "the newest 200 records" in cli("check", "--config", site.path).out
    assert (site.lag(), site.author("ann")) == (300, (0, 0))


def test_settings_that_could_lose_counts_and_a_wrong_mapping_warn(deploy, start_redis, check):
    site = deploy(redis={"url": start_redis("--maxmemory-policy", "allkeys-lru").url})
    site.send(b'{"id": 1, "body": "Hello."}', comment(2, created_at="noon"))
    code, problems = check(site)
    assert code == 0
    assert "noeviction" in problems["redis", "warning"]
    assert "appendonly yes" in problems["redis", "warning"]
    assert "[input.fields]" in problems["kafka", "warning"]
    assert "created_at cannot be read in 1" in problems["kafka", "warning"]


def test_it_fails_when_nothing_parses_and_prints_the_config_that_does(deploy, cli, drain):
    site = deploy()
    row = {"comment_id": 7, "body": RUDE, "user_id": 3}
    change = {"before": None, "after": row, "op": "c", "source": {"connector": "postgresql"}}
    site.send(json.dumps(change).encode(), None)
    checked = cli("check", "--config", site.path)
    assert checked.code == 1
    assert "Debezium" in checked.out
    printed = [line for line in checked.out.splitlines() if not line.startswith(STATUSES)]
    site.configure(**tomllib.loads("\n".join(printed)))
    assert cli("check", "--config", site.path).code == 0
    drain(site)
    assert [(flag["id"], flag["author_id"]) for flag in site.flags()][:1] == [("7", "3")]


def test_an_emptied_redis_is_noticed(deploy, start_redis, check):
    redis = start_redis()
    site = deploy(redis={"url": redis.url})
    site.send(comment("a", author_id="ann"))
    worker = site.start_worker()
    worker.wait_for_records(1)
    assert "no history" not in str(check(site))
    worker.freeze()
    with Redis.from_url(redis.url) as client:
        client.flushall()
    assert "Redis holds no history" in check(site)[1]["redis", "warning"]
    worker.thaw()
    worker.wait_until(lambda: worker.metric("flagline_history_losses_total") == 1, "the loss")


def test_each_failure_is_reported_with_its_fix(deploy, check, monkeypatch):
    monkeypatch.setattr(codec, "has_zstd", lambda: False)
    site = deploy(redis={"url": f"redis://:hunter2@127.0.0.1:{free_port()}"})
    missing = f"{site.kafka.flags_topic}s"
    site.configure(kafka={"flags_topic": missing}, model={"path": "nowhere.flagline"})
    code, problems = check(site)
    assert code == 1
    assert "nowhere.flagline" in problems["model", "failed"]
    assert "install zstandard" in problems["codecs", "failed"]
    assert f"did you mean {site.kafka.flags_topic}?" in problems["kafka", "failed"]
    assert "redis.url" in problems["redis", "failed"]
    assert "hunter2" not in str(problems)
    with closing(site.broker.consumer()) as consumer:
        assert missing not in consumer.topics()


def test_an_unreachable_broker_and_a_wrong_key_fail(deploy, check):
    site = deploy()
    address = f"127.0.0.1:{free_port()}"
    site.configure(kafka={"bootstrap_servers": [address]})
    code, problems = check(site)
    assert code == 1
    assert f"cannot reach Kafka at {address}" in problems["kafka", "failed"]

    site.configure(kafka={"group": "x"})
    code, problems = check(site)
    assert code == 1
    assert "kafka.group_id" in problems["config", "failed"]
