"""Our reader of record batches against kafka-python's own, and the cutting into batches."""

from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from kafka.errors import CorruptRecordError
from kafka.record.default_records import DefaultRecordBatch, DefaultRecordBatchBuilder
from kafka.record.memory_records import MemoryRecords, MemoryRecordsBuilder

from worker.stream.kafka.fetching import MAX_BATCH_BYTES, NO_TIMESTAMP, RecordBatch, Records, cut

# Lengths and deltas on both sides of each size of varint.
blobs = st.none() | st.sampled_from([0, 1, 63, 64, 65, 8191, 8192, 1_100_000]).map(b"x".__mul__)
rows = st.tuples(
    st.sampled_from([0, 0, 0, 62, 10_000]),
    st.integers(1, 2**62) | st.integers(1, 200),
    blobs | st.binary(),
    blobs | st.binary(),
    st.lists(st.tuples(st.text(max_size=3), st.none() | st.binary()), max_size=2),
)


def encode(rows, magic=2, codec=0):
    builder = MemoryRecordsBuilder(magic, codec, batch_size=2**30)
    for gap, timestamp, key, value, headers in rows:
        builder.skip(gap)
        builder.append(timestamp, key, value, headers if magic == 2 else [])
    builder.close()
    return bytes(builder.buffer())


def batch_of(values, first=0):
    data = encode([(first * (not n), 1, None, value, []) for n, value in enumerate(values)])
    return RecordBatch(first, first + len(values), DefaultRecordBatch(data))


@given(
    st.lists(rows, min_size=1, max_size=6),
    st.sampled_from([(2, 0), (2, 1), (2, 2), (2, 3), (2, 4), (1, 0), (0, 0), (0, 1)]),
    st.integers(0, 3),
)
def test_reads_what_the_library_reads(rows, form, start):
    data = encode(rows, *form)
    theirs = [record for batch in MemoryRecords(data) for record in batch if record.offset >= start]
    ours = Records()
    for batch in MemoryRecords(data):
        ours.extend(RecordBatch(start, 0, batch).decode())
    assert ours.offsets == [record.offset for record in theirs]
    assert ours.values == [record.value for record in theirs]
    assert ours.timestamps == [record.timestamp or NO_TIMESTAMP for record in theirs]


def test_the_brokers_time_replaces_the_producers():
    data = bytearray(encode([(0, 5, None, b"a", []), (0, 9, None, b"b", [])]))
    data[DefaultRecordBatchBuilder.ATTRIBUTES_OFFSET + 1] |= DefaultRecordBatch.TIMESTAMP_TYPE_MASK
    assert RecordBatch(0, 2, DefaultRecordBatch(data)).decode().timestamps == [9, 9]


def test_a_record_without_a_time_gets_the_time_of_arrival():
    records = Records([0, 1], [1500, NO_TIMESTAMP], [b"", b""])
    assert records.times(now=77.0) == [1.5, 77.0]


@pytest.mark.parametrize("damage", [lambda data: data[:-40], lambda data: data + b"\0"])
def test_a_damaged_batch_is_an_error(damage):
    data = damage(encode([(0, 1, None, b"x" * 30, [])] * 3))
    with pytest.raises(CorruptRecordError):
        RecordBatch(0, 3, DefaultRecordBatch(data)).decode()


@given(st.lists(st.tuples(st.integers(57, 150), st.integers(0, 255)), min_size=1, max_size=12))
def test_no_damage_makes_the_compiled_reader_leave_the_batch(changes):
    data = bytearray(encode([(0, 1, b"key", b"x" * 20, [])] * 3))
    for at, byte in changes:
        data[at % len(data)] = byte
    with suppress(CorruptRecordError):
        records = RecordBatch(0, 3, DefaultRecordBatch(data)).decode()
        assert sum(len(value or b"") for value in records.values) < len(data)


@given(
    st.lists(st.lists(st.integers(0, 9), min_size=1), min_size=1, max_size=3), st.integers(1, 12)
)
def test_batches_hold_each_record_once_and_never_commit_ahead(partitions, limit):
    fetched, ends = {}, {}
    for partition, sizes in enumerate(partitions):
        fetched[partition], at = [], 0
        for size in sizes:  # a size of zero stands for a transaction's marker
            values = [b"%d" % offset for offset in range(at, at + size)]
            fetched[partition].append(
                batch_of(values, at) if size else RecordBatch(at, at + 1, None)
            )
            at += size or 1
        ends[partition] = at

    seen, committed = {partition: [] for partition in fetched}, dict.fromkeys(fetched, 0)
    for batch in cut(fetched, limit):
        assert sum(map(len, batch.records.values())) <= limit
        for partition, records in batch.records.items():
            assert records.values == [b"%d" % offset for offset in records.offsets]
            assert all(committed[partition] <= at for at in records.offsets)
            assert all(at < batch.next_offsets[partition] for at in records.offsets)
            seen[partition] += records.offsets
        committed |= batch.next_offsets
    assert committed == ends
    assert [len(set(offsets)) for offsets in seen.values()] == list(map(sum, partitions))


def test_long_records_make_short_batches():
    long = b"x" * (MAX_BATCH_BYTES // 4)
    batches = cut({0: [batch_of([long], offset) for offset in range(10)]}, 5000)
    assert [len(batch.records[0]) for batch in batches] == [4, 4, 2]
