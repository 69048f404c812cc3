"""Opening a data file: telling its format by its content, and finding its fields."""

import re
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from features.markup import Markup
from worker.inputs import debezium
from worker.inputs.events import MAX_RECORD_BYTES, Comment, RejectedError
from worker.inputs.fields import Layout
from worker.inputs.files.chunks import BadRow, Chunk, ChunkParser, FileLayout
from worker.inputs.files.columns import Columns, FileOptions, label_field, plain
from worker.inputs.files.csv import CsvRows, find_header
from worker.inputs.files.json import find_list, line_records, list_records, value_records
from worker.inputs.files.source import ENCODING_HINT, DataError, Part, Source
from worker.inputs.files.tables import (
    HEADER_WITHIN_LINES,
    CellReader,
    Rows,
    read_parquet,
    read_workbook,
)
from worker.inputs.formats.json import KeyPath, as_object, lookup
from worker.inputs.times import date_order_of
from worker.inputs.values import SURROGATE

_WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_XML = re.compile(rb"(\xef\xbb\xbf)?\s*<(\?xml|disqus|rss|!DOCTYPE)")
_FREE_JSON = re.compile(r'\s*(\[\s*[{\]]|\[[ \t]*\n|\{[ \t]*\n\s*("|$))')
_MAY_HOLD_A_LIST = re.compile(
    r"\s*\{(?![^\n\[]*\}[ \t]*\n)"
)  # unless its line is a whole flat object
_JSON_START = re.compile(r'\s*(\{|\[\s*["\[])')
_JSON_LINE = re.compile(r'^[ \t]*\{[ \t]*["}]', re.MULTILINE)
_NAMED_DEPTH = 4
_SAMPLE_FOR_ENVELOPE = 20


@dataclass(frozen=True)
class DataFile:
    source: Source
    layout: FileLayout
    chunks: Iterator[Chunk]
    """Raises `DataError` where the rest of the file cannot be read."""
    no_labels: DataError
    """What to raise if labels are needed and none turns up."""


class _Contents(NamedTuple):
    keys: Mapping[str, KeyPath]
    """Each column, or each dotted key of the first records, and its place in a record."""
    found: Mapping[str, str]
    """The name of each field that is among them."""
    sample: list[dict[str, Any]]
    parts: Iterator[Part]
    unit: str = "line"
    envelope: str | None = None
    markup: Markup | None = None


@contextmanager
def open_data(
    path: Path, options: FileOptions, *, need_text: bool = True, scores: Sequence[str] = ()
) -> Iterator[DataFile]:
    """Open a file, or standard input for `-`. Raises `DataError` if its columns are unclear.

    `scores` are those whose labels are wanted.
    """
    with closing(Source(path, options.encoding)) as source:
        columns = Columns(source.name, options, scores)
        contents = _read_contents(source, columns, options)
        names = list(contents.keys)
        if need_text and _lacks_text(contents):
            raise columns.missing("text", names)
        records = _layout(contents, columns, options, scores)
        layout = FileLayout(source.name, records, contents.unit, opened_at=time.time())
        no_labels = columns.missing("label", names)
        if column := contents.found.get("label"):
            no_labels = DataError(f"{source.name}: the column {column} holds no labels")
        yield DataFile(source, layout, _chunks(contents.parts), no_labels)


def read_comments(path: Path, options: FileOptions) -> Iterator[Comment | BadRow]:
    """Every comment of a file in order. Bad rows come ahead of the comments around them."""
    with open_data(path, options, scores=("toxic", "insult")) as file:
        parser = ChunkParser(file.layout)
        for chunk in file.chunks:
            comments, faults = parser.parse(chunk)
            yield from faults.bad_rows
            yield from comments


def _read_contents(source: Source, columns: Columns, options: FileOptions) -> _Contents:
    start = source.start()
    if start.startswith(_WORKBOOK):
        return _cell_contents(*read_workbook(source, columns), columns)._replace(unit="row")
    if start.startswith(b"PAR1"):
        names, read = read_parquet(source)
        found = columns.assign(names)
        parts = read(list({*found.values(), *columns.others(names).values()}))
        return _Contents({name: (name,) for name in names}, found, *_peek(parts), unit="row")
    if _XML.match(start):
        from worker.inputs.files.xml import xml_records

        contents = _json_contents(xml_records(source), columns, is_messages=False)
        return contents._replace(unit="comment", markup="html")
    return _text_contents(source, columns, options.config.input.envelope)


