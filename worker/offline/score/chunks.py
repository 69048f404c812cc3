"""The work on a file's chunk, wherever it is done: before its history is known, and after."""

from typing import NamedTuple

from worker.history.entries import Entries
from worker.history.ledger import Histories
from worker.inputs import BadRow
from worker.inputs.files.reader import Chunk, ChunkParser, Layout
from worker.pipeline import Pipeline


class Output(NamedTuple):
    verdicts: bytes
    """JSON Lines."""
    bad_rows: list[BadRow]


class ChunkScorer:
    """Holds one chunk at a time."""

    def __init__(self, layout: Layout, pipeline: Pipeline) -> None:
        self._parser = ChunkParser(layout)
        self._pipeline = pipeline

    def begin(self, chunk: Chunk) -> Entries:
        """Gives what the ledger must record."""
        comments, self._bad_rows = self._parser.parse(chunk)
        self._scored = self._pipeline.score(comments)
        return Entries.of(comments, self._scored.strikes)

    def finish(self, histories: Histories) -> Output:
        verdicts = self._pipeline.decide(self._scored, histories)
        return Output(verdicts.encode_lines(), self._bad_rows)
