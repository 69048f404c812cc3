"""TLS, ACL users, Sentinel and Cluster, each on real servers."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
import trustme
from redis import Redis

from examples.servers.process import HOST, Server, free_port, wait_for
from features.errors import FlaglineError
from tests.fixtures.ledgers import NOON, decide, entries, once_up, post, record, standing
from worker.history.entries import NO_WINDOWS
from worker.history.ledger import LedgerUnavailable
from worker.history.memory import MemoryLedger
from worker.history.redis.checks import settings_warnings

PASSWORD = "p@ss/w0rd#%"
MANUAL = Path(__file__).parents[4] / "docs" / "history.md"


def traffic(first, last):
    return entries(
        *(post(f"c{n}", f"u{n % 90}", f"t{n % 7}", strike=n % 3) for n in range(first, last))
    )


def works(ledger):
    ledger.probe()
    assert record(ledger, post(1, strike=True), post(2)) == [(0, 0), (1, 1)]
    decide(ledger, 1, False)
    assert standing(ledger) == (2, 0)
    ledger.forget("ann", NOON, search=True)
    return standing(ledger) == (0, 0)


def refusal(ledger, *, passes):
    with pytest.raises(FlaglineError) as caught:
        record(ledger, post(1))
    assert isinstance(caught.value, LedgerUnavailable) == passes, caught.value
    assert "w0rd" not in str(caught.value)
    return str(caught.value)


def documented_acl():
    [rules] = re.findall(r"^ACL SETUSER flagline on >\S+ (.*)$", MANUAL.read_text(), re.MULTILINE)
    return ["flagline", "on", f">{PASSWORD}", *rules.split()]


@pytest.fixture
def tls(tmp_path):
    """Server arguments, and the `[redis]` keys for a client with a certificate."""
    authority = trustme.CA()
    ca, cert, key = (tmp_path / name for name in ("ca.pem", "cert.pem", "key.pem"))
    authority.cert_pem.write_to_path(ca)
    leaf = authority.issue_cert(HOST)
    leaf.cert_chain_pems[0].write_to_path(cert)
    leaf.private_key_pem.write_to_path(key)
    arguments = ["--tls-ca-cert-file", ca, "--tls-cert-file", cert, "--tls-key-file", key]
    return list(map(str, arguments)), {"tls_ca": ca, "tls_cert": cert, "tls_key": key}


def test_mutual_tls(start_redis, redis_ledger, tls):
    arguments, keys = tls
    port = free_port()
    start_redis(*arguments, "--port", 0, "--tls-port", port, port=port)
    url = f"rediss://{HOST}:{port}"
    assert works(redis_ledger(url=url, **keys))
    assert "certificate verify failed" in refusal(redis_ledger(url=url), passes=True)
    other_name = redis_ledger(url=f"rediss://localhost:{port}", **keys)
    assert "mismatch" in refusal(other_name, passes=True)
    assert "rediss://" in refusal(redis_ledger(url=f"redis://{HOST}:{port}"), passes=True)
    refusal(redis_ledger(url=url, tls_ca=keys["tls_ca"]), passes=True)


def test_a_user_with_the_documented_acl(start_redis, redis_ledger):
    server = start_redis("--requirepass", "admin")
    admin = Redis(HOST, server.port, password="admin")
    admin.execute_command("ACL", "SETUSER", *documented_acl())
    login = {"url": server.url, "prefix": "flagline", "username": "flagline", "password": PASSWORD}
    assert works(redis_ledger(**login))
    in_url = f"redis://flagline:p%40ss%2Fw0rd%23%25@{server.address}/3"
    assert works(redis_ledger(url=in_url, prefix="flagline"))
    assert "appendonly is off" in settings_warnings(redis_ledger(**login))[0]

    assert "redis.password" in refusal(redis_ledger(url=server.url), passes=False)
    wrong = redis_ledger(**login | {"password": "wr0ng w0rd"})
    assert "redis.password" in refusal(wrong, passes=False)
    assert "ACL" in refusal(redis_ledger(**login | {"prefix": "theirs"}), passes=False)
    assert redis_ledger(**login).forget_thoroughly("ann", NO_WINDOWS)
    admin.execute_command("ACL", "SETUSER", *documented_acl(), "-scan", "-info")
    assert not redis_ledger(**login).forget_thoroughly("ann", NO_WINDOWS)
    assert "does not show its settings" in settings_warnings(redis_ledger(**login))[0]
    for command in ("get", "set", "append"):
        admin.execute_command("ACL", "SETUSER", *documented_acl(), f"-{command}")
        assert "ACL" in refusal(redis_ledger(**login), passes=False)


def test_a_server_that_quotes_a_refused_login_leaks_no_password(start_redis, redis_ledger):
    server = start_redis("--rename-command", "AUTH", "")
    for password in (PASSWORD, PASSWORD * 20):
        refusal(redis_ledger(url=server.url, password=password), passes=False)


def test_a_unix_socket(start_redis, redis_ledger):
    with TemporaryDirectory() as folder:  # pytest's own are too long for a socket's path
        socket = Path(folder) / "redis.sock"
        start_redis("--unixsocket", socket)
        wait_for(socket.exists, "the socket")
        assert works(redis_ledger(url=f"unix://{socket}"))


def test_sentinel_and_cluster_over_tls(start_redis, redis_ledger, tls, tmp_path):
    arguments, keys = tls
    arguments += ["--port", "0", "--tls-replication", "yes", "--tls-cluster", "yes"]
    primary, node, watcher = free_port(), free_port(), free_port()
    start_redis(*arguments, "--tls-port", primary, port=primary)
    settings = tmp_path / "sentinel.conf"
    settings.write_text(f"bind {HOST}\nsentinel monitor mymaster {HOST} {primary} 1\n")
    command = ["redis-server", str(settings), "--sentinel", *arguments, "--tls-port", str(watcher)]
    with Server(command, watcher, tmp_path / "s") as sentinel:
        assert works(redis_ledger(url="rediss:///2", sentinels=[sentinel.address], **keys))

    clustered = ["--cluster-enabled", "yes", "--cluster-port", free_port()]
    start_redis(
        *arguments, *clustered, "--cluster-announce-ip", HOST, "--tls-port", node, port=node
    )
    with redis_ledger(url=f"rediss://{HOST}:{node}", **keys).server.client() as admin:
        admin.execute_command("CLUSTER", "ADDSLOTSRANGE", 0, 16383)
    ledger = redis_ledger(url=f"rediss://{HOST}:{node}", cluster=True, **keys)
    once_up(ledger.probe)
    assert works(ledger)


def test_sentinel_failover(start_redis, redis_ledger, tmp_path):
    shared = ["--requirepass", "data", "--masterauth", "data", "--repl-diskless-sync-delay", 0]
    primary = start_redis(*shared)
    replica = start_redis(*shared, "--replicaof", HOST, primary.port)
    admin = Redis(HOST, primary.port, password="data")
    wait_for(lambda: admin.info().get("slave0", {}).get("state") == "online", "the replica")
    port, settings = free_port(), tmp_path / "sentinel.conf"
    settings.write_text(
        f"bind {HOST}\nport {port}\nrequirepass w0rd\n"
        f"sentinel monitor history {HOST} {primary.port} 1\nsentinel auth-pass history data\n"
        "sentinel down-after-milliseconds history 1000\nsentinel failover-timeout history 5000\n"
    )
    with Server(["redis-server", str(settings), "--sentinel"], port, tmp_path / "s") as sentinel:
        keys = {"password": "data", "sentinels": [sentinel.address], "sentinel_master": "history"}
        assert "sentinel_password" in refusal(redis_ledger(**keys), passes=True)
        ledger = redis_ledger(**keys, sentinel_password="w0rd")
        first = once_up(lambda: ledger.record(traffic(0, 200)).counts.tolist())
        copy, watcher = (
            Redis(HOST, replica.port, password="data"),
            Redis(HOST, port, password="w0rd"),
        )
        wait_for(lambda: copy.dbsize() == admin.dbsize(), "replication")
        wait_for(
            lambda: any(it["flags"] == "slave" for it in watcher.sentinel_slaves("history")),
            "the Sentinel to see the replica",
        )
        primary.kill()
        assert once_up(lambda: ledger.record(traffic(0, 400)).counts.tolist())[:200] == first
        assert ledger.counts("thread", "t0", NOON).comments == 58
        assert copy.role()[0] == b"master"


@pytest.fixture
def cluster(start_redis):
    """Clients of two nodes with half the slots each, and the keys to log in with."""
    nodes, buses = [], [free_port(), free_port()]
    for bus, slots in zip(buses, [(0, 8191), (8192, 16383)], strict=True):
        server = start_redis("--cluster-enabled", "yes", "--cluster-port", bus)
        node = Redis(HOST, server.port, protocol=2, decode_responses=True)
        node.server, node.port = server, server.port
        node.execute_command("CLUSTER", "ADDSLOTSRANGE", *slots)
        node.execute_command("ACL", "SETUSER", *documented_acl())
        nodes.append(node)
    nodes[0].execute_command("CLUSTER", "MEET", HOST, nodes[1].port, buses[1])
    for node in nodes:
        wait_for(lambda n=node: "state:ok" in n.execute_command("CLUSTER", "INFO"), "the cluster")
    login = {"username": "flagline", "password": PASSWORD, "prefix": "flagline"}
    return nodes, {"url": f"redis://{HOST}:{nodes[0].port}", **login}


def test_a_cluster_and_a_shard_that_moves(cluster, redis_ledger, start_redis):
    nodes, keys = cluster
    ledger, memory = redis_ledger(cluster=True, **keys), MemoryLedger(7)
    assert works(ledger)
    assert (ledger.record(traffic(0, 500)).counts == memory.record(traffic(0, 500)).counts).all()
    assert all(node.dbsize() > 10 for node in nodes)
    assert "appendonly" in settings_warnings(redis_ledger(cluster=True, url=keys["url"]))[0]
    assert "redis.cluster = true" in refusal_of_traffic(redis_ledger(**keys))
    alone = redis_ledger(cluster=True, url=start_redis().url)
    assert "redis.cluster" in refusal(alone, passes=False)

    source, target = nodes
    source_id, target_id = (node.execute_command("CLUSTER", "MYID") for node in nodes)
    key = next(key for key in source.scan_iter() if "format" not in key)
    slot = source.execute_command("CLUSTER", "KEYSLOT", key)
    moving = source.execute_command("CLUSTER", "GETKEYSINSLOT", slot, 1000)
    target.execute_command("CLUSTER", "SETSLOT", slot, "IMPORTING", source_id)
    source.execute_command("CLUSTER", "SETSLOT", slot, "MIGRATING", target_id)
    source.migrate(HOST, target.port, moving[:1], 0, 30_000)
    with pytest.raises(LedgerUnavailable):
        ledger.record(traffic(500, 1000))
    source.migrate(HOST, target.port, moving[1:], 0, 30_000)
    for node in (target, source):
        node.execute_command("CLUSTER", "SETSLOT", slot, "NODE", target_id)
    after = once_up(lambda: ledger.record(traffic(0, 1000)))
    assert (after.counts == memory.record(traffic(0, 1000)).counts).all()


def test_a_cluster_that_loses_the_node_in_the_url(cluster, redis_ledger):
    (named, other), keys = cluster
    ledger = redis_ledger(cluster=True, **keys)
    ledger.record(traffic(0, 100))
    lost = named.execute_command("CLUSTER", "MYID")
    named.server.kill()
    with pytest.raises(LedgerUnavailable):
        ledger.record(traffic(0, 100))
    other.execute_command("CLUSTER", "FORGET", lost)
    other.execute_command("CLUSTER", "ADDSLOTSRANGE", 0, 8191)
    once_up(lambda: ledger.record(traffic(0, 100)))
    assert ledger.counts("thread", "t0", NOON).comments == 15


def refusal_of_traffic(ledger):
    with pytest.raises(FlaglineError) as caught:
        for number in range(50):  # some shard is on the other node
            record(ledger, post(0, f"u{number}", None))
    return str(caught.value)
