"""What Redis holds: keys, expiry, forgetting and the format."""

import json
import struct
from base64 import b64decode
from pathlib import Path

import pytest
from redis import Redis

from features.errors import FlaglineError
from tests.fixtures.ledgers import DAY, NOON, decide, entries, post, record, standing
from worker.config import Config
from worker.history.ledger import LedgerUnavailable
from worker.history.redis.ledger import RedisLedger
from worker.messages.comments import Comment


@pytest.fixture
def client(redis_server):
    with Redis.from_url(redis_server.url, protocol=2) as client:
        yield client


@pytest.fixture
def stored(client, redis_section):
    """Every key under the test's prefix, with its value."""
    return lambda: {key: client.get(key) for key in client.keys(f"{redis_section['prefix']}:*")}


def size(values):
    return sum(map(len, values.values()))


def test_every_key_expires_and_the_format_last(redis_ledger, client, stored):
    ledger = redis_ledger()
    for number in range(150):
        record(ledger, post(number), post(f"old{number}", "bob", at=1))
    decide(ledger, "unseen", True, author="cy")
    ledger.forget("nobody")
    lives = {key: client.ttl(key) for key in stored()}
    format_life = lives.pop(f"{ledger.prefix}:{{format}}".encode())
    assert len(lives) > 10
    assert all(7 * DAY < life <= 7.5 * DAY < format_life for life in lives.values())


def test_a_write_on_a_later_day_renews_the_expiry(redis_ledger, client, stored, clock):
    ledger = redis_ledger()
    record(ledger, *(post(number) for number in range(100)))
    for key in stored():
        client.expire(key, 1000)
    clock.now += DAY
    record(ledger, *(post(number) for number in range(100, 400)))
    assert all(client.ttl(key) > 7 * DAY for key in stored())


def test_a_steady_subject_stops_growing_and_counts_its_whole_window(redis_ledger, stored, clock):
    ledger, sizes = redis_ledger(), []
    for day in range(40):
        clock.now = NOON + day * DAY
        posts = [post(f"{day}.{number}", at=clock.now) for number in range(50)]
        assert record(ledger, *posts)[0] == (min(day, 6) * 50, 0)
        sizes.append(size(stored()))
    assert sizes[-1] < 1.2 * sizes[10]


def test_a_receipt_lasts_as_long_as_its_comment_counts(redis_ledger, clock):
    ledger = redis_ledger()
    clock.now = NOON + DAY // 2 - 60
    record(ledger, post(1, strike=True, at=clock.now + 120))  # tomorrow's, by a fast clock
    for day in range(1, 8):
        clock.now = NOON + day * DAY
        record(ledger, post(f"day {day}", at=clock.now), post(1, strike=True, at=clock.now))
        assert standing(ledger, at=clock.now) == (day + 1, 1)


def test_a_decision_on_an_expired_day_disturbs_nothing(redis_ledger, clock):
    ledger = redis_ledger()
    record(ledger, post(1, strike=True))
    clock.now += 7 * DAY
    record(ledger, post(1, version=2), post(2, strike=True, at=clock.now))
    clock.now += DAY
    decide(ledger, 1, False, made=clock.now)
    assert standing(ledger) == (0, 0)
    assert standing(ledger, at=clock.now) == (1, 1)


def test_the_longest_window_keeps_and_frees_receipts_year_after_year(redis_ledger, stored, clock):
    ledger, sizes = redis_ledger(90), set()
    for step in range(20):
        clock.now = NOON + step * 89 * DAY
        record(ledger, post(step, at=clock.now), post(max(step - 1, 0), at=clock.now))
        assert standing(ledger, at=clock.now).comments == min(step + 1, 2)
        sizes.add(size(stored()))
    assert len(sizes) == 2


def test_counts_too_large_for_a_receipt_stop_at_its_limit(redis_ledger, stored, client):
    ledger = redis_ledger()
    record(ledger, post(1, "ann", None))
    [key] = (key for key in stored() if b"format" not in key)
    client.setrange(key, 17, struct.pack("<II", 2**24, 5))
    assert record(ledger, post(2)) == [(2**24 - 1, 5)]
    assert standing(ledger) == (2**24 + 1, 5)


def test_the_window_can_change(redis_ledger):
    record(redis_ledger(7), post(1, at=NOON - 4 * DAY), post(2))
    assert record(redis_ledger(2), post(3)) == [(1, 0)]
    assert record(redis_ledger(7), post(4)) == [(3, 0)]


