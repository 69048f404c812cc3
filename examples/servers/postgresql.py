"""A throw-away PostgreSQL on loopback, from PATH or from Debian's package."""

import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from examples.servers.process import HOST, Server, free_port, wait_for

USER = "postgres"


def find_postgresql() -> Path | None:
    """The folder of its programs, if it is installed and this user can run it."""
    if os.geteuid() == 0 and not shutil.which("setpriv"):
        return None
    if initdb := shutil.which("initdb"):
        return Path(initdb).resolve().parent
    return max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)


class PostgresServer(Server):
    """It asks for no password. `settings` are such as `wal_level="logical"`."""

    def __init__(self, folder: Path, **settings: str) -> None:
        if not (programs := find_postgresql()):
            raise RuntimeError("PostgreSQL is not installed")
        self.programs = programs
        # It refuses to run as root, and another user may not be able to reach `folder`.
        self._data = tempfile.TemporaryDirectory(prefix="postgresql-")
        as_user = []
        if os.geteuid() == 0:
            shutil.chown(self._data.name, USER)
            as_user = ["setpriv", "--reuid", USER, "--regid", USER, "--init-groups"]
        initdb = [str(programs / "initdb"), "--no-sync", "--auth=trust", "--encoding=UTF8"]
        command = [*as_user, *initdb, "--locale=C", "--username", USER, self._data.name]
        subprocess.run(command, check=True, capture_output=True, cwd="/")
        port = free_port()
        defaults = {"listen_addresses": HOST, "unix_socket_directories": "", "fsync": "off"}
        options = [f"--{name}={value}" for name, value in (defaults | settings).items()]
        server = [str(programs / "postgres"), "-D", self._data.name, "-p", str(port), *options]
        super().__init__([*as_user, *server], port, folder)

    @property
    def url(self) -> str:
        return f"postgresql://{USER}@{self.address}/postgres"

    def start(self) -> None:
        super().start()
        is_ready = [str(self.programs / "pg_isready"), "--quiet", "--dbname", self.url]
        wait_for(lambda: subprocess.call(is_ready) == 0, "PostgreSQL to accept connections")

    def execute(self, sql: str) -> str:
        """Run each statement in its own transaction. Returns the rows as `psql` prints them."""
        psql = [str(self.programs / "psql"), "-qAtX", "--set=ON_ERROR_STOP=1", self.url]
        return subprocess.check_output(psql, input=sql, text=True)

    def kill(self) -> None:
        if self.running:
            self.child.send_signal(signal.SIGQUIT)  # unlike SIGKILL, it ends the backends too
            self.child.wait()

    def __exit__(self, *_: object) -> None:
        self.kill()
        self._data.cleanup()
