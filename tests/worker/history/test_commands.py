"""`flagline history`, and the `[redis]` section."""

import json
import time

import pytest

from examples.servers.process import HOST, free_port
from examples.servers.worker import write_config
from tests.fixtures.ledgers import DAY, post, record
from worker.config import Config
from worker.inputs import Forget, Parser


@pytest.fixture
def history(cli, redis_section, tmp_path):
    path = tmp_path / "flagline.toml"
    write_config(path, {"redis": redis_section})
    return lambda *arguments, **options: cli("history", *arguments, "--config", path, **options)


def test_show_and_forget(history, redis_ledger, clock):
    clock.now = time.time()
    posts = [post(1, strike=True, at=clock.now), post(2, at=clock.now - 3 * DAY)]
    record(redis_ledger(), *posts, post(3, at=clock.now - 9 * DAY), post(4, "bob", at=clock.now))
    shown = history("show", "ann", "--json")
    assert json.loads(shown.out) == {
        "author_id": "ann",
        "comments": 2,
        "flagged": 1,
        "window_days": 7,
    }
    assert shown.err == ""
    assert "comments  3\n  flagged   1" in history("show", "t", "--thread").out

    assert "Is the id spelled" in history("forget", "Ann").err
    forgotten = history("forget", "ann")
    assert "Kafka's topics still hold" in forgotten.out and not forgotten.err
    record(redis_ledger(), *posts)
    assert json.loads(history("show", "ann", "--json").out)["comments"] == 0


@pytest.mark.parametrize("command", ["show", "forget"])
def test_a_prefix_with_no_history_is_pointed_out_every_time(history, command):
    for _ in range(2):
        outcome = history(command, "\x1b[2J\udcff")
        assert "no history under the prefix" in outcome.err
        assert "\x1b" not in outcome.out


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"URL": "redis://:hunter2@{absent}"}, "check that it is running"),
        ({"URL": "redis://me:hunter2/x@{absent}"}, "percent-encode"),
        ({"URL": "redis://127.0.0.1:1#hunter2@{absent}"}, "percent-encode"),
        ({"URL": ":hunter2@{absent}"}, "must start with redis://"),
        ({"URL": "redis://{absent}?pasword=hunter2"}, "only these options"),
        ({"URL": "redis://{absent}?db=hunter2"}, "database"),
        ({"URL": "rediss://{absent}?ssl_cert_reqs=hunter2"}, "ssl_cert_reqs"),
        ({"URL": "redis://{absent}", "TLS_CA": "ca.pem"}, "rediss://"),
        ({"URL": "rediss://{absent}", "TLS_CA": "ca.pem"}, "tls_ca is not a file"),
        ({"URL": "redis://{absent}/2", "CLUSTER": "true"}, "only database 0"),
        ({"URL": "redis://:hunter2@{absent}", "CLUSTER": "true"}, "check that it is running"),
        ({"SENTINELS": "{absent}", "SENTINEL_PASSWORD": "hunter2"}, "no master found"),
        ({"SENTINELS": "nowhere"}, "host:port"),
    ],
)
def test_a_mistake_is_named_and_no_secret_is(history, keys, message):
    absent = f"{HOST}:{free_port()}"
    env = {f"FLAGLINE_REDIS__{key}": value.format(absent=absent) for key, value in keys.items()}
    outcome = history("show", "ann", env=env)
    assert (outcome.code, outcome.out) == (2, "")
    assert message in outcome.err
    assert "hunter2" not in outcome.err


@pytest.mark.parametrize("has_history", [True, False])
def test_forget_tells_the_readers_of_the_decisions_topic(
    cli, broker, redis_section, redis_ledger, tmp_path, has_history
):
    topic, path = f"decisions-{redis_section['prefix']}", tmp_path / "flagline.toml"
    kafka = {"bootstrap_servers": [broker.address], "decisions_topic": topic}
    write_config(path, {"redis": redis_section, "kafka": kafka})
    broker.create_topics(topic)
    if has_history:
        record(redis_ledger(), post(1))
    assert cli("history", "forget", "ann", "--config", path).code == 0
    assert Parser(Config()).decisions(broker.values(topic), [0]) == [Forget("ann")]
