"""A Redis server, a Sentinel's master or a cluster, behind one interface and our own errors."""

import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from itertools import starmap
from typing import Any

from hiredis import pack_command
from redis import ConnectionPool, Redis, RedisCluster, Sentinel, exceptions
from redis.backoff import NoBackoff
from redis.cluster import ClusterNode
from redis.connection import SSLConnection, parse_url
from redis.retry import Retry
from redis.sentinel import MasterNotFoundError

from features.errors import FlaglineError
from worker.config.redis import RedisConfig
from worker.history.ledger import LedgerUnavailable

Command = tuple[str | bytes | int, ...]

_FAILURES = (exceptions.RedisError, exceptions.RedisClusterException, OSError)
# Refusals that pass, and that redis-py has no class for or meets inside a script's error.
_PASSING = re.compile(r"\b(BUSY|MISCONF|NOREPLICAS|OOM|READONLY)\b")


class Server:
    """Connects on first use, and again after any failure. Retrying is the caller's business."""

    def __init__(self, config: RedisConfig) -> None:
        self._config = config
        self._settings = _settings(config)
        self._client: Any = None
        self._connection: Any = None
        self._cluster_nodes: list[tuple[str, int]] = []
        self._awaited: deque[tuple[Future[list[Any]], int]] = deque()
        """Each call of `send` that is unanswered, with its number of commands."""

    @property
    def address(self) -> str:
        """Where it is, without credentials."""
        if self._config.sentinels:
            return f"{self._config.sentinel_master} (Sentinel: {', '.join(self._config.sentinels)})"
        return str(self._settings.get("path") or "{host}:{port}".format(**self._settings))

    @contextmanager
    def client(self) -> Iterator[Any]:
        """redis-py's client. An error leaves as LedgerUnavailable or, if it will last, our own."""
        try:
            if self._client is None:
                self._client = _connect(self._config, dict(self._settings), self._cluster_nodes)
            yield self._client
        except _FAILURES as error:
            failure = self._explain(error)
            self._drop(failure)
            raise failure from None
        except BaseException:  # half a request or reply would be mistaken for part of the next
            self.close()
            raise

    def send(self, commands: Sequence[Command]) -> Callable[[], list[Any]]:
        """Send commands and return the function that waits for their replies.

        A cluster is waited for at once, since only its client can follow a redirection.
        """
        if not commands:
            return list
        if self._config.cluster:
            replies = self._run_on_cluster(commands)
            return lambda: replies
        with self.client() as client:
            if self._connection is None:
                self._connection = client.connection_pool.get_connection()
            # redis-py's own packer looks at each argument in Python, and a batch has thousands.
            packed = b"".join(map(pack_command, commands))  # type: ignore[arg-type]
            self._connection.send_packed_command([packed])
        future: Future[list[Any]] = Future()
        self._awaited.append((future, len(commands)))
        return lambda: self._wait(future)

    def close(self) -> None:
        self._drop(LedgerUnavailable(f"the connection to Redis at {self.address} was closed"))

    def _drop(self, failure: FlaglineError) -> None:
        while self._awaited:
            future, _ = self._awaited.popleft()
            future.set_exception(failure)
        client, self._client, self._connection = self._client, None, None
        if client is not None and self._config.cluster:
            # The node in the URL may be the one that failed.
            self._cluster_nodes = [(node.host, node.port) for node in client.get_nodes()]
        if client is not None:
            client.close()

    def _wait(self, future: Future[list[Any]]) -> list[Any]:
        while not future.done():
            with self.client() as client:
                oldest, size = self._awaited[0]
                oldest.set_result([self._connection.read_response() for _ in range(size)])
                self._awaited.popleft()
                if not self._awaited:  # the pool replaces a connection that closed while idle
                    client.connection_pool.release(self._connection)
                    self._connection = None
        return future.result()

    def _run_on_cluster(self, commands: Sequence[Command]) -> list[Any]:
        with self.client() as client:
            pipeline = client.pipeline()
            for command in commands:
                pipeline.execute_command(*command)
            replies: list[Any] = pipeline.execute(raise_on_error=False)
            for reply in replies:  # raised by the pipeline, an error would quote its command
                if isinstance(reply, Exception):
                    raise reply
            return replies

    def _explain(self, error: BaseException) -> FlaglineError:
        while isinstance(error, exceptions.RedisClusterException) and error.__cause__:
            error = error.__cause__
        kind, advice = _diagnose(error)
        # That error quotes the Sentinels' settings, and a server may quote a command it refused.
        detail = "no master found" if isinstance(error, MasterNotFoundError) else str(error)
        detail = detail.partition(", with args")[0]
        return kind(f"Redis at {self.address}: {detail.rstrip('.')}; {advice}")


