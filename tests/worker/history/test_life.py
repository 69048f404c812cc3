"""A comment's life through the real pipeline, on both kinds of ledger."""

import json
from collections import defaultdict
from itertools import groupby
from random import Random

import pytest

from examples.servers.worker import write_config
from models.storage import load_model
from tests.fixtures.ledgers import DAY, NOON, decide, entries, post, record, standing
from tests.fixtures.stories import (
    KIND,
    POLICY,
    RUDE,
    expected_counts,
    interleave,
    platform,
    tell_stories,
    wrong_endings,
)
from worker.config import Config
from worker.history.entries import Entries, Entry, Position
from worker.history.life import State
from worker.history.memory import MemoryLedger
from worker.inputs import Comment, Decision, Parser
from worker.pipeline import Pipeline

FLOOD = {
    "rules": [{"name": "flood", "action": "review", "author_rate": {"above": 1, "seconds": 9}}]
}


@pytest.fixture(scope="module")
def model():
    return load_model()


class Site:
    """A topic of comments, a worker, and the verdicts that it has published."""

    def __init__(self, model, ledger, policy=POLICY):
        self.model, self.ledger, self.topic, self.verdicts = model, ledger, [], []
        self.now = NOON
        self.use(policy)

    def use(self, policy):
        self.pipeline = Pipeline(Config.model_validate(policy), self.model)

    def add(self, *comments):
        for comment in comments:
            self.now += 1
            self.topic.append((comment, Position(self.now, 0, len(self.topic))))

    def judge(self, *chunks):
        """The offsets to publish, each with its verdict. All the chunks are in flight at once."""
        begun = [
            self.pipeline.begin(
                [self.topic[offset][0] for offset in chunk],
                self.ledger,
                position_of=[self.topic[offset][1] for offset in chunk].__getitem__,
            )
            for chunk in chunks
        ]
        published = []
        for chunk, pending in zip(chunks, begun, strict=True):
            rows = (verdicts := pending.finish()).to_publish()
            published += zip([chunk[row] for row in rows], verdicts.encode(rows), strict=True)
        return published

    def deliver(self, *chunks):
        verdicts = [json.loads(verdict) for _, verdict in self.judge(*chunks)]
        self.verdicts += verdicts
        return ["deleted" if it.get("deleted") else it["action"] for it in verdicts]

    def send(self, *comments):
        """Gives what is published for them."""
        self.add(*comments)
        return self.deliver(range(len(self.topic) - len(comments), len(self.topic)))

    def decide(self, label, at=None, id="c", **fields):
        self.now += 1
        self.ledger.decide(Entries.of_decisions([Decision(id, label, **fields)], [at or self.now]))

    @property
    def held(self):
        verdict = platform(self.verdicts)["c"]
        return "deleted" if verdict.get("deleted") else verdict["action"]

    @property
    def strikes(self):
        return standing(self.ledger).flagged


@pytest.fixture
def site(model, ledger):
    return Site(model, ledger)


def text(words, version=None, id="c", author="ann", **fields):
    return Comment(id, words, author, "t", created_at=NOON, version=version, **fields)


def delete(version=None, **fields):
    return Comment("c", "", version=version, deleted=True, **fields)


def run_stories(site, stories, seed, restart):
    """With crashes before publishing, redeliveries, and workers that publish long after."""
    random, parser, copies, late = Random(seed), Parser(site.pipeline.config), defaultdict(set), []

    def note(published):
        for offset, verdict in published:
            copies[offset].add(verdict)
        return [json.loads(verdict) for _, verdict in published]

    def attempt(start, end):
        site.ledger = restart()
        cut = random.randint(start, end)
        return note(site.judge(range(start, cut), range(cut, end)))

    for topic, events in groupby(interleave(stories, seed), key=lambda event: event.topic):
        _, keys, values = zip(*events, strict=True)
        if topic == "decisions":
            for decision in parser.decisions(values, [NOON] * len(values)):
                site.decide(decision.label, id=decision.id)
            continue
        done = len(site.topic)
        site.add(*parser.comments(values, [NOON] * len(values), keys))
        while done < len(site.topic):
            end = min(done + random.randint(1, 40), len(site.topic))
            if random.random() < 0.3:
                late += random.choice([[], attempt(done, min(end + 9, len(site.topic)))])
            site.verdicts += attempt(max(0, done - random.choice([0, 0, 30])), end)
            done = end
    return copies, late


