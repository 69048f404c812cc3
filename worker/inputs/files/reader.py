"""Opening a data file: telling its format by its content, and reading it in chunks."""

import re
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from itertools import chain, repeat
from pathlib import Path
from typing import Any, NamedTuple

from worker.inputs.events import MAX_RECORD_BYTES, Comment, Record, RejectedError, Rejection
from worker.inputs.fields import FieldPaths, FieldReader
from worker.inputs.files.columns import ALL_FIELDS, Columns, FileOptions
from worker.inputs.files.csv import HEADER_WITHIN_LINES, CsvRows, find_header
from worker.inputs.files.json import line_records, value_records
from worker.inputs.files.source import ENCODING_HINT, DataError, Source
from worker.inputs.formats.json import as_object
from worker.inputs.times import DateOrder, date_order_of
from worker.inputs.values import SURROGATE

_FREE_JSON = re.compile(r'\s*(\[\s*[{\]]|\[[ \t]*\n|\{[ \t]*\n\s*("|$))')
_JSON_START = re.compile(r'\s*(\{|\[\s*["\[])')
_JSON_LINE = re.compile(r'^[ \t]*\{[ \t]*["}]', re.MULTILINE)
_NAMED_DEPTH = 4

Part = tuple[list[int], Sequence[Record]]
"""Some records, after the lines that they start on."""


class Contents(NamedTuple):
    names: list[str]
    """The header, or the dotted keys of the first records."""
    found: Mapping[str, str]
    """The name of each field that is among them."""
    paths: FieldPaths
    sample: list[Mapping[str, Any]]
    parts: Iterator[Part]


class BadRow(NamedTuple):
    file: str
    line: int
    detail: str

    def __str__(self) -> str:
        return f"{self.file}, line {self.line}: {self.detail}"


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
        self.records = FieldReader(layout.paths, date_order=layout.date_order)

    def parse(self, chunk: Chunk) -> tuple[list[Comment], list[BadRow]]:
        times = repeat(self.layout.opened_at)
        results = self.records.comments(chunk.records, times, chunk.first_row)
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
        contents = _read_contents(source, columns, options.fields)
        if need_text and _lacks_text(contents):
            raise columns.missing("text", contents.names)
        finder = FieldReader(contents.paths)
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


def _read_contents(source: Source, columns: Columns, mapped: Mapping[str, str]) -> Contents:
    """`mapped` says where a JSON field is that the first records do not have."""
    blocks = source.blocks()
    head = _read_head(blocks, source.name)
    blocks = chain([head], blocks)
    if _FREE_JSON.match(head):
        return _json_contents(value_records(blocks, source.name), columns, mapped)
    if _is_json_lines(head, columns):
        return _json_contents(line_records(blocks), columns, mapped)
    header = find_header(head, columns)
    if not any(columns.likeness(header.names)) and SURROGATE.search("".join(header.names)):
        raise DataError(f"{source.name} is not UTF-8 text; {ENCODING_HINT}")
    if head.strip() and not header.names:
        raise DataError(f"{source.name} has no header in its first {HEADER_WITHIN_LINES} lines")
    found = columns.assign(header.names, is_json=False)
    paths = _all_paths({field: (name,) for field, name in found.items()}, {})
    return Contents(header.names, found, paths, *_peek(CsvRows(header, found).records(blocks)))


def _read_head(blocks: Iterator[str], name: str) -> str:
    """The start of the text, with at least one line in it."""
    head = ""
    for block in blocks:
        head = (head + block).lstrip("\ufeff")
        if "\n" in head.lstrip() or len(head) > MAX_RECORD_BYTES:
            break
    if head.startswith(("PK\x03\x04", "PAR1", "\udcd0\udccf")):
        raise DataError(f"{name} is a workbook, archive or Parquet file; export it as CSV")
    if head.count("\0", 0, 20) > 3:
        raise DataError(f"{name} is not UTF-8 text; {ENCODING_HINT}")
    return head


def _is_json_lines(head: str, columns: Columns) -> bool:
    """Its first lines may be broken, and a table's cell may hold JSON."""
    if first_object := _JSON_LINE.search(head):
        above = head[: first_object.start()]
        if not any(columns.likeness(find_header(above, columns).names)):
            return True
    return bool(_JSON_START.match(head))


def _json_contents(parts: Iterator[Part], columns: Columns, mapped: Mapping[str, str]) -> Contents:
    sample, parts = _peek(parts)
    leaves = {path: None for record in sample for path in _leaf_paths(record, ())}
    named = {".".join(path): path for path in leaves}
    found = columns.assign(list(named), is_json=True)
    if len(sample) == 1 and "id" not in found:
        _refuse_a_wrapper(sample[0], found.get("text"), columns.file)
    paths = _all_paths({field: named[name] for field, name in found.items()}, mapped)
    return Contents(list(named), found, paths, sample, parts)


def _refuse_a_wrapper(record: Mapping[str, Any], text_key: str | None, file: str) -> None:
    """An API's reply often holds the comments in a list inside one object."""
    for key, value in record.items():
        holds_objects = isinstance(value, list) and any(isinstance(item, dict) for item in value)
        if holds_objects and text_key in (None, key):
            raise DataError(f"{file} has its records in a list under {key}; save that list alone")


def _all_paths(found: FieldPaths, mapped: Mapping[str, str]) -> FieldPaths:
    """A field that was not found is looked for in its usual place, unless another has taken it."""
    usual = {field: tuple(mapped.get(field, field).split(".")) for field in ALL_FIELDS}
    taken = set(found.values())
    return {
        field: found.get(field) or ((f"no {field}",) if path in taken else path)
        for field, path in usual.items()
    }


def _leaf_paths(record: Mapping[str, Any], outer: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    for key, value in record.items():
        if not isinstance(value, dict):
            yield (*outer, key)
        elif len(outer) < _NAMED_DEPTH:
            yield from _leaf_paths(value, (*outer, key))


def _peek(parts: Iterator[Part]) -> tuple[list[Mapping[str, Any]], Iterator[Part]]:
    """The objects of the first part that has records, and all the parts still to be read."""
    sample = []
    for part in parts:
        if records := part[1]:
            for record in records:
                with suppress(RejectedError):
                    sample.append(as_object(record))
            return sample, chain([part], parts)
    return [], parts
