"""The Redis ledger against the one in memory, on generated traffic."""

import uuid

import numpy as np
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.fixtures.ledgers import DAY, NOON, entries, post
from worker.history.entries import Entries
from worker.history.memory import MemoryLedger

NAMES = ["a", "b", "c"]
DAYS = [-5000, -8, -7, -6, -2, -1, 0, 1, 40]

subjects = st.sampled_from([*NAMES, None])
posts = st.builds(
    post,
    st.integers(0, 12),
    subjects,
    subjects,
    strike=st.booleans(),
    at=st.sampled_from(DAYS).map(lambda days: NOON + days * DAY),
    version=st.sampled_from([0, 1, 1, 2, 3, 7, 10**12]),
    deleted=st.sampled_from([False] * 9 + [True]),
)
steps = st.tuples(st.sampled_from(["record", "decide", "flood"]), st.lists(posts, max_size=15))


def as_decisions(batch):
    return Entries.of_decisions(batch, [decision.created_at for decision in batch])


@settings(max_examples=100, suppress_health_check=list(HealthCheck))
@given(st.lists(steps, max_size=10), st.sampled_from([1, 2, 7]), st.sampled_from([1, 16]))
def test_both_ledgers_give_the_same_histories_and_counts(redis_ledger, steps, window, shards):
    memory = MemoryLedger(window)
    redis = redis_ledger(window, shards=shards, prefix=uuid.uuid4().hex)
    for number, (action, batch) in enumerate(steps):
        if action == "decide":
            memory.decide(as_decisions(batch))
            redis.decide(as_decisions(batch))
            continue
        if action == "flood":  # enough to split pages
            batch = [post(f"{number}.{n}", "a", "b") for n in range(60)] + batch
        ours, theirs = (ledger.record(entries(*batch)) for ledger in (redis, memory))
        assert ours.counts.tolist() == theirs.counts.tolist()
        assert ours.has_version_0.tolist() == theirs.has_version_0.tolist()
    for kind in ("author", "thread"):
        for query in [(kind, name, NOON + days * DAY) for name in NAMES for days in (-6, 0, 2)]:
            assert redis.counts(*query) == memory.counts(*query)
    redis.close()


@settings(max_examples=30)
@given(st.lists(st.tuples(st.booleans(), posts), max_size=40))
def test_decisions_amid_a_batch_act_as_if_sent_one_by_one(events):
    whole, single, expected = MemoryLedger(7), MemoryLedger(7), []
    comments, decisions, places = [], [], []
    for is_decision, event in events:
        if is_decision:
            single.decide(as_decisions([event]))
            decisions.append(event)
            places.append(len(comments))
        else:
            expected += single.record(entries(event)).counts.tolist()
            comments.append(event)
    whole.interleave(as_decisions(decisions), np.array(places, np.intp))
    assert whole.record(entries(*comments)).counts.tolist() == expected
    for name in NAMES:
        assert whole.counts("author", name, NOON) == single.counts("author", name, NOON)
