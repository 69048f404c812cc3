"""Kafka's record batches, read into columns and written from them.

kafka-python builds several objects for each record and makes some twenty calls, which takes longer
than scoring the comment. The tests compare both directions with the library's own.
"""

import gzip
import io
import struct
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from kafka import codec
from kafka.errors import CorruptRecordError, UnsupportedCodecError
from kafka.record.default_records import DefaultRecordBatch as Format
from kafka.record.legacy_records import LegacyRecordBatch
from kafka.record.util import calc_crc32c, decode_varint, encode_varint

from worker.stream.kafka import kernel
from worker.stream.kafka.kernel import ABSENT, LONGEST_RECORD, Integers

NO_TIMESTAMP = NO_EPOCH = -1
PIECE_BYTES = 2**20
CODECS = (None, "gzip", "snappy", "lz4", "zstd")
"""In the order of their numbers."""
HEADER_BYTES: int = Format.HEADER_STRUCT.size

_READ_BYTES = 2**16
_FRAMED_SNAPPY = b"\x82SNAPPY\0"


class Header(NamedTuple):
    """The front of a producer's batch."""

    base_offset: int
    length: int
    leader_epoch: int = NO_EPOCH
    magic: int = 2
    crc: int = 0
    attributes: int = 0
    last_offset_delta: int = 0
    base_timestamp: int = NO_TIMESTAMP
    max_timestamp: int = NO_TIMESTAMP
    producer_id: int = -1
    producer_epoch: int = -1
    base_sequence: int = -1
    records: int = 0


class Headers(list[Any]):
    """Each record's headers, decoded only when one is asked for."""

    def __getitem__(self, row: Any) -> Any:
        if (found := list.__getitem__(self, row)) is None:
            return {}
        if isinstance(found, bytes):
            return _decode_headers(found)
        return Headers(found) if isinstance(row, slice) else found


@dataclass(slots=True)
class Records:
    """Consecutive records of one partition. Timestamps are milliseconds, or `NO_TIMESTAMP`."""

    offsets: list[int] = field(default_factory=list)
    timestamps: list[int] = field(default_factory=list)
    values: list[bytes | None] = field(default_factory=list)
    keys: list[bytes | None] = field(default_factory=list)
    headers: list[Any] = field(default_factory=Headers)
    """Indexing gives a record's headers as a dict."""
    sizes: list[int] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.offsets)

    def __getitem__(self, rows: slice) -> "Records":
        return Records(*[column[rows] for column in self._columns()])

    def take(self, rows: Sequence[int]) -> "Records":
        taken = Records()
        for row in rows:
            taken.extend(self[row : row + 1])
        return taken

    def times(self, now: float) -> list[float]:
        """What each comment's time defaults to, in seconds: its record's, else `now`."""
        return [stamp / 1000 if stamp > 0 else now for stamp in self.timestamps]

    def extend(self, more: "Records") -> None:
        for column, addition in zip(self._columns(), more._columns(), strict=True):
            column.extend(addition)

    def _columns(self) -> list[list[Any]]:
        return [self.offsets, self.timestamps, self.values, self.keys, self.headers, self.sizes]


class RecordBatch(NamedTuple):
    """What producers wrote to a partition under one leader, as fetched and still compressed."""

    offset: int
    """No record before this one is wanted; a fetch can begin in the middle of a batch."""
    next_offset: int
    """Where reading resumes, past any gaps that transactions and compaction have left."""
    encoded: Sequence[tuple[Header, memoryview]] | None
    leader_epoch: int = NO_EPOCH

    def pieces(self) -> Iterator[tuple[Records, int]]:
        """The records, about `PIECE_BYTES` at a time, with the offset at which to resume.

        Raises a KafkaError if a batch is damaged or its codec is missing.
        """
        held = Records()
        for records in _decode(self.encoded or ()):
            if records and records.offsets[-1] >= self.offset:
                if held:
                    yield held, records.offsets[0]
                early = records.offsets[0] < self.offset
                held = (
                    records[np.searchsorted(records.offsets, self.offset) :] if early else records
                )
        yield held, self.next_offset


