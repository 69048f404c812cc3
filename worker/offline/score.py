"""A file to verdicts, in order, with a history that lasts as long as the run.

On several cores, children parse, score and encode. History depends on order, so the parent keeps
the one ledger, and visits the children in turn. At each visit a child gets the history of the chunk
that it holds, and its next chunk; it answers with the verdicts of the one and the ledger's entries
of the other.
"""

import multiprocessing
import signal
import sys
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from typing import NamedTuple

from features.errors import FlaglineError
from worker.garbage import seldom_collecting
from worker.history.entries import Entries
from worker.history.ledger import Histories, Ledger
from worker.history.memory import MemoryLedger
from worker.inputs import DataError
from worker.inputs.files.chunks import Chunk, ChunkParser, Faults, FileLayout
from worker.inputs.files.reader import DataFile
from worker.pipeline import Pipeline

START_METHOD = "fork" if sys.platform == "linux" else "spawn"  # only Linux forks safely
BYTES_PER_PROCESS = 2**20
"""A process with less than this to do is not worth starting."""


class Output(NamedTuple):
    verdicts: bytes
    """JSON Lines."""
    faults: Faults


class ChunkScorer:
    """Holds one chunk at a time."""

    def __init__(self, layout: FileLayout, pipeline: Pipeline) -> None:
        self._parser = ChunkParser(layout)
        self._pipeline = pipeline

    def begin(self, chunk: Chunk) -> Entries:
        """Gives what the ledger must record."""
        comments, self._faults = self._parser.parse(chunk)
        self._scored = self._pipeline.score(comments)
        return self._pipeline.entries(self._scored)

    def finish(self, histories: Histories) -> Output:
        verdicts = self._pipeline.decide(self._scored, histories)
        return Output(verdicts.encode_lines(), self._faults)


def score_file(
    file: DataFile, pipeline: Pipeline, jobs: int | None = None
) -> Generator[Output, None, None]:
    """The same output for any number of processes; by default, as many as there are cores.

    By default a pipe is scored in this process, so that each verdict follows its line at once.
    """
    ledger = MemoryLedger(pipeline.config.history.window_days)
    jobs = jobs or _useful_jobs(file.source.size)
    with seldom_collecting():
        if jobs > 1:
            yield from _score_in_processes(file, pipeline, ledger, jobs)
        else:
            scorer = ChunkScorer(file.layout, pipeline)
            for chunk in file.chunks:
                yield scorer.finish(ledger.record(scorer.begin(chunk)))


def _useful_jobs(size: int | None) -> int:
    shares = (size or 0) // BYTES_PER_PROCESS
    if shares < 2:
        return 1
    from joblib import cpu_count  # it heeds CPU affinity and a container's quota

    return min(shares, int(cpu_count()))


def _score_in_processes(
    file: DataFile, pipeline: Pipeline, ledger: Ledger, jobs: int
) -> Iterator[Output]:
    """Where the file breaks off, what came before is still scored before the error is raised."""
    failures: list[DataError] = []

    def readable_chunks() -> Iterator[Chunk]:
        try:
            yield from file.chunks
        except DataError as error:
            failures.append(error)

    with _children(file.layout, pipeline, jobs) as children:
        try:
            yield from _take_turns(children, readable_chunks(), ledger)
        except (EOFError, OSError):
            raise FlaglineError("a scoring process died; if memory ran out, lower --jobs") from None
    if failures:
        raise failures[0]


def _take_turns(
    children: list[Connection], chunks: Iterator[Chunk], ledger: Ledger
) -> Iterator[Output]:
    turns: deque[Connection] = deque()
    for child, first in zip(children, chunks, strict=False):
        child.send((None, first))
        turns.append(child)
    while turns:
        child, chunk = turns.popleft(), next(chunks, None)
        output, entries = child.recv()
        if entries is not None:
            child.send((ledger.record(entries), chunk))
            turns.append(child)
        if output is not None:
            yield output


@contextmanager
def _children(layout: FileLayout, pipeline: Pipeline, jobs: int) -> Iterator[list[Connection]]:
    context = multiprocessing.get_context(START_METHOD)
    if START_METHOD == "fork":
        pipeline.warm_up()  # once, for all the children to share
    connections: list[Connection] = []
    processes = []
    try:
        for _ in range(jobs):
            ours, theirs = context.Pipe()
            connections.append(ours)
            process = context.Process(  # type: ignore[attr-defined]
                target=_serve, args=(theirs, connections, layout, pipeline), daemon=True
            )
            process.start()
            processes.append(process)
            theirs.close()
        yield connections
    finally:
        for connection in connections:
            connection.close()
        for process in processes:
            process.join()


def _serve(
    parent: Connection, parents_ends: list[Connection], layout: FileLayout, pipeline: Pipeline
) -> None:
    """A child's life. It ends when the parent hangs up or dies."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    for end in parents_ends:
        end.close()
    scorer = ChunkScorer(layout, pipeline)
    with suppress(EOFError, OSError):
        while True:
            histories, chunk = parent.recv()
            output = None if histories is None else scorer.finish(histories)
            parent.send((output, None if chunk is None else scorer.begin(chunk)))
