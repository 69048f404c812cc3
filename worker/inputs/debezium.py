"""Debezium's change events, whole or flattened, with or without Kafka Connect's schema wrapper."""

import json
from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple

import msgspec

from worker.inputs.events import RejectedError
from worker.inputs.formats.json import as_object

UNCHANGED = "__debezium_unavailable_value"
"""Sent in place of a long value that an update did not touch."""

_DELETED = "__deleted"
_NULL = b"null"
_WRITES = (b'"c"', b'"r"', b'"u"')  # create, read in a snapshot, update
_split = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class Change(NamedTuple):
    kind: Literal["write", "delete", "tombstone", "other"]
    row: bytes = _NULL
    """JSON. Of a deleted row, only the primary key can be trusted."""


class ChangeReader:
    def __init__(self) -> None:
        self._wrapper = b""
        """What came before the last payload: the same schema, often ten times the row's length."""

    def read(self, record: bytes | dict[str, Any]) -> Change:
        """Raises `RejectedError` if the record is not a JSON object."""
        row = record if isinstance(record, bytes) else json.dumps(record).encode()
        if self._wrapper and row.startswith(self._wrapper) and row.endswith(b"}"):
            payload = row[len(self._wrapper) : -1]
            try:
                return _change(payload, _members(payload))
            except RejectedError:
                pass  # reading all of it will tell
        if row.strip() == _NULL:  # how a dump of a topic shows a tombstone
            return Change("tombstone")
        if not is_wrapper(members := _members(row)):
            return _change(row, members)
        if (payload := bytes(members["payload"])) == _NULL:
            return Change("tombstone")
        if row.endswith(b'"payload":%b}' % payload):
            self._wrapper = row[: -len(payload) - 1]
        return _change(payload, _members(payload))


def _change(row: bytes, members: Mapping[str, Any]) -> Change:
    if not is_envelope(members):
        deleted = bytes(members.get(_DELETED, _NULL)) in (b'"true"', b"true")
        return Change("delete" if deleted else "write", row)
    operation = bytes(members["op"])
    if operation in _WRITES:
        return Change("write", bytes(members.get("after", _NULL)))
    if operation == b'"d"':
        return Change("delete", bytes(members.get("before", _NULL)))
    return Change("other")


def rows_of(records: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    """The rows that some decoded events hold, for finding out what their columns are."""
    read = ChangeReader().read
    rows = (json.loads(read(record).row) for record in records if _holds_object(record))
    return [
        {column: value for column, value in row.items() if column != _DELETED}
        for row in rows
        if isinstance(row, dict)
    ]


def _holds_object(record: dict[str, Any]) -> bool:
    return not is_wrapper(record) or isinstance(record["payload"], dict)


def is_wrapper(record: Mapping[str, object]) -> bool:
    return len(record) == 2 and "schema" in record and "payload" in record


def is_envelope(record: Mapping[str, object]) -> bool:
    return "op" in record and ("after" in record or "before" in record or "source" in record)


def is_debezium(record: Mapping[str, Any]) -> bool:
    """For guessing, so it is stricter than reading is."""
    if is_wrapper(record) and isinstance(record["schema"], dict):
        return "type" in record["schema"]
    return {"op", "source", "after"} <= record.keys() or _DELETED in record


def _members(record: bytes) -> Mapping[str, Any]:
    """Each member's JSON, undecoded."""
    try:
        return _split(record)
    except (ValueError, RecursionError, msgspec.DecodeError):
        return {key: json.dumps(value).encode() for key, value in as_object(record).items()}
