"""What clients can make the server hold: connections, headers, time, and bytes in flight.

uvicorn limits none of these. At a limit, the client that has kept the server waiting longest is
dropped, so a newcomer is always served.
"""

import asyncio
import re
import sys
import time
from collections import Counter
from http import HTTPStatus
from typing import Any

import structlog
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from worker.http.replies import RefusalError

MAX_CONNECTIONS = 2000
MAX_HEAD_BYTES = 64 * 2**10
MAX_BYTES_IN_FLIGHT = 64 * 2**20
MAX_SECONDS = 30
"""To send a request, or to read a reply."""

_SPARE_FILES = 128
_OFFER_OF_HTTP2 = re.compile(rb"\r\nupgrade: *h2c(?=\r\n|$)", re.IGNORECASE)

log = structlog.get_logger()


class Clients:
    """All connections of one server."""

    def __init__(self, max_body_bytes: int) -> None:
        self.open: set[Connection] = set()
        self.bytes_held = 0
        self.most_bytes = max(MAX_BYTES_IN_FLIGHT, 2 * max_body_bytes)
        self._most_connections = _allow_files(MAX_CONNECTIONS + _SPARE_FILES) - _SPARE_FILES
        self._dropped: Counter[str] = Counter()
        self._watching = False

    def add(self, connection: "Connection") -> None:
        self.open.add(connection)
        if len(self.open) > self._most_connections:
            waited_for = self._waited_for()
            stalled = [each for each in waited_for if not each.resting]
            # A few are only new. Many are a flood, which must not push out the regular clients.
            slowest, *_ = stalled if len(stalled) > self._most_connections // 10 else waited_for
            self.drop(slowest, 503, "Too many connections are open")
        if not self._watching:
            self._watch()

    def free_memory(self) -> None:
        for connection in self._waited_for():
            if self.bytes_held > self.most_bytes and connection.bytes_held > MAX_HEAD_BYTES:
                self.drop(connection, 503, "Too many bytes are in flight; send it again later")

    def drop(self, connection: "Connection", code: int, cause: str) -> None:
        self.open.discard(connection)
        self._dropped[cause] += 1
        connection.refuse(RefusalError(code, cause))

    def _waited_for(self) -> list["Connection"]:
        """Those whose turn it is, the slowest first."""
        return sorted((each for each in self.open if each.has_turn), key=lambda each: each.since)

    def _watch(self) -> None:
        """Once a second while there are connections, so also one line of log a second at most."""
        overdue = time.monotonic() - MAX_SECONDS
        for each in [c for c in self.open if c.has_turn and not c.resting and c.since < overdue]:
            self.drop(each, 408, f"A request or its reply took over {MAX_SECONDS} seconds")
        for cause, count in self._dropped.items():
            log.warning("dropped connections", count=count, cause=cause)
        self._dropped.clear()
        if watching := bool(self.open):
            asyncio.get_running_loop().call_later(1, self._watch)
        self._watching = watching


class Connection(HttpToolsProtocol):
    clients: Clients

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.since = time.monotonic()
        """When the server began to wait for the client."""
        self.resting = False
        """Between requests, where uvicorn's own timeout applies."""
        self._received = self._unread = self._unanswered = 0
        self._head_bytes: int | None = 0  # `None` within a body

    @property
    def has_turn(self) -> bool:
        """Whether the server is waiting for the client, not at work for it."""
        return self._unanswered <= 0 or self._unread > 0

    @property
    def bytes_held(self) -> int:
        return self._received + self._unread

    def refuse(self, refusal: RefusalError) -> None:
        if self._received and not self._unread:
            code, body = refusal.error.code, bytes(refusal.reply().body)
            head = (
                f"HTTP/1.1 {code} {HTTPStatus(code).phrase}\r\nContent-Type: application/json\r\n"
                f"Content-Length: {len(body)}\r\nConnection: close\r\n\r\n"
            )
            self.transport.write(head.encode() + body)
        self.transport.abort()
        self._hold(received=0, unread=0)

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        transport.set_write_buffer_limits(0)  # so that `resume_writing` means that all has gone
        self.clients.add(self)

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self.clients.open.discard(self)
        self._hold(received=0, unread=0)

    def data_received(self, data: bytes) -> None:
        if self.resting:
            self.resting, self.since = False, time.monotonic()
        self._hold(received=self._received + len(data), unread=self._unread)
        if self._head_bytes is not None:
            head, blank_line, body = data.partition(b"\r\n\r\n")
            self._head_bytes += len(head)
            if self._head_bytes > MAX_HEAD_BYTES:
                self.clients.drop(self, 431, f"The headers are over {MAX_HEAD_BYTES:,} bytes")
            elif b"h2c" in head:
                # Java's client offers HTTP/2 by default, and httptools would drop such a body.
                data = _OFFER_OF_HTTP2.sub(b"", head) + blank_line + body
        if self in self.clients.open:
            super().data_received(data)

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._head_bytes = 0
        self._unanswered += 1
        if self._unanswered == 0:  # it was refused already
            self._hold(received=0, unread=self._unread)
            self._rest_if_done()
        super().on_message_complete()

    def on_response_complete(self) -> None:
        self._unanswered -= 1  # below zero for a refusal that did not wait for the body
        self.since = time.monotonic()
        if self in self.clients.open:
            self._hold(received=0, unread=self.transport.get_write_buffer_size())
            self._rest_if_done()
        super().on_response_complete()

    def resume_writing(self) -> None:
        self._hold(received=self._received, unread=0)
        self._rest_if_done()
        super().resume_writing()

    def _rest_if_done(self) -> None:
        self.resting = self._unanswered == 0 and self.bytes_held == 0

    def _hold(self, *, received: int, unread: int) -> None:
        growth = received + unread - self.bytes_held
        self.clients.bytes_held += growth
        self._received, self._unread = received, unread
        if growth > 0 and self.clients.bytes_held > self.clients.most_bytes:
            self.clients.free_memory()


def _allow_files(wanted: int) -> int:
    """Raise the limit on open files as far as need be. Gives how many of `wanted` it allows."""
    if sys.platform == "win32":
        return wanted
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
    if soft != resource.RLIM_INFINITY and soft < allowed:
        resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
    return max(allowed, 2 * _SPARE_FILES)
