"""Our reading and writing of record batches, against kafka-python's own."""

import tracemalloc
from contextlib import suppress

import numpy as np
import pytest
import snappy
from hypothesis import given
from hypothesis import strategies as st
from kafka.errors import CorruptRecordError
from kafka.partitioner.default import murmur2
from kafka.record import default_records
from kafka.record.default_records import DefaultRecordBatch
from kafka.record.memory_records import MemoryRecords, MemoryRecordsBuilder

from worker.stream.kafka.kernel import LONGEST_RECORD
from worker.stream.kafka.wire import (
    CODECS,
    NO_TIMESTAMP,
    Messages,
    RecordBatch,
    Records,
    split_batches,
    warm_up,
)

# Lengths and deltas on both sides of each size of varint.
sized = st.sampled_from([0, 1, 63, 64, 65, 8191, 8192, 1_100_000]).map(b"x".__mul__) | st.binary()
rows = st.tuples(
    st.sampled_from([0, 0, 0, 62, 10_000]),
    st.integers(1, 2**62) | st.integers(1, 200),
    st.none() | sized,
    st.none() | sized,
    st.lists(st.tuples(st.text(max_size=3), st.none() | st.binary()), max_size=2),
)


def encode(rows, magic=2, codec=0, first=0):
    builder = MemoryRecordsBuilder(magic, codec, batch_size=2**30)
    for gap, timestamp, key, value, headers in rows:
        builder.skip(gap)
        builder.append(timestamp, key, value, headers if magic == 2 else [])
    builder.close()
    return (first.to_bytes(8) if first else builder.buffer()[:8]) + bytes(builder.buffer()[8:])


def stored(data, start=0, end=0, **options):
    return RecordBatch(start, end, list(split_batches(data, **options)))


def read(data, start=0, **options):
    whole = Records()
    for records, _ in stored(data, start, **options).pieces():
        whole.extend(records)
    return whole


def assert_reads_as_the_library(data, start=0):
    theirs = [record for batch in MemoryRecords(data) for record in batch if record.offset >= start]
    ours = read(data, start)
    assert ours.offsets == [record.offset for record in theirs]
    assert ours.keys == [record.key for record in theirs]
    assert ours.values == [record.value for record in theirs]
    assert ours.timestamps == [record.timestamp or NO_TIMESTAMP for record in theirs]
    assert [ours[:].headers[row] for row in range(len(ours))] == [
        {name: value or b"" for name, value in record.headers} for record in theirs
    ]


@given(
    st.lists(st.tuples(st.lists(rows, min_size=1, max_size=4), st.integers(0, 4)), max_size=3),
    st.integers(0, 3),
)
def test_reads_what_the_library_reads(batches, start):
    encoded = [encode(rows, 2, codec, n * 10**6) for n, (rows, codec) in enumerate(batches)]
    assert_reads_as_the_library(b"".join(encoded) + encode([(0, 1, b"", b"cut", [])])[:-1], start)


@given(st.lists(rows, min_size=1, max_size=4), st.sampled_from([(1, 0), (0, 0), (0, 1)]))
def test_reads_the_formats_that_an_old_topic_may_still_hold(rows, form):
    assert_reads_as_the_library(encode(rows, *form))


def test_reads_snappy_as_librdkafka_writes_it(monkeypatch):
    monkeypatch.setattr(default_records, "snappy_encode", snappy.compress)
    assert read(encode([(0, 1, None, b"x" * 999, [])], codec=2)).values == [b"x" * 999]


@given(st.lists(st.tuples(sized, sized), min_size=1, max_size=5), st.sampled_from(CODECS))
def test_the_library_reads_what_we_write(pairs, codec):
    messages = Messages(*zip(*pairs, strict=True))
    batch = DefaultRecordBatch(messages.encode(np.arange(len(pairs))[::-1].copy(), codec))
    assert batch.validate_crc()
    assert [(record.key, record.value) for record in batch] == pairs[::-1]


@given(st.lists(st.binary(), min_size=1), st.integers(1, 1000))
def test_a_key_goes_to_the_partition_that_any_producer_would_choose(keys, count):
    expected = [(murmur2(key) & 0x7FFF_FFFF) % count for key in keys]
    assert Messages(keys, keys).partitions(count).tolist() == expected


@pytest.mark.parametrize("codec", [1, 2, 3, 4], ids=CODECS[1:])
def test_a_batch_that_holds_a_hundred_megabytes_is_read_in_pieces(codec):
    long = b"word " * 50_000
    values = [*[long] * 200, long * 200, b"last"]
    batch = stored(encode([(0, 1, None, value, []) for value in values], codec=codec), 0, 202)
    warm_up()
    tracemalloc.start()
    lengths = [len(value) for records, _ in batch.pieces() for value in records.values]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert lengths == [*[len(long)] * 200, pytest.approx(LONGEST_RECORD, abs=20), 4]
    assert peak < 6 * LONGEST_RECORD


def test_the_brokers_time_replaces_the_producers():
    data = bytearray(encode([(0, 5, None, b"a", []), (0, 9, None, b"b", [])]))
    data[DefaultRecordBatch.ATTRIBUTES_OFFSET + 1] |= DefaultRecordBatch.TIMESTAMP_TYPE_MASK
    assert read(data, check=False).timestamps == [9, 9]


def test_a_record_without_a_time_gets_the_time_of_arrival():
    assert Records(timestamps=[1500, NO_TIMESTAMP]).times(now=77.0) == [1.5, 77.0]


def test_a_damaged_batch_is_an_error():
    data = bytearray(encode([(0, 1, None, b"x" * 30, [])] * 3))
    data[-5] ^= 1
    with pytest.raises(CorruptRecordError):
        read(data)


@given(st.lists(st.tuples(st.integers(57, 150), st.integers(0, 255)), min_size=1, max_size=12))
def test_no_damage_makes_the_compiled_reader_leave_the_batch(changes):
    data = bytearray(encode([(0, 1, b"key", b"x" * 20, [])] * 3))
    for at, byte in changes:
        data[min(at, len(data) - 1)] = byte
    with suppress(CorruptRecordError):
        assert sum(len(value or b"") for value in read(data, check=False).values) < len(data)
