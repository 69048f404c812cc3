"""CSV and TSV: finding the header and the delimiter, and cutting the rest into rows."""

import csv
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from worker.inputs.events import MAX_RECORD_BYTES, RECORD_TOO_LARGE, Rejection
from worker.inputs.files.columns import Columns
from worker.inputs.files.source import whole_lines
from worker.inputs.files.tables import HEADER_WITHIN_LINES, QUOTING, Cells, Rows

_DELIMITERS = ",\t;|"


class Header(NamedTuple):
    line: int
    names: list[str]
    delimiter: str
    padded: bool
    """A space follows each delimiter."""


def find_header(head: str, columns: Columns) -> Header:
    """The line and delimiter that give the most known names. What is above it is a title."""
    lines = head.split("\n", HEADER_WITHIN_LINES)[:HEADER_WITHIN_LINES]
    candidates = [
        Header(number, names, delimiter, f"{delimiter} " in line and delimiter != "\t")
        for number, line in enumerate(lines, 1)
        for delimiter in _DELIMITERS
        if any(names := _header_names(line, delimiter)) and not line.startswith("sep=")
    ]
    if not candidates:
        return Header(1, [], ",", False)
    best = max(candidates, key=lambda header: columns.likeness(header.names))
    if any(columns.likeness(best.names)):
        return best
    return max(candidates[: len(_DELIMITERS)], key=lambda header: sum(map(bool, header.names)))


def _header_names(line: str, delimiter: str) -> list[str]:
    with suppress(csv.Error):
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        return [cell.strip() for cell in cells]
    return []


class CsvRows:
    """The rows under a header. One whose quotes do not pair up costs only itself."""

    def __init__(self, header: Header) -> None:
        self._header = header
        self._width = len(header.names)
        csv.field_size_limit(MAX_RECORD_BYTES)

    def read(self, blocks: Iterable[str]) -> Iterator[Rows]:
        feed = _Feed(whole_lines(blocks))
        while feed.number <= self._header.line and feed.fill():
            feed.skip_to(feed.number + 1)
        while feed.fill():
            numbers, rows = self._sound_rows(feed)
            block, reader = feed.blocks_read, self._reader(feed)
            while feed.lines and feed.blocks_read == block:
                for number, cells in self._doubtful_row(reader, feed):
                    numbers.append(number)
                    rows.append(cells)
            if self._width == 1:
                join = self._header.delimiter.join
                rows = [[join(cells)] if isinstance(cells, list) else cells for cells in rows]
            yield numbers, rows

    def _reader(self, lines: Iterable[str]) -> Any:
        delimiter, padded = self._header.delimiter, self._header.padded
        return csv.reader(lines, delimiter=delimiter, skipinitialspace=padded, strict=True)

    def _sound_rows(self, feed: "_Feed") -> Rows:
        """As many of the lines at hand as the library reads with no doubt."""
        starts, rows = [feed.number], []
        if max(map(len, feed.lines)) < MAX_RECORD_BYTES:
            reader, is_tsv = self._reader(feed.lines), self._header.delimiter == "\t"
            with suppress(csv.Error):
                for cells in reader:
                    end = feed.number + reader.line_num
                    if is_tsv and end > starts[-1] + 1:
                        break
                    starts.append(end)
                    rows.append(cells)
        feed.skip_to(starts.pop())
        return starts, rows

    def _doubtful_row(self, reader: Any, feed: "_Feed") -> Iterable[tuple[int, Cells]]:
        line = feed.start_row()
        try:
            cells = next(reader)
        except csv.Error:
            return [(line, self._recover(feed))]
        if len(feed.row) > 1 and all(map(self._is_unquoted_tsv, feed.row)):
            return enumerate((text[:-1].split("\t") for text in feed.row), line)
        return [(line, cells)]

    def _recover(self, feed: "_Feed") -> Cells:
        """A row whose quotes do not pair up costs its own line, not those that it swallowed."""
        first = feed.row[0][:-1]
        if not feed.give_back():
            last = feed.number - 1
            return Rejection("invalid_row", f"unmatched quote, up to line {last}; {QUOTING}")
        if len(first) >= MAX_RECORD_BYTES:
            return Rejection("too_large", RECORD_TOO_LARGE)
        if self._width == 1:
            return [first]
        if self._is_unquoted_tsv(first):
            return first.split("\t")
        return Rejection("invalid_row", f"unmatched quote; {QUOTING}")

    def _is_unquoted_tsv(self, line: str) -> bool:
        """Databases write TSV with no quoting, so a quote in it is part of the text."""
        return self._header.delimiter == "\t" and line.count("\t") == self._width - 1


class _Feed:
    """Lines for the CSV reader, which remembers those of the current row and bounds its size."""

    def __init__(self, blocks: Iterator[str]) -> None:
        self._blocks = blocks
        self._given_back_until = 0
        self.lines: deque[str] = deque()
        """Those that are at hand, from line `number` on."""
        self.number = 1
        self.blocks_read = 0
        self.row: list[str] = []
        self.size = 0

    def fill(self) -> bool:
        """Is there another line?"""
        if not self.lines and (block := next(self._blocks, None)) is not None:
            self.lines.extend([f"{line}\n" for line in block.split("\n")])
            self.blocks_read += 1
        return bool(self.lines)

    def skip_to(self, number: int) -> None:
        self.lines = deque(islice(self.lines, number - self.number, None))
        self.number = number

    def __iter__(self) -> "_Feed":
        return self

    def __next__(self) -> str:
        if not self.fill():
            raise StopIteration
        line = self.lines.popleft()
        self.row.append(line)
        self.number += 1
        self.size += len(line)
        if self.size > MAX_RECORD_BYTES:
            raise csv.Error
        return line

    def start_row(self) -> int:
        self.row, self.size = [], 0
        return self.number

    def give_back(self) -> bool:
        """Have all but the row's first line read again. Once only, so that time stays linear."""
        rest = self.row[1:]
        resume = self.number - len(rest)
        if len(rest) > 1 and resume < self._given_back_until:
            return False
        self.lines.extendleft(reversed(rest))
        self._given_back_until = max(self._given_back_until, self.number - 1)
        self.number = resume
        return True
