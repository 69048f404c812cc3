"""`flagline serve` on one core: its rate, its latency at half that, and an empty handler's rate.

Each request has one comment and an API key, and asks for all six attributes. Needs `wrk`.
"""

import gc
import json
import os
import re
import selectors
import socket
import subprocess
import sys
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import cycle

import numpy as np

from benchmarks.measuring import OTHER_CORE, OUR_CORE, Bench, Row, at_most, on
from examples.servers.process import HOST, Server, free_port
from examples.servers.worker import environment, write_config
from worker.http.perspective.checks import ATTRIBUTES, MAX_TEXT_BYTES

CONNECTIONS = 32
_SECONDS = 4
_LATENCY_RUNS, _LATENCY_SECONDS = 20, 2
_KEY = "benchmark"
_ANALYZE = "/v1alpha1/comments:analyze"

# Sends the requests of a file in turn; a NUL, which JSON never holds, ends each.
_WRK_SCRIPT = """
local requests, sent = {}, 0
function init(arguments)
  for one in io.open(arguments[1], "rb"):read("*a"):gmatch("[^%z]+") do
    requests[#requests + 1] = one
  end
end
function request()
  sent = sent + 1
  return requests[sent % #requests + 1]
end
"""

_EMPTY_SERVER = """
import socket, sys
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route
from worker.config.serve import ServeConfig
from worker.http.server import create_server

async def empty(request):
    await request.body()
    return Response(b"{}", media_type="application/json")

app = Starlette(routes=[Route(sys.argv[1], empty, methods=["POST"])])
create_server(app, ServeConfig()).run([socket.create_server((sys.argv[2], int(sys.argv[3])))])
"""


def serve(bench: Bench) -> Iterator[Row]:
    texts = [text for text in bench.traffic.mixed if 0 < len(text.encode()) <= MAX_TEXT_BYTES]
    wanted: dict[str, object] = {name: {} for name in ATTRIBUTES}
    requests = [_request({"comment": {"text": t}, "requestedAttributes": wanted}) for t in texts]
    gc.freeze()  # a collection over this process's corpora would be counted as the server's delay
    config = write_config(bench.folder / "serve.toml", {"serve": {"api_keys": [_KEY]}})
    with _pinned(["-m", "worker", "serve", "--config", str(config), "--port"], bench) as server:
        ours = _saturate(server, requests)
        median, p99 = _worst_run(server, requests[::-1], ours / 2)
    with _pinned(["-c", _EMPTY_SERVER, _ANALYZE, HOST], bench) as server:
        empty = _saturate(server, requests)
        _, empty_p99 = _worst_run(server, requests, ours / 2)
    ratio = f"{ours / empty:.2f}× {empty:,.0f}/s"
    yield Row("`serve`: an empty handler", "3,000/s", f"{ours:,.0f}/s", ours >= 3000, ratio)
    row = at_most(
        "`serve` at half that load, the worst p99 of twenty runs",
        10,
        p99,
        "ms",
        f" (median {median:.1f})",
    )
    yield row._replace(peer=f"{empty_p99:.3g} ms")


def _worst_run(server: Server, requests: list[bytes], rate: float) -> tuple[float, float]:
    """Its median and its 99th percentile, in milliseconds."""
    runs = [
        np.percentile(_latencies(server, requests[run::_LATENCY_RUNS], rate), [50, 99]) * 1000
        for run in range(_LATENCY_RUNS)
    ]
    median, p99 = max(runs, key=lambda run: run[1])
    return median, p99


def _request(content: object) -> bytes:
    body = json.dumps(content)
    head = f"POST {_ANALYZE}?key={_KEY} HTTP/1.1\r\nHost: {HOST}\r\nContent-Type: application/json"
    return f"{head}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()


@contextmanager
def _pinned(arguments: list[str], bench: Bench) -> Iterator[Server]:
    """A Python server, whose last argument is its port, on one core; this process on another."""
    port = free_port()
    server = Server([sys.executable, *arguments, str(port)], port, bench.folder, environment())
    with on(OUR_CORE), server, on(OTHER_CORE):
        with socket.create_connection((HOST, port)) as first:  # answered once it is warm
            first.sendall(_request({}))
            first.recv(1)
        yield server


def _saturate(server: Server, requests: list[bytes]) -> float:
    """Requests a second."""
    script, file = server.folder / "wrk.lua", server.folder / "requests"
    script.write_text(_WRK_SCRIPT)
    file.write_bytes(b"\0".join(requests))
    options = ["-t1", f"-c{CONNECTIONS}", f"-d{_SECONDS}s", "-s", str(script)]
    report = subprocess.check_output(
        ["wrk", *options, f"http://{server.address}", "--", str(file)], text=True
    )
    totals = re.search(r"Requests/sec: *([\d.]+)", report)
    if not totals or "Non-2xx" in report or "Socket errors" in report:
        raise RuntimeError(f"requests failed:\n{report}")
    return float(totals[1])


def _latencies(server: Server, requests: list[bytes], rate: float) -> list[float]:
    """Seconds from when each request was due, at random times, to its whole reply.

    wrk sends only after a reply, so a stall would delay few requests and hide from the p99.
    """
    gaps = np.random.default_rng(0).exponential(1 / rate, int(rate * _LATENCY_SECONDS))
    latencies: list[float] = []
    bodies = cycle(requests)
    with ExitStack() as stack:
        busy = stack.enter_context(selectors.DefaultSelector())
        idle = deque(
            stack.enter_context(socket.create_connection((HOST, server.port)))
            for _ in range(CONNECTIONS)
        )
        due = deque((time.perf_counter() + gaps.cumsum()).tolist())
        while len(latencies) < len(gaps):
            while due and idle and due[0] <= time.perf_counter():
                connection = idle.popleft()
                connection.sendall(next(bodies))
                busy.register(
                    connection, selectors.EVENT_READ, (connection, due.popleft(), bytearray())
                )
            for key, _ in busy.select(0):
                connection, started, reply = key.data
                if _read_reply(key.fd, reply):
                    latencies.append(time.perf_counter() - started)
                    busy.unregister(connection)
                    idle.append(connection)
    return latencies


def _read_reply(descriptor: int, reply: bytearray) -> bool:
    """Add what has arrived to `reply`, and say whether it is whole."""
    reply += (arrived := os.read(descriptor, 65536))
    if not (arrived and reply.startswith(b"HTTP/1.1 200")):
        raise RuntimeError(f"a request failed: {reply!r}")
    head, _, body = reply.partition(b"\r\n\r\n")
    length = re.search(rb"content-length: (\d+)", head)
    return length is not None and len(body) == int(length[1])
