"""A piece of a data file that any process can parse, and what was wrong with it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import repeat
from typing import NamedTuple, cast

from worker.inputs.events import Comment, Record, Rejection, Skipped
from worker.inputs.fields import Layout
from worker.inputs.files.source import ENCODING_HINT
from worker.inputs.parser import Parser


@dataclass(frozen=True)
class Chunk:
    first_row: int
    lines: list[int]
    records: Sequence[Record]


@dataclass(frozen=True)
class FileLayout:
    """All that it takes to parse a file's chunks."""

    file: str
    records: Layout
    unit: str
    """What `Chunk.lines` counts: lines, rows, items or comments."""
    opened_at: float
    """The time of arrival of every row."""


class BadRow(NamedTuple):
    file: str
    line: int
    detail: str
    unit: str = "line"

    def __str__(self) -> str:
        return f"{self.file}, {self.unit} {self.line}: {self.detail}"


@dataclass
class Faults:
    """The rows that were not read, or not in full."""

    bad_rows: list[BadRow] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)
    """By reason."""
    dropped: Counter[str] = field(default_factory=Counter)
    """By the optional field that could not be read."""
    first_dropped: dict[str, BadRow] = field(default_factory=dict)

    def tally(self, later: "Faults") -> None:
        """Add the counts of a later chunk."""
        self.skipped += later.skipped
        self.dropped += later.dropped
        self.first_dropped = later.first_dropped | self.first_dropped

    def notes(self) -> list[str]:
        """A line for each kind of fault that cost no comment."""
        notes = [
            f"{self.first_dropped[name]}. That field was left out of {_rows(count)}."
            for name, count in self.dropped.items()
        ]
        return notes + [f"Skipped {_rows(count)}: {why}." for why, count in self.skipped.items()]


class ChunkParser:
    def __init__(self, layout: FileLayout) -> None:
        self.layout = layout
        self.parser = Parser(layout.records)

    def parse(self, chunk: Chunk) -> tuple[list[Comment], Faults]:
        times, faults = repeat(self.layout.opened_at), Faults()
        results = self.parser.comments(chunk.records, times, first_row=chunk.first_row)
        if set(map(type, results)) == {Comment} and not self.parser.dropped:
            return cast(list[Comment], results), faults
        for line, result in zip(chunk.lines, results, strict=True):
            if isinstance(result, Comment):
                self.count_dropped(line, result.dropped, faults)
            else:
                self.count_unread(line, result, faults)
        self.parser.dropped.clear()
        return [result for result in results if isinstance(result, Comment)], faults

    def count_dropped(self, line: int, fields: Sequence[str], faults: Faults) -> None:
        for name in fields:
            faults.dropped[name] += 1
            faults.first_dropped.setdefault(
                name, self._row(line, self.parser.reader.why_dropped[name])
            )

    def count_unread(self, line: int, outcome: Skipped | Rejection, faults: Faults) -> None:
        if isinstance(outcome, Skipped):
            faults.skipped[outcome.reason] += 1
        else:
            hint = f"; {ENCODING_HINT}" if outcome.reason == "invalid_utf8" else ""
            faults.bad_rows.append(self._row(line, outcome.detail + hint))

    def _row(self, line: int, detail: str) -> BadRow:
        return BadRow(self.layout.file, line, detail, self.layout.unit)


def _rows(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"