def split_batches(fetched: bytes, *, check: bool = True) -> Iterator[tuple[Header, memoryview]]:
    """Each whole batch in what a broker sent, which may end in a part of the next."""
    view, at = memoryview(fetched), 0
    while at + Format.CRC_OFFSET <= len(view):
        offset, length, _, magic = struct.unpack_from(">qiib", view, at)
        whole = view[at : at + Format.AFTER_LEN_OFFSET + length]
        if (at := at + Format.AFTER_LEN_OFFSET + length) > len(view):
            return
        if magic < 2:  # from before Kafka 0.11; it carries the offset of its last record
            header = Header(offset, length, magic=magic)
            sound = length > 0 and (not check or LegacyRecordBatch(whole, magic).validate_crc())
        elif sound := len(whole) >= HEADER_BYTES:
            header = Header._make(Format.HEADER_STRUCT.unpack_from(whole))
            sound = not check or calc_crc32c(whole[Format.ATTRIBUTES_OFFSET :]) == header.crc
        if not sound:
            raise CorruptRecordError(f"the batch at offset {offset} is damaged")
        yield header, whole


def _decode_headers(data: bytes) -> dict[str, bytes]:
    headers = {}
    with suppress(IndexError):  # the record was cut
        count, at = decode_varint(data, 0)
        for _ in range(count):
            length, at = decode_varint(data, at)
            name = data[at : at + length].decode(errors="replace")
            length, at = decode_varint(data, at + length)
            headers[name] = data[at : (at := at + max(0, length))]
    return headers


class Messages:
    """Keys and values to write, packed once so that any rows of them can be made a batch."""

    def __init__(self, keys: Sequence[bytes], values: Sequence[bytes]) -> None:
        self._keys, self._key_ends = b"".join(keys), _ends(keys)
        self._values, self._value_ends = b"".join(values), _ends(values)
        self.sizes = np.diff(self._key_ends + self._value_ends) + kernel.RECORD_OVERHEAD
        """The most that each takes in a batch."""

    def partitions(self, count: int) -> Integers:
        hashes = np.empty(len(self.sizes), np.int64)
        kernel.hash_keys(self._keys, self._key_ends, hashes)
        return hashes % count

    def encode(self, rows: Integers, compression: str | None = None) -> bytes:
        out = np.empty(self.sizes[rows].sum(), np.uint8)
        columns = self._keys, self._key_ends, self._values, self._value_ends
        body, attributes = out[: kernel.write_records(rows, *columns, out)].tobytes(), 0
        if compression and len(packed := getattr(codec, f"{compression}_encode")(body)) < len(body):
            body, attributes = packed, CODECS.index(compression)
        now = int(time.time() * 1000)
        header = Header(
            base_offset=0,
            length=HEADER_BYTES - Format.AFTER_LEN_OFFSET + len(body),
            attributes=attributes,
            last_offset_delta=len(rows) - 1,
            base_timestamp=now,
            max_timestamp=now,
            records=len(rows),
        )
        checked = Format.HEADER_STRUCT.pack(*header)[Format.ATTRIBUTES_OFFSET :] + body
        return bytes(Format.HEADER_STRUCT.pack(*header._replace(crc=calc_crc32c(checked))) + body)


def warm_up() -> None:
    """Load or compile the kernel now, so that a consumer group does not wait for it."""
    messages = Messages([b""], [b""])
    list(_decode(split_batches(messages.encode(messages.partitions(1)))))


def _ends(items: Sequence[bytes]) -> Integers:
    return np.cumsum([0, *map(len, items)], dtype=np.int64)


