"""Dealing items to moderators, and what their decisions become."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.fixtures.desk import allowed, deleted, item, sampled
from worker.desk import decisions, outbox, queue
from worker.desk.storage import tables
from worker.desk.storage.database import Database


def ids(cases):
    return [case.item.comment_id for case in cases]


def undo(desk, moderator="ana"):
    decision, _ = desk.read(decisions.latest_undoable, "ana", desk.now)
    return desk.write(decisions.undo, desk.config, moderator, decision.batch, desk.now)


def test_the_gravest_come_first(desk):
    desk.arrive(
        item("hidden", score=0.99, action="hide"),
        item("mild", score=0.61),
        item("rude", score=0.95),
        item("also rude", score=0.96),
        item("hate", label="identity_attack", score=0.7),
        item("at risk", label="self_harm", score=0.6),
        item("threat", label="threat", score=0.99, action="hide"),
    )
    assert desk.waiting() == ["threat", "at risk", "hate", "rude", "also rude", "mild", "hidden"]


def test_the_sample_is_spread_among_the_flags(desk):
    flags = [item(f"flag{n}", score=0.6 + n / 100) for n in range(40)]
    desk.arrive(*flags, *(sampled(f"sample{n}") for n in range(40)))

    places = [place for place, id in enumerate(desk.waiting()) if id.startswith("sample")]
    assert places[0] < 20
    assert places[-1] > 60


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({"community": "games"}, ["b"]),
        ({"score": "spam"}, ["b"]),
        ({"rule": "custom:100%_links"}, ["c"]),
        ({"rule": "custom:1%"}, []),
        ({"language": "de", "rule": "threshold"}, ["a"]),
    ],
)
def test_filters(desk, filters, expected):
    desk.arrive(
        item("a", language="de"),
        item("b", label="spam", community="games"),
        item("c", language="de", reasons=[{"rule": "custom", "name": "100%_links"}]),
    )
    assert ids(desk.deal(**filters)) == expected
    assert desk.read(queue.count_waiting, queue.Filters(**filters)) == len(expected)


def test_two_moderators_never_get_the_same_item(desk):
    desk.arrive(*(item(f"c{n}") for n in range(40)))

    def work(name):
        seen, keep = [], None
        with closing(databases[name]) as database:
            while True:
                with database.write() as db:
                    cases = queue.deal(db, name, queue.Filters(), desk.now, keep)
                if not cases:
                    return seen
                seen.append(cases[0].item.comment_id)
                keep = cases[-1].item.id
                with database.write() as db:
                    choice = decisions.Choice(name, 0)
                    assert decisions.decide(db, desk.config, [cases[0].item.id], choice, desk.now)

    databases = {name: Database(desk.url) for name in ("ana", "ben", "cy")}  # as in three processes
    with ThreadPoolExecutor() as threads:
        seen = [id for part in threads.map(work, databases) for id in part]
    assert sorted(seen) == sorted(f"c{n}" for n in range(40))


def test_a_hold_runs_out(desk):
    desk.arrive(item("a"))
    [case] = desk.deal("ana")
    assert desk.deal("ben") == []
    assert desk.decide("a", by="ben") == 0

    desk.now += queue.HOLD_SECONDS + 1
    assert ids(desk.deal("ben")) == ["a"]
    assert desk.deal("ana", keep=case.item.id) == []
    assert desk.decide("a", by="ana") == 0


def test_what_is_being_read_stays_when_something_graver_arrives(desk):
    desk.arrive(item("a"), item("b"))
    shown, _ = desk.deal()
    desk.arrive(item("threat", label="threat"))

    assert ids(desk.deal(keep=shown.item.id)) == ["a", "threat"]


def test_copies_are_one_case(desk):
    same = [item("a", "Buy  NOW"), item("b", "Buy  NOW"), item("c", "buy now!!")]
    desk.arrive(*same, item("d", "free gold 1", copies="k"), item("e", "free gold 2", copies="k"))

    first, second = desk.deal()

    assert [len(variant.item_ids) for variant in first.variants] == [2, 1]
    assert (second.size, second.variants[1].excerpt) == (2, "free gold 2")
    assert desk.deal("ben") == []


def test_a_skipped_item_goes_to_the_others(desk):
    desk.arrive(item("a"))
    [case] = desk.deal()
    desk.write(queue.skip, "ana", case.item.id, desk.now)
    assert desk.deal() == []
    assert ids(desk.deal("ben")) == ["a"]

    desk.now += queue.SKIP_SECONDS + 1
    assert ids(desk.deal()) == ["a"]
    assert desk.rows(tables.skips) == []


@pytest.mark.parametrize(
    ("ground", "labels"),
    [
        (None, {"label": 0, "toxic": 0, "spam": 0, "off_topic": 0}),
        ("threat", {"label": 1, "toxic": 1, "threat": 1}),
        ("spam", {"label": 1, "toxic": None, "spam": 1}),
        ("personal_data", {"label": 1, "toxic": None}),
        ("off_topic", {"label": 1, "toxic": None, "off_topic": 1}),
    ],
)
def test_a_decision_teaches_only_the_scores_of_its_ground(desk, ground, labels):
    desk.configure(grounds={"off_topic": "Off topic"})
    desk.arrive(item("a", version=4))
    desk.decide("a", ground=ground, note="private")

    [message] = desk.messages("kafka")
    assert message.pop("decision_id")
    assert message == labels | {
        "id": "a",
        "version": 4,
        "author_id": "author-of-a",
        "thread_id": "t1",
        "community": "news",
        "ground": ground,
        "moderator": "ana",
        "decided_at": "2027-01-04T00:00:00Z",
    }


def test_a_sampled_decision_carries_its_share(desk):
    desk.arrive(sampled("a"))
    desk.decide("a")
    assert desk.messages("kafka")[0]["sample"] == 0.01


def test_a_form_that_is_sent_twice_decides_once(desk):
    desk.arrive(item("a"))
    assert [desk.decide("a"), desk.decide("a", ground="spam")] == [1, 0]
    assert len(desk.messages("kafka")) == 1


def test_a_quick_undo_leaves_no_trace_outside(desk):
    desk.arrive(item("a"), item("b"))
    tallies = desk.rows(tables.tallies)
    desk.decide("a", "b", ground="spam")
    assert outbox.claim(desk.database, "kafka", desk.now, 10) == []

    assert undo(desk, "ben") is None
    assert undo(desk).was_sent is False
    assert desk.waiting() == ["a", "b"]
    assert desk.rows(tables.outbox) == []
    assert desk.rows(tables.tallies) == tallies
    assert {row.comments for row in desk.rows(tables.counts)} == {0}


def test_a_late_undo_is_followed_by_the_new_decision_in_order(desk):
    desk.arrive(item("a"))
    desk.decide("a", ground="spam")
    desk.now += desk.config.undo_seconds
    [first] = outbox.claim(desk.database, "kafka", desk.now, 10)
    assert undo(desk).was_sent is True
    desk.decide("a")

    desk.now += 60
    assert [one.id for one in outbox.claim(desk.database, "kafka", desk.now, 10)] == [first.id]
    desk.write(outbox.acknowledge, "kafka", [first.id])
    [second] = outbox.claim(desk.database, "kafka", desk.now, 10)
    assert '"label":0' in second.body


@pytest.mark.parametrize("channel", ["kafka", "webhook"])
def test_an_undo_is_late_once_either_channel_has_the_decision(desk, channel):
    desk.arrive(item("a"))
    desk.decide("a", ground="spam")
    desk.now += desk.config.undo_seconds
    [message] = outbox.claim(desk.database, channel, desk.now, 10)
    desk.write(outbox.acknowledge, channel, [message.id])

    assert undo(desk).was_sent is True


@pytest.mark.parametrize("then", [allowed, deleted, item])
def test_a_decision_whose_text_cannot_return_to_the_queue_is_not_undone(desk, then):
    desk.arrive(item("a", "rude"))
    desk.decide("a", ground="insult")
    desk.arrive(then("a", version=2))

    assert undo(desk) is None
    assert desk.entries("a")[1].standing.ground == "insult"


@pytest.mark.parametrize(("then", "is_granted"), [(allowed, True), (deleted, True), (item, False)])
def test_an_appeal_about_an_old_text_does_not_override_a_newer_one(desk, then, is_granted):
    desk.arrive(item("a", "rude"))
    desk.decide("a", ground="insult")
    old = desk.entries("a")[0].item
    desk.arrive(then("a", version=2))
    desk.decide("a", ground="threat")
    appeal = (desk.config, old.id, old.decision_id, decisions.Choice("ben", 0, None, "A joke"))

    assert desk.write(decisions.reverse, *appeal, desk.now + 1) == is_granted
    assert (desk.events()[-1][0] == "comment.approved") == is_granted


def test_an_appeal_replaces_only_the_decision_that_was_seen(desk):
    desk.arrive(item("a"))
    desk.decide("a", ground="insult")
    seen = desk.entries("a")[0].item
    appeal = (desk.config, seen.id, seen.decision_id, decisions.Choice("ben", 0, None, "A joke"))

    assert desk.write(decisions.reverse, *appeal, desk.now + 1)
    assert not desk.write(decisions.reverse, *appeal, desk.now + 2)
    assert [message["label"] for message in desk.messages("kafka")] == [1, 0]
    assert {(row.decided, row.removed) for row in desk.rows(tables.tallies)} == {(1, 0)}


def test_a_decision_from_elsewhere_settles_its_own_version_only(desk):
    desk.arrive(item("a"), item("b", version=2), item("c"))
    desk.write(decisions.adopt, "a", None, 1, desk.now + 1)
    desk.write(decisions.adopt, "b", 1, 0, desk.now + 1)
    desk.write(decisions.adopt, "c", None, 0, desk.now - 1)

    assert desk.waiting() == ["b", "c"]
    assert desk.rows(tables.outbox) == []
