"""The real desk as a child process."""

import sys
from pathlib import Path

from examples.servers.process import Server, free_port
from examples.servers.worker import environment


class DeskProcess(Server):
    def __init__(self, config: Path, folder: Path) -> None:
        port = free_port()
        options = ["--config", str(config), "--port", str(port)]
        super().__init__(
            [sys.executable, "-m", "worker", "desk", *options], port, folder, environment()
        )

    @property
    def url(self) -> str:
        return f"http://{self.address}/"
