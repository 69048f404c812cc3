"""Tables: the cells of CSV files and workbooks, and the columns of Parquet files."""

import re
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain, count, islice
from typing import Any

import msgspec

from features.errors import needs_extra
from worker.inputs.events import RecordColumns, Rejection
from worker.inputs.files.columns import Columns
from worker.inputs.files.source import MAX_IN_MEMORY_BYTES, DataError, Part, Source
from worker.inputs.values import SURROGATE

HEADER_WITHIN_LINES = 50
QUOTING = 'a cell with a delimiter, quote or line break needs "quotes", with "" for a quote'

Cells = list[str] | Rejection
Rows = tuple[list[int], list[Cells]]
"""Some rows, after their numbers."""

_BATCH_ROWS = 1024
_NULLS: dict[str, Any] = dict.fromkeys(
    ("", "NULL", "null", "\\N", "NaN", "nan", "NA", "N/A", "#N/A", "None")
)
_TYPED = {str(number): number for number in range(100)} | dict.fromkeys(
    ("false", "False", "FALSE", "f"), False
)
_ID_FIELDS = ("id", "author_id", "thread_id", "community")
_UNIX_TIMES = re.compile(r"(?:[1-9][0-9]{9}(?:[0-9]{3}){0,3}\n)+")
_WHOLE_WITH_POINT = re.compile(r"\d+\.0")  # how pandas writes a column of ids that has gaps
_ROUNDED = re.compile(r"\d(?:[.,]\d+)?[Ee]\+\d+")  # how a spreadsheet writes a long one


class CellReader:
    """Turns rows of text into records that hold the wanted columns."""

    def __init__(
        self,
        header: list[str],
        found: Mapping[str, str],
        others: Sequence[str],
        texts: Sequence[str],
    ) -> None:
        self._header = header
        self._places = {name: header.index(name) for name in (*found.values(), *others)}
        self._texts = set(texts)
        self._needed = max((self._places[name] + 1 for name in texts), default=0)
        self._ids = {found[field] for field in _ID_FIELDS if field in found}
        # These may become numbers, to take the shortcut, unless their spelling is needed too.
        spelled = {*others, *self._ids}
        self._small = {found.get("version"), found.get("deleted")} - spelled
        self._times = {found.get("created_at")} - spelled

    def records(self, rows: Rows) -> Part:
        numbers, cells, rejections = self._evened(*rows)
        columns = {
            name: self._column(name, [row[place] for row in cells], rejections)
            for name, place in self._places.items()
        }
        return numbers, RecordColumns(columns, len(cells), rejections)

    def _evened(
        self, numbers: list[int], rows: list[Any]
    ) -> tuple[list[int], list[list[str]], dict[int, Rejection]]:
        """The rows that hold data, each as wide as the header. A rejected one is left blank."""
        width = len(self._header)
        if set(map(type, rows)) == {list} and set(map(len, rows)) == {width} and width:
            firsts = {row[0].strip().lstrip("\ufeff") for row in rows}
            if firsts.isdisjoint(("", self._header[0])):
                return numbers, rows, {}
        kept_numbers: list[int] = []
        kept, rejections = [], {}
        for number, row in zip(numbers, rows, strict=True):
            if isinstance(row, list):
                if not self._holds_data(row):
                    continue
                if len(row) < self._needed or any(map(str.strip, row[width:])):
                    counts = f"the row has {len(row)} cells and the header {width}"
                    row = Rejection("invalid_row", f"{counts}; {QUOTING}")
            if isinstance(row, Rejection):
                rejections[len(kept_numbers)], row = row, []
            kept_numbers.append(number)
            kept.append(row + [""] * (width - len(row)))
        return kept_numbers, kept, rejections

    def _holds_data(self, cells: Sequence[str]) -> bool:
        """Not an empty row, nor the header again, as where two exports were joined."""
        if not any(map(str.strip, cells)):
            return False
        return len(self._header) < 2 or [cell.strip("\ufeff ") for cell in cells] != self._header

    def _column(self, name: str, cells: list[str], rejections: dict[int, Rejection]) -> list[Any]:
        if name not in self._texts:
            cells = list(map(str.strip, cells))
        joined = "\n".join([*cells, ""])
        try:
            joined.encode()
        except UnicodeEncodeError:
            damaged = (row for row, cell in enumerate(cells) if SURROGATE.search(cell))
            rejections |= dict.fromkeys(
                damaged, Rejection("invalid_utf8", "the row is not valid UTF-8")
            )
        if name in self._texts:
            return cells
        if (
            name in self._times
            and _UNIX_TIMES.fullmatch(joined)
            and joined.count("\n") == len(cells)
        ):
            return list(map(int, cells))
        if name in self._ids and ("." in joined or "+" in joined):
            for row, cell in enumerate(cells):
                if _ROUNDED.fullmatch(cell):
                    detail = f"{name} has lost digits; export it as text"
                    rejections[row] = Rejection("invalid_value", detail)
                elif _WHOLE_WITH_POINT.fullmatch(cell):
                    cells[row] = cell.removesuffix(".0")
        meanings = _NULLS | _TYPED if name in self._small else _NULLS
        return list(map(meanings.get, cells, cells))


