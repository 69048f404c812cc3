"""A review item: a verdict with the text and all else that a moderator needs."""

import msgspec
from msgspec import Struct
from xxhash import xxh3_64_intdigest

from worker.messages.verdicts import Verdict, encode

_LARGEST = 900_000  # Kafka takes about 1 MB unless it is told otherwise
_SURELY_FITS = 100_000  # characters, each of which may take six bytes
_SAMPLE_SEED = 0x5A3B1E


class Levels(Struct, gc=False):
    """`None` is never."""

    review: float | None
    hide: float | None


class ReviewItem(Verdict, kw_only=True):
    """Its spans point into `text`, also where the platform has several text fields."""

    text: str
    """Empty if the item only updates or withdraws an earlier one."""
    sampled: bool
    """The comment was allowed, and is here as one of the random sample."""
    sample: float
    """The share of allowed comments that is sampled."""
    created_at: float
    thresholds: dict[str, Levels]
    copies: str | None = None
    """The same for the near copies of one text, where a rule counts them."""
    truncated: bool = False

    def encode(self) -> bytes:
        if len(whole := encode(self)) <= _LARGEST:
            return whole
        spans = tuple(span for span in self.spans if span.end <= _SURELY_FITS)
        text = self.text[:_SURELY_FITS]
        return encode(msgspec.structs.replace(self, text=text, spans=spans, truncated=True))


def is_sampled(comment_id: str, share: float) -> bool:
    """Every worker picks the same comments, each time that it sees them."""
    return xxh3_64_intdigest(comment_id.encode(), _SAMPLE_SEED) < share * 2**64
