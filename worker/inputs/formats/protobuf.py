"""Protobuf in a schema registry's wire format. Fields have the names of the .proto file."""

from base64 import b64decode
from collections.abc import Mapping
from importlib import import_module
from typing import Any

import msgspec

from features.errors import needs_extra
from worker.config.input import InputConfig
from worker.inputs.events import RegistryUnavailableError, RejectedError
from worker.inputs.formats.json import lookup
from worker.inputs.registry import Registry, SchemaCache, split_prefix

with needs_extra("protobuf", "Reading Protobuf"):
    from google.protobuf import json_format, message, message_factory
    from google.protobuf.descriptor_pb2 import FileDescriptorProto
    from google.protobuf.descriptor_pool import DescriptorPool

_MISMATCH = "the record does not match its Protobuf schema"
_MAX_INDEX_BYTES = 64


class Decoder:
    def __init__(self, config: InputConfig) -> None:
        self._registry = Registry(config.schema_registry)
        self._files = SchemaCache(self._load)
        self._unset_if_zero = config.fields.version.split("."), config.fields.created_at.split(".")

    def decode(self, value: bytes, headers: Mapping[str, bytes]) -> bytes:
        prefix, rest = split_prefix(value, headers)
        file = self._files[prefix]
        try:
            kind, payload = _message_type(file, rest)
            record = json_format.MessageToDict(
                message_factory.GetMessageClass(kind).FromString(payload),
                always_print_fields_with_no_presence=True,
                preserving_proto_field_name=True,
                descriptor_pool=file.pool,
                unquote_int64_if_possible=True,
            )
            for path in self._unset_if_zero:
                _remove_if_zero(record, path)
            return msgspec.json.encode(record)
        except (message.Error, json_format.Error, IndexError, TypeError, ValueError):
            raise RejectedError("invalid_protobuf", _MISMATCH) from None

    def _load(self, prefix: bytes) -> Any:
        schema = self._registry.schema(prefix, "?format=serialized")
        if schema.type != "PROTOBUF":
            detail = f"the record's schema is {schema.type}, not Protobuf"
            raise RejectedError("invalid_protobuf", detail)
        try:
            files = {
                name: FileDescriptorProto.FromString(b64decode(text, validate=True))
                for name, text in (schema.references | {"the record's schema": schema.text}).items()
            }
        except (ValueError, message.Error):
            raise RegistryUnavailableError(
                "the schema registry gives Protobuf schemas only as text; Flagline needs one "
                "that supports ?format=serialized, as Confluent's does"
            ) from None
        try:
            return _add(DescriptorPool(), "the record's schema", files)
        except (ImportError, KeyError, TypeError, RecursionError):
            detail = "the record's Protobuf schema is not valid, or imports an unknown file"
            raise RejectedError("invalid_protobuf", detail) from None


def _add(pool: Any, name: str, files: dict[str, Any]) -> Any:
    """Add a file after its imports. Registries leave out those that come with Protobuf."""
    if name not in files and name.startswith("google/"):
        module = import_module(name.removesuffix(".proto").replace("/", ".") + "_pb2")
        files[name] = FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)
    file = files[name]
    file.name = name
    # Confluent's own file only defines options, which reading does not need.
    for unknown in [d for d in file.dependency if d == "confluent/meta.proto" and d not in files]:
        file.dependency.remove(unknown)
    for dependency in file.dependency:
        _add(pool, dependency, files)
    return pool.AddSerializedFile(file.SerializeToString())


def _message_type(file: Any, data: bytes) -> tuple[Any, bytes]:
    """Which of the file's messages this is, and its bytes.

    The data starts with a count and that many indexes, as zigzag varints. None means the first.
    """
    numbers: list[int] = []
    number = shift = 0
    for end, byte in enumerate(data[:_MAX_INDEX_BYTES], 1):
        number, shift = number | (byte & 0x7F) << shift, shift + 7
        if byte < 0x80:
            numbers.append(number >> 1)
            number = shift = 0
            if len(numbers) > numbers[0]:
                first, *nested = numbers[1:] or [0]
                kind = list(file.message_types_by_name.values())[first]
                for index in nested:
                    kind = kind.nested_types[index]
                return kind, data[end:]
    raise ValueError("no message indexes")


def _remove_if_zero(record: Any, path: list[str]) -> None:
    """Protobuf writes a number that was never set as 0, which is no version and no time."""
    outer = lookup(record, tuple(path[:-1]))
    if isinstance(outer, dict) and outer.get(path[-1]) == 0:
        del outer[path[-1]]
