"""A whole batch of usual records to comments, a column at a time.

`FieldReader.comment` defines what a record means. This gives the same several times faster, and
leaves every record that is unusual in any way to that method.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import filterfalse, repeat
from operator import attrgetter, gt, sub
from types import NoneType
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from worker.inputs.events import (
    MAX_ID_CHARS,
    MAX_TEXT_CHARS,
    MAX_VERSION,
    Comment,
    Record,
    RecordColumns,
    RejectedError,
)
from worker.inputs.formats.json import SURELY_WITHIN_LIMITS, KeyPath, check_limits
from worker.inputs.times import epoch_seconds, plausible_time

_Id = Annotated[str, Meta(max_length=MAX_ID_CHARS)] | Annotated[int, Meta(ge=0, le=2**63 - 1)]
_USUAL: dict[str, Any] = {
    "id": _Id | None,
    "text": Annotated[str, Meta(max_length=MAX_TEXT_CHARS)] | None,
    "author_id": _Id | None,
    "thread_id": _Id | None,
    "community": _Id | None,
    "created_at": datetime | float | None,
    "version": Annotated[int, Meta(ge=0, le=MAX_VERSION)] | None,
    "deleted": bool | Literal[0] | None,
    "label": Annotated[int, Meta(ge=0, le=1)] | None,
}
FIELDS = tuple(_USUAL)

_UNUSUAL = (msgspec.DecodeError, msgspec.ValidationError, ValueError, RejectedError)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NAIVE_EPOCH = _EPOCH.replace(tzinfo=None)
_EMPTY = frozenset({""})

_Columns = dict[str, list[Any]]
"""The values of each field. An unusual record has `None` as its text."""


class Shortcut:
    def __init__(
        self, paths: Mapping[str, KeyPath], anonymous_authors: frozenset[str], unchanged: str | None
    ) -> None:
        """Raises `ValueError` if two fields share a key, or a key needs escaping."""
        self._paths = {field: paths[field] for field in FIELDS}
        self._anonymous, self._unchanged = anonymous_authors | _EMPTY, unchanged
        shape, attributes = _shape(self._paths)
        self._decode: Callable[[Any], Struct] = msgspec.json.Decoder(shape).decode
        self._blank = shape()
        self._getters = {field: attrgetter(name) for field, name in attributes.items()}

    def comments(
        self, records: Sequence[Record], default_times: list[float], first_row: int | None
    ) -> tuple[list[Comment], list[int]]:
        """A comment for each record, and the rows whose comments are not to be used."""
        columns = (
            self._of_table(records)
            if isinstance(records, RecordColumns)
            else self._of_json(records)
        )
        ids, texts, deleted = _names(columns["id"]), columns["text"], columns["deleted"]
        if first_row is not None and not all(ids):
            ids = [id_ or str(row) for row, id_ in enumerate(ids, first_row)]
        unusual = []
        if not (all(ids) and all(texts)) or any(deleted) or self._unchanged in texts:
            no_text = (None, self._unchanged)
            rows = enumerate(zip(ids, texts, deleted, strict=True))
            unusual = [row for row, (id_, text, gone) in rows if gone or not id_ or text in no_text]
        comments = map(
            Comment,
            ids,
            texts,
            _names(columns["author_id"], self._anonymous),
            _names(columns["thread_id"]),
            _names(columns["community"]),
            _times(columns["created_at"], default_times),
            columns["version"],
            repeat(False),
            columns["label"],
        )
        return list(comments), unusual

    def _of_json(self, records: Sequence[Any]) -> _Columns:
        try:
            for record in filterfalse(bytes.isascii, records):
                record.decode()  # the decoder does not check the fields that it skips
            for long in [record for record in records if len(record) > SURELY_WITHIN_LIMITS]:
                check_limits(long)
            shapes = list(map(self._decode, records))
        except (TypeError, *_UNUSUAL):
            shapes = list(map(self._decode_if_usual, records))
        return {field: list(map(get, shapes)) for field, get in self._getters.items()}

    def _decode_if_usual(self, record: Record) -> Struct:
        if not isinstance(record, bytes):
            return self._blank
        try:
            if len(record) > SURELY_WITHIN_LIMITS:
                check_limits(record)
            record.decode()
            return self._decode(record)
        except _UNUSUAL:
            return self._blank

    def _of_table(self, table: RecordColumns) -> _Columns:
        columns, unusual = {}, set(table.rejections)
        for field, (name, *inner) in self._paths.items():
            cells = (
                [None] * len(table) if inner or name not in table.columns else table.columns[name]
            )
            kind = _USUAL[field]
            try:
                columns[field] = msgspec.convert(cells, list[kind])  # type: ignore[valid-type]
            except _UNUSUAL:
                columns[field] = values = [None] * len(table)
                for row, cell in enumerate(cells):
                    with suppress(*_UNUSUAL):
                        values[row] = msgspec.convert(cell, kind)
                        continue
                    unusual.add(row)
        for row in unusual:
            columns["text"][row] = None
        return columns


def _names(values: list[Any], nobody: frozenset[str] = _EMPTY) -> list[Any]:
    """Ids as strings, with `None` for those that name nobody."""
    if int in set(map(type, values)):
        values = [None if value is None else f"{value}" for value in values]
    if nobody.isdisjoint(values):
        return values
    return [None if value in nobody else value for value in values]


def _times(values: list[Any], defaults: list[float]) -> list[float]:
    kinds, times = set(map(type, values)), None
    if kinds <= {NoneType}:
        return defaults
    if kinds == {datetime}:
        epoch = _EPOCH if values[0].tzinfo else _NAIVE_EPOCH
        with suppress(TypeError):  # some have a zone and some do not
            times = list(map(timedelta.total_seconds, map(sub, values, repeat(epoch))))
    elif kinds == {float}:
        times = list(map(epoch_seconds, values))
    if times is None or min(times) <= 0 or any(map(gt, times, defaults)):
        return list(map(plausible_time, times or map(_seconds, values), defaults))
    return times


def _seconds(value: datetime | float | None) -> float | None:
    if isinstance(value, datetime):
        return (value - (_EPOCH if value.tzinfo else _NAIVE_EPOCH)).total_seconds()
    return value and epoch_seconds(value)


def _shape(paths: Mapping[str, KeyPath]) -> tuple[type[Struct], dict[str, str]]:
    """A struct that nests as the paths do, and the dotted attribute of each field in it."""
    members: list[tuple[str, Any, Any]] = []
    keys: dict[str, str] = {}
    attributes: dict[str, str] = {}
    nested: defaultdict[str, dict[str, KeyPath]] = defaultdict(dict)
    for field, path in paths.items():
        if len(path) > 1:
            nested[path[0]][field] = path[1:]
        else:
            members.append((field, _USUAL[field], None))
            keys[field], attributes[field] = path[0], field
    for number, (key, inner_paths) in enumerate(nested.items()):
        name = f"object{number}"
        inner, inner_attributes = _shape(inner_paths)
        members.append((name, inner, msgspec.field(default_factory=inner)))
        keys[name] = key
        attributes |= {field: f"{name}.{rest}" for field, rest in inner_attributes.items()}
    return msgspec.defstruct("Shape", members, rename=keys, gc=False), attributes
