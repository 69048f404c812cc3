"""What both ledgers promise."""

import pytest

from tests.fixtures.ledgers import DAY, NOON, decide, entries, post, record, standing
from worker.history.ledger import NO_HISTORY

NONE = [NO_HISTORY, NO_HISTORY]


def test_a_comment_sees_those_before_it_in_its_batch_and_in_earlier_ones(ledger):
    assert record(ledger, post(1, strike=True), post(2), post(3, "bob")) == [(0, 0), (1, 1), (0, 0)]
    assert record(ledger, post(4)) == [(2, 1)]
    assert standing(ledger) == (3, 1)
    assert ledger.counts("thread", "t", NOON) == (4, 1)


def test_an_author_and_a_thread_of_one_name_are_separate(ledger):
    seen = ledger.record(entries(post(1, "x", "x", strike=True), post(2, "y", "x"), post(3, "x")))
    assert seen.counts.tolist() == [[[0, 0], [0, 0]], [[0, 0], [1, 1]], [[1, 1], [0, 0]]]


def test_comments_without_an_author_or_a_thread_share_no_record(ledger):
    posts = [post(1, None, "t"), post(2, None, None), post(3, None, "t"), post(4, "ann", None)]
    expected = [[NONE, [0, 0]], [NONE, NONE], [NONE, [1, 0]], [[0, 0], NONE]]
    assert ledger.record(entries(*posts)).counts.tolist() == expected
    assert ledger.record(entries(post(5, None, None))).counts.tolist() == [[NONE, NONE]]
    assert ledger.record(entries()).counts.shape == (0, 2, 2)


def test_a_redelivery_counts_once_and_sees_what_it_saw_at_first(ledger):
    batch = [post(1, strike=True), post(2), post(1, strike=True), post(3, strike=True)]
    first = record(ledger, *batch)
    record(ledger, post(4, strike=True))
    assert record(ledger, *batch) == first == [(0, 0), (1, 1), (0, 0), (2, 1)]
    assert standing(ledger) == (4, 3)


@pytest.mark.parametrize("days", [-3, 1, 6, 400])
def test_a_redelivery_may_carry_another_time(ledger, days):
    record(ledger, post(1), post(2))
    assert record(ledger, post(2, at=NOON + days * DAY)) == [(1, 0)]
    assert standing(ledger) == (2, 0)
    assert standing(ledger, at=NOON + 7 * DAY) == standing(ledger, at=NOON - DAY) == (0, 0)


def test_the_strike_follows_the_model_for_the_same_text(ledger):
    record(ledger, post(1, text="same"), post(1, text="same", strike=True))
    assert standing(ledger) == (1, 1)
    record(ledger, post(1, text="same"))
    assert standing(ledger) == (1, 0)


@pytest.mark.parametrize("versions", [(1, 2, 3), (3, 2, 1), (1, 3, 2), (0, 6, 7), (7, 9, 2**53)])
@pytest.mark.parametrize("rude", range(3))
def test_any_version_earns_the_one_strike_in_any_order(ledger, versions, rude):
    posts = [post(1, version=v, strike=place == rude) for place, v in enumerate(versions)]
    assert record(ledger, *posts, *posts) == [(0, 0)] * 6
    assert standing(ledger) == (1, 1)


def test_an_edit_strikes_on_the_day_of_the_original(ledger):
    record(ledger, post(1), post(2, at=NOON + 3 * DAY))
    record(ledger, post(1, version=2, strike=True, at=NOON + 5 * DAY))
    assert standing(ledger) == (1, 1)
    assert standing(ledger, at=NOON + 3 * DAY) == (2, 1)
    assert standing(ledger, at=NOON + 7 * DAY) == (1, 0)


def test_a_delete_neither_counts_nor_removes_a_strike(ledger):
    deletes = [post(1, deleted=True), post(1, None, None, deleted=True), post(2, deleted=True)]
    record(ledger, post(1, strike=True))
    assert ledger.record(entries(*deletes)).counts.tolist() == [[NONE, NONE]] * 3
    assert standing(ledger) == (1, 1)
    assert record(ledger, post(2)) == [(1, 1)]


def test_the_window_is_whole_days_and_ends_on_the_day_of_the_comment(ledger):
    midnight = NOON - DAY // 2
    record(ledger, post(1, at=midnight - 6 * DAY - 0.001), post(2, at=midnight - 6 * DAY))
    record(ledger, post(3, at=midnight + DAY))
    assert record(ledger, post(4, at=midnight)) == [(1, 0)]


