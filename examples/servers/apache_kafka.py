"""A cluster of real Apache Kafka nodes. Needs Java 17, and Maven to fetch the jars once."""

import hashlib
import os
import shutil
import subprocess
import tempfile
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from kafka.errors import KafkaError

from examples.servers.kafka import Broker
from examples.servers.process import HOST, Server, free_port, wait_for

VERSION = "4.4.0"
LOGGING = "org.slf4j:slf4j-simple:1.7.36"
BROKER = (f"org.apache.kafka:kafka_2.13:{VERSION}", LOGGING)
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "flagline"

_POM = """<project><modelVersion>4.0.0</modelVersion>
<groupId>flagline</groupId><artifactId>jars</artifactId><version>1</version>
<dependencies>{}</dependencies></project>"""
_DEPENDENCY = (
    "<dependency><groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version></dependency>"
)
_QUICK_START = ("-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData")
# Short waits and small buffers, so that faults heal in seconds on a small machine.
_PROPERTIES = {
    "process.roles": "broker,controller",
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "log.dirs": "data",
    "auto.create.topics.enable": "false",
    "broker.heartbeat.interval.ms": 500,
    "broker.session.timeout.ms": 4000,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 500,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.num.partitions": 1,
    "log.initial.task.delay.ms": 500,
    "log.retention.check.interval.ms": 1000,
    "log.cleaner.backoff.ms": 1000,
    "log.cleaner.dedupe.buffer.size": 8_000_000,
    "log.index.size.max.bytes": 1_000_000,
    "num.network.threads": 1,
    "num.io.threads": 2,
}


def missing_tools(*artifacts: str) -> list[str]:
    """The programs that PATH lacks to run these artifacts; by default, the broker."""
    needed = ["java"] if _folder_of(artifacts or BROKER).exists() else ["java", "mvn"]
    return [tool for tool in needed if not shutil.which(tool)]


def fetch_jars(*artifacts: str) -> Path:
    """A cached folder with these `group:name:version` artifacts and all that they need."""
    folder = _folder_of(artifacts)
    if not folder.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            wanted = "".join(_DEPENDENCY.format(*name.split(":")) for name in artifacts)
            Path(scratch, "pom.xml").write_text(_POM.format(wanted))
            command = ["mvn", "-B", "-q", "dependency:copy-dependencies", "-DoutputDirectory=jars"]
            subprocess.run([*command, "--strict-checksums"], cwd=scratch, check=True)
            with suppress(OSError):  # another process filled the cache first
                Path(scratch, "jars").rename(folder)
    return folder


def java_command(jars: Path, main: str, *arguments: object) -> list[str]:
    """A small JVM that starts quickly."""
    options = ["-Xmx384m", *_QUICK_START, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]
    return ["java", *options, "-cp", f"{jars}/*", main, *map(str, arguments)]


def write_properties(path: Path, properties: Mapping[str, object]) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{key}={value}\n" for key, value in properties.items()))
    return path


def _listeners(ports: Mapping[str, int]) -> str:
    return ",".join(f"{name}://{HOST}:{port}" for name, port in ports.items())


def _folder_of(artifacts: tuple[str, ...]) -> Path:
    return CACHE / f"jars-{hashlib.sha256(' '.join(artifacts).encode()).hexdigest()[:12]}"


class ApacheKafka(Broker):
    """`nodes` can be stopped, killed, frozen and started again. A node's id is its index.

    Each has a plaintext listener, and one for each name in `listeners`, with that protocol.
    `advertised` gives a listener another port to advertise than its own.
    """

    def __init__(
        self,
        folder: Path,
        nodes: int = 1,
        *,
        listeners: Mapping[str, str] | None = None,
        properties: Mapping[str, object] | None = None,
        advertised: Mapping[str, int] | None = None,
    ) -> None:
        protocols = {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT", **(listeners or {})}
        self.ports = {name: [free_port() for _ in range(nodes)] for name in protocols}
        self.advertised = dict(advertised or {})
        super().__init__(self.address_of("PLAINTEXT"), replicas=nodes)
        voters = [f"{node}@{HOST}:{port}" for node, port in enumerate(self.ports["CONTROLLER"])]
        shared = _PROPERTIES | {
            "controller.quorum.voters": ",".join(voters),
            "listener.security.protocol.map": ",".join(map(":".join, protocols.items())),
            "default.replication.factor": nodes,
            "offsets.topic.replication.factor": nodes,
            "transaction.state.log.replication.factor": nodes,
            "min.insync.replicas": min(nodes, 2),
            "transaction.state.log.min.isr": min(nodes, 2),
            **(properties or {}),
        }
        jars, cluster_id = fetch_jars(*BROKER), f"id{uuid.uuid4().hex[:19]}A"
        self.nodes = []
        for node in range(nodes):
            own = {name: ports[node] for name, ports in self.ports.items()}
            settings = shared | {"node.id": node, "listeners": _listeners(own)}
            settings["advertised.listeners"] = _listeners(own | self.advertised)
            path = write_properties(folder / f"node{node}" / "server.properties", settings)
            storage = ["format", "--cluster-id", cluster_id, "--config", path]
            command = java_command(jars, "kafka.tools.StorageTool", *storage)
            subprocess.run(command, cwd=path.parent, check=True, stdout=subprocess.DEVNULL)
            command = java_command(jars, "kafka.Kafka", path)
            # A node opens its other ports only once a majority of the controllers is up.
            self.nodes.append(Server(command, self.ports["CONTROLLER"][node], path.parent))

    def address_of(self, listener: str) -> str:
        return ",".join(f"{HOST}:{port}" for port in self.ports[listener])

    def start(self) -> None:
        """Start the nodes that are down, and wait until every replica is in sync."""
        for node in self.nodes:
            if not node.running:
                node.start()
        wait_for(self._is_whole, f"Kafka's nodes; see {self.nodes[0].log}", 180)

    def leaders(self, topic: str) -> list[int]:
        """The node that leads each partition, or -1."""
        with closing(self.admin()) as admin:
            [described] = admin.describe_topics([topic])
        partitions = sorted(described["partitions"], key=lambda part: part["partition_index"])
        return [partition["leader_id"] for partition in partitions]

    def _is_whole(self) -> bool:
        with suppress(KafkaError), closing(self.admin(bootstrap_timeout_ms=2000)) as admin:
            partitions: list[Any] = []
            for topic in admin.describe_topics():
                partitions += topic["partitions"]
            return len(admin.describe_cluster()["brokers"]) == len(self.nodes) and all(
                part["leader_id"] >= 0 and len(part["isr_nodes"]) == len(part["replica_nodes"])
                for part in partitions
            )
        return False


@contextmanager
def apache_kafka(folder: Path, nodes: int = 1, **options: Any) -> Iterator[ApacheKafka]:
    cluster = ApacheKafka(folder, nodes, **options)
    with ExitStack() as stack:
        for node in cluster.nodes:
            stack.callback(node.kill)
        cluster.start()
        yield cluster