def _text_contents(source: Source, columns: Columns, envelope: str | None) -> _Contents:
    blocks = source.blocks()
    head = _read_head(blocks, source.name)
    blocks = chain([head], blocks)
    if _MAY_HOLD_A_LIST.match(head):
        path, blocks = find_list(blocks, columns)
        if path is not None:
            parts = list_records(blocks, path, source.name)
            return _json_contents(parts, columns, is_messages=False)._replace(unit="item")
    if _FREE_JSON.match(head):
        return _json_contents(value_records(blocks, source.name), columns, envelope)
    if _is_json_lines(head, columns):
        return _json_contents(line_records(blocks), columns, envelope)
    header = find_header(head, columns)
    if not any(columns.likeness(header.names)) and SURROGATE.search("".join(header.names)):
        raise DataError(f"{source.name} is not UTF-8 text; {ENCODING_HINT}")
    if head.strip() and not header.names:
        raise DataError(f"{source.name} has no header in its first {HEADER_WITHIN_LINES} lines")
    return _cell_contents(header.names, CsvRows(header).read(blocks), columns)


def _read_head(blocks: Iterator[str], name: str) -> str:
    """The start of the text, with at least one line in it."""
    head = ""
    for block in blocks:
        head = (head + block).lstrip("\ufeff")
        if "\n" in head.lstrip() or len(head) > MAX_RECORD_BYTES:
            break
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


def _cell_contents(header: list[str], rows: Iterator[Rows], columns: Columns) -> _Contents:
    found, others = columns.assign(header), list(columns.others(header).values())
    texts = list(columns.texts(header, found).values()) or [found[f] for f in found if f == "text"]
    parts = map(CellReader(header, found, others, texts).records, rows)
    return _Contents({name: (name,) for name in header}, found, *_peek(parts))


def _json_contents(
    parts: Iterator[Part],
    columns: Columns,
    envelope: str | None = None,
    *,
    is_messages: bool = True,
) -> _Contents:
    sample, parts = _peek(parts)
    if envelope or any(map(debezium.is_debezium, sample[:_SAMPLE_FOR_ENVELOPE])):
        envelope, sample = "debezium", debezium.rows_of(sample)
    keys = {".".join(path): path for record in sample for path in leaf_paths(record)}
    found = columns.assign(list(keys), is_json=is_messages)
    return _Contents(keys, found, sample, parts, envelope=envelope)


def leaf_paths(record: Mapping[str, Any], outer: KeyPath = ()) -> Iterator[KeyPath]:
    for key, value in record.items():
        if not isinstance(value, dict):
            yield (*outer, key)
        elif len(outer) < _NAMED_DEPTH:
            yield from leaf_paths(value, (*outer, key))


def _peek(parts: Iterator[Part]) -> tuple[list[dict[str, Any]], Iterator[Part]]:
    """The objects of the first part that has records, and all the parts still to be read."""
    sample = []
    for part in parts:
        if records := part[1]:
            for record in records:
                with suppress(RejectedError):
                    sample.append(as_object(record))
            return sample, chain([part], parts)
    return [], parts


def _layout(
    contents: _Contents, columns: Columns, options: FileOptions, scores: Sequence[str]
) -> Layout:
    """The config's layout, with the places that this file uses instead."""
    config, keys, names = options.config, contents.keys, list(contents.keys)
    usual = Layout.of(config.input, config.record_paths)
    found = {field: keys[name] for field, name in contents.found.items()}
    others = {tuple(path.split(".")): keys[name] for path, name in columns.others(names).items()}
    # A field that was not found is looked for in its usual place, unless another has taken it.
    paths = {label_field(score): (label_field(score),) for score in scores} | dict(usual.paths)
    paths = {
        f: (f"no {f}",) if path in found.values() else path for f, path in paths.items()
    } | found
    dates = (lookup(record, paths["created_at"]) for record in contents.sample)
    is_wordpress = plain(contents.found.get("text", "")) == "commentcontent"
    markup = "html" if is_wordpress and config.input.markup == "plain" else contents.markup
    return replace(
        usual,
        paths=paths,
        texts=tuple(others.get(p, p) for p in usual.texts)
        if columns.texts(names, contents.found)
        else (),
        kept={name: others.get(path, path) for name, path in usual.kept.items()},
        only={others[path]: wanted for path, wanted in usual.only.items() if path in others},
        envelope=contents.envelope,
        date_order=options.date_order or date_order_of(dates),
        markup=markup,
    )


def _lacks_text(contents: _Contents) -> bool:
    """A file may start with deletes or with a bad row, so a few records prove nothing."""
    found, names = contents.found, contents.keys
    is_message = "id" in found and ("deleted" in found or len(names) == len(found) <= 2)
    return bool(names) and "text" not in found and not is_message


def _chunks(parts: Iterator[Part]) -> Iterator[Chunk]:
    row = 1
    for lines, records in parts:
        if records:
            yield Chunk(row, lines, records)
            row += len(records)
