"""Compiled loops over Kafka's records. `wire` has the format around them.

A record is: length, attributes, timestamp delta, offset delta, key, value, headers.
"""

import numpy as np
from numpy.typing import NDArray

from features.compile import compiled, entry_point

Integers = NDArray[np.int64]

OFFSET, TIMESTAMP, SIZE, KEY, KEY_END, VALUE, VALUE_END, HEADERS, END = FIELDS = range(9)
SEGMENT_END, BASE_OFFSET, BASE_TIMESTAMP, APPEND_TIMESTAMP = SEGMENT_FIELDS = range(4)
ABSENT = -1
LONGEST_RECORD = 8 * 2**20
"""A record of this length may have been cut, so its key or value may end early."""
RECORD_OVERHEAD = 23

_LOW_32 = 0xFFFF_FFFF
_MURMUR = 0x5BD1E995


@compiled
def _read_varint(data: bytes, at: int) -> tuple[int, int]:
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
def count_records(data: bytes) -> tuple[int, int]:
    """How many whole records `data` begins with, and where they end."""
    count = end = 0
    while True:
        length, at = _read_varint(data, end)
        if not 0 < length <= len(data) - at:
            return count, end
        count, end = count + 1, at + length


@entry_point
def find_records(data: bytes, segments: Integers, found: Integers) -> bool:
    """Fill `found[field, record]` for the records that `count_records` saw. False if damaged.

    `segments[segment, field]` describes each stretch of `data` that came from one batch.
    """
    at = segment = 0
    for record in range(found.shape[1]):
        while at >= segments[segment, SEGMENT_END]:
            segment += 1
        size, at = _read_varint(data, at)
        end = at + size
        delta, at = _read_varint(data, at + 1)
        appended = segments[segment, APPEND_TIMESTAMP]
        created = segments[segment, BASE_TIMESTAMP] + delta
        found[TIMESTAMP, record] = created if appended == ABSENT else appended
        delta, at = _read_varint(data, at)
        found[OFFSET, record] = segments[segment, BASE_OFFSET] + delta
        for field in range(KEY, HEADERS, 2):
            length, at = _read_varint(data, at)
            if max(0, length) > end - at:
                if size < LONGEST_RECORD:
                    return False
                at = min(at, end)
                length = end - at
            found[field, record] = at if length >= 0 else ABSENT
            at += max(0, length)
            found[field + 1, record] = at
        found[HEADERS, record] = at if end - at > 1 else ABSENT
        found[SIZE, record] = size
        found[END, record] = at = end
    return True


@entry_point
def hash_keys(keys: bytes, ends: Integers, hashes: Integers) -> None:
    """Murmur2 as Kafka's own producer has it, so that a key keeps its partition."""
    for row in range(len(hashes)):
        at, end = ends[row], ends[row + 1]
        state = 0x9747B28C ^ (end - at)
        while at + 4 <= end:
            word = keys[at] | keys[at + 1] << 8 | keys[at + 2] << 16 | keys[at + 3] << 24
            mixed = np.int64(word) * _MURMUR & _LOW_32
            state = (state * _MURMUR ^ (mixed ^ mixed >> 24) * _MURMUR) & _LOW_32
            at += 4
        if at < end:
            for place in range(end - at):
                state ^= np.int64(keys[at + place]) << 8 * place
            state = state * _MURMUR & _LOW_32
        state = (state ^ state >> 13) * _MURMUR & _LOW_32
        hashes[row] = (state ^ state >> 15) & 0x7FFF_FFFF


@compiled
def _write_varint(number: int, out: NDArray[np.uint8], at: int) -> int:
    bits = number << 1
    while bits >= 0x80:
        out[at] = bits & 0x7F | 0x80
        bits, at = bits >> 7, at + 1
    out[at] = bits
    return at + 1


@compiled
def _write_bytes(source: bytes, start: int, end: int, out: NDArray[np.uint8], at: int) -> int:
    at = _write_varint(end - start, out, at)
    for place in range(end - start):
        out[np.uint64(at + place)] = source[np.uint64(start + place)]
    return at + end - start


@entry_point
def write_records(
    rows: Integers,
    keys: bytes,
    key_ends: Integers,
    values: bytes,
    value_ends: Integers,
    out: NDArray[np.uint8],
) -> int:
    """Gives the length written. `out` needs `RECORD_OVERHEAD` bytes beside each key and value."""
    at = 0
    for place in range(len(rows)):
        row = rows[place]
        key, value = key_ends[row + 1] - key_ends[row], value_ends[row + 1] - value_ends[row]
        # The length comes first, so the three numbers are written once only to measure them.
        numbers = _write_varint(place, out, _write_varint(key, out, _write_varint(value, out, at)))
        at = _write_varint(numbers - at + key + value + 3, out, at)
        out[at] = out[at + 1] = 0
        at = _write_varint(place, out, at + 2)
        at = _write_bytes(keys, key_ends[row], key_ends[row + 1], out, at)
        at = _write_bytes(values, value_ends[row], value_ends[row + 1], out, at)
        out[at] = 0
        at += 1
    return at
