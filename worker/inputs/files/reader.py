"""Opening a data file, and reading it in chunks that any process can parse."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path

from worker.inputs.comment import Comment, Rejection
from worker.inputs.decoding import Record
from worker.inputs.files.columns import Columns
from worker.inputs.files.formats import Contents, Part, read_contents
from worker.inputs.files.options import ENCODING_HINT, BadRow, DataError, FileOptions
from worker.inputs.files.source import Source
from worker.inputs.records import RecordParser
from worker.inputs.shapes import FieldPaths
from worker.inputs.times import DateOrder, date_order_of


@dataclass(frozen=True)
class Chunk:
    first_row: int
    lines: list[int]
    records: Sequence[Record]


@dataclass(frozen=True)
class Layout:
    """All that it takes to parse a file's chunks."""

    file: str
    paths: FieldPaths
    date_order: DateOrder | None
    opened_at: float
    """The time of arrival of every row."""


@dataclass(frozen=True)
class DataFile:
    source: Source
    layout: Layout
    chunks: Iterator[Chunk]
    """Raises `DataError` where the rest of the file cannot be read."""
    no_labels: DataError
    """What to raise if labels are needed and none turns up."""


class ChunkParser:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.records = RecordParser(layout.paths, date_order=layout.date_order)

    def parse(self, chunk: Chunk) -> tuple[list[Comment], list[BadRow]]:
        times = repeat(self.layout.opened_at)
        results = self.records.parse_batch(chunk.records, times, chunk.first_row)
        comments = [result for result in results if isinstance(result, Comment)]
        if len(comments) == len(results):
            return comments, []
        numbered = zip(chunk.lines, results, strict=True)
        return comments, [self.bad_row(n, r) for n, r in numbered if isinstance(r, Rejection)]

    def bad_row(self, line: int, rejection: Rejection) -> BadRow:
        hint = f"; {ENCODING_HINT}" if rejection.reason == "invalid_utf8" else ""
        return BadRow(self.layout.file, line, rejection.detail + hint)


@contextmanager
def open_data(
    path: Path, options: FileOptions, *, need_text: bool = True, with_labels: bool = False
) -> Iterator[DataFile]:
    """Open a file, or standard input for `-`. Raises `DataError` if its columns are unclear."""
    with closing(Source(path, options.encoding)) as source:
        columns = Columns(source.name, options, with_labels=with_labels)
        contents = read_contents(source, columns, options.fields)
        if need_text and _lacks_text(contents):
            raise columns.missing("text", contents.names)
        finder = RecordParser(contents.paths)
        dates = (finder.values(record)["created_at"] for record in contents.sample)
        date_order = options.date_order or date_order_of(dates)
        layout = Layout(source.name, contents.paths, date_order, time.time())
        no_labels = columns.missing("label", contents.names)
        if column := contents.found.get("label"):
            no_labels = DataError(f"{source.name}: the column {column} holds no labels")
        yield DataFile(source, layout, _chunks(contents.parts), no_labels)


def read_comments(path: Path, options: FileOptions) -> Iterator[Comment | BadRow]:
    """Every comment of a file in order. Bad rows come ahead of the comments around them."""
    with open_data(path, options, with_labels=True) as file:
        parser = ChunkParser(file.layout)
        for chunk in file.chunks:
            comments, bad_rows = parser.parse(chunk)
            yield from bad_rows
            yield from comments


def _lacks_text(contents: Contents) -> bool:
    """A file may start with deletes or with a bad row, so a few records prove nothing."""
    found, names = contents.found, contents.names
    is_message = "id" in found and ("deleted" in found or len(names) == len(found) <= 2)
    return bool(names) and "text" not in found and not is_message


def _chunks(parts: Iterator[Part]) -> Iterator[Chunk]:
    row = 1
    for lines, records in parts:
        if records:
            yield Chunk(row, lines, records)
            row += len(records)