@pytest.mark.parametrize("publish", ["flagged", "all"])
@pytest.mark.parametrize("seed", range(2))
def test_generated_stories_end_as_the_reference_says(model, ledger, request, publish, seed):
    workers = [ledger]
    if not isinstance(ledger, MemoryLedger):
        workers.append(request.getfixturevalue("redis_ledger")())
    site = Site(model, ledger, POLICY | {"kafka": {"publish": publish}})
    stories = tell_stories(seed, 250, NOON, decisions=seed % 2 == 1)
    copies, late = run_stories(
        site, stories, seed, lambda: Random(len(site.verdicts)).choice(workers)
    )
    assert wrong_endings(stories, site.verdicts) == []
    for kind in ("author", "thread"):
        expected = expected_counts(stories, kind)
        assert {name: ledger.counts(kind, name, NOON) for name in expected} == expected
    if publish == "flagged":
        assert wrong_endings(stories, site.verdicts + late) == []
    if seed % 2 == 0:
        assert [verdicts for verdicts in copies.values() if len(verdicts) > 1] == []


@pytest.mark.parametrize("version", [None, 1, 5])
@pytest.mark.parametrize("author", ["ann", None])
def test_an_apology_under_the_same_id_clears_the_flag_but_not_the_strike(site, version, author):
    site.send(text(RUDE[0], version, author=author))
    assert site.send(text(KIND[1], version, author=author)) == ["allow"]
    assert (site.held, site.strikes) == ("allow", bool(author))


def test_an_abusive_edit_earns_the_strike_even_if_it_names_no_author(site):
    assert site.send(text(KIND[0])) == []
    assert site.send(text(RUDE[0])) == ["review"]
    assert site.strikes == 1
    site.decide(0)
    site.send(Comment("c", RUDE[1], created_at=NOON))
    assert (site.held, site.strikes) == ("review", 1)
    assert site.verdicts[-1]["history"] == {"author": None, "thread": None}


@pytest.mark.parametrize("first", [KIND[0], RUDE[0]])
def test_a_delete_without_a_version_wins_until_text_comes_again(site, first):
    site.send(text(first, 1), text(first + "!", 2))
    site.send(delete())
    assert (site.held, site.verdicts[-1]["version"]) == ("deleted", 2)
    site.send(text(RUDE[1]))
    assert site.held == "review"


def test_a_delete_with_a_version_beats_that_version_arriving_late(site):
    site.send(delete(2), text(RUDE[0], 2), text(RUDE[0], 1))
    assert site.held == "deleted"


def test_a_tombstone_is_published_once_and_only_for_a_flagged_comment(site):
    assert site.send(text(KIND[0]), delete(tombstone=True)) == []
    assert site.send(text(RUDE[0]), delete(tombstone=True)) == ["review", "deleted"]
    assert site.send(delete(tombstone=True)) == []
    assert site.deliver(range(5)) == ["deleted"]


def test_an_approved_text_is_not_flagged_again_by_a_like_or_a_redelivery(site):
    site.send(text(RUDE[0], 1))
    site.decide(0)
    assert site.send(text(RUDE[0], 1), text(RUDE[0], 2)) == []
    assert "review" not in site.deliver(range(1, 3))
    assert site.strikes == 0


@pytest.mark.parametrize("label", [None, 1])
@pytest.mark.parametrize("resent", [False, True])
def test_a_rollback_retracts_the_flag_unless_it_was_upheld(site, label, resent):
    site.send(text(RUDE[0]))
    if label:
        site.decide(label)
    site.use({})
    for _ in range(2):  # the first verdict may have been lost in a crash
        published = site.send(text(RUDE[0])) if resent else site.deliver([0])
        assert published == ([] if label else ["allow"])
    assert (site.held, site.strikes) == (("review", 1) if label else ("allow", 0))


def test_a_redelivered_old_text_is_not_an_edit_back_to_it(site):
    site.send(text(RUDE[0]), text(KIND[0]))
    assert site.deliver([0]) == []
    assert site.send(text(RUDE[0])) == ["review"]
    assert site.held == "review"


def test_approving_an_allowed_comment_does_not_cover_a_later_edit(site):
    site.send(text(KIND[0]))
    site.decide(0)
    assert site.send(text(RUDE[0])) == ["review"]
    assert site.strikes == 1


@pytest.mark.parametrize("about", [{"at": NOON + 1.5}, {"text": RUDE[0]}, {"version": 1}])
def test_an_approval_of_an_earlier_text_leaves_the_latest_flagged(site, about):
    site.send(text(RUDE[0]), text(RUDE[1]))
    site.decide(0, **about)
    assert site.send(text(RUDE[1])) == ["review"]
    assert site.strikes == 1


def test_an_approval_that_overtakes_the_texts_before_it_covers_them_and_no_more(site):
    site.decide(0, at=NOON + 3.5)
    assert "review" not in site.send(text(RUDE[0]), text(RUDE[1]))
    assert site.strikes == 0
    assert site.send(text(RUDE[2])) == ["review"]


def test_an_update_that_lacks_some_text_clears_nothing(site):
    site.send(text(RUDE[0]))
    assert site.send(text(KIND[0], 2, partial=True)) == []
    assert (site.held, site.strikes) == ("review", 1)


