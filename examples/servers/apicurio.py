"""Apicurio, a real schema registry, in memory. Needs Java, and Maven to fetch it once."""

import shutil
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from examples.servers.apache_kafka import CACHE
from examples.servers.process import HOST, Server, free_port

_NAME, _VERSION = "apicurio-registry-app", "2.3.1.Final"


class Apicurio(Server):
    def __init__(self, folder: Path) -> None:
        port, jar = free_port(), _fetch() / f"{_NAME}-{_VERSION}-runner.jar"
        options = ["-Xmx384m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
        options += [f"-Dquarkus.http.host={HOST}", f"-Dquarkus.http.port={port}"]
        super().__init__(["java", *options, "-jar", str(jar)], port, folder)

    @property
    def url(self) -> str:
        """Of its API that is compatible with Confluent's."""
        return f"http://{self.address}/apis/ccompat/v6"


def _fetch() -> Path:
    folder = CACHE / f"{_NAME}-{_VERSION}"
    if not folder.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            artifact = f"-Dartifact=io.apicurio:{_NAME}:{_VERSION}:tar.gz:all"
            command = ["mvn", "-B", "-q", "dependency:copy", artifact, "-DoutputDirectory=."]
            subprocess.run([*command, "--strict-checksums"], cwd=scratch, check=True)
            unpacked = Path(scratch, "unpacked")
            shutil.unpack_archive(next(Path(scratch).glob("*.tar.gz")), unpacked)
            with suppress(OSError):  # another process filled the cache first
                unpacked.rename(folder)
    return folder
