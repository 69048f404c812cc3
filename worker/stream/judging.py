"""One batch from bytes to verdicts: parse, score, record in history, decide."""

import time
import traceback
from collections.abc import Iterator
from typing import Any, NamedTuple, cast

import structlog

from features.errors import FlaglineError
from worker.config import Config
from worker.history.entries import Entries
from worker.history.ledger import Ledger
from worker.messages.comments import Comment, Parser, Rejection
from worker.messages.dead_letters import DeadLetter, Origin
from worker.pipeline import Pipeline
from worker.stream.kafka.fetching import Batch, Records
from worker.verdicts import Verdicts

# Redis spends less on a comment in a large chunk, but idles until the first is ready, as the worker
# does while Redis has the last. So a batch goes in pieces: one, then two at a time, then the rest.
_PIECES, _SMALLEST_PIECE, _LARGEST_PIECE = 8, 100, 1250


log = structlog.get_logger()


class Judged(NamedTuple):
    verdicts: Verdicts
    to_publish: list[tuple[Comment, bytes]]


class Parsers:
    """A parser for each input topic, under one config."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.comments = Parser(config.input)
        self.decisions = Parser(config.input, labelled=True)


class Judge:
    """Judges one batch. Its dead letters and counts are complete once `verdicts` has ended."""

    def __init__(self, batch: Batch, pipeline: Pipeline, parsers: Parsers) -> None:
        self._pipeline = pipeline
        self.decisions: list[Comment] = []
        self.dead_letters: list[DeadLetter] = []
        self.comment_count = self.tombstones = 0
        self.parsing_seconds = 0.0
        self._parser = parsers.comments
        self._arrival = time.time()
        self._unparsed: dict[Any, Records] = {}
        self._parsed: list[tuple[Any, Records, list[Comment | Rejection]]] = []
        self._places: dict[int, tuple[Any, Records, int, Comment | Rejection]] = {}
        for partition, records in batch.records.items():
            if partition.topic == parsers.config.kafka.decisions_topic:
                self.decisions += self._parse(partition, records, parsers.decisions)
            else:
                self._unparsed[partition] = records

    def verdicts(self, ledger: Ledger | None) -> Iterator[Judged]:
        """Apply the decisions, then give each chunk's verdicts once Redis has recorded it.

        With no ledger, verdicts are marked degraded. A comment that makes the pipeline fail becomes
        a dead letter, so that it cannot stop the topic. After `LedgerUnavailable` all is safe to
        repeat.
        """
        pipeline, degraded = self._pipeline, ledger is None
        if ledger is not None and self.decisions:
            ledger.decide(Entries.of_decisions(self.decisions, self.decision_times()))

        # Redis works on one chunk while later ones are parsed and scored.
        begun = []
        for comments in self.comment_chunks():
            try:
                finish = pipeline.begin(comments, ledger, degraded=degraded)
            except Exception as error:
                comments = _without_culprits(comments, error, self, pipeline)
                finish = pipeline.begin(comments, ledger, degraded=degraded)
            begun.append((comments, finish))
        for comments, finish in begun:
            try:
                judged = _encoded(finish(), pipeline.config.kafka.publish)
            except Exception as error:
                comments = _without_culprits(comments, error, self, pipeline)
                verdicts = pipeline.judge(comments, ledger, degraded=degraded)
                judged = _encoded(verdicts, pipeline.config.kafka.publish)
            yield judged

    def comment_chunks(self) -> Iterator[list[Comment]]:
        """Call once. It parses as it goes, so that Redis need not wait for the whole batch."""
        total = sum(map(len, self._unparsed.values()))
        wanted = piece = min(max(total // _PIECES + 1, _SMALLEST_PIECE), _LARGEST_PIECE)
        chunk: list[Comment] = []
        for partition, records in self._unparsed.items():
            for start in range(0, len(records), piece):
                comments = self._parse(partition, records[start : start + piece], self._parser)
                self.comment_count += len(comments)
                chunk += comments
                if len(chunk) >= wanted:
                    yield chunk
                    chunk, wanted = [], 2 * piece
        if chunk:
            yield chunk

    def origin(self, comment: Comment) -> Origin:
        while id(comment) not in self._places:  # indexed on demand: good comments never ask
            partition, records, results = self._parsed.pop(0)
            for row, result in enumerate(results):
                self._places[id(result)] = partition, records, row, result  # keeps its id in use
        return _origin(*self._places[id(comment)][:3])

    def decision_times(self) -> list[float]:
        """When each decision was made, in seconds. Its `created_at` is the comment's time."""
        stamps = [self.origin(decision).timestamp for decision in self.decisions]
        return Records(timestamps=stamps).times(self._arrival)

    def reject(self, comment: Comment, reason: str, detail: str) -> None:
        """Make a comment a dead letter after all."""
        self.dead_letters.append(DeadLetter.of(self.origin(comment), reason, detail))
        self.comment_count -= 1

    def _parse(self, partition: Any, records: Records, parser: Parser) -> list[Comment]:
        started = time.perf_counter()
        values = [value or b"" for value in records.values]
        results = parser.parse_batch(values, records.times(self._arrival))
        self._parsed.append((partition, records, results))
        if Rejection in set(map(type, results)):
            self._set_aside(partition, records, results)
            results = [result for result in results if isinstance(result, Comment)]
        self.parsing_seconds += time.perf_counter() - started
        return cast(list[Comment], results)

    def _set_aside(
        self, partition: Any, records: Records, results: list[Comment | Rejection]
    ) -> None:
        for row, result in enumerate(results):
            if records.values[row] is None:
                self.tombstones += 1
            elif isinstance(result, Rejection):
                origin = _origin(partition, records, row)
                self.dead_letters.append(DeadLetter.of(origin, result.reason, result.detail))


def _origin(partition: Any, records: Records, row: int) -> Origin:
    offset, timestamp = records.offsets[row], records.timestamps[row]
    return Origin(
        partition.topic, partition.partition, offset, timestamp, records.values[row] or b""
    )


def _encoded(verdicts: Verdicts, publish: str) -> Judged:
    rows = range(len(verdicts)) if publish == "all" else verdicts.noteworthy()
    comments = map(verdicts.comments.__getitem__, rows)
    return Judged(verdicts, list(zip(comments, verdicts.encode(rows) if rows else [], strict=True)))


def _without_culprits(
    comments: list[Comment], error: Exception, judge: Judge, pipeline: Pipeline
) -> list[Comment]:
    """Reject each comment that fails on its own. Raises `error` if it was no comment's fault."""
    if isinstance(error, FlaglineError | MemoryError) or _fails(Comment("0", "Hello."), pipeline):
        raise error
    innocent = []
    for comment in comments:
        if kind := _fails(comment, pipeline):
            judge.reject(comment, "scoring_failed", f"the pipeline raised {kind}")
        else:
            innocent.append(comment)
    if len(innocent) == len(comments):
        raise error
    frames = "".join(traceback.format_tb(error.__traceback__))  # its message might quote the text
    log.error(
        "a comment cannot be scored; please report this", error=type(error).__name__, frames=frames
    )
    return innocent


def _fails(comment: Comment, pipeline: Pipeline) -> str | None:
    try:
        pipeline.judge([comment], None).encode()
    except Exception as error:
        return type(error).__name__
    return None