def _decode(batches: Iterable[tuple[Header, memoryview]]) -> Iterator[Records]:
    """Small batches are decoded together, since many producers send one record at a time."""
    parts: list[bytes | memoryview] = []
    segments, size = [], 0
    for header, whole in batches:
        if header.magic < 2:
            yield _decode_old(LegacyRecordBatch(whole, header.magic))
            continue
        body, name = whole[HEADER_BYTES:], header.attributes & Format.CODEC_MASK
        appended = (
            header.max_timestamp if header.attributes & Format.TIMESTAMP_TYPE_MASK else ABSENT
        )
        for part in _whole_records(_decompress(name, body)) if name else [body]:
            parts.append(part)
            size += len(part)
            segments.append((size, header.base_offset, header.base_timestamp, appended))
            if size >= PIECE_BYTES:
                yield _columns(b"".join(parts), segments)
                parts, segments, size = [], [], 0
    if size:
        yield _columns(b"".join(parts), segments)


def _columns(data: bytes, segments: list[tuple[int, int, int, int]]) -> Records:
    count, end = kernel.count_records(data)
    found = np.empty((len(kernel.FIELDS), count), np.int64)
    if end != len(data) or not kernel.find_records(data, np.array(segments), found):
        raise CorruptRecordError(
            f"a batch from offset {segments[0][kernel.BASE_OFFSET]} is damaged"
        )

    def slices(first: int) -> list[bytes | None]:
        if found[first].max() == ABSENT:
            return [None] * count
        spans = zip(*found[first : first + 2].tolist(), strict=True)
        return [None if start == ABSENT else data[start:end] for start, end in spans]

    return Records(
        offsets=found[kernel.OFFSET].tolist(),
        timestamps=found[kernel.TIMESTAMP].tolist(),
        values=slices(kernel.VALUE),
        keys=slices(kernel.KEY),
        headers=Headers(slices(kernel.HEADERS)),
        sizes=found[kernel.SIZE].tolist(),
    )


def _decompress(number: int, body: memoryview) -> Iterator[bytes]:
    """A little at a time: a megabyte of zstd can hold gigabytes."""
    name = CODECS[number] if number < len(CODECS) else f"codec {number}"
    if not getattr(codec, f"has_{name}", bool)():
        raise UnsupportedCodecError(f"records are compressed with {name}")
    stream: Any = io.BytesIO(body)
    if name == "snappy" and stream.read(16).startswith(_FRAMED_SNAPPY):
        while length := int.from_bytes(stream.read(4)):
            yield codec.snappy.decompress(stream.read(length))
    elif name == "snappy":  # one block, which the format lets grow only about twentyfold
        yield codec.snappy.decompress(bytes(body))
    else:
        if name == "zstd":
            stream = codec.zstd.ZstdDecompressor().stream_reader(stream, read_across_frames=True)
        else:
            stream = (gzip if name == "gzip" else codec.lz4).open(stream)
        while block := stream.read(_READ_BYTES):
            yield block


def _whole_records(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """The same bytes, broken only between records. Of a huge record only the front is kept."""
    data, surplus = b"", 0
    for block in blocks:
        data, surplus = data + block[surplus:], max(0, surplus - len(block))
        if end := kernel.count_records(data)[1]:
            yield data[:end]
            data = data[end:]
        elif len(data) > LONGEST_RECORD + kernel.RECORD_OVERHEAD:
            length, start = decode_varint(data, 0)
            front = bytearray()
            encode_varint(LONGEST_RECORD, front.append)
            yield bytes(front) + data[start : start + LONGEST_RECORD]
            data, surplus = b"", start + length - len(data)
    if data:
        yield data


def _decode_old(batch: Any) -> Records:
    records = Records()
    for record in batch:
        timestamp = record.timestamp or NO_TIMESTAMP
        one = Records([record.offset], [timestamp], [record.value], [record.key], [None])
        records.extend(replace(one, sizes=[record.size_in_bytes]))
    return records
