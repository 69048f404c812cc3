"""Records to events. This is the one place that sees a record's key, headers and value."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, Self, cast

from worker.config import Config
from worker.config.input import InputConfig
from worker.inputs import debezium
from worker.inputs.events import (
    MAX_RECORD_BYTES,
    RECORD_TOO_LARGE,
    Comment,
    Decision,
    Forget,
    Record,
    RecordColumns,
    RejectedError,
    Rejection,
    Skipped,
)
from worker.inputs.fields import FieldReader, Layout, Result
from worker.inputs.formats import decoder_for
from worker.inputs.formats.json import as_object, decode_leniently, lookup
from worker.inputs.registry import SCHEMA_HEADER, has_prefix
from worker.inputs.values import read_flag, read_id

Value = Record | None
"""`None` is a tombstone."""
Keys = Sequence[bytes | None]
Headers = Sequence[Mapping[str, bytes]]

_NO_HEADERS: Mapping[str, bytes] = {}


class Parser:
    """Gives one result for each value, and never raises because a record is bad.

    `times` are what the comments' own times default to, in epoch seconds. `keys` are indexed only
    for deletes, and `headers` not at all for JSON. After `RegistryUnavailableError`, call again
    with the same records.
    """

    def __init__(self, source: Config | Layout) -> None:
        """A layout alone describes JSON, as files and requests hold it."""
        if isinstance(source, Layout):
            config, layout = InputConfig(), source
        else:
            config, layout = source.input, Layout.of(source.input, source.record_paths)
        self.dropped = Counter[str]()
        """How often each optional field could not be read. The caller may clear it."""
        self.reader = FieldReader(layout, self.dropped)
        flat = replace(Layout.of(InputConfig()), anonymous_authors=layout.anonymous_authors)
        self._flat_reader = FieldReader(flat, self.dropped)
        self._decoder = decoder_for(config)
        self._changes = debezium.ChangeReader()
        self._is_json = config.format == "json"

    @classmethod
    def flat(cls, config: Config) -> Self:
        """For JSON with Flagline's own names, whatever the topic holds. It skips no comment."""
        own_names = InputConfig(anonymous_authors=config.input.anonymous_authors)
        return cls(replace(Layout.of(own_names, config.record_paths), unchanged=None))

    def comments(
        self,
        values: Sequence[Value],
        times: Iterable[float],
        keys: Keys | None = None,
        headers: Headers | None = None,
        first_row: int | None = None,
    ) -> list[Result]:
        """With `first_row`, a comment without an id gets its row number."""
        times = list(islice(times, len(values)))
        if isinstance(values, RecordColumns) or self._are_bare(values):
            return self.reader.comments(cast(Sequence[Record], values), times, first_row)
        return self.reader.comments(self.rows(values, times, keys, headers), times, first_row)

    def rows(
        self,
        values: Sequence[Value],
        times: Sequence[float],
        keys: Keys | None = None,
        headers: Headers | None = None,
    ) -> list[Record]:
        """Each value decoded and out of its envelope. A delete without fields is a `Comment`."""
        rows: list[Record] = []
        has_envelope = self.reader.layout.envelope is not None
        for number, value in enumerate(values):
            try:
                if isinstance(value, bytes):
                    value = self._decode(value, self._headers_at(headers, number))
                deleted_row = None
                if has_envelope and isinstance(value, bytes | dict):
                    kind, row = self._changes.read(value)
                    if kind == "write":
                        value = row
                    elif kind == "other":
                        value = Skipped("not_a_row")
                    else:
                        value, deleted_row = None, row if kind == "delete" else None
                if value is None:
                    key = None if keys is None else keys[number]
                    value = self._delete(deleted_row, key, times[number])
            except RejectedError as error:
                value = error.rejection
            rows.append(value)
        return rows

    def decisions(
        self,
        values: Sequence[Value],
        times: Iterable[float],
        keys: Keys | None = None,
        headers: Headers | None = None,
    ) -> list[Decision | Forget | Skipped | Rejection]:
        """Plain JSON is read whatever the comments' format is, and no envelope is opened."""
        results: list[Decision | Forget | Skipped | Rejection] = []
        for number, (value, time) in enumerate(zip(values, times, strict=False)):
            try:
                if isinstance(value, bytes):
                    its_headers = self._headers_at(headers, number)
                    if has_prefix(value) or SCHEMA_HEADER in its_headers:
                        value = self._decode(value, its_headers)
                results.append(
                    Skipped("tombstone")
                    if value is None
                    else self._decision(as_object(value), time)
                )
            except RejectedError as error:
                results.append(error.rejection)
        return results

    def _are_bare(self, values: Sequence[Value]) -> bool:
        """Is it all JSON with nothing around it? This saves a call for each record."""
        if not self._is_json or self.reader.layout.envelope:
            return False
        return set(map(type, values)) == {bytes} and min(cast(Sequence[bytes], values)) >= b"\2"

    def _headers_at(self, headers: Headers | None, number: int) -> Mapping[str, bytes]:
        return _NO_HEADERS if headers is None or self._is_json else headers[number]

    def _decode(self, value: bytes, headers: Mapping[str, bytes]) -> bytes | dict[str, Any]:
        if len(value) > MAX_RECORD_BYTES:
            raise RejectedError("too_large", RECORD_TOO_LARGE)
        return self._decoder.decode(value, headers)

    def _delete(self, row: bytes | None, key: bytes | None, time: float) -> Comment | Skipped:
        """The delete of a row or, without one, of a tombstone's key."""
        id_ = None
        if row and row != b"null":
            id_ = self.reader.read(read_id, "id", as_object(row))
        id_ = id_ or (key and self._id_in(key))
        if id_:
            markup = self.reader.layout.markup
            return Comment(id_, "", created_at=time, deleted=True, tombstone=not row, markup=markup)
        if row:
            detail = f"the deleted row has no {self.reader.names['id']}; set REPLICA IDENTITY FULL"
            raise RejectedError("missing_field", detail)
        return Skipped("tombstone")

    def _id_in(self, key: bytes) -> str | None:
        """A key is the id itself, or a record that holds it under the name that the values use."""
        path = self.reader.layout.paths["id"]
        try:
            found: object
            if self._is_binary_number(key):
                found = int.from_bytes(key)
            elif has_prefix(key) or key.startswith((b"{", b'"')):
                found = self._decode(key, _NO_HEADERS) if has_prefix(key) else key
                found = decode_leniently(found) if isinstance(found, bytes) else found
            else:
                found = key.decode()
            if isinstance(found, dict) and debezium.is_wrapper(found):
                found = found["payload"]
            if isinstance(found, dict):
                found = found.get(path[-1]) if lookup(found, path) is None else lookup(found, path)
            return read_id("the key", found)
        except (RejectedError, UnicodeDecodeError, RecursionError):
            return None

    def _is_binary_number(self, key: bytes) -> bool:
        """As Java's IntegerSerializer and LongSerializer write one. No schema has the number 0."""
        is_long = len(key) == 8 and (self._is_json or not any(key[:5]))
        return has_prefix(key) and (len(key) == 4 or is_long)

    def _decision(self, record: dict[str, Any], time: float) -> Decision | Forget:
        mapped, flat = self.reader, self._flat_reader
        if read_flag("forget", record.get("forget")):
            author = flat.read(read_id, "author_id", record)
            if author := author or mapped.read(read_id, "author_id", record):
                return Forget(author)
            raise RejectedError("missing_field", "author_id is missing or empty")
        # Each field is read from where the comments keep it if it is there, else by its own name.
        paths, texts = mapped.layout.paths, mapped.layout.texts
        if lookup(record, paths["id"]) is not None:
            record = record | {
                field: value
                for field, path in paths.items()
                if (value := lookup(record, path)) is not None
            }
            if any(lookup(record, path) for path in texts):
                record["text"] = mapped.text(record)[0]
        return flat.decision(record, time)
