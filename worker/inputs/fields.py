"""A record's fields to a comment: the one definition of a valid comment."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime
from itertools import count, repeat
from operator import attrgetter
from typing import Annotated, Any

import msgspec
from msgspec import DecodeError, Meta, Struct

from worker.inputs.events import (
    MAX_ID_CHARS,
    MAX_SECONDS_AHEAD,
    MAX_TEXT_CHARS,
    MAX_VERSION,
    Comment,
    Record,
    RejectedError,
    Rejection,
    Skipped,
)
from worker.inputs.formats.json import SURELY_WITHIN_LIMITS, as_object, check_limits
from worker.inputs.times import DateOrder, epoch_seconds, read_time
from worker.inputs.values import read_flag, read_id, read_label, read_text, read_version

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NAIVE_EPOCH = _EPOCH.replace(tzinfo=None)

FieldPaths = Mapping[str, tuple[str, ...]]
"""For each field, the keys that lead to it in a record."""

_Id = Annotated[str, Meta(max_length=MAX_ID_CHARS)] | Annotated[int, Meta(ge=0, le=2**63 - 1)]


class Usual(Struct, gc=False):
    id: _Id = ""
    text: Annotated[str, Meta(max_length=MAX_TEXT_CHARS)] | None = None
    author_id: _Id | None = None
    thread_id: _Id | None = None
    community: _Id | None = None
    created_at: datetime | float | None = None
    version: Annotated[int, Meta(ge=0, le=MAX_VERSION)] = 1
    deleted: bool = False
    label: Annotated[int, Meta(ge=0, le=1)] | None = None


FIELDS = Usual.__struct_fields__
_LEAVES = {field.name: (field.type, field.default) for field in msgspec.structs.fields(Usual)}


class FieldReader:
    """Never raises for bad input: a record that is not a comment gives a `Rejection`."""

    def __init__(
        self, paths: FieldPaths, *, labelled: bool = False, date_order: DateOrder | None = None
    ) -> None:
        """With `labelled`, a record needs a label. Without, one that makes no sense is ignored."""
        self.names = {field: ".".join(path) for field, path in paths.items()}
        """What the records call each field."""
        self._outer_keys = [path[0] for path in paths.values()]
        self._inner_keys = [(field, key) for field, path in paths.items() for key in path[1:]]
        self._labelled = labelled
        self._date_order = date_order
        self._decode_usual = None if labelled else _usual_decoder(paths)

    def comments(
        self, values: Iterable[Record], default_times: Iterable[float], first_row: int | None = None
    ) -> list[Comment | Skipped | Rejection]:
        """A result for each value. With `first_row`, one without an id gets its row number.

        This loop is a shortcut for records of the usual shape, written out for speed.
        `convert` is the definition, and takes every other record.
        """
        decode = self._decode_usual
        rows: Iterable[int | None] = repeat(None) if first_row is None else count(first_row)
        results: list[Comment | Skipped | Rejection] = []
        for value, default_time, row in zip(values, default_times, rows, strict=False):
            usual = None
            if decode and type(value) is bytes:
                try:
                    if len(value) > SURELY_WITHIN_LIMITS:
                        check_limits(value)
                    if not value.isascii():
                        value.decode()  # the decoder does not check the fields that it skips
                    usual = decode(value)
                except (DecodeError, ValueError, RejectedError):
                    pass
            if (
                usual is None
                or (id_ := row if usual.id == "" else usual.id) is None
                or usual.text is None
                or usual.deleted
            ):
                results.append(self.convert(value, default_time, row))
                continue
            author, thread, community = usual.author_id, usual.thread_id, usual.community
            when = usual.created_at
            if when is None:
                time = default_time
            else:
                if isinstance(when, datetime):
                    time = (when - (_EPOCH if when.tzinfo else _NAIVE_EPOCH)).total_seconds()
                else:
                    time = epoch_seconds(when)
                if not 0.0 <= time <= default_time:
                    time = plausible_time(time, default_time)
            results.append(
                Comment(
                    f"{id_}",
                    usual.text,
                    None if author is None else f"{author}" or None,
                    None if thread is None else f"{thread}" or None,
                    None if community is None else f"{community}" or None,
                    time,
                    usual.version,
                    False,
                    usual.label,
                )
            )
        return results

    def convert(
        self, record: Record, default_time: float, row: int | None = None
    ) -> Comment | Skipped | Rejection:
        if isinstance(record, Skipped):
            return record
        try:
            return self._comment(as_object(record), default_time, row)
        except RejectedError as error:
            return error.rejection

    def values(self, record: Mapping[str, Any]) -> dict[str, Any]:
        """Each field's value in a record, or `None`."""
        values = dict(zip(self.names, map(record.get, self._outer_keys), strict=False))
        for field, key in self._inner_keys:
            outer = values[field]
            values[field] = outer.get(key) if isinstance(outer, dict) else None
        return values

    def _comment(self, record: Mapping[str, Any], default_time: float, row: int | None) -> Comment:
        names, values = self.names, self.values(record)
        id_ = read_id(names["id"], values["id"])
        if id_ is None and row is None:
            raise RejectedError("missing_field", f"{names['id']} is missing or empty")
        deleted = read_flag(names["deleted"], values["deleted"])
        time = read_time(names["created_at"], values["created_at"], self._date_order)
        return Comment(
            id_ or str(row),
            "" if deleted else read_text(names["text"], values["text"]),
            read_id(names["author_id"], values["author_id"]),
            read_id(names["thread_id"], values["thread_id"]),
            read_id(names["community"], values["community"]),
            default_time if time is None else plausible_time(time, default_time),
            read_version(names["version"], values["version"]),
            deleted,
            self._decision(names["label"], values["label"]),
        )

    def _decision(self, name: str, value: object) -> int | None:
        try:
            label = read_label(name, value)
        except RejectedError:
            if self._labelled:
                raise
            return None
        if label is None and self._labelled:
            raise RejectedError("missing_field", f"{name} is missing")
        return None if label is None else int(label >= 0.5)