@pytest.mark.parametrize("then", [text(KIND[2]), delete(tombstone=True)])
def test_a_flag_that_history_gave_is_superseded_by_a_chunk_already_in_flight(site, then):
    site.use(FLOOD)
    site.add(text(KIND[0], id="first"), text(KIND[1]), then)
    published = site.deliver([0, 1], [2])
    assert published == ["review", "deleted" if then.deleted else "review"]
    assert site.verdicts[-1]["version"] == (1 if then.deleted else 2)
    assert site.strikes == 0


def test_a_like_long_after_a_flood_does_not_retract_its_flag(site):
    site.use(FLOOD)
    site.send(text(KIND[0], id="first"), text(KIND[1]))
    site.send(Comment("c", KIND[1], "ann", "t", created_at=NOON + DAY))
    assert site.verdicts[1] == site.verdicts[0]
    site.use({})
    assert site.send(text(KIND[1])) == ["allow"]


def test_without_a_ledger_only_what_a_record_says_of_itself_is_published(model):
    site = Site(model, None)
    comments = text(KIND[0]), text(KIND[0], 2), text(RUDE[0]), delete(tombstone=True), delete()
    assert site.send(*comments) == ["allow", "review", "deleted"]


@pytest.mark.parametrize("given", [{}, {"author_id": "ann"}])
def test_a_decision_made_while_another_worker_records_its_comment_stands(redis_ledger, given):
    slow, quick = redis_ledger(), redis_ledger()
    record(slow, post("first"))
    stalled = slow.begin(entries(post("missed")))  # it has looked the comment up, and no more
    decide(quick, "missed", toxic=True, **given)
    assert standing(quick) == (1, 0)
    stalled()
    assert standing(quick) == (2, 1)


def test_a_delete_wins_a_tie_with_a_text_that_came_later_on_another_partition(ledger):
    places = [Position(NOON + 1, partition=0, offset=9), Position(NOON, partition=1, offset=0)]
    posts = post("a", strike=True, version=3), post("a", version=3, deleted=True)
    histories = ledger.record(entries(*posts, position_of=places.__getitem__))
    assert (histories.outdated.tolist(), histories.versions.tolist()) == ([False, False], [3, 3])


def test_two_workers_that_race_on_one_comment_end_with_the_later_record(model, redis_ledger):
    slow, quick = Site(model, redis_ledger()), Site(model, redis_ledger())
    slow.add(text(RUDE[0]))
    stalled = slow.pipeline.begin(
        [text(RUDE[0])], slow.ledger, position_of=lambda _: slow.topic[0][1]
    )
    quick.send(text(RUDE[0]))
    quick.decide(0)
    assert stalled.finish().to_publish() == []
    assert quick.strikes == 0


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_files_repeated_ids_end_right_in_score(cli, tmp_path, jobs):
    stories = [
        story
        for story in tell_stories(3, 3000, NOON, decisions=False)
        if all(event.value for event in story.events)  # a file has no tombstones
    ]
    file, config = tmp_path / "comments.jsonl", tmp_path / "flagline.toml"
    file.write_bytes(b"\n".join(event.value for event in interleave(stories, 3)))
    write_config(config, POLICY)
    verdicts = cli("score", file, "--config", config, "--jobs", jobs).lines()
    assert len(verdicts) == sum(len(story.events) for story in stories)
    assert wrong_endings(stories, verdicts) == []


@pytest.mark.parametrize("versions", [(1, 2), (None, None)])
def test_an_approval_that_overtakes_two_texts_covers_only_its_version(site, versions):
    site.decide(0, at=NOON + 100, version=1)
    site.send(text(KIND[0], versions[0]), text(RUDE[0], versions[1]))
    assert (site.held, site.strikes) == ("review", 1)


def test_approving_the_allowed_original_leaves_an_abusive_edit_its_strike(site):
    site.send(text(KIND[0]), text(RUDE[0], 2))
    site.decide(0, version=1, text=KIND[0])
    assert (site.send(text(RUDE[0], 2)), site.strikes) == (["review"], 1)


def test_the_version_of_an_allowed_edit_outlives_the_window():
    state = State()
    state.apply(Entry._make(Entries.of([text(KIND[1], 2)], [False]).rows[0].tolist()), None)
    assert state.is_lasting


def test_a_part_of_a_flagged_text_does_not_replace_its_verdict(site):
    site.send(text(f"{RUDE[0]} {RUDE[1]}"))
    assert site.send(text(RUDE[0], partial=True)) == []


def test_an_approval_does_not_cover_an_abusive_edit_to_a_part(site):
    site.send(text(f"{RUDE[0]} {KIND[0]}"))
    site.decide(0)
    assert site.send(text(RUDE[1], partial=True)) == ["review"]
