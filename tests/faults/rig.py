"""Apache Kafka, a Redis that syncs every write, workers, and traffic that flows during faults."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from itertools import repeat
from zlib import crc32

from confluent_kafka import Producer
from redis import Redis

from examples.servers.process import HOST, wait_for
from examples.servers.redis import RedisServer
from tests.faults.checker import audit
from tests.faults.proxy import LossyProxy
from tests.faults.traffic import COPIED, MAX_VERDICT_BYTES, Traffic
from tests.fixtures.stories import POLICY
from tests.fixtures.workers import Deployment

SESSION_SECONDS = 3
POLL_SECONDS = 10
REDIS_TIMEOUT_SECONDS = 2
CODECS = [None, "gzip", "snappy", "lz4", "zstd"]
PARTITIONS = 3
_PLATFORM = {
    "enable.idempotence": True,
    "log_level": 0,
    "queue.buffering.max.messages": 0,
    "sticky.partitioning.linger.ms": 0,
    "reconnect.backoff.max.ms": 500,
    "topic.metadata.refresh.interval.ms": 2000,
    "batch.size": 200_000,
}


class Rig(ExitStack):
    def __init__(self, broker, folder, seed):
        super().__init__()
        self.broker, self._folder = broker, folder
        self.random, self.traffic = random.Random(seed), Traffic(seed)
        self.workers, self._producers = [], {}

    def __enter__(self):
        with ExitStack() as stack:
            durable = ["--appendonly", "yes", "--appendfsync", "always"]
            self.redis = stack.enter_context(RedisServer(self._folder / "redis", *durable))
            self.proxy = stack.enter_context(LossyProxy(self.redis.port))
            url = f"redis://{HOST}:{self.proxy.port}"
            self.site = stack.enter_context(
                Deployment(
                    self.broker,
                    {"url": url, "timeout_seconds": REDIS_TIMEOUT_SECONDS},
                    self._folder,
                    partitions=PARTITIONS,
                    publish="all",
                    batch_records=2000,  # for the short poll interval, while nodes restart
                    client={"metadata_max_age_ms": 2000, "request_timeout_ms": 8000},
                    consumer={
                        "max_poll_interval_ms": 1000 * POLL_SECONDS,
                        "session_timeout_ms": 1000 * SESSION_SECONDS,
                        "heartbeat_interval_ms": 300,
                    },
                )
            )
            self.site.configure(output={"copy": [COPIED]}, **POLICY)
            self.site.limit_size("flags_topic", MAX_VERDICT_BYTES)
            self.push(stack.pop_all())
        return self

    def redis_command(self, *words):
        with Redis(HOST, self.redis.port) as client:
            return client.execute_command(*words)

    def add_worker(self, **program):
        self.workers.append(self.site.start_worker(**program))
        return self.workers[-1]

    def remove_worker(self):
        """One at random, for the caller to end."""
        return self.workers.pop(self.random.randrange(len(self.workers)))

    def settle(self, workers=2):
        """Wait until so many workers are ready. None may have exited by itself."""
        while len(self.workers) < workers:
            self.add_worker()
        for worker in self.workers:
            worker.wait_for_status("ok")

    def feed(self, comments, codec=None):
        records, decisions = self.traffic.batch(comments)
        lives = [(event.key, event.value) for event in self.traffic.lives(comments // 20)]
        self._produce(codec, "comments_topic", zip(repeat(None), records))
        self._produce(codec, "comments_topic", lives)
        self._produce(codec, "decisions_topic", zip(repeat(None), decisions))

    def _produce(self, codec, topic, records):
        """As the platform: through another library, whose retries neither repeat nor reorder."""
        topic, failures = getattr(self.site.kafka, topic), []
        if codec not in self._producers:
            settings = {
                "bootstrap.servers": self.broker.address,
                "compression.type": codec or "none",
            }
            self._producers[codec] = self.enter_context(Producer(_PLATFORM | settings))
        producer = self._producers[codec]
        for key, value in records:
            # A comment keeps its partition even while one is added.
            where = {"key": key, "partition": crc32(key) % PARTITIONS} if key else {}
            producer.produce(
                topic, value, on_delivery=lambda e, _: e and failures.append(e), **where
            )
        assert (producer.flush(300), failures) == (0, [])

    def wait_for_progress(self):
        """Until the workers have committed a record that is sent now to each partition."""
        group = self.site.kafka.group_id
        sent = self.site.send(*[b"junk"] * 10, enable_idempotence=False)
        with closing(self.broker.consumer(group_id=group)) as consumer:
            for record in sent:
                wait_for(
                    lambda r=record: (consumer.committed(r.topic_partition) or 0) > r.offset,
                    "the workers to go on",
                    180,
                )

    @contextmanager
    def under_load(self, comments):
        """Send a burst, then a trickle until the block ends, so that a fault meets work."""
        done, codec = threading.Event(), self.random.choice(CODECS)

        def feed():
            self.feed(comments, codec)
            while not done.wait(0.3):
                self.feed(60, codec)

        with ThreadPoolExecutor(1) as pool:
            feeding = pool.submit(feed)
            try:
                yield
            finally:
                done.set()
            feeding.result()

    def suffer(self, fault, comments):
        self.settle()
        with self.under_load(comments):
            fault(self)

    def finish(self, seconds=120):
        """Let the workers catch up, stop them, and audit."""
        self.settle(workers=1)
        wait_for(lambda: self.site.lag() == 0, "the workers to catch up", seconds)
        while self.workers:
            worker = self.remove_worker()
            assert worker.stop() == 0, worker.output()
            assert "Traceback" not in worker.output()
        return audit(self.site, self.traffic.stories)
