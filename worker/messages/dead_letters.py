"""The envelope around a record that could not become a verdict."""

from typing import NamedTuple, Self

import msgspec

# As base64 this leaves room for the rest under Kafka's default limit of 1 MB a record.
MAX_ORIGINAL_BYTES = 700_000
_SHORTEST_CUT = 64


class Origin(NamedTuple):
    """A record, and where it was read."""

    topic: str
    partition: int
    offset: int
    timestamp: int
    value: bytes


class DeadLetter(msgspec.Struct, frozen=True, kw_only=True):
    """The same record always gives the same bytes, on a topic with the same size limit."""

    schema: int = 1
    reason: str
    detail: str
    topic: str
    partition: int
    offset: int
    timestamp: int | None
    size: int
    truncated: bool
    original: bytes

    @classmethod
    def of(cls, origin: Origin, reason: str, detail: str) -> Self:
        return cls(
            reason=reason,
            detail=detail,
            topic=origin.topic,
            partition=origin.partition,
            offset=origin.offset,
            timestamp=origin.timestamp if origin.timestamp >= 0 else None,
            size=len(origin.value),
            truncated=len(origin.value) > MAX_ORIGINAL_BYTES,
            original=origin.value[:MAX_ORIGINAL_BYTES],
        )

    @property
    def key(self) -> str:
        return f"{self.topic}/{self.partition}/{self.offset}"

    def halved(self) -> Self:
        """For a topic that refuses this one's size. In the end nothing of the original is left."""
        keep = len(self.original) // 2 if len(self.original) > _SHORTEST_CUT else 0
        return msgspec.structs.replace(self, original=self.original[:keep], truncated=True)

    def encode(self) -> bytes:
        return msgspec.json.encode(self)
