"""The ledger in Redis, which any number of workers share."""

import re
import time
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from typing import Any, Literal

from features.errors import FlaglineError
from worker.config import Config
from worker.history.entries import SECONDS_PER_DAY, Entries
from worker.history.ledger import Counts, Histories, Ledger
from worker.history.redis.packing import Request, pack, unpack_histories
from worker.history.redis.server import Command, Server

FORMAT_VERSION = 1
_RENEW_FORMAT_SECONDS = 60


class RedisLedger(Ledger):
    """Connects on first use. `clock` gives the wall time, which decides only what expires."""

    def __init__(self, config: Config, clock: Callable[[], float] = time.time) -> None:
        self.server = Server(config.redis)
        self.address = self.server.address
        name = config.redis.prefix or config.kafka.group_id
        self.prefix = re.sub("[%{}]", lambda match: f"%{ord(match[0]):02X}", name)
        self._format_key = f"{self.prefix}:{{format}}"
        self._stem = f"{self.prefix}:".encode()
        self._shards = config.redis.shards
        self._is_cluster = config.redis.cluster
        self._window = config.history.window_days
        self._clock = clock
        self._format_renewed = -float("inf")

    def connect(self) -> bool:
        """Say whether there is a history under this prefix. Raises if its format is not ours."""
        with self.server.client() as client:
            stored = client.get(self._format_key)
        if stored is None:
            return False
        version, _, shards = stored.decode(errors="replace").partition(" ")
        where = f"the history under the prefix {self.prefix} in Redis at {self.address}"
        if version != str(FORMAT_VERSION):
            raise FlaglineError(
                f"{where} has format {version[:20]}, and this release knows {FORMAT_VERSION}; "
                "upgrade Flagline, or start a new history under another redis.prefix"
            )
        if shards != str(self._shards):
            raise FlaglineError(
                f"{where} has {shards} shards, but redis.shards is {self._shards}; "
                "set it back, or start a new history under another redis.prefix"
            )
        return True

    def probe(self) -> None:
        """Raise what recording a comment would raise, and change no history."""
        self.connect()
        self._claim(f"{self._format_key}probe", seconds=1)

    def begin(self, comments: Entries) -> Callable[[], Histories]:
        size = len(comments.ids)
        if not comments.subjects.any():
            return lambda: Histories.empty(size)
        self._renew_format()
        request = self._pack(comments)
        wait = self._send("record", request)
        return lambda: unpack_histories(wait(), request, size)

    def decide(self, decisions: Entries) -> None:
        if decisions.subjects.any():
            self._renew_format()
            self._send("decide", self._pack(decisions))()

    def counts(self, kind: Literal["author", "thread"], name: str, at: float) -> Counts:
        [counts] = self._send("counts", self._about(kind, name, at))()
        return Counts(*counts)

    def forget(self, author: str) -> None:
        """Erase an author's history. Comments already seen, or written before now, never count."""
        self._renew_format()
        self._send("forget", self._about("author", author, self._clock()))()

    def close(self) -> None:
        self.server.close()

    def _pack(self, entries: Entries) -> Request:
        return pack(entries, self._stem, self._shards)

    def _about(self, kind: str, name: str, at: float) -> Request:
        author, thread = (name, None) if kind == "author" else (None, name)
        return self._pack(Entries.from_columns([""], [author], [thread], [at], [1], [0]))

    def _claim(self, key: str, seconds: int) -> None:
        ours = f"{FORMAT_VERSION} {self._shards}"
        self.server.send([("EVAL", _script("claim"), 1, key, ours, seconds)])()

    def _renew_format(self) -> None:
        """Store or check the format, and keep its key alive for longer than any other."""
        if abs(self._clock() - self._format_renewed) >= _RENEW_FORMAT_SECONDS:
            self._claim(self._format_key, seconds=(self._window + 2) * SECONDS_PER_DAY)
            self.connect()
            self._format_renewed = self._clock()

    def _send(self, operation: str, request: Request) -> Callable[[], list[Any]]:
        now = int(self._clock())
        today = now // SECONDS_PER_DAY
        expiry = today + self._window + 1
        settings = (request.key_size, expiry * SECONDS_PER_DAY - now, today, expiry, self._window)
        # EVAL, not EVALSHA: beside a batch the script is small, and no server can lack it.
        script = _script("subject", operation)
        parts = request.by_shard() if self._is_cluster else [request]
        return self.server.send([("EVAL", script, *self._arguments(p), *settings) for p in parts])

    def _arguments(self, part: Request) -> Command:
        # The declared keys only lead a cluster to the shard. With two, and neither in existence,
        # it refuses the call while the shard moves between nodes. With one, the script would run
        # where only some of the shard's keys have arrived.
        shard = self._stem + part.groups["tag"][0]
        return (2, shard + b"1", shard + b"2", part.groups.tobytes(), part.entries.tobytes())


@cache
def _script(*names: str) -> bytes:
    """The files as one script. Comments go, as Redis hashes it on every call; line numbers stay."""
    source = b"".join((files(__package__) / "lua" / f"{name}.lua").read_bytes() for name in names)
    return re.sub(rb"(?m)--.*|^ +", b"", source)
