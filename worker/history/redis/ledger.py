"""The ledger in Redis, which any number of workers share."""

import re
import time
from collections.abc import Callable

import structlog
from redis.exceptions import ResponseError

from features.errors import FlaglineError
from worker.config import Config
from worker.history.entries import SECONDS_PER_DAY, Entries, Windows
from worker.history.ledger import Histories, Ledger, LedgerUnavailable
from worker.history.redis.server import Server
from worker.history.redis.store import RedisStore

FORMAT_VERSION = 1
_RENEW_FORMAT_SECONDS = 60
# This uses every command that the other scripts do, so an ACL that lacks one stops the worker here
# and not halfway through a batch.
_STORE_UNLESS_THERE = """
local stored = redis.call('GET', KEYS[1])
redis.call('SET', KEYS[1], stored or ARGV[1], 'EX', ARGV[2])
redis.call('APPEND', KEYS[1], '')
return stored
"""

log = structlog.get_logger()


class RedisLedger(Ledger):
    """Connects on first use. `clock` gives the wall time, which decides only what expires."""

    def __init__(self, config: Config, clock: Callable[[], float] = time.time) -> None:
        self.server = Server(config.redis)
        self.address = self.server.address
        name = config.redis.prefix or config.kafka.group_id
        self.prefix = re.sub("[%{}]", lambda match: f"%{ord(match[0]):02X}", name)
        self.losses = 0
        """How often the history has been found gone."""
        store = RedisStore(self.server, self.prefix, config, clock)
        super().__init__(store)
        self._format_key = f"{self.prefix}:{{format}}"
        self._format_seconds = (store.lasting_days + 2) * SECONDS_PER_DAY
        self._format_renewed = -float("inf")
        self._was_present = False
        self._shards, self._clock = config.redis.shards, clock

    def connect(self) -> bool:
        """Say whether there is a history under this prefix. Raises if its format is not ours."""
        with self.server.client() as client:
            stored = client.get(self._format_key)
        self._note_presence(stored is not None)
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
        self._store_format(f"{self._format_key}probe", seconds=1)

    def begin(self, entries: Entries) -> Callable[[], Histories]:
        if len(entries) and abs(self._clock() - self._format_renewed) >= _RENEW_FORMAT_SECONDS:
            self._note_presence(self._store_format(self._format_key, self._format_seconds))
            self.connect()
            self._format_renewed = self._clock()
        return super().begin(entries)

    def forget_thoroughly(self, author: str, windows: Windows) -> bool:
        """Forget an author as of now. Says whether Redis let all states be searched for them."""
        with self.server.client() as client:
            try:
                next(client.scan_iter(count=1), None)
                search = True
            except ResponseError:  # a narrow ACL, or a service without the command
                search = False
        self.forget(author, self._clock(), windows, search=search)
        return search

    def close(self) -> None:
        self._abandon(LedgerUnavailable(f"the connection to Redis at {self.address} was closed"))
        self.server.close()

    def _store_format(self, key: str, seconds: int) -> bool:
        """Renew the key's life, and say whether it was there."""
        ours = f"{FORMAT_VERSION} {self._shards}"
        [stored] = self.server.send([("EVAL", _STORE_UNLESS_THERE, 1, key, ours, seconds)])()
        return stored is not None

    def _note_presence(self, is_present: bool) -> None:
        """The format's key outlives all others, so without it the whole history is gone."""
        if self._was_present and not is_present:
            self.losses += 1
            self._format_renewed = -float("inf")
            log.error(
                "Redis has lost the history, so counts start again from zero; "
                "check its persistence and its maxmemory-policy",
                redis=self.address,
            )
        self._was_present = is_present
