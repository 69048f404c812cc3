"""The envelope around a record that could not become a verdict."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import msgspec

# As base64 this leaves room for the rest under Kafka's default limit of 1 MB a record.
MAX_ORIGINAL_BYTES = 700_000
_MAX_KEY_AND_HEADER_BYTES = 20_000
_SHORTEST_CUT = 64


class Origin(NamedTuple):
    """A record, and where it was read."""

    topic: str
    partition: int
    offset: int
    timestamp: int
    value: bytes
    key: bytes | None = None
    headers: Mapping[str, bytes] = {}


class DeadLetter(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The same record always gives the same bytes, on a topic with the same size limit."""

    schema: int
    reason: str
    detail: str
    topic: str
    partition: int
    offset: int
    timestamp: int | None
    size: int
    truncated: bool
    original: bytes
    original_key: bytes | None = None
    original_headers: dict[str, bytes] = {}

    @classmethod
    def of(cls, origin: Origin, reason: str, detail: str) -> Self:
        extras = [origin.key or b"", *origin.headers, *origin.headers.values()]
        extras_fit = sum(len(part) + 4 for part in extras) <= _MAX_KEY_AND_HEADER_BYTES
        return cls(
            schema=1,
            reason=reason,
            detail=detail,
            topic=origin.topic,
            partition=origin.partition,
            offset=origin.offset,
            timestamp=origin.timestamp if origin.timestamp >= 0 else None,
            size=len(origin.value),
            truncated=len(origin.value) > MAX_ORIGINAL_BYTES or not extras_fit,
            original=origin.value[:MAX_ORIGINAL_BYTES],
            original_key=origin.key if extras_fit else None,
            original_headers=dict(origin.headers) if extras_fit else {},
        )

    @property
    def key(self) -> str:
        return f"{self.topic}/{self.partition}/{self.offset}"

    def halved(self) -> Self:
        """For a topic that refuses this one's size. In the end nothing of the original is left."""
        keep = len(self.original) // 2 if len(self.original) > _SHORTEST_CUT else 0
        return msgspec.structs.replace(
            self,
            original=self.original[:keep],
            truncated=True,
            original_key=None,
            original_headers={},
        )

    def encode(self) -> bytes:
        return msgspec.json.encode(self)
