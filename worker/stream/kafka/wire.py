"""Compiled code that finds the records in a decompressed batch of Kafka's current format."""

import numpy as np
from numpy.typing import NDArray

from features.compile import compiled, entry_point

OFFSET, TIMESTAMP, START, END = FIELDS = range(4)
NO_VALUE = -1


@compiled
def _varint(data: bytes, at: int) -> tuple[int, int]:
    """A zigzag number and the position after it, which is past the end if the number is cut."""
    bits = shift = 0
    while at < len(data) and shift < 64:
        byte = data[at]
        bits |= (byte & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if byte < 0x80:
            return ((bits >> 1) & 0x7FFF_FFFF_FFFF_FFFF) ^ -(bits & 1), at
    return 0, len(data) + 1


@entry_point
def find_records(
    data: bytes, at: int, first_offset: int, first_timestamp: int, found: NDArray[np.int64]
) -> bool:
    """Fill `found[field, record]`; START and END are the value's. False if the batch is damaged.

    A record is: length, attributes, timestamp delta, offset delta, key, value, headers.
    """
    for record in range(found.shape[1]):
        length, at = _varint(data, at)
        if not 0 < length <= len(data) - at:
            return False
        end = at + length
        delta, at = _varint(data, at + 1)
        found[TIMESTAMP, record] = first_timestamp + delta
        delta, at = _varint(data, at)
        found[OFFSET, record] = first_offset + delta
        length, at = _varint(data, at)
        if length > end - at:
            return False
        length, at = _varint(data, at + max(0, length))
        if max(0, length) > end - at:
            return False
        found[START, record] = at if length >= 0 else NO_VALUE
        found[END, record] = at + length
        at = end
    return at == len(data)


def warm_up() -> None:
    """Load or compile the code now, so that a consumer group does not wait for it."""
    find_records(b"", 0, 0, 0, np.empty((len(FIELDS), 0), np.int64))