def test_old_and_absurd_times_leave_live_counts_alone(ledger):
    record(ledger, post(1, strike=True))
    strays = [0, 1, NOON - 5000 * DAY, NOON + 30 * DAY, 2**33, 1e18]
    record(ledger, *(post(f"s{time}", strike=True, at=time) for time in strays))
    assert record(ledger, post(2)) == [(1, 1)]


def test_an_old_backlog_has_a_history_of_its_own_in_any_order(ledger):
    days = [day * 7 % 300 for day in range(300)]
    record(ledger, *(post(day, at=NOON - (1000 + day) * DAY) for day in days))
    assert {standing(ledger, at=NOON - (1000 + day) * DAY) for day in range(294)} == {(7, 0)}
    assert standing(ledger) == (0, 0)


def test_a_decision_removes_or_adds_a_strike_for_author_and_thread(ledger):
    first = record(ledger, post(1, strike=True), post(2), post(3, strike=True))
    decide(ledger, 1, False)
    assert standing(ledger) == ledger.counts("thread", "t", NOON) == (3, 1)
    for _ in range(2):
        decide(ledger, 2, True)
        decide(ledger, 3, True)
    assert standing(ledger) == ledger.counts("thread", "t", NOON) == (3, 2)
    assert record(ledger, post(1, strike=True), post(2), post(3, strike=True)) == first
    assert standing(ledger) == (3, 2)


@pytest.mark.parametrize("toxic", [False, True])
def test_a_decision_that_comes_first_waits_for_its_comment(ledger, toxic):
    decide(ledger, 1, toxic)
    assert record(ledger, post(2)) == [(0, 0)]
    assert record(ledger, post(1, strike=not toxic), post(3)) == [(1, 0), (2, toxic)]


def test_the_latest_decision_stands_in_any_order_until_the_text_changes(ledger):
    record(ledger, post(1, strike=True))
    decide(ledger, 1, False, made=NOON + 0.002)
    decide(ledger, 1, True, made=NOON + 0.001)
    record(ledger, post(1, version=2, strike=True))
    assert standing(ledger) == (1, 0)
    decide(ledger, 1, True, made=NOON + 0.002)
    assert standing(ledger) == (1, 1)
    decide(ledger, 1, False, made=NOON + 1)
    record(ledger, post(1, version=3, strike=True, text="ruder"))
    assert standing(ledger) == (1, 1)


def test_a_comment_taken_down_for_its_authors_safety_earns_no_strike(ledger):
    record(ledger, post(1, strike=True), post(2))
    for id in (1, 2):
        decide(ledger, id, True, ground="self_harm")
    assert standing(ledger) == (2, 0)


def test_a_decision_finds_the_author_of_any_allowed_comment_in_the_window(ledger):
    for start in range(0, 20_000, 5000):
        record(ledger, *(post(n, f"u{n % 5000}", None) for n in range(start, start + 5000)))
    for number in (0, 7001, 19_999):
        decide(ledger, number, True)
        assert standing(ledger, f"u{number % 5000}") == (4, 1)


def test_dates_scattered_over_decades(ledger):
    days = [number * 7919 % 20_000 for number in range(20_000)]
    for half in (days[:10_000], days[10_000:]):
        record(ledger, *(post(day, thread=None, strike=day % 7 == 0, at=day * DAY) for day in half))
    assert {standing(ledger, at=day * DAY) for day in range(6, 20_000, 501)} == {(7, 1)}


def test_hostile_ids_are_only_names(ledger):
    names = ["*", "{00}", "}", "a\0b", "a\0c", "a\r\nDEL", "%s", "é", "e\u0301", "😀" * 512, "]]"]
    record(ledger, *(post(id, author, author, strike=True) for author in names for id in names))
    assert {standing(ledger, name) for name in names} == {(len(names), len(names))}


def test_a_busy_subject_finds_every_receipt(ledger):
    posts = [post(number, strike=number % 3 == 0) for number in range(10_000)]
    expected = [(number, (number + 2) // 3) for number in range(10_000)]
    assert record(ledger, *posts[:4000]) + record(ledger, *posts[4000:]) == expected
    assert record(ledger, *reversed(posts)) == expected[::-1]
    assert standing(ledger) == (10_000, 3334)


def test_batches_in_flight_apply_in_the_order_begun(ledger):
    waits = [ledger.begin(entries(post(number))) for number in range(4)]
    assert waits[2]().authors.tolist() == [[2, 0]]
    assert waits[0]().authors.tolist() == [[0, 0]]
    assert record(ledger, post(4)) == [(4, 0)]  # with two never waited for