def test_no_text_and_no_id_is_stored(redis_ledger, stored):
    comment = Comment("comment-77", "secret words", "ann@example.org", "thread-88", label=1)
    redis_ledger().record(entries(comment))
    everything = b" ".join(key + value for key, value in stored().items())
    assert len(stored()) == 3
    assert not any(word in everything for word in (b"comment-", b"secret", b"example", b"thread-"))


def test_deployments_share_a_server_whatever_their_prefixes(redis_ledger, redis_section):
    ends = ["", "2", ":", ":{00}", ":%7B00%7D", "*", " é"]
    ledgers = [redis_ledger(prefix=redis_section["prefix"] + end) for end in ends]
    for number, ledger in enumerate(ledgers):
        assert record(ledger, post(number)) == [(0, 0)]
    ledgers[0].forget("ann")
    assert [standing(ledger).comments for ledger in ledgers] == [0, 1, 1, 1, 1, 1, 1]


def test_the_prefix_defaults_to_the_group():
    assert RedisLedger(Config(kafka={"group_id": "shadow"})).prefix == "shadow"


@pytest.mark.parametrize("count", [3, 200])
def test_what_is_forgotten_stays_forgotten(redis_ledger, clock, count):
    ledger = redis_ledger()
    posts = [post(number, strike=True) for number in range(count)]
    record(ledger, *posts, post("other", "bob"))
    decide(ledger, 0, True)
    clock.now += 60
    ledger.forget("ann")
    assert standing(ledger) == (0, 0)

    clock.now += 60
    by_arrival = [post(number, strike=True, at=clock.now) for number in range(count)]
    edit, backlog = post(1, version=2, strike=True, at=clock.now), post("unread", strike=True)
    assert set(record(ledger, *posts, *by_arrival, edit, backlog)) == {(0, 0)}
    decide(ledger, 2, True, made=clock.now)
    assert standing(ledger) == (0, 0)

    fresh = post("new", strike=True, at=clock.now), post("newer", at=clock.now)
    assert record(ledger, *fresh) == [(0, 0), (1, 1)]
    assert standing(ledger, "bob") == (1, 0)


def test_forgetting_leaves_no_trace_of_strikes_or_days(redis_ledger, stored, client, clock):
    def remains(strike, at):
        ledger = redis_ledger()
        record(ledger, *(post(number, "ann", None, strike=strike, at=at) for number in range(50)))
        ledger.forget("ann")
        values = stored()
        client.delete(*values)
        return values

    assert remains(True, NOON) == remains(False, NOON - 3 * DAY)


def test_a_worker_that_disagrees_with_the_stored_format_refuses(redis_ledger, client):
    ledger = redis_ledger()
    assert not ledger.connect()
    ledger.probe()
    assert not redis_ledger(shards=4).connect()  # looking claims nothing
    record(ledger, post(1))
    for attempt in (lambda it: it.connect(), lambda it: record(it, post(2))):
        with pytest.raises(FlaglineError, match=r"has 16 shards, but redis\.shards is 4") as caught:
            attempt(redis_ledger(shards=4))
        assert not isinstance(caught.value, LedgerUnavailable)
    assert ledger.connect()
    client.set(f"{ledger.prefix}:{{format}}", "2 16", ex=60)
    with pytest.raises(FlaglineError, match="has format 2, and this release knows 1"):
        ledger.connect()


def test_format_1_still_opens(redis_ledger, redis_section, client):
    """The file was written once, by the first release. Never write it again.

    Ann has 50 comments in thread `t`, ids 0 to 49, ten a day up to NOON, every fifth a strike.
    Comment 0 was decided clean and `early` toxic, both at NOON. Bob's comment `b` was forgotten.
    """
    golden = json.loads(Path(__file__).with_name("format-1.json").read_text())
    for suffix, value in golden.items():
        client.set(f"{redis_section['prefix']}:{suffix}", b64decode(value), ex=600)
    ledger = redis_ledger()
    assert ledger.connect()
    assert standing(ledger) == ledger.counts("thread", "t", NOON) == (50, 9)
    assert standing(ledger, at=NOON - 2 * DAY) == (30, 5)
    assert record(ledger, *map(post, range(50))) == [(n, (n + 4) // 5) for n in range(50)]
    decide(ledger, 0, True, made=NOON - 1)
    assert record(ledger, post("early"), post("new")) == [(50, 9), (51, 10)]
    record(ledger, post("b", "bob", None, at=NOON + 60))
    assert standing(ledger, "bob") == (0, 0)
