"""A parcel, parsed. Each record is a comment, a decision, a dead letter or a tombstone."""

import time
from collections.abc import Iterator
from typing import Any, cast

from worker.config import Config
from worker.messages.comments import Comment, Parser, Rejection
from worker.messages.dead_letters import DeadLetter, Origin
from worker.stream.kafka.batches import Records
from worker.stream.kafka.parcels import Parcel

# Redis spends less on a comment in a large chunk, but idles until the first is ready, as the worker
# does while Redis has the last. So a parcel goes in pieces: one, then two at a time, then the rest.
_PIECES, _SMALLEST_PIECE, _LARGEST_PIECE = 8, 100, 1250


class Parsers:
    """A parser for each input topic, under one config."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.comments = Parser(config.input)
        self.decisions = Parser(config.input, labelled=True)


class Contents:
    """The dead letters and the counts are complete once `comment_chunks` has run to its end."""

    def __init__(self, parcel: Parcel, parsers: Parsers) -> None:
        self.decisions: list[Comment] = []
        self.dead_letters: list[DeadLetter] = []
        self.comment_count = self.tombstones = 0
        self.parsing_seconds = 0.0
        self._parser = parsers.comments
        self._arrival = time.time()
        self._unparsed: dict[Any, Records] = {}
        self._parsed: list[tuple[Any, Records, list[Comment | Rejection]]] = []
        self._places: dict[int, tuple[Any, Records, int, Comment | Rejection]] = {}
        for partition, records in parcel.records.items():
            if partition.topic == parsers.config.kafka.decisions_topic:
                self.decisions += self._parse(partition, records, parsers.decisions)
            else:
                self._unparsed[partition] = records

    def comment_chunks(self) -> Iterator[list[Comment]]:
        """Call once. It parses as it goes, so that Redis need not wait for the whole parcel."""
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
