"""What arrives on the review topic, and what the desk then holds."""

from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.fixtures.desk import MONDAY, allowed, deleted, item, sampled
from worker.desk import decisions, erasure, queue
from worker.desk.storage import tables
from worker.desk.totals import DAY

SECRET = "You absolute zucchini."


def everything(desk):
    return {table.name: desk.rows(table) for table in tables.metadata.sorted_tables}


def test_an_item_that_comes_again_changes_nothing(desk):
    items = [item("a"), item("b", action="hide"), sampled("c"), allowed("d"), deleted("e")]
    desk.arrive(*items)
    desk.decide("a")
    before = everything(desk)

    desk.now += 60
    desk.arrive(*items, *items)

    assert everything(desk) | {"desk_counters": None} == before | {"desk_counters": None}


def test_an_edit_replaces_its_item_and_an_allowed_one_withdraws_it(desk):
    desk.arrive(item("a", "first"), item("b"))
    desk.arrive(item("a", "second"), allowed("b", version=2))

    assert [case.item.text for case in desk.deal()] == ["second"]
    assert [entry.item.text for entry in desk.entries("a")] == ["second", "first"]


def test_a_decision_covers_its_text_and_no_other(desk):
    desk.arrive(item("a", "first"))
    desk.decide("a")
    desk.arrive(item("a", "first", version=2, model="another"))
    assert desk.waiting() == []
    assert [one.model for one in desk.entries("a")[0].item.verdicts][1] == "another"

    desk.arrive(item("a", "second", version=3))
    assert desk.waiting() == ["a"]


EVENTS = st.lists(
    st.tuples(st.sampled_from(["x", "y", "allow", "delete"]), st.integers(1, 3), st.booleans()),
    min_size=1,
    max_size=7,
)


@given(events=EVENTS, id=st.uuids().map(str))
@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
def test_the_highest_version_stands_and_a_delete_wins_a_tie(desk, events, id):
    id, batch = f"{id}-{len(desk.rows(tables.items))}", []
    for kind, version, ends_batch in events:
        make = {"allow": allowed, "delete": deleted}.get(kind)
        batch.append(make(id, version=version) if make else item(id, kind, version=version))
        if ends_batch:
            desk.arrive(*batch)
            batch = []
    desk.arrive(*batch)

    kind, *_ = sorted(events, key=lambda event: (event[1], event[0] == "delete"))[-1]
    texts = [entry.item.text for entry in desk.entries(id) if entry.item.waiting]
    assert texts == ([kind] if kind in "xy" else [])
    assert desk.waiting().count(id) == len(texts)
    assert desk.read(queue.count_waiting, queue.Filters()) == len(desk.waiting())


def test_the_platform_hears_of_hides_and_of_their_end(desk):
    desk.arrive(item("a", label="threat", action="hide"), item("b", action="hide"), item("c"))
    desk.arrive(allowed("a", version=2), deleted("b"))

    assert desk.events() == [
        ("comment.hidden", "a"),
        ("comment.hidden", "b"),
        ("comment.restored", "a"),
    ]
    assert desk.messages("webhook")[0]["data"]["ground"] == "threat"


def test_an_edit_back_to_a_removed_text_is_removed_again(desk):
    desk.arrive(item("a", "rude"))
    desk.decide("a", ground="insult")
    desk.arrive(item("a", "milder", version=2))
    desk.decide("a")
    desk.arrive(item("a", "rude", version=3))

    assert [event for event, _ in desk.events()][1:] == ["comment.approved", "comment.removed"]


def test_any_text_is_kept_as_it_came(desk):
    odd = "nul\0 \U0001f600 \u202e %_\\ '; --"
    desk.arrive(
        item(odd, odd, author_id=odd, community=odd),
        item("\U0001f600" * 512, "x" * 250_000, author_id="\U0001f600" * 512),
    )

    [case] = desk.deal(community=odd)
    assert (case.item.comment_id, case.item.text, case.item.author_id) == (odd, odd, odd)


def forget(desk):
    desk.write(erasure.forget, "u7", desk.now)


def expire(desk):
    while desk.write(erasure.expire_text, desk.now + 1):
        pass


@pytest.mark.parametrize(
    "erase", [lambda desk: desk.arrive(deleted("a", version=2), deleted("b")), forget, expire]
)
def test_erased_text_is_nowhere(desk, erase):
    desk.arrive(item("a", SECRET, author_id="u7", fields={"url": "https://zucchini.example"}))
    desk.decide("a", ground="insult", note="Called someone a zucchini")
    desk.arrive(
        item("a", SECRET * 2000, author_id="u7", version=2), item("b", SECRET, author_id="u7")
    )

    erase(desk)
    desk.database.scrub()

    assert desk.waiting() == []
    assert "zucchini" not in repr(everything(desk))
    if desk.url.startswith("sqlite"):
        files = Path(desk.url.removeprefix("sqlite:///")).parent.glob("desk.db*")
        assert b"zucchini" not in b"".join(file.read_bytes() for file in files)


def test_a_delete_without_a_version_erases_a_sampled_comment(desk):
    desk.arrive(sampled("a", SECRET, version=3))
    desk.arrive(deleted("a"), sampled("a", SECRET, version=3))

    assert "zucchini" not in repr(everything(desk))


def test_a_delete_without_a_version_erases_a_flag_where_there_is_no_history(desk):
    desk.arrive(item("a", SECRET, version=3, history=None))
    desk.arrive(deleted("a", history=None))

    assert "zucchini" not in repr(everything(desk))


def test_a_note_that_is_written_after_the_text_is_erased_expires_too(desk):
    desk.arrive(item("a", action="hide"), deleted("a"))
    expire(desk)
    desk.now += DAY
    choice = decisions.Choice("ben", 0, None, "Zucchini is a nickname")
    hidden = desk.entries("a")[1].item
    assert desk.write(decisions.reverse, desk.config, hidden.id, None, choice, desk.now)

    desk.write(erasure.expire_text, desk.now - 1)
    assert "Zucchini" in repr(everything(desk))
    expire(desk)
    assert "Zucchini" not in repr(everything(desk))


def test_a_forgotten_author_is_nowhere_and_does_not_come_back(desk):
    old = item("a", author_id="u7", created_at=MONDAY - 5)
    desk.arrive(old, item("b"))
    desk.decide("a", ground="spam")

    forget(desk)
    desk.now += 60
    desk.arrive(old)
    assert "u7" not in repr(everything(desk))
    assert desk.events() == [("comment.removed", "a")]

    desk.arrive(item("new", author_id="u7", created_at=desk.now))
    forget_again = MONDAY + 1
    desk.write(erasure.forget, "u7", forget_again)
    assert desk.waiting() == ["b", "new"]


def test_old_text_goes_and_its_record_stays(desk):
    desk.arrive(item("old"), allowed("never-reviewed", version=2))
    desk.decide("old", ground="insult")
    desk.now += 91 * DAY
    desk.arrive(item("new"))

    desk.write(erasure.expire_text, desk.now - desk.config.text_days * DAY)

    [entry] = desk.entries("old")
    assert (entry.item.text, entry.standing.ground) == (None, "insult")
    assert desk.entries("never-reviewed") == []
    assert desk.waiting() == ["new"]
