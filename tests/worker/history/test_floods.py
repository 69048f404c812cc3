"""The counters behind `author_rate` and `copies`, on both kinds of ledger."""

import gzip
import json
from datetime import datetime
from random import Random

import pytest

from models.storage import load_model
from tests.fixtures.ledgers import NOON, entries, post, rates
from worker.config import Config
from worker.history.entries import Windows
from worker.history.memory import MemoryLedger
from worker.pipeline import Pipeline

RAID = "Everyone leave this dead forum and join our better server tonight"
FILLERS = "lol please really now guys wow hey seriously today honestly friends again".split()
WINDOWS = Windows(copies={600: 5})


def varied(text, random):
    words = text.split()
    for _ in range(random.randrange(3)):
        words.insert(random.randint(0, len(words)), random.choice(FILLERS))
    before = random.choice(["", f"@user_{random.randrange(999)} "])
    after = random.choice(["", "!!!", " :)", f" {random.randrange(9999)}", " 🔥"])
    return before + random.choice([str, str.upper])(" ".join(words)) + after


def copies(ledger, *texts, windows=WINDOWS):
    posts = [post(number, text=text, at=NOON + number) for number, text in enumerate(texts)]
    return ledger.record(entries(*posts, windows=windows)).copies[600].tolist()


def test_an_authors_rate_goes_by_the_comments_own_time(ledger):
    times = [0, 30, 59, 60, 89.5, 200, 20, 201]
    posts = [post(number, at=NOON + time) for number, time in enumerate(times)]
    assert rates(ledger, *posts, limit=9) == [1, 2, 3, 3, 4, 1, 2, 2]


def test_a_redelivery_an_edit_or_a_delete_adds_nothing(ledger):
    posts = [post(number, at=NOON + number) for number in range(3)]
    assert rates(ledger, *posts) == rates(ledger, *posts) == [1, 2, 3]
    others = post(1, text="edited", at=NOON + 70), post(2, deleted=True), post(8, None)
    assert rates(ledger, *others, post(9, at=NOON + 3), limit=9) == [2, -1, -1, 4]


def test_a_flood_stops_at_the_limit_and_reaches_into_the_next_window(ledger):
    flood = [post(number, at=NOON + number / 10) for number in range(600)]
    assert rates(ledger, *flood) == rates(ledger, *flood) == [1, 2, 3] + [4] * 597
    assert rates(ledger, post("soon", at=NOON + 119), post("late", at=NOON + 119.85)) == [4, 3]


def test_each_window_counts_by_itself(ledger):
    posts = [post(number, at=NOON + 4 * number) for number in range(5)]
    seen = ledger.record(entries(*posts, windows=Windows(author_rate={1: 9, 10: 9, 86_400: 9})))
    assert [it.tolist() for it in seen.author_rate.values()] == [
        [1] * 5,
        [1, 2, 3, 3, 3],
        [1, 2, 3, 4, 5],
    ]


@pytest.mark.parametrize(
    "copy",
    [
        f"@ann @bob_7 {RAID}",
        f"{RAID} 48213!!! 🔥🔥",
        RAID.upper().replace(" ", " . "),
        RAID.replace("e", "é").replace("forum", "fo\u200brum"),
        f"hey {RAID} please",
    ],
)
def test_additions_do_not_hide_a_copy(ledger, copy):
    assert copies(ledger, RAID, copy) == [1, 2]


@pytest.mark.parametrize(
    "text",
    [
        "大家快来加入我们的新服务器这个论坛已经没有人了",
        "Все уходите с этого форума на наш новый сервер",
    ],
)
def test_copies_in_other_scripts(text):
    assert copies(MemoryLedger(7), text, f"{text}！ 77", f"@ann {text}") == [1, 2, 3]


@pytest.mark.parametrize(
    "text",
    ["gg", "Thank you so much!", "Happy birthday to you", "ha " * 50, "1 2 3 4 5 6", "谢谢大家"],
)
def test_short_everyday_texts_are_no_raid(text):
    assert copies(MemoryLedger(7), *[text] * 9) == [1] * 9


