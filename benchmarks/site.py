"""A broker and a Redis on one core, and a worker to measure on another."""

import os
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from confluent_kafka import Consumer, Producer, TopicPartition
from redis import Redis

from benchmarks.measuring import OTHER_CORE, OUR_CORE, cpu_seconds, on
from benchmarks.traffic import records
from examples.servers.kafka import noida_kafka
from examples.servers.process import Process
from examples.servers.redis import RedisServer
from examples.servers.worker import WorkerProcess, environment, write_config

PARTITIONS = 3


class Cost(NamedTuple):
    """Of working off a backlog."""

    comments: int
    seconds: float
    worker_cpu: float
    redis_cpu: float

    @property
    def rate(self) -> float:
        return self.comments / self.seconds


class Site:
    """Made by `running`."""

    def __init__(self, stack: ExitStack, group: str, publish: str) -> None:
        self.folder = Path(stack.enter_context(TemporaryDirectory()))
        self.broker = stack.enter_context(noida_kafka(self.folder / "kafka"))
        self.broker.create_topics("comments", "flags", "comments.dead", partitions=PARTITIONS)
        _postpone_saving(self.broker.server.pid)
        self.redis = stack.enter_context(RedisServer(self.folder / "redis"))
        self.client = {"bootstrap.servers": self.broker.address}
        unbounded = {"queue.buffering.max.messages": 0}
        self._producer = stack.enter_context(Producer(self.client | unbounded))
        self._group = stack.enter_context(closing(Consumer(self.client | {"group.id": group})))
        self.config = write_config(
            self.folder / "flagline.toml",
            {
                "kafka": {"bootstrap_servers": [self.broker.address], "publish": publish},
                "redis": {"url": self.redis.url},
            },
        )
        with on(OUR_CORE):
            self.worker = stack.enter_context(self._peer() if group == "peer" else self._ours())
        self._sent = 0

    def work_off(self, backlog: Iterable[bytes]) -> Cost:
        """Fill the topic while the worker is frozen; time it from the thaw to its last commit."""
        self.worker.freeze()
        before = self._sent
        for value in backlog:
            self._producer.produce("comments", value, partition=self._sent % PARTITIONS)
            self._sent += 1
        self._producer.flush()
        started = self._clocks()
        self.worker.thaw()
        while self._committed() < self._sent:
            if not self.worker.running:
                raise RuntimeError(f"the worker exited:\n{self.worker.output()}")
            time.sleep(0.01)
        spent = (now - then for now, then in zip(self._clocks(), started, strict=True))
        return Cost(self._sent - before, *spent)

    def redis_bytes(self) -> int:
        with Redis.from_url(self.redis.url) as client:
            return int(client.info("memory")["used_memory"])

    def _clocks(self) -> tuple[float, float, float]:
        return time.perf_counter(), cpu_seconds(self.worker.pid), cpu_seconds(self.redis.pid)

    def _committed(self) -> int:
        partitions = [TopicPartition("comments", number) for number in range(PARTITIONS)]
        return sum(max(0, partition.offset) for partition in self._group.committed(partitions))

    def _ours(self) -> Process:
        return WorkerProcess(self.config, self.folder / "worker")

    def _peer(self) -> Process:
        command = [sys.executable, "-m", "benchmarks.peers", self.broker.address, self.redis.url]
        return Process(command, self.folder / "worker", environment())


def _postpone_saving(broker_pid: int) -> None:
    """noida-db saves all its topics as JSON every few seconds, on the core that Redis needs."""
    for thread in Path(f"/proc/{broker_pid}/task").iterdir():
        with suppress(FileNotFoundError):  # a connection's thread that has ended
            if (thread / "comm").read_text() == "autosave\n":
                os.setpriority(os.PRIO_PROCESS, int(thread.name), 19)


@contextmanager
def running(group: str = "flagline", publish: str = "flagged") -> Iterator[Site]:
    """Fresh servers, and our worker or the `peer`, which has already published flags."""
    with on(OTHER_CORE), ExitStack() as stack:
        site = Site(stack, group, publish)
        greetings = records({"You stupid fucking idiot.": True}, 30)
        site.work_off(value.replace(b'"id":"c', b'"id":"first') for value in greetings)
        yield site
