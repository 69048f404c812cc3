"""Scoring a file chunk by chunk, with a history that lasts as long as the run."""

from collections.abc import Generator

from worker.history.memory import MemoryLedger
from worker.inputs.files.reader import DataFile
from worker.offline.score.chunks import ChunkScorer, Output
from worker.pipeline import Pipeline

BYTES_PER_PROCESS = 2**20
"""A process with less than this to do is not worth starting."""


def score_file(
    file: DataFile, pipeline: Pipeline, jobs: int | None = None
) -> Generator[Output, None, None]:
    """The same output for any number of processes; by default, as many as there are cores.

    By default a pipe is scored in this process, so that each verdict follows its line at once.
    """
    ledger = MemoryLedger(pipeline.config.history.window_days)
    jobs = jobs or _useful_jobs(file.source.size)
    if jobs > 1:
        from worker.offline.score.processes import score_in_processes

        yield from score_in_processes(file, pipeline, ledger, jobs)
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
