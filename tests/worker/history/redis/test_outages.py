"""Every outage is LedgerUnavailable, and repeating the batch afterwards counts it once."""

import pytest
from redis import Redis
from structlog.testing import capture_logs

from examples.servers.process import wait_for
from tests.fixtures.ledgers import NOON, entries, once_up, post, record, standing
from worker.history.ledger import LedgerUnavailable
from worker.history.redis.checks import settings_warnings
from worker.history.redis.store import RedisStore

BATCH = [post(number, strike=True) for number in range(100)]
SEEN = [(number, number) for number in range(100)]


@pytest.fixture
def server(start_redis):
    return start_redis("--appendonly", "yes", "--appendfsync", "always")


@pytest.fixture
def admin(server):
    with Redis.from_url(server.url) as client:
        yield client


@pytest.fixture
def ledger(server, redis_ledger):
    ledger = redis_ledger(url=server.url)
    record(ledger, *BATCH[:10])
    return ledger


def recovered(ledger):
    seen = once_up(lambda: record(ledger, *BATCH))
    return seen == SEEN and standing(ledger) == ledger.counts("thread", "t", NOON) == (100, 100)


def test_killed_and_restarted(server, ledger):
    server.kill()
    with pytest.raises(LedgerUnavailable, match=f"Redis at {server.address}.*it is running"):
        record(ledger, *BATCH)
    server.start()
    assert once_up(lambda: standing(ledger)) == (10, 10)
    assert recovered(ledger)


def test_a_reply_lost_after_the_script_ran(server, ledger, redis_ledger, monkeypatch):
    impatient = redis_ledger(url=server.url, timeout_seconds=1)
    once_up(lambda: record(impatient, BATCH[0]))
    write = RedisStore.write
    with monkeypatch.context() as patch, pytest.raises(LedgerUnavailable, match="Timeout"):
        patch.setattr(RedisStore, "write", lambda *it: (server.freeze(), write(*it))[1])
        record(impatient, *BATCH)
    server.thaw()
    wait_for(lambda: standing(ledger).comments == 100, "the abandoned script to run")
    assert recovered(ledger)


@pytest.mark.parametrize(
    ("fault", "cure", "message"),
    [
        ("CONFIG SET maxmemory 1", "CONFIG SET maxmemory 0", "raise its maxmemory"),
        ("REPLICAOF 127.0.0.1 {port}", "REPLICAOF NO ONE", "read only"),
        ("CONFIG SET min-replicas-to-write 1", "CONFIG SET min-replicas-to-write 0", "no writes"),
    ],
)
def test_writes_refused(ledger, admin, start_redis, fault, cure, message):
    primary = start_redis("--requirepass", "so-that-nothing-syncs") if "port" in fault else None
    admin.execute_command(*fault.format(port=primary and primary.port).split())
    for attempt in (
        lambda: record(ledger, *BATCH),
        ledger.probe,
        lambda: ledger.forget("ann", NOON),
    ):
        with pytest.raises(LedgerUnavailable, match=message):
            attempt()
    assert standing(ledger) == (10, 10)
    admin.execute_command(*cure.split())
    assert recovered(ledger)


def test_memory_that_runs_out_amid_a_batch_loses_nothing(ledger, admin):
    admin.config_set("maxmemory", admin.info()["used_memory"] + 1_500_000)
    done = 0
    with pytest.raises(LedgerUnavailable, match="maxmemory"):
        while done < 200_000:
            batch = [post(f"c{n}", f"u{n}", "big") for n in range(done, done + 2000)]
            done += 2000
            record(ledger, *batch)
    admin.config_set("maxmemory", 0)
    assert set(record(ledger, *batch)) == {(0, 0)}
    assert ledger.counts("thread", "big", NOON) == (done, 0)
    assert {standing(ledger, comment.author_id) for comment in batch} == {(1, 0)}


def test_loading(start_redis, redis_ledger):
    slowly = ["--key-load-delay", 5000, "--loading-process-events-interval-bytes", 1024]
    server = start_redis(*slowly, "--rdbcompression", "no")
    ledger = redis_ledger(url=server.url)
    record(ledger, *BATCH[:10], *(post(n, f"u{n}", None) for n in range(20_000)))
    with Redis.from_url(server.url) as admin:
        admin.save()
        server.kill()
        server.start()
        with pytest.raises(LedgerUnavailable, match="loading"):
            record(ledger, *BATCH)
        admin.config_set("key-load-delay", 0)
    assert recovered(ledger)


def test_flushed_scripts_and_closed_connections_go_unnoticed(ledger, admin):
    admin.script_flush()
    assert admin.client_kill_filter(_type="normal", skipme=True) == 1
    assert record(ledger, *BATCH) == SEEN


def test_a_reply_is_never_given_to_another_call(ledger):
    abandoned = ledger.begin(entries(*BATCH))
    ledger.close()
    assert record(ledger, post(1, "bob")) == [(0, 0)]
    with pytest.raises(LedgerUnavailable, match="was closed"):
        abandoned()


def test_settings_that_could_lose_counts(ledger, admin):
    assert settings_warnings(ledger) == []
    admin.config_set("appendfsync", "everysec")
    assert ["appendfsync is everysec" in risk for risk in settings_warnings(ledger)] == [True]
    admin.config_set("appendonly", "no")
    admin.config_set("maxmemory-policy", "volatile-lru")
    eviction, persistence = settings_warnings(ledger)
    assert "noeviction" in eviction
    assert "appendonly yes" in persistence


def test_settings_are_read_from_info_where_config_is_refused(start_redis, redis_ledger):
    server = start_redis("--rename-command", "CONFIG", "", "--maxmemory-policy", "allkeys-lru")
    eviction, persistence = settings_warnings(redis_ledger(url=server.url))
    assert "allkeys-lru" in eviction
    assert "appendonly yes" in persistence


@pytest.mark.parametrize("noticed_by", ["a probe", "a batch"])
def test_an_emptied_redis_is_noticed_once(ledger, admin, clock, noticed_by):
    record(ledger, *BATCH)
    admin.flushall()
    with capture_logs() as logs:
        for _ in range(2):
            clock.now += 60
            ledger.probe() if noticed_by == "a probe" else record(ledger, BATCH[0])
    assert ["lost the history" in entry["event"] for entry in logs] == [True]
    assert recovered(ledger)
    assert ledger.connect()
    assert ledger.losses == 1
