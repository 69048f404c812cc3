"""The Redis ledger against the one in memory, on generated traffic."""

import uuid

import numpy as np
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.fixtures.ledgers import DAY, NOON, entries, post
from worker.history.entries import Entries, Windows
from worker.history.memory import MemoryLedger
from worker.inputs import Decision

NAMES = ["a", "b", "c"]
DAYS = [-5000, -8, -7, -6, -2, -1, 0, 1, 40]
WINDOWS = Windows(author_rate={60: 2, DAY: 30})

subjects = st.sampled_from([*NAMES, None])
posts = st.builds(
    post,
    st.integers(0, 12),
    subjects,
    subjects,
    strike=st.booleans(),
    at=st.sampled_from(DAYS).map(lambda days: NOON + days * DAY),
    version=st.sampled_from([None, None, 0, 1, 2, 3, 7, 10**12]),
    deleted=st.sampled_from([False] * 9 + [True]),
)
steps = st.tuples(
    st.sampled_from(["record", "record", "decide", "flood", "forget"]), st.lists(posts, max_size=15)
)


def as_decisions(batch):
    decisions = [Decision(it.id, it.label, author_id=it.author_id) for it in batch]
    return Entries.of_decisions(decisions, [it.created_at for it in batch])


@settings(max_examples=60, suppress_health_check=list(HealthCheck))
@given(st.lists(steps, max_size=10), st.sampled_from([1, 2, 7]), st.sampled_from([1, 16]))
def test_both_ledgers_give_the_same_histories_and_counts(redis_ledger, steps, window, shards):
    memory = MemoryLedger(window)
    redis = redis_ledger(window, shards=shards, prefix=uuid.uuid4().hex)
    for number, (action, batch) in enumerate(steps):
        if action == "decide":
            memory.decide(as_decisions(batch))
            redis.decide(as_decisions(batch))
            continue
        if action == "forget":
            for ledger in (memory, redis):
                ledger.forget("c", NOON - 3 * DAY + number, search=True)
        if action == "flood":  # enough to split pages
            batch = [post(f"{number}.{n}", "a", "b") for n in range(60)] + batch
        ours, theirs = (
            ledger.record(entries(*batch, windows=WINDOWS)) for ledger in (redis, memory)
        )
        assert ours.counts.tolist() == theirs.counts.tolist()
        for column in ("versions", "approved", "outdated", "no_allow"):
            assert getattr(ours, column).tolist() == getattr(theirs, column).tolist()
        kept = np.array([comment.author_id != "c" for comment in batch], bool)
        for seconds in WINDOWS.author_rate:  # Redis erases only the slices near the time of erasure
            assert (ours.author_rate[seconds] == theirs.author_rate[seconds])[kept].all()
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