def read_workbook(source: Source, columns: Columns) -> tuple[list[str], Iterator[Rows]]:
    """The header and the rows of the first visible sheet that has a text column."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    file, sheets = source.seekable(), []
    try:
        if zipfile.is_zipfile(file):
            unpacked = sum(member.file_size for member in zipfile.ZipFile(file).infolist())
            if unpacked > MAX_IN_MEMORY_BYTES:
                raise DataError(f"{source.name} unpacks to over 1 GiB; export it as CSV")
        file.seek(0)
        workbook = CalamineWorkbook.from_filelike(file)
        for sheet in workbook.sheets_metadata:
            if sheet.visible == SheetVisibleEnum.Visible:
                sheets.append(
                    _sheet(workbook.get_sheet_by_name(sheet.name, load_merged_cells=False), columns)
                )
                if columns.likeness(sheets[-1][0])[1]:
                    return sheets[-1]
    except (CalamineError, zipfile.BadZipFile, OSError):
        raise DataError(
            f"{source.name} is a damaged or protected workbook, one with a stray cell far from the "
            "rest, or an archive to unpack first"
        ) from None
    return max(sheets, key=lambda sheet: columns.likeness(sheet[0]), default=([], iter(())))


def _sheet(sheet: Any, columns: Columns) -> tuple[list[str], Iterator[Rows]]:
    if not sheet.height:
        return [], iter(())
    rows = enumerate(([_as_text(cell) for cell in row] for row in sheet.iter_rows()), 1)
    first = list(islice(filter(lambda row: any(row[1]), rows), HEADER_WITHIN_LINES))
    line, header = max(first, key=lambda row: columns.likeness(row[1]), default=(0, []))
    below = chain((row for row in first if row[0] > line), rows)
    batches = iter(lambda: list(islice(below, _BATCH_ROWS)), [])
    names = [name.strip() for name in header]
    return names, (([row[0] for row in batch], [row[1] for row in batch]) for batch in batches)


def _as_text(cell: object) -> str:
    """A spreadsheet keeps 15 digits, so a longer number comes out as one that was rounded."""
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell).replace("\r\n", "\n")


def read_parquet(source: Source) -> tuple[list[str], Callable[[Sequence[str]], Iterator[Part]]]:
    """The columns' dotted names, and a function that reads some of them."""
    with needs_extra("parquet", "Reading Parquet"):
        import pyarrow as pa
        from pyarrow import parquet

    def flat(table: Any) -> Any:
        while any(map(pa.types.is_struct, table.schema.types)):
            table = table.flatten()
        return table

    def values(column: Any) -> list[Any]:
        kind = column.type
        if pa.types.is_temporal(kind) or pa.types.is_binary(kind) or pa.types.is_large_binary(kind):
            column = column.cast(pa.large_string())
        cells: list[Any] = column.to_pylist()
        if pa.types.is_floating(kind):
            return [None if cell != cell else cell for cell in cells]  # pandas writes NaN for none
        if (
            pa.types.is_nested(kind)
            or pa.types.is_decimal(kind)
            or isinstance(kind, pa.BaseExtensionType)
        ):
            cells = msgspec.to_builtins(cells, enc_hook=str)
        return cells

    def read(names: Sequence[str]) -> Iterator[Part]:
        numbers = count(1)
        try:
            for batch in file.iter_batches(_BATCH_ROWS, columns=list(names), use_threads=False):
                table = flat(pa.Table.from_batches([batch]))
                records = RecordColumns(
                    {name: values(table[name]) for name in names}, len(table), {}
                )
                yield list(islice(numbers, len(records))), records
        except (pa.ArrowException, OSError, KeyError, ValueError):
            raise damaged from None

    damaged = DataError(f"{source.name} is a damaged or incomplete Parquet file")
    try:
        file = parquet.ParquetFile(source.seekable())
        return flat(file.schema_arrow.empty_table()).column_names, read
    except (pa.ArrowException, OSError):
        raise damaged from None