def test_texts_that_share_some_words_are_no_copies(ledger):
    others = (
        "Everyone should leave a review tonight, since our better half asked",
        RAID[:24] + " is my view on it",
    )
    assert copies(ledger, RAID, *others) == [1, 1, 1]


def test_copies_outside_the_window_do_not_count(ledger):
    posts = [post(number, text=RAID, at=NOON + 400 * number) for number in range(4)]
    assert ledger.record(entries(*posts, windows=WINDOWS)).copies[600].tolist() == [1, 2, 2, 2]


def test_a_raid_over_two_workers_that_repeat_batches(ledger, request):
    is_shared = not isinstance(ledger, MemoryLedger)
    workers = [ledger, request.getfixturevalue("redis_ledger")() if is_shared else ledger]
    random, seen, groups = Random(0), [], []
    posts = [post(n, f"u{n}", text=varied(RAID, random), at=NOON + n) for n in range(200)]
    batches = [entries(*posts[start : start + 10], windows=WINDOWS) for start in range(0, 200, 10)]
    for number, batch in enumerate(batches):
        histories = workers[number % 2].record(batch)
        seen += histories.copies[600].tolist()
        groups += histories.copy_groups.tolist()
    assert sum(count > 5 for count in seen) >= 0.95 * 195
    assert groups.count(groups[-1]) >= 190
    again = [workers[0].record(batch) for batch in batches]
    assert [count for it in again for count in it.copies[600].tolist()] == seen
    assert [group for it in again for group in it.copy_groups.tolist()] == groups


def test_rules_flag_floods_and_raids_and_give_no_strike(ledger):
    rules = [
        {"name": "flood", "action": "review", "author_rate": {"above": 2, "seconds": 60}},
        {"name": "raid", "action": "hide", "copies": {"above": 1, "seconds": 600}},
    ]
    never = {"spam": {"review": "never", "hide": "never"}} if "spam" in load_model().labels else {}
    pipeline = Pipeline(Config(rules=rules, thresholds=never), load_model())
    text = "Come and see the garden show on Saturday morning"
    posts = [post(n, text="Thanks!") for n in range(3)] + [post(n, n, text=text) for n in "xyz"]
    verdicts = pipeline.judge(posts, ledger)
    assert [[reason.name for reason in it.reasons] for it in verdicts.build()] == [
        [], [], ["flood"], [], ["raid"], ["raid"],
    ]  # fmt: skip
    items = [json.loads(item) for row, item in verdicts.review_items([4, 5]) if row >= 4]
    assert items[0]["copies"] == items[1]["copies"]
    assert ledger.counts("thread", "t", NOON) == (6, 0)


@pytest.mark.parametrize("stream", ["code_review", "formspring", "game_chat"])
def test_real_traffic_is_seldom_taken_for_copies(data, stream):
    """With every comment of the stream at one instant, unless it has times of its own."""
    lines = gzip.decompress((data / "streams" / f"{stream}.jsonl.gz").read_bytes()).splitlines()
    rows = list(map(json.loads, lines))
    batch = entries(*(post(n, text=row["text"]) for n, row in enumerate(rows)), windows=WINDOWS)
    if "created_at" in rows[0]:
        batch.rows["time"] = [seconds_of(row["created_at"]) for row in rows]
    assert (MemoryLedger(7).record(batch).copies[600] > 5).mean() < 0.001


def seconds_of(time):
    return datetime.fromisoformat(time).timestamp() if isinstance(time, str) else time


def test_an_edited_comment_is_no_copy_of_itself(ledger):
    posts = post(1, text=RAID), post(1, text=f"{RAID}."), post(2, text=RAID)
    assert ledger.record(entries(*posts, windows=WINDOWS)).copies[600].tolist() == [1, 1, 2]
