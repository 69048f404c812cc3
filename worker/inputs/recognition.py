"""Guessing, from a topic's records, the `[input]` section that reads them."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from worker.config import Config
from worker.inputs import debezium
from worker.inputs.events import RejectedError
from worker.inputs.files.columns import Columns, FileOptions, plain
from worker.inputs.files.reader import leaf_paths
from worker.inputs.files.source import DataError
from worker.inputs.formats import decoder_for
from worker.inputs.formats.json import as_object, lookup
from worker.inputs.registry import Registry, split_prefix

_TITLES = ("title", "subject")
_DELETED = ("deletedat", "isdeleted", "deletedon")
_KINDS = ("type", "kind", "event", "eventtype")
_NAMES = {"json": "JSON", "avro": "Avro", "protobuf": "Protobuf"}
_FIRST_PROTOBUF_FIELD = (b"\x08", b"\x0a")  # field 1, as a number or as a string

_Sample = list[tuple[bytes, Mapping[str, bytes]]]


class Recognised(NamedTuple):
    description: str
    """Such as "Debezium change events in Avro"."""
    toml: str


def recognise(
    values: Sequence[bytes | None],
    config: Config,
    headers: Sequence[Mapping[str, bytes]] | None = None,
) -> Recognised | None:
    """`None` if the records have no known shape.

    If the config names a schema registry it is asked, which can raise `FlaglineError`.
    """
    sample = [
        (value, {} if headers is None else headers[row])
        for row, value in enumerate(values)
        if value
    ]
    framed = list(_framed(sample))
    format_ = _format(framed, config) if 2 * len(framed) > len(sample) else "json"
    description = _NAMES[format_]
    tables: dict[str, dict[str, Any]] = {"input": {} if format_ == "json" else {"format": format_}}
    if format_ != "json" and not config.input.schema_registry.url:
        tables["input.schema_registry"] = {"url": "https://YOUR-SCHEMA-REGISTRY"}
        description = f"probably {description}; name the schema registry and check again"
        return Recognised(description, _toml(tables))
    records = list(_objects(sample, format_, config))
    if any(map(debezium.is_debezium, records)):
        tables["input"]["envelope"] = "debezium"
        description, records = f"Debezium change events in {description}", debezium.rows_of(records)
    if not (fields := _fields(records)) and not tables["input"]:
        return None
    if only := _filter(records, fields.get("text")):
        tables["input"]["only"] = only
    if format_ != "json":
        tables["input.schema_registry"] = {"url": config.input.schema_registry.url}
    tables["input.fields"] = {field: path for field, path in fields.items() if field != path}
    if missing := [field for field in ("id", "text") if field not in fields]:
        description += f"; name the {' and '.join(missing)} under [input.fields] yourself"
    return Recognised(description, _toml(tables))


def _framed(sample: _Sample) -> Iterator[tuple[bytes, bytes]]:
    for value, headers in sample:
        with suppress(RejectedError):
            yield split_prefix(value, headers)


def _format(framed: list[tuple[bytes, bytes]], config: Config) -> str:
    payloads = [payload for _, payload in framed]
    if all(payload.startswith((b'{"', b"{ ", b"{\n")) for payload in payloads):
        return "json"
    if config.input.schema_registry.url:
        with suppress(RejectedError):
            kind = Registry(config.input.schema_registry).schema(framed[-1][0]).type.lower()
            return kind if kind in _NAMES else "avro"
    # Protobuf starts with its message's index: one zero, or a count of one and the index.
    bodies = (payload[1:] if payload[:1] == b"\0" else payload[2:] for payload in payloads)
    indexed = all(payload[:1] in (b"\0", b"\2") for payload in payloads)
    return (
        "protobuf"
        if indexed and all(b.startswith(_FIRST_PROTOBUF_FIELD) for b in bodies)
        else "avro"
    )


def _objects(sample: _Sample, format_: str, config: Config) -> Iterator[dict[str, Any]]:
    decoder = decoder_for(config.input.model_copy(update={"format": format_}))
    for value, headers in sample:
        with suppress(RejectedError):
            yield as_object(decoder.decode(value, headers))


def _fields(records: list[dict[str, Any]]) -> dict[str, Any]:
    """The fields, by the names that files use, in whichever object is most like a comment."""
    paths = dict.fromkeys(path for record in records for path in leaf_paths(record))
    columns = Columns("the topic", FileOptions())
    objects = {
        outer: [".".join(path[len(outer) :]) for path in paths if path[: len(outer)] == outer]
        for outer in dict.fromkeys([(), *(path[:-1] for path in paths)])
    }
    outer = max(objects, key=lambda outer: columns.likeness(objects[outer])[::-1])
    names = objects[outer]
    try:
        found = columns.assign(names)
    except DataError:
        return {}
    if "text" not in found:
        return {}
    if deleted := _named(names, _DELETED):
        found.setdefault("deleted", deleted)
    fields: dict[str, Any] = {field: ".".join([*outer, name]) for field, name in found.items()}
    for field, name in columns.assign(
        [path[0] for path in paths if len(path) == 1 and not columns.is_text(path[0])]
    ).items():
        fields.setdefault(field, name)
    if title := _named(names, _TITLES):
        fields["text"] = [".".join([*outer, title]), fields["text"]]
    return fields


def _filter(records: list[dict[str, Any]], text: str | list[str] | None) -> dict[str, list[str]]:
    """Where only some kinds of record have a text, those kinds."""
    if not text or not (key := _named((key for record in records for key in record), _KINDS)):
        return {}
    path = tuple((text if isinstance(text, str) else text[-1]).split("."))
    typed = [record for record in records if isinstance(record.get(key), str)]
    kinds = {record[key] for record in typed if lookup(record, path) or record.get("deleted")}
    return {key: sorted(kinds)} if kinds and any(r[key] not in kinds for r in typed) else {}


def _named(names: Iterable[str], wanted: Sequence[str]) -> str | None:
    return next((name for name in names if plain(name) in wanted), None)


def _toml(tables: Mapping[str, Mapping[str, Any]]) -> str:
    """JSON's strings and lists are TOML's too, and its escapes keep a terminal safe."""

    def written(value: Any) -> str:
        if isinstance(value, dict):
            return (
                "{ " + ", ".join(f"{json.dumps(k)} = {json.dumps(value[k])}" for k in value) + " }"
            )
        return json.dumps(value)

    return "\n".join(
        f"[{name}]\n" + "".join(f"{key} = {written(value)}\n" for key, value in table.items())
        for name, table in tables.items()
        if table
    )
