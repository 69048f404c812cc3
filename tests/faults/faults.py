"""Each fault takes a `Rig` under load, makes sure that it has struck, and mends what it broke."""

import signal
import socket
import time
from contextlib import closing, contextmanager
from functools import partial

import psutil

from examples.servers.process import HOST, wait_for
from tests.faults import saboteur
from tests.faults.rig import POLL_SECONDS, SESSION_SECONDS


def kill_at(step, rig):
    worker = rig.site.start_worker(**saboteur.program(step))
    assert worker.child.wait(120) == -signal.SIGKILL, worker.output()


def kill_at_random(rig):
    time.sleep(rig.random.uniform(0, 0.5))
    rig.remove_worker().kill()


def join_and_leave(rig):
    rig.add_worker().wait_for_records(1)
    worker = rig.remove_worker()
    assert worker.stop() == 0, worker.output()


def freeze_at_random(rig):
    time.sleep(rig.random.uniform(0, 0.5))
    frozen = rig.remove_worker()
    frozen.freeze()
    _wait_for_takeover(rig)
    frozen.thaw()
    rig.workers.append(frozen)


def commit_refused(rig):
    """A worker sleeps through a rebalance between its last acknowledgement and its commit."""
    frozen = rig.site.start_worker(**saboteur.program("freeze_before_commit"))
    wait_until_frozen(frozen)
    _wait_for_takeover(rig)
    frozen.thaw()
    frozen.wait_until(lambda: frozen.metric("flagline_commit_failures_total"), "a refused commit")
    assert frozen.stop() == 0, frozen.output()


def wait_until_frozen(worker):
    process = psutil.Process(worker.pid)
    worker.wait_until(lambda: process.status() == psutil.STATUS_STOPPED, "it to freeze")


def _wait_for_takeover(rig):
    def partitions():
        return sum(worker.metric("flagline_assigned_partitions") for worker in rig.workers)

    time.sleep(SESSION_SECONDS)
    wait_for(lambda: partitions() >= 6, "the others to take over")


def leader_killed(rig, key="comments_topic"):
    """The workers must go on under the new leader while the node is still down."""
    leader = rig.random.choice(rig.broker.leaders(getattr(rig.site.kafka, key)))
    with _mending(rig):
        rig.broker.nodes[leader].kill()
        rig.wait_for_progress()


def coordinator_killed(rig):
    [coordinator] = rig.broker.leaders("__consumer_offsets")
    with _mending(rig):
        rig.broker.nodes[coordinator].kill()
        rig.wait_for_progress()


def leader_frozen(rig):
    """It wakes up believing that it still leads."""
    topic = rig.site.kafka.comments_topic
    node = rig.broker.nodes[rig.random.choice(rig.broker.leaders(topic))]
    with _mending(rig):
        node.freeze()
        try:
            time.sleep(3 * SESSION_SECONDS)
        finally:
            node.thaw()


def rolling_restart(rig):
    for node in rig.broker.nodes:
        with _mending(rig):
            node.stop()


def majority_killed(rig):
    with _mending(rig):
        for node in rig.random.sample(rig.broker.nodes, 2):
            node.kill()
        _wait_for_outage(rig, "kafka")


def partition_added(rig):
    topic = rig.site.kafka.comments_topic
    with closing(rig.broker.admin()) as admin:
        admin.create_partitions({topic: len(rig.broker.leaders(topic)) + 1})
    rig.wait_for_progress()


@contextmanager
def _mending(rig):
    try:
        yield
    finally:
        rig.broker.start()


def redis_restarted(rig):
    rig.redis.stop()
    rig.redis.start()


def redis_killed(rig, seconds=0):
    time.sleep(rig.random.uniform(0, 0.5))
    rig.redis.kill()
    _wait_for_outage(rig, "redis")
    time.sleep(seconds)
    rig.redis.start()


def redis_frozen(rig):
    """Scripts that timed out run after all, when it thaws."""
    rig.redis.freeze()
    _wait_for_outage(rig, "redis")
    rig.redis.thaw()


def redis_out_of_memory(rig):
    rig.redis_command("CONFIG", "SET", "maxmemory", 1)
    _wait_for_outage(rig, "redis")
    rig.redis_command("CONFIG", "SET", "maxmemory", 0)


def redis_read_only(rig):
    with socket.socket() as absent_primary:
        absent_primary.bind((HOST, 0))
        rig.redis_command("REPLICAOF", *absent_primary.getsockname())
        _wait_for_outage(rig, "redis")
        rig.redis_command("REPLICAOF", "NO", "ONE")


def redis_scripts_flushed(rig):
    for _ in range(10):
        rig.redis_command("SCRIPT", "FLUSH")
        time.sleep(0.05)


def redis_reply_lost(rig):
    lost = rig.proxy.lost_replies
    rig.proxy.lose_next_reply = True
    wait_for(lambda: rig.proxy.lost_replies > lost, "a script's reply to lose")


def flood_of_bad_records(rig):
    rig.site.send(*rig.traffic.junk(3000))


def _wait_for_outage(rig, server):
    """Every worker must say so, stay live and stop being ready."""
    for worker in rig.workers:
        worker.wait_until(partial(worker.metric, "flagline_outage", server=server), "the outage")
        assert (worker.get("/healthz")[0], worker.get("/readyz")[0]) == (200, 503)


FAULTS = {f"kill_{step}": partial(kill_at, step) for step in saboteur.STEPS}
FAULTS["redis_down_past_the_poll_interval"] = partial(redis_killed, seconds=POLL_SECONDS + 2)
FAULTS["leader_of_flags_killed"] = partial(leader_killed, key="flags_topic")
FAULTS |= {
    fault.__name__: fault
    for fault in [
        kill_at_random,
        join_and_leave,
        freeze_at_random,
        commit_refused,
        leader_killed,
        coordinator_killed,
        leader_frozen,
        rolling_restart,
        majority_killed,
        partition_added,
        redis_restarted,
        redis_killed,
        redis_frozen,
        redis_out_of_memory,
        redis_read_only,
        redis_scripts_flushed,
        redis_reply_lost,
        flood_of_bad_records,
    ]
}
