"""CSV and TSV: finding the header and the delimiter, and cutting the rest into rows."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import NamedTuple

import msgspec

from worker.inputs.events import MAX_RECORD_BYTES, RECORD_TOO_LARGE, Record, Rejection
from worker.inputs.files.columns import Columns
from worker.inputs.files.source import BLOCK_BYTES, whole_lines

HEADER_WITHIN_LINES = 50
_DELIMITERS = ",\t;|"
_NULLS = frozenset({"", "NULL", "null", "\\N", "NaN", "nan", "NA", "N/A", "#N/A", "None"})
_ID_FIELDS = ("id", "author_id", "thread_id", "community")
_WHOLE_WITH_POINT = re.compile(r"\d+\.0")  # how pandas writes a column of ids that has gaps
_ROUNDED = re.compile(r"\d[.,]\d+[Ee]\+\d+")  # how a spreadsheet writes a long one
_QUOTING = 'a cell with a delimiter, quote or line break needs "quotes", with "" for a quote'
_encode = msgspec.json.Encoder().encode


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
    """The rows under a header, as JSON records that hold the given columns."""

    def __init__(self, header: Header, names: Mapping[str, str]) -> None:
        self._header = header
        self._width = len(header.names)
        self._text = names.get("text")
        self._places = [(n, header.names.index(n)) for n in set(names.values()) - {self._text}]
        self._ids = {names[field] for field in _ID_FIELDS if field in names}
        self._needed = header.names.index(self._text) + 1 if self._text else 0
        csv.field_size_limit(MAX_RECORD_BYTES)

    def records(self, blocks: Iterable[str]) -> Iterator[tuple[list[int], list[Record]]]:
        lines = chain.from_iterable(block.split("\n") for block in whole_lines(blocks))
        feed = _Feed(islice(lines, self._header.line, None), self._header.line + 1)
        numbers: list[int] = []
        records: list[Record] = []
        size = 0
        for line, cells in self._rows(feed):
            if not isinstance(cells, Rejection) and not self._holds_data(cells):
                continue
            numbers.append(line)
            records.append(cells if isinstance(cells, Rejection) else self._record(cells))
            size += feed.size
            if size >= BLOCK_BYTES:
                yield numbers, records
                numbers, records, size = [], [], 0
        yield numbers, records

    def _rows(self, feed: "_Feed") -> Iterator[tuple[int, Sequence[str] | Rejection]]:
        header = self._header
        reader = csv.reader(
            feed, delimiter=header.delimiter, skipinitialspace=header.padded, strict=True
        )
        while True:
            line = feed.start_row()
            try:
                cells = next(reader)
            except StopIteration:
                return
            except csv.Error:
                yield line, self._recover(feed)
                continue
            if len(feed.row) > 1 and all(map(self._is_unquoted_tsv, feed.row)):
                yield from enumerate((text.split("\t") for text in feed.row), line)
            else:
                yield line, cells

    def _recover(self, feed: "_Feed") -> Sequence[str] | Rejection:
        """A row whose quotes do not pair up costs its own line, not those that it swallowed."""
        first = feed.row[0]
        if not feed.give_back():
            last = feed.number - 1
            return Rejection("invalid_row", f"unmatched quote, up to line {last}; {_QUOTING}")
        if len(first) >= MAX_RECORD_BYTES:
            return Rejection("too_large", RECORD_TOO_LARGE)
        if self._width == 1:
            return [first]
        if self._is_unquoted_tsv(first):
            return first.split("\t")
        return Rejection("invalid_row", f"unmatched quote; {_QUOTING}")

    def _is_unquoted_tsv(self, line: str) -> bool:
        """Databases write TSV with no quoting, so a quote in it is part of the text."""
        return self._header.delimiter == "\t" and line.count("\t") == self._width - 1

    def _holds_data(self, cells: Sequence[str]) -> bool:
        """Not an empty row, nor the header again, as where two exports were joined."""
        names = self._header.names
        if not any(map(str.strip, cells)):
            return False
        if self._width < 2 or cells[0].strip("\ufeff ") != names[0]:
            return True
        return [cell.strip("\ufeff ") for cell in cells] != names

    def _record(self, cells: Sequence[str]) -> Record:
        if len(cells) != self._width:
            if self._width == 1:
                cells = [self._header.delimiter.join(cells)]
            elif len(cells) < self._needed or any(map(str.strip, cells[self._width :])):
                counts = f"the row has {len(cells)} cells and the header {self._width}"
                return Rejection("invalid_row", f"{counts}; {_QUOTING}")
        record = {
            name: cell
            for name, place in self._places
            if place < len(cells) and (cell := cells[place].strip()) not in _NULLS
        }
        if self._text:
            record[self._text] = cells[self._needed - 1]
        for name in self._ids:
            if "." in (cell := record.get(name, "")) or "+" in cell:
                if _ROUNDED.fullmatch(cell):
                    return Rejection("invalid_value", f"{name} has lost digits; export it as text")
                if _WHOLE_WITH_POINT.fullmatch(cell):
                    record[name] = cell.removesuffix(".0")
        try:
            return _encode(record)  # as JSON it takes the parser's shortcut, and travels cheaply
        except UnicodeEncodeError:
            return Rejection("invalid_utf8", "the row is not valid UTF-8")


class _Feed:
    """Lines for the CSV reader, which remembers those of the current row and bounds its size."""

    def __init__(self, lines: Iterator[str], number: int) -> None:
        self._lines = lines
        self._given_back: deque[str] = deque()
        self._given_back_until = 0
        self.number = number
        self.row: list[str] = []
        self.size = 0

    def __iter__(self) -> "_Feed":
        return self

    def __next__(self) -> str:
        line = self._given_back.popleft() if self._given_back else next(self._lines)
        self.row.append(line)
        self.number += 1
        self.size += len(line) + 1
        if self.size > MAX_RECORD_BYTES:
            raise csv.Error
        return line + "\n"

    def start_row(self) -> int:
        self.row, self.size = [], 0
        return self.number

    def give_back(self) -> bool:
        """Have all but the row's first line read again. Once only, so that time stays linear."""
        rest = self.row[1:]
        resume = self.number - len(rest)
        if len(rest) > 1 and resume < self._given_back_until:
            return False
        self._given_back.extendleft(reversed(rest))
        self._given_back_until = max(self._given_back_until, self.number - 1)
        self.number = resume
        return True
