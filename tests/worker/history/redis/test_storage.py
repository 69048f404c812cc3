"""What Redis holds: keys, expiry, forgetting and the format."""

import json
import re
import struct
from base64 import b64decode
from collections import Counter
from pathlib import Path
from random import Random

import pytest
from redis import Redis

from examples.servers.process import wait_for
from features.errors import FlaglineError
from tests.fixtures.ledgers import DAY, NOON, decide, entries, post, rates, record, standing
from worker.config import Config
from worker.history.entries import Windows, subject_digests
from worker.history.ledger import LedgerUnavailable
from worker.history.redis.ledger import RedisLedger
from worker.inputs import Comment

SUBJECT = re.compile(rb"}(Y[Q-Za-f]|d)[^:]{10,11}(:|$)")
WINDOWS = Windows(author_rate={60: 5}, copies={600: 5})
LONG = "Follow my channel for free coins and daily giveaways"


@pytest.fixture
def client(redis_server):
    with Redis.from_url(redis_server.url, protocol=2) as client:
        yield client


@pytest.fixture
def stored(client, redis_section):
    """Every key under the test's prefix, with its value."""
    return lambda: {key: client.get(key) for key in client.keys(f"{redis_section['prefix']}:*")}


@pytest.fixture
def subjects(stored):
    """The keys of authors and threads, with their values."""
    return lambda: {key: value for key, value in stored().items() if SUBJECT.search(key)}


def size(values):
    return sum(map(len, values.values()))