def _diagnose(error: BaseException) -> tuple[type[FlaglineError], str]:
    text = str(error)
    if isinstance(error, exceptions.AuthenticationError) or "AUTH" in text:
        return FlaglineError, "check redis.username and redis.password"
    if isinstance(error, exceptions.NoPermissionError) or re.search("ACL|user executing", text):
        return FlaglineError, "give the user the ACL that docs/history.md lists"
    if isinstance(error, exceptions.AskError | exceptions.ClusterCrossSlotError):
        return FlaglineError, "this is a cluster, so set redis.cluster = true"
    if re.search("cluster (support|mode)", text, re.IGNORECASE):
        return FlaglineError, "redis.cluster must say whether this is a cluster"
    if isinstance(error, MasterNotFoundError):
        return LedgerUnavailable, "check redis.sentinels, sentinel_master and sentinel_password"
    if isinstance(error, exceptions.OutOfMemoryError):
        return LedgerUnavailable, "raise its maxmemory, or shorten history.window_days"
    if isinstance(error, exceptions.ReadOnlyError):
        return LedgerUnavailable, "wait for the failover, or point redis.url at the primary"
    if isinstance(
        error, exceptions.BusyLoadingError | exceptions.ClusterError | exceptions.TryAgainError
    ) or _PASSING.search(text):
        return LedgerUnavailable, "it takes no writes for now"
    if isinstance(error, exceptions.ResponseError):
        return FlaglineError, "check redis.url, and that nothing else writes under redis.prefix"
    if "SSL" in text:
        return LedgerUnavailable, "check redis.tls_ca, tls_cert and tls_key"
    return LedgerUnavailable, "check that it is running, and redis.url (rediss:// for TLS)"


def _settings(config: RedisConfig) -> dict[str, Any]:
    """What redis-py's connections take. The config's own keys win over the URL."""
    from_url: dict[str, Any] = parse_url(config.url.get_secret_value())  # type: ignore[no-untyped-call]
    own = {
        "username": config.username,
        "password": config.password and config.password.get_secret_value(),
        "ssl_ca_certs": config.tls_ca,
        "ssl_certfile": config.tls_cert,
        "ssl_keyfile": config.tls_key,
    }
    return {
        **({} if "path" in from_url else {"host": "localhost", "port": 6379}),
        **from_url,
        **{key: str(value) for key, value in own.items() if value},
        "protocol": 2,
        "socket_timeout": config.timeout_seconds,
        "socket_connect_timeout": config.timeout_seconds,
        "retry": Retry(NoBackoff(), 0),
    }


def _connect(config: RedisConfig, settings: dict[str, Any], nodes: list[tuple[str, int]]) -> Any:
    if not (config.cluster or config.sentinels):
        return Redis.from_pool(ConnectionPool(**settings))
    settings["ssl"] = settings.pop("connection_class", None) is SSLConnection
    if config.cluster:
        settings.pop("db", None)
        known = list(starmap(ClusterNode, nodes))
        return RedisCluster(startup_nodes=known, **settings)
    del settings["host"], settings["port"]
    for_sentinels = settings | {
        "db": 0,
        "username": config.sentinel_username,
        "password": config.sentinel_password and config.sentinel_password.get_secret_value(),
    }
    addresses = [address.rpartition(":") for address in config.sentinels]
    sentinels = [(host.strip("[]"), int(port)) for host, _, port in addresses]
    sentinel = Sentinel(sentinels, sentinel_kwargs=for_sentinels, **settings)
    return sentinel.master_for(config.sentinel_master)
