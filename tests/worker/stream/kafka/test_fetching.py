"""Cutting what was fetched into batches, and the pace of fetching."""

from contextlib import closing

from hypothesis import given
from hypothesis import strategies as st

from tests.fixtures.kafka import kafka_section
from tests.worker.stream.kafka.test_wire import encode, stored
from worker.config.kafka import KafkaConfig
from worker.stream.kafka.clients import open_consumer, partitions_of
from worker.stream.kafka.fetching import MAX_BATCH_BYTES, RecordBatch, cut, poll_batches


def batch_of(values, first=0):
    data = encode([(first * (not n), 1, None, value, []) for n, value in enumerate(values)])
    return stored(data, first, first + len(values))


@given(
    st.lists(st.lists(st.integers(0, 9), min_size=1), min_size=1, max_size=3),
    st.integers(1, 12),
    st.integers(1, 200),
)
def test_batches_hold_each_record_once_and_never_commit_ahead(partitions, limit, max_bytes):
    fetched, ends = {}, {}
    for partition, sizes in enumerate(partitions):
        fetched[partition], at = [], 0
        for size in sizes:  # a size of zero stands for a transaction's marker
            values = [b"%d" % offset for offset in range(at, at + size)]
            fetched[partition].append(batch_of(values, at) if size else RecordBatch(at, at + 1, []))
            at += size or 1
        ends[partition] = at

    seen, committed = {partition: [] for partition in fetched}, dict.fromkeys(fetched, 0)
    for batch in cut(fetched, limit, max_bytes):
        sizes = [size for records in batch.records.values() for size in records.sizes]
        assert len(sizes) <= limit
        assert sum(sizes[:-1]) < max_bytes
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
    batches = cut({0: [batch_of([long] * 10)]}, 5000)
    assert [len(batch.records[0]) for batch in batches] == [4, 4, 2]


def test_a_quiet_topic_is_asked_seldom(broker, monkeypatch):
    """noida-db answers an empty fetch at once, and the library alone asks 500 times a second."""
    config = KafkaConfig(**kafka_section(broker))
    with closing(open_consumer(config)) as consumer:
        consumer.assign(partitions_of(consumer, [config.comments_topic]))
        consumer.seek_to_end()
        poll_batches(consumer, 1000)
        answers = []
        monkeypatch.setattr(consumer.connection, "_note_answer", lambda *_: answers.append(1))
        assert poll_batches(consumer, 1000) == {}
    assert 0 < len(answers) < 15


def test_null_for_no_records_is_no_error(broker, monkeypatch):
    config = KafkaConfig(**kafka_section(broker))
    nulls = []

    def answer_with_null(_node, response):
        for topic in getattr(response, "responses", []):
            for partition in topic.partitions:
                partition.records = partition.records or nulls.append(partition)

    with closing(open_consumer(config)) as consumer:
        consumer.assign(partitions_of(consumer, [config.comments_topic]))
        consumer.seek_to_beginning()
        monkeypatch.setattr(consumer.connection, "_note_answer", answer_with_null)
        while not nulls:
            assert poll_batches(consumer, 100) == {}


def test_without_a_fetch_session_no_partition_starves(real_broker):
    settings = {"enable_incremental_fetch_sessions": False, "fetch_max_bytes": 2000}
    config = KafkaConfig(**kafka_section(real_broker, partitions=3, consumer=settings))
    real_broker.send(config.comments_topic, [b"x" * 1500] * 60, batch_size=2000)
    with closing(open_consumer(config)) as consumer:
        consumer.assign(partitions := partitions_of(consumer, [config.comments_topic]))
        for partition in partitions:
            consumer.seek(partition, 0)
        served = []
        while len(served) < 6:
            served += poll_batches(consumer, 500)
    assert set(served) == set(partitions)
