"""A schema registry with Confluent's API, and the prefix by which a record names its schema."""

import time
from base64 import b64encode
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Generic, NamedTuple, TypeVar
from urllib.parse import quote
from uuid import UUID

import msgspec
from msgspec import Struct

from worker.config.base import ConfigError
from worker.config.input import SchemaRegistryConfig
from worker.inputs.events import RegistryUnavailableError, RejectedError

PREFIX_BYTES = (5, 17)
"""By its first byte: 0 comes before a schema's number, and 1 before its GUID."""
SCHEMA_HEADER = "__value_schema_id"
"""Newer serializers can put the prefix here, and leave the value bare."""
_NOT_FOUND_CODES = (40401, 40402, 40403)  # no such subject, version or schema
_UNKNOWN_FOR_SECONDS = 2  # a registry's replica may not have heard of a new schema yet
_CACHED_SCHEMAS = 1000
_MAX_REPLY_BYTES = 2**24

T = TypeVar("T")


class _Reference(Struct, frozen=True):
    name: str
    subject: str
    version: int


class _Reply(Struct, rename="camel"):
    schema: str
    schema_type: str | None = None
    references: list[_Reference] | None = None


class _Refusal(Struct):
    error_code: int = 0


class _NoSuchPathError(RegistryUnavailableError):
    pass


class Schema(NamedTuple):
    type: str
    """AVRO, PROTOBUF or JSON."""
    text: str
    references: dict[str, str]
    """The schemas that it refers to, by name, each after those that it needs."""


def has_prefix(value: bytes) -> bool:
    return b"\0" <= value < b"\2"


def split_prefix(value: bytes, headers: Mapping[str, bytes]) -> tuple[bytes, bytes]:
    """A record's prefix, and what follows it. Raises `RejectedError` if it has none."""
    if headers and (header := headers.get(SCHEMA_HEADER)):
        value = header + value
    if not has_prefix(value) or len(value) < (size := PREFIX_BYTES[value[0]]):
        raise RejectedError("unknown_schema", "the record has no schema registry prefix")
    return value[:size], value[size:]


class Registry:
    def __init__(self, config: SchemaRegistryConfig) -> None:
        import ssl

        if not config.url:
            raise ConfigError("Avro and Protobuf need input.schema_registry.url")
        self._config = config
        try:
            self._tls = ssl.create_default_context(cafile=config.tls_ca)
            if config.tls_cert:
                self._tls.load_cert_chain(config.tls_cert, config.tls_key)
        except OSError as error:
            cause = error.strerror
            raise ConfigError(f"cannot load input.schema_registry's TLS files: {cause}") from None

    def schema(self, prefix: bytes, query: str = "") -> Schema:
        """Raises `RejectedError` if the registry says that there is none."""
        if prefix[0]:
            reply = self._get_by_guid(f"schemas/guids/{UUID(bytes=prefix[1:])}{query}")
        elif (number := int.from_bytes(prefix[1:], signed=True)) < 0:
            raise RejectedError("unknown_schema", "the record's schema id is negative")
        else:
            reply = self._get(f"schemas/ids/{number}{query}")
        references: dict[str, str] = {}
        seen: set[_Reference] = set()

        def follow(outer: _Reply) -> None:
            for reference in outer.references or ():
                if reference not in seen:
                    seen.add(reference)
                    subject = quote(reference.subject, safe="")
                    inner = self._get(f"subjects/{subject}/versions/{reference.version}{query}")
                    follow(inner)
                    references[reference.name] = inner.schema

        follow(reply)
        return Schema(reply.schema_type or "AVRO", reply.schema, references)

    def _get_by_guid(self, path: str) -> _Reply:
        """A registry from before GUIDs answers as a wrong URL would, but it knows numbers."""
        try:
            return self._get(path)
        except _NoSuchPathError:
            with suppress(RejectedError):
                self._get("schemas/ids/0")
            raise RejectedError("unknown_schema", "the schema registry has no GUIDs") from None

    def _get(self, path: str) -> _Reply:
        from http.client import HTTPException
        from urllib.error import HTTPError
        from urllib.request import Request, urlopen

        config, failure = self._config, RegistryUnavailableError
        request = Request(f"{config.url}/{path}")
        if authorization := self._authorization():
            request.add_unredirected_header("Authorization", authorization)
        try:
            with urlopen(request, timeout=config.timeout_seconds, context=self._tls) as response:
                return msgspec.json.decode(response.read(_MAX_REPLY_BYTES), type=_Reply)
        except HTTPError as error:
            with error:
                # A wrong URL or a proxy gives a 404 too, and must not turn all into dead letters.
                if error.code == 404 and _error_code(error.read) in _NOT_FOUND_CODES:
                    detail = f"the schema registry has no {path.partition('?')[0]}"
                    raise RejectedError("unknown_schema", detail) from None
            cause = f"answered with status {error.code}"
            failure = _NoSuchPathError if error.code == 404 else failure
        except (OSError, HTTPException) as error:
            cause = f"cannot be reached: {getattr(error, 'reason', error)}"
        except (ValueError, msgspec.DecodeError):
            cause = "did not answer with a schema"
        raise failure(f"the schema registry at {config.url} {cause}; see [input.schema_registry]")

    def _authorization(self) -> str | None:
        config = self._config
        if config.token:
            return f"Bearer {config.token.get_secret_value().strip()}"
        if config.username:
            password = config.password.get_secret_value() if config.password else ""
            return f"Basic {b64encode(f'{config.username}:{password}'.encode()).decode()}"
        return None


class SchemaCache(Generic[T]):
    """What `load` made of each prefix. A schema never changes, so it is fetched once."""

    def __init__(self, load: Callable[[bytes], T]) -> None:
        self._load = lru_cache(_CACHED_SCHEMAS)(load)
        self._failed: dict[bytes, tuple[float, RejectedError]] = {}

    def __getitem__(self, prefix: bytes) -> T:
        if prefix in self._failed:
            until, error = self._failed[prefix]
            if time.monotonic() < until:
                raise error.with_traceback(None)
            del self._failed[prefix]
        try:
            return self._load(prefix)
        except RejectedError as error:
            if len(self._failed) >= _CACHED_SCHEMAS:
                self._failed.clear()
            self._failed[prefix] = time.monotonic() + _UNKNOWN_FOR_SECONDS, error
            raise


def _error_code(read: Callable[[int], bytes]) -> int:
    from http.client import HTTPException

    try:
        return msgspec.json.decode(read(_MAX_REPLY_BYTES), type=_Refusal).error_code
    except (OSError, HTTPException, ValueError, msgspec.DecodeError):
        return 0
