"""Slow, silent and greedy clients on loopback. The limits are lowered, so that few are needed."""

import asyncio
import json
import socket
from contextlib import ExitStack, suppress

import pytest
from structlog.testing import capture_logs

from examples.servers.process import HOST, wait_for
from tests.fixtures.service import ANALYZE, INSULT, SCORE, analysis
from worker.http import connections
from worker.http.batcher import Batcher
from worker.inputs import Comment
from worker.monitoring.metrics import Metrics
from worker.reload import Reloader


@pytest.fixture
def connect():
    with ExitStack() as stack:

        def connect(service, data=b""):
            client = stack.enter_context(socket.socket())
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            client.settimeout(60)
            client.connect((HOST, service.base_url.port))
            with suppress(ConnectionError):
                client.sendall(data)
            return client

        yield connect


def head(path, size):
    return f"POST {path} HTTP/1.1\r\nHost: a\r\nContent-Length: {size}\r\n\r\n".encode()


def read_to_end(client):
    data = b""
    with suppress(ConnectionError):
        while more := client.recv(2**16):
            data += more
    return data


def still_serves(service):
    return service.post(SCORE, json={"text": INSULT}).status_code == 200


@pytest.mark.parametrize("path", [SCORE, "/batch"])
def test_the_key_is_checked_before_the_body_is_read(start_service, connect, path):
    service = start_service('serve.api_keys = ["right"]')
    client = connect(service, head(path, 4_000_000) + b"x" * 5000)
    assert client.recv(100).startswith(b"HTTP/1.1 401")


def test_huge_headers_are_refused(service, connect):
    client = connect(service, b"GET / HTTP/1.1\r\nCookie: " + b"a" * connections.MAX_HEAD_BYTES)
    assert b"The headers are over 65,536 bytes" in read_to_end(client)
    assert service.get("/healthz", headers={"Cookie": "a" * 60_000}).status_code == 200


def test_silent_connections_make_way_and_are_logged(start_service, connect, monkeypatch):
    monkeypatch.setattr(connections, "MAX_CONNECTIONS", 130)
    service = start_service("")
    request = b"GET /healthz HTTP/1.1\r\nHost: a\r\n\r\n"
    regular = connect(service, request)
    assert regular.recv(12) == b"HTTP/1.1 200"
    with capture_logs() as logs:
        first, *_ = [connect(service) for _ in range(150)]
        assert still_serves(service)
        assert read_to_end(first) == b""
        wait_for(lambda: "Too many connections" in str(logs), "the log line")
    regular.sendall(request.replace(b"Host", b"Connection: close\r\nHost"))
    assert b"HTTP/1.1 200" in read_to_end(regular)


def test_a_stalled_request_times_out_but_a_resting_client_stays(service, connect, monkeypatch):
    monkeypatch.setattr(connections, "MAX_SECONDS", 1)
    request = b"GET /healthz HTTP/1.1\r\nHost: a\r\n\r\n"
    resting = connect(service, request)
    for stalled in [connect(service, data) for data in (request[:-2], head(SCORE, 9) + b"{")]:
        assert read_to_end(stalled).startswith(b"HTTP/1.1 408")
    resting.sendall(request.replace(b"Host", b"Connection: close\r\nHost"))
    assert read_to_end(resting).count(b"200 OK") == 2


def test_stalled_bodies_are_dropped_oldest_first(start_service, connect, monkeypatch):
    monkeypatch.setattr(connections, "MAX_BYTES_IN_FLIGHT", 0)
    service = start_service("serve.max_body_bytes = 200_000")
    first, *_ = [connect(service, head(SCORE, 200_000) + b" " * 150_000) for _ in range(4)]
    assert b"Too many bytes are in flight" in read_to_end(first)
    assert service.post(SCORE, json={"text": "a" * 190_000}).status_code == 200


def test_unread_replies_are_dropped(start_service, connect, monkeypatch):
    monkeypatch.setattr(connections, "MAX_BYTES_IN_FLIGHT", 16 * 2**20)
    service = start_service("")
    wanted = {f"TOXICITY@{number}": {} for number in range(32)}
    body = json.dumps(analysis("a. " * 6000, requestedAttributes=wanted, spanAnnotations=True))
    with capture_logs() as logs:
        for _ in range(3):
            connect(service, head(ANALYZE, len(body)) + body.encode())
        wait_for(lambda: "Too many bytes" in str(logs), "the log line")
    assert still_serves(service)


def test_a_small_request_overtakes_a_large_one_which_gets_the_same_verdicts():
    reloader = Reloader(None)
    batcher = Batcher(reloader, Metrics(reloader))
    comments = [Comment(str(number), f"{INSULT} {number} " * 40) for number in range(300)]

    async def race():
        large = asyncio.create_task(batcher.verdicts(comments))
        await asyncio.sleep(0)
        await batcher.verdicts([Comment("small", INSULT)])
        assert not large.done()
        return await large

    assert asyncio.run(race()) == reloader.current().judge(comments, None).build()