def plausible_time(time: float, default_time: float) -> float:
    """One absurd timestamp must not be able to move a window of history."""
    return float(min(max(time, 0), default_time + MAX_SECONDS_AHEAD))


def _usual_decoder(paths: FieldPaths) -> Callable[[bytes], Usual] | None:
    """A decoder that raises `ValueError` for any other record. `None` if the paths defeat it."""
    paths = {field: paths[field] for field in FIELDS}
    try:
        shape, attributes = _shape(paths)
    except ValueError:  # two fields under one key, or a key that needs escaping
        return None
    decode: Callable[[bytes], Any] = msgspec.json.Decoder(shape).decode
    if all(len(path) == 1 for path in paths.values()):
        return decode
    pick = attrgetter(*(attributes[field] for field in FIELDS))
    return lambda record: Usual(*pick(decode(record)))


def _shape(paths: FieldPaths) -> tuple[type[Struct], dict[str, str]]:
    """A struct that nests as the paths do, and the dotted attribute of each field in it."""
    members: list[tuple[str, Any, Any]] = []
    keys: dict[str, str] = {}
    attributes: dict[str, str] = {}
    nested: defaultdict[str, dict[str, tuple[str, ...]]] = defaultdict(dict)
    for field, path in paths.items():
        if len(path) > 1:
            nested[path[0]][field] = path[1:]
        else:
            members.append((field, *_LEAVES[field]))
            keys[field], attributes[field] = path[0], field
    for number, (key, inner_paths) in enumerate(nested.items()):
        name = f"object{number}"
        inner, inner_attributes = _shape(inner_paths)
        members.append((name, inner, msgspec.field(default_factory=inner)))
        keys[name] = key
        attributes |= {field: f"{name}.{rest}" for field, rest in inner_attributes.items()}
    return msgspec.defstruct("Shape", members, rename=keys, gc=False), attributes
