"""Avro in a schema registry's wire format. Each record is read with the schema that wrote it."""

import json
from collections.abc import Mapping
from io import BytesIO
from typing import Any

import msgspec

from features.errors import needs_extra
from worker.config.input import InputConfig
from worker.inputs.events import RejectedError
from worker.inputs.registry import Registry, SchemaCache, split_prefix

with needs_extra("avro", "Reading Avro"):
    from fastavro import parse_schema, schemaless_reader
    from fastavro.read import LOGICAL_READERS

LOGICAL_READERS["int-days"] = lambda days, *_: days * 86_400
_encode = msgspec.json.Encoder(decimal_format="number").encode


class Decoder:
    def __init__(self, config: InputConfig) -> None:
        self._registry = Registry(config.schema_registry)
        self._schemas = SchemaCache(self._load)

    def decode(self, value: bytes, headers: Mapping[str, bytes]) -> bytes:
        prefix, payload = split_prefix(value, headers)
        schema, stream = self._schemas[prefix], BytesIO(payload)
        try:
            record = _encode(
                schemaless_reader(stream, schema, None, handle_unicode_errors="replace")
            )
            if stream.tell() == len(payload):
                return record
        except Exception:  # fastavro has no error of its own for damaged data
            pass
        raise RejectedError("invalid_avro", "the record does not match its Avro schema")

    def _load(self, prefix: bytes) -> Any:
        schema = self._registry.schema(prefix)
        if schema.type != "AVRO":
            raise RejectedError("invalid_avro", f"the record's schema is {schema.type}, not Avro")
        named: dict[str, Any] = {}
        try:
            for text in [*schema.references.values(), schema.text]:
                parsed = parse_schema(json.loads(text, object_hook=_with_plain_values), named)
        except Exception:
            raise RejectedError("invalid_avro", "the record's Avro schema is not valid") from None
        return parsed


def _with_plain_values(node: dict[str, Any]) -> dict[str, Any]:
    """Times stay numbers and UUIDs text, since one that Python refuses would cost the record."""
    if node.get("logicalType") == "date":
        node["logicalType"] = "days"
    elif node.get("logicalType") != "decimal":
        node.pop("logicalType", None)
    return node
