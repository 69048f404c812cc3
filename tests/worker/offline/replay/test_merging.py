from itertools import accumulate

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from kafka import TopicPartition

from worker.offline.replay.labels import Seen
from worker.offline.replay.topics import Cursor, Stretch, merge_ready
from worker.stream.kafka.fetching import Records

NOW = 1000.0


class OneRecord:
    def __init__(self, partition, offset, stamp):
        self.next_offset = offset + 1
        self._records = Records([offset], [stamp], [b"%d %d" % (partition, offset)])

    def pieces(self):
        yield self._records, self.next_offset


def merged(partitions, fetch_size):
    """Each record's partition and offset, with cursors fed only when they starve."""
    cursors = [
        Cursor(Stretch(TopicPartition("t", n), 0, 0, len(stamps), False), NOW)
        for n, stamps in enumerate(partitions)
    ]
    values = []
    while any(cursor.has_more for cursor in cursors):
        for number, cursor in enumerate(cursors):
            if cursor.is_starved:
                stamps = list(enumerate(partitions[number]))[cursor.position :][:fetch_size]
                cursor.fetched += [OneRecord(number, *record) for record in stamps]
        values += [value for rows in merge_ready(cursors) for value in rows.values]
    return [tuple(map(int, value.split())) for value in values]


@given(st.lists(st.lists(st.integers(-1, 50)), min_size=1, max_size=4), st.integers(1, 9))
def test_partitions_merge_by_time_and_each_keeps_its_order(partitions, fetch_size):
    records = merged(partitions, fetch_size)
    for number, stamps in enumerate(partitions):
        assert [offset for part, offset in records if part == number] == list(range(len(stamps)))
    highest = [list(accumulate(stamps, max, initial=0))[1:] for stamps in partitions]
    times = [highest[part][offset] for part, offset in records]
    assert times == sorted(times)


def test_a_timestamp_from_the_far_future_holds_nothing_back():
    assert merged([[1, 10**15, 3], [2, 4]], 1) == [(0, 0), (0, 1), (1, 0), (0, 2), (1, 1)]


@given(st.lists(st.lists(st.integers(0, 60))))
def test_seen_is_a_set(batches):
    seen, plain = Seen(), set()
    for keys in batches:
        new = [row for row, key in enumerate(keys) if key not in plain and key not in keys[:row]]
        plain.update(keys)
        assert seen.add(np.array(keys, np.uint64)).tolist() == new