def test_every_key_expires_and_the_format_last(redis_ledger, client, stored):
    ledger = redis_ledger()
    for number in range(150):
        record(ledger, post(number), post(f"old{number}", "bob", at=1))
    ledger.record(entries(*(post(f"c{n}", text=LONG) for n in range(7000)), windows=WINDOWS))
    record(ledger, post("flagged", strike=True))
    decide(ledger, "unseen", True)
    ledger.forget("nobody", NOON)
    lives = {key: client.ttl(key) for key in stored()}
    format_life = lives.pop(f"{ledger.prefix}:{{format}}".encode())
    assert 0 < min(lives.values()) <= max(lives.values()) < format_life
    assert Counter(life // DAY for life in lives.values()).keys() == {0, 7, 90}
    assert sum(life > 8 * DAY for life in lives.values()) == 2


def test_each_script_declares_its_keys_and_keeps_to_one_hash_tag(start_redis, redis_ledger):
    server = start_redis("--slowlog-max-len", 0)
    workers = [redis_ledger(url=server.url) for _ in range(3)]
    random = Random(0)
    with Redis.from_url(server.url, protocol=2) as client, client.monitor() as monitor:
        for batch in range(30):
            ids = [random.randrange(3000) for _ in range(random.choice([1, 30, 400]))]
            posts = [post(n, f"u{n % 5}", f"t{n % 3}", strike=n % 9 == 0, text=LONG) for n in ids]
            workers[batch % 3].record(entries(*posts, windows=WINDOWS))
        decide(workers[0], ids[0], True)
        redis_ledger(url=server.url).forget("u1", NOON, WINDOWS)
        client.get("the end")
        touched = 0
        while not (line := monitor.connection.read_response()).endswith(b'"the end"'):
            keys = re.findall(rb'"(\w{8}:\{\w+\}[^"]*)"', line)
            if b'] "EVAL"' in line:
                declared = set(keys)
                assert len({key.partition(b"}")[0] for key in declared}) == 1
            elif b" lua] " in line:
                assert keys[0] in declared
                touched += 1
    assert touched > 10_000


def test_a_write_on_a_later_day_renews_the_expiry(redis_ledger, client, subjects, clock):
    ledger = redis_ledger()
    record(ledger, *(post(number) for number in range(100)))
    for key in subjects():
        client.expire(key, 1000)
    clock.now += DAY
    record(ledger, *(post(number) for number in range(100, 400)))
    assert len(subjects()) > 10
    assert all(client.ttl(key) > 7 * DAY for key in subjects())


def test_a_steady_subject_stops_growing_and_counts_its_whole_window(redis_ledger, subjects, clock):
    ledger, sizes = redis_ledger(), []
    for day in range(40):
        clock.now = NOON + day * DAY
        posts = [post(f"{day}.{number}", at=clock.now) for number in range(50)]
        assert record(ledger, *posts)[0] == (min(day, 6) * 50, 0)
        sizes.append(size(subjects()))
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


def test_the_longest_window_keeps_and_frees_receipts_year_after_year(redis_ledger, subjects, clock):
    ledger, sizes = redis_ledger(90), set()
    for step in range(20):
        clock.now = NOON + step * 89 * DAY
        record(ledger, post(step, at=clock.now), post(max(step - 1, 0), at=clock.now))
        assert standing(ledger, at=clock.now).comments == min(step + 1, 2)
        sizes.add(size(subjects()))
    assert len(sizes) == 2


def test_counts_too_large_for_a_receipt_stop_at_its_limit(redis_ledger, subjects, client):
    ledger = redis_ledger()
    record(ledger, post(1, "ann", None))
    [key] = subjects()
    client.setrange(key, 17, struct.pack("<II", 2**24, 5))
    assert record(ledger, post(2)) == [(2**24 - 1, 5)]
    assert standing(ledger) == (2**24 + 1, 5)


def test_the_window_can_change(redis_ledger):
    record(redis_ledger(7), post(1, at=NOON - 4 * DAY), post(2))
    assert record(redis_ledger(2), post(3)) == [(1, 0)]
    assert record(redis_ledger(7), post(4)) == [(3, 0)]


def test_no_text_and_no_id_is_stored(redis_ledger, stored):
    comment = Comment("comment-77", "secret words", "ann@example.org", "thread-88", label=1)
    allowed = Comment("comment-78", "secret words", "ann@example.org", "thread-88", label=0)
    redis_ledger().record(entries(comment, allowed))
    everything = b" ".join(key + value for key, value in stored().items())
    assert len(stored()) == 5
    assert not any(word in everything for word in (b"comment-", b"secret", b"example", b"thread-"))


def test_deployments_share_a_server_whatever_their_prefixes(redis_ledger, redis_section):
    ends = ["", "2", ":", ":{00}", ":%7B00%7D", "*", " é"]
    ledgers = [redis_ledger(prefix=redis_section["prefix"] + end) for end in ends]
    for number, ledger in enumerate(ledgers):
        assert record(ledger, post(number)) == [(0, 0)]
    ledgers[0].forget("ann", NOON)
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
    ledger.forget("ann", clock.now)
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


def test_forgetting_leaves_no_trace_of_strikes_or_days(redis_ledger, stored, subjects, client):
    def remains(strike, at):
        ledger = redis_ledger()
        record(ledger, *(post(number, "ann", None, strike=strike, at=at) for number in range(50)))
        ledger.forget("ann", NOON)
        values = subjects()
        client.delete(*stored())
        return values

    assert remains(True, NOON) == remains(False, NOON - 3 * DAY)


@pytest.mark.parametrize(("days_later", "search"), [(0, False), (30, True)])
def test_forgetting_takes_the_author_out_of_states_and_counters(
    redis_ledger, stored, subjects, client, days_later, search
):
    ledger = redis_ledger()
    posts = [post(number, strike=True, version=2) for number in range(100)]
    assert rates(ledger, *posts)[-1] == 4
    mark = subject_digests("author", ["ann"]).byteswap().tobytes()
    assert sum(mark in value for value in stored().values()) == 100
    if days_later:
        client.delete(*subjects())  # as their expiry would
    ledger.forget("ann", NOON + 1, WINDOWS, search=search)
    record(ledger, *posts)
    assert not any(mark in value for value in stored().values())
    wait_for(lambda: not any(b":60:" in key for key in stored()), "the counter to go")
    assert rates(ledger, post("new", at=NOON + 2)) == [1]
    assert ledger.record(entries(post(7, deleted=True, version=None))).versions.tolist() == [2]


def test_a_repeated_request_to_forget_leaves_later_comments_alone(ledger):
    ledger.forget("ann", NOON)
    record(ledger, post(1, at=NOON + 1))
    ledger.forget("ann", NOON)
    assert standing(ledger) == (1, 0)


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
    assert ledger.record(entries(post(5), post(6))).supersedes.tolist() == [True, False]
    record(ledger, post(0, strike=True))
    decide(ledger, 0, True, made=NOON - 1)
    assert record(ledger, post("early"), post("new")) == [(50, 9), (51, 10)]
    decide(ledger, 10, False, made=NOON + 1)
    decide(ledger, 0, True, made=NOON + 1)
    decide(ledger, 15, False, made=NOON + 1)
    assert standing(ledger) == (52, 9)
    record(ledger, post("b", "bob", None, at=NOON + 60))
    assert standing(ledger, "bob") == (0, 0)
