"""Apache Kafka and Redis on one core, and a worker to measure on another."""

import sys
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import psutil
from confluent_kafka import Consumer, Producer, TopicPartition
from redis import Redis

from benchmarks.measuring import MB, OTHER_CORE, OUR_CORE, cpu_seconds, on
from benchmarks.traffic import records
from examples.servers.apache_kafka import apache_kafka
from examples.servers.kafka import Broker
from examples.servers.process import Process
from examples.servers.redis import RedisServer
from examples.servers.worker import WorkerProcess, environment, write_config

PARTITIONS = 3
GREETINGS = [
    value.replace(b'"id":"c', b'"id":"first')
    for value in records({"You stupid fucking idiot.": True}, 30)
]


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

    def __init__(
        self, stack: ExitStack, broker: Broker, settings: Mapping[str, Any], *, peer: bool
    ) -> None:
        self.folder = Path(stack.enter_context(TemporaryDirectory()))
        self.broker, self.group = broker, "peer" if peer else uuid.uuid4().hex[:8]
        self.comments, self.flags, dead = (
            name if peer else f"{self.group}.{name}" for name in ("comments", "flags", "dead")
        )
        broker.create_topics(self.comments, self.flags, dead, partitions=PARTITIONS)
        broker.lag(self.group, self.comments)  # which waits for a new broker's group coordinator
        self.redis = stack.enter_context(RedisServer(self.folder / "redis"))
        self.client = {"bootstrap.servers": broker.address}
        unbounded = {"queue.buffering.max.messages": 0}
        self._producer = stack.enter_context(Producer(self.client | unbounded))
        self._group = stack.enter_context(closing(Consumer(self.client | {"group.id": self.group})))
        kafka = {
            "bootstrap_servers": [broker.address],
            "group_id": self.group,
            "comments_topic": self.comments,
            "flags_topic": self.flags,
            "dead_letter_topic": dead,
            **settings.get("kafka", {}),
        }
        redis = {"url": self.redis.url, "prefix": "flagline"}
        self.config = write_config(
            self.folder / "flagline.toml", {**settings, "kafka": kafka, "redis": redis}
        )
        with on(OUR_CORE):
            self.worker = stack.enter_context(self._peer() if peer else self._ours())
        self._sent = 0
        self.starting_mb = 0.0
        """The most that the worker and the process that compiles for it held together."""

    def wait_until_reading(self) -> None:
        worker = psutil.Process(self.worker.pid)
        while self.worker.running and '"reading"' not in self.worker.output():
            with suppress(psutil.NoSuchProcess):
                held = sum(each.memory_full_info().pss for each in [worker, *worker.children()])
                self.starting_mb = max(self.starting_mb, held / MB)
            time.sleep(0.1)

    def send(self, backlog: Iterable[bytes]) -> int:
        before = self._sent
        for value in backlog:
            self._producer.produce(self.comments, value, partition=self._sent % PARTITIONS)
            self._sent += 1
        self._producer.flush()
        return self._sent - before

    def work_off(self, backlog: Iterable[bytes]) -> Cost:
        """Fill the topic while the worker is frozen; time it from the thaw to its last commit."""
        if not self.worker.running:
            raise RuntimeError(f"the worker exited:\n{self.worker.output()}")
        self.worker.freeze()
        count = self.send(backlog)
        started = self._clocks()
        self.worker.thaw()
        while self.committed() < self._sent:
            if not self.worker.running:
                raise RuntimeError(f"the worker exited:\n{self.worker.output()}")
            time.sleep(0.01)
        spent = (now - then for now, then in zip(self._clocks(), started, strict=True))
        cost = Cost(count, *spent)
        if "dead letters" in (log := self.worker.output()):
            raise RuntimeError(f"the worker could not read its input:\n{log}")
        return cost

    def committed(self) -> int:
        partitions = [TopicPartition(self.comments, number) for number in range(PARTITIONS)]
        return sum(max(0, partition.offset) for partition in self._group.committed(partitions))

    def redis_bytes(self) -> int:
        with Redis.from_url(self.redis.url) as client:
            return int(client.info("memory")["used_memory"])

    def _clocks(self) -> tuple[float, float, float]:
        return time.perf_counter(), cpu_seconds(self.worker.pid), cpu_seconds(self.redis.pid)

    def _ours(self) -> Process:
        return WorkerProcess(self.config, self.folder / "worker")

    def _peer(self) -> Process:
        command = [sys.executable, "-m", "benchmarks.peers", self.broker.address, self.redis.url]
        return Process(command, self.folder / "worker", environment())


@contextmanager
def kafka() -> Iterator[Broker]:
    """One node, for several sites in turn. The peer can have only one site on it."""
    with on(OTHER_CORE), TemporaryDirectory() as folder, apache_kafka(Path(folder)) as broker:
        yield broker


@contextmanager
def running(
    broker: Broker | None = None,
    *,
    peer: bool = False,
    first: Iterable[bytes] = GREETINGS,
    **settings: Any,
) -> Iterator[Site]:
    """A fresh Redis and topics, and a worker that has worked off the `first` records.

    `settings` are sections of its config.
    """
    with on(OTHER_CORE), ExitStack() as stack:
        site = Site(stack, broker or stack.enter_context(kafka()), settings, peer=peer)
        if not peer:
            site.wait_until_reading()
        site.work_off(first)
        yield site
