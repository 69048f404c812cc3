"""What every benchmark shares: its surroundings, its rows, cores and clocks."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

import psutil

from benchmarks.traffic import Traffic, records, write_lines
from examples.servers.worker import CHECKOUT, environment

MILLION = 1_000_000
MB = 1e6
PASSES = 3

CORES = sorted(os.sched_getaffinity(0))
OUR_CORE = CORES[:1]
"""For what is being measured."""
OTHER_CORE = CORES[-1:]
"""For the broker, Redis and the load, together."""


class Row(NamedTuple):
    what: str
    target: str
    measured: str
    met: bool | None = None
    peer: str = ""


class Bench:
    def __init__(self, data: Path, folder: Path) -> None:
        self.data, self.folder, self.traffic = data, folder, Traffic(data)

    @cached_property
    def million(self) -> Path:
        """A file of labelled comments. Each text stands in it about five times."""
        lines = records(self.traffic.mixed, MILLION, labels=True)
        return write_lines(self.folder / "million.jsonl", lines)


def at_most(what: str, limit: float, value: float, unit: str, note: str = "") -> Row:
    return Row(what, f"{limit:g} {unit}", f"{value:.3g} {unit}{note}", value <= limit)


def against(what: str, times: float | None, ours: float, theirs: float) -> Row:
    """Two rates, in comments a second, and how many times theirs ours should be, if any."""
    ratio = ours / theirs
    row = Row(what, "", f"{ours:,.0f}/s", None, f"{ratio:.2f}× {theirs:,.0f}/s")
    return row if times is None else row._replace(target=f"{times:g}×", met=ratio >= times)


@contextmanager
def on(cores: list[int]) -> Iterator[None]:
    """Pin this thread, and the threads and processes that it starts meanwhile."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def seconds(work: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def cpu_seconds(pid: int) -> float:
    return sum(psutil.Process(pid).cpu_times()[:2])


def peak_mb(pid: int) -> float:
    """The most that a running process has had resident."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / MB


class Run(NamedTuple):
    seconds: float
    peak_mb: float


def flagline(
    *arguments: object,
    cores: list[int] = OUR_CORE,
    output: Path = Path(os.devnull),
    env: Mapping[str, str] | None = None,
) -> Run:
    """Run a command to its end, start-up included."""
    command = [sys.executable, "-m", "worker", *map(str, arguments)]
    peak, started = 0.0, time.perf_counter()
    with output.open("wb") as out, TemporaryFile("w+") as notes:
        with on(cores):
            variables = {**environment(), **(env or {})}
            child = subprocess.Popen(command, cwd=CHECKOUT, stdout=out, stderr=notes, env=variables)
        # The child's rusage would count this process's memory too, from before its exec.
        while child.poll() is None:
            with suppress(IndexError):  # it has just exited
                peak = peak_mb(child.pid)
            time.sleep(0.005)
        if child.returncode:
            notes.seek(0)
            raise RuntimeError(f"flagline {arguments[0]} failed:\n{notes.read()}")
    return Run(time.perf_counter() - started, peak)
