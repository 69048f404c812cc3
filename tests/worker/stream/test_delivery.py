"""What comes out for what goes in, with the worker run in this process until it has caught up."""

import base64
import gzip
import json
import time
from contextlib import closing

import pytest
from kafka import OffsetAndMetadata, TopicPartition

from tests.fixtures.workers import RUDE, comment
from worker.history.redis.ledger import RedisLedger
from worker.inputs.events import MAX_RECORD_BYTES
from worker.messages.dead_letters import MAX_ORIGINAL_BYTES
from worker.pipeline import Pipeline
from worker.verdicts import Verdicts


def test_real_comments_get_the_verdicts_of_score_and_count_once(data, deploy, drain, cli, tmp_path):
    lines = gzip.decompress((data / "eval/impermium.jsonl.gz").read_bytes()).splitlines()
    today = {"created_at": int(time.time())}
    values = [
        json.dumps(
            json.loads(line) | {"id": n, "author_id": n % 40 + 1, "thread_id": n % 7} | today
        ).encode()
        for n, line in enumerate(lines)
    ]
    (tmp_path / "comments.jsonl").write_bytes(b"\n".join(values))
    site = deploy(publish="all")
    scored = cli("score", tmp_path / "comments.jsonl", "--config", site.path).out.encode()

    site.send(*values)
    drain(site)
    first = site.broker.values(site.kafka.flags_topic)
    assert len(first) == 2235
    assert first == scored.splitlines()
    authors = site.counts("author", map(str, range(1, 41)))
    threads = site.counts("thread", map(str, range(7)))
    causes = [{reason["label"] for reason in json.loads(verdict)["reasons"]} for verdict in first]
    strikes = sum(bool(labels) and "self_harm" not in labels for labels in causes)
    for counts in (authors, threads):
        assert tuple(map(sum, zip(*counts.values(), strict=True))) == (2235, strikes)

    site.send(*values)
    drain(site)
    assert site.broker.values(site.kafka.flags_topic) == first * 2
    assert site.counts("author", authors) == authors
    assert site.counts("thread", threads) == threads


def test_by_default_only_flags_edits_and_deletes_are_published(deploy, drain):
    site = deploy()
    site.send(
        comment("kind"),
        comment("empty", ""),
        comment(42, RUDE),
        comment(42, version=2),
        b'{"id": "gone", "deleted": true}',
    )
    drain(site)
    records = list(site.broker.records(site.kafka.flags_topic))
    assert [record.key for record in records] == [b"42", b"42", b"gone"]
    assert [flag["action"] == "allow" for flag in site.flags()] == [False, True, True]
    assert (site.lag(), site.dead_letters()) == (0, [])


def test_review_items_are_acknowledged_before_the_commit(real_broker, deploy, drain):
    site = deploy(real_broker)
    topic = f"{site.kafka.group_id}.review"
    real_broker.create_topics(topic, settings={"max.message.bytes": "5000"})
    site.configure(kafka={"review_topic": topic}, review={"sample": 0})
    site.send(comment("rude", RUDE), comment("kind"), comment("long", RUDE * 200))
    drain(site)
    items = {record.key: json.loads(record.value) for record in real_broker.records(topic)}
    assert {key: item["text"] for key, item in items.items()} == {b"rude": RUDE}
    assert site.flagged_ids() == ["rude", "long"]
    [letter] = site.dead_letters()
    assert (letter["offset"], letter["detail"].startswith(f"{topic} refused")) == (2, True)


def test_a_bad_record_is_a_dead_letter_and_its_neighbours_are_unaffected(deploy, drain):
    bad = {
        b"not json": "invalid_json",
        b"": "invalid_json",
        b'{"id": "a", "text": "\xff"}': "invalid_utf8",
        b'{"text": "secret words"}': "missing_field",
        b'{"id": "a", "text": ["secret words"]}': "wrong_type",
        b'{"id": "a", "text": "", "x": ' + b"[" * 99_999 + b"]" * 99_999 + b"}": "too_deep",
    }
    site = deploy()
    site.send(*[value for n, junk in enumerate(bad) for value in (comment(n, RUDE), junk, None)])
    log = drain(site)

    assert site.flagged_ids() == [str(n) for n in range(len(bad))]
    letters = site.dead_letters()
    assert {base64.b64decode(letter["original"]): letter["reason"] for letter in letters} == bad
    assert [
        (letter["topic"], letter["partition"], letter["offset"], letter["truncated"])
        for letter in letters
    ] == [(site.kafka.comments_topic, 0, 3 * n + 1, False) for n in range(len(bad))]
    assert "dead letters" in log
    assert "secret words" not in log
    assert "moron" not in log


@pytest.mark.parametrize("limit", [1_000_000, 2000])
def test_a_dead_letter_always_fits_its_topic(deploy, drain, limit):
    site = deploy()
    site.limit_size("comments_topic", 10_000_000)
    site.limit_size("dead_letter_topic", limit)
    huge = comment("huge", "x" * MAX_RECORD_BYTES)
    site.send(b"small", huge, b"\xff" * 900_000, b"small too", comment("next", RUDE))
    drain(site)

    letters = sorted(site.dead_letters(), key=lambda letter: letter["offset"])
    assert [letter["truncated"] for letter in letters] == [False, True, True, False]
    original = base64.b64decode(letters[1]["original"])
    assert min(limit // 4, MAX_ORIGINAL_BYTES) <= len(original)
    assert huge.startswith(original)
    assert (letters[1]["reason"], letters[1]["size"]) == ("too_large", len(huge))
    assert site.flagged_ids() == ["next"]


def test_a_verdict_that_the_broker_refuses_is_a_dead_letter(real_broker, deploy, drain):
    site = deploy(real_broker)
    site.limit_size("flags_topic", 1500)
    wordy = comment("w" * 500, RUDE, author_id="a" * 500, thread_id="t" * 500)
    site.send(*[comment(n, RUDE) for n in range(20)], wordy, comment(20, RUDE))
    drain(site)

    assert sorted(map(int, site.flagged_ids())) == list(range(21))
    [letter] = site.dead_letters()
    assert (letter["reason"], base64.b64decode(letter["original"])) == ("verdict_refused", wordy)


@pytest.mark.parametrize(("owner", "step"), [(Pipeline, "score"), (Verdicts, "build")])
def test_a_comment_that_breaks_the_pipeline_cannot_stop_the_topic(
    deploy, drain, monkeypatch, owner, step
):
    original = getattr(owner, step)

    def buggy(self, argument):
        for each in getattr(self, "comments", argument):
            if "poison" in each.text:
                raise IndexError(each.text)
        return original(self, argument)

    monkeypatch.setattr(owner, step, buggy)
    site = deploy()
    good = [comment(n, RUDE, author_id="ann") for n in range(1500)]
    site.send(*good, comment("p", "poison"), comment("last", RUDE))
    log = drain(site)

    assert len(site.flags()) == 1501
    assert [(letter["reason"], letter["offset"]) for letter in site.dead_letters()] == [
        ("scoring_failed", 1500)
    ]
    assert site.author("ann") == (1500, 1500)
    assert "IndexError" in log
    assert "poison" not in log


def test_a_bug_that_is_no_comments_fault_commits_nothing(deploy, cli, monkeypatch):
    monkeypatch.setattr(RedisLedger, "begin", lambda *_: 1 / 0)
    site = deploy()
    site.send(comment("a", RUDE))
    with pytest.raises(ZeroDivisionError):
        cli("run", "--config", site.path, "--until-caught-up")
    assert (site.lag(), site.dead_letters()) == (1, [])


def test_every_codec_is_read(real_broker, deploy, drain):
    codecs = ["gzip", "snappy", "lz4", "zstd"]
    site = deploy(real_broker, batch_records=7, producer={"compression_type": "zstd"})
    for codec in codecs:
        site.send(*[comment(f"{codec}{n}", RUDE) for n in range(20)], compression_type=codec)
    drain(site)
    assert site.flagged_ids() == [f"{codec}{n}" for codec in codecs for n in range(20)]


def test_aborted_transactions_are_skipped_and_their_gaps_are_committed(real_broker, deploy, drain):
    site = deploy(real_broker)
    with closing(site.broker.producer(transactional_id=site.kafka.group_id)) as producer:
        producer.init_transactions()
        for name, keep in [("a", True), ("b", False), ("c", True), ("d", False)]:
            producer.begin_transaction()
            producer.send(site.kafka.comments_topic, comment(name, RUDE)).get()
            producer.commit_transaction() if keep else producer.abort_transaction()
    drain(site)
    assert (site.flagged_ids(), site.lag()) == (["a", "c"], 0)


def test_moderators_decisions_correct_history(deploy, drain):
    site = deploy()
    site.decide(comment("early", RUDE, author_id="ann", label=0))
    drain(site)
    site.send(
        comment("early", RUDE, author_id="ann"),
        comment("wrong", RUDE, author_id="ann"),
        comment("missed", author_id="bob"),
    )
    drain(site)
    assert (site.author("ann"), site.author("bob")) == ((2, 1), (1, 0))

    site.decide(
        comment("wrong", RUDE, author_id="ann", label=0),
        comment("missed", author_id="bob", label=0),
        comment("missed", author_id="bob", label=1),
        comment("unlabelled", author_id="bob"),
    )
    drain(site)
    assert (site.author("ann"), site.author("bob")) == ((2, 0), (1, 1))
    assert site.flagged_ids() == ["wrong"]
    [letter] = site.dead_letters()
    assert (letter["topic"], letter["detail"]) == (site.kafka.decisions_topic, "label is missing")


def test_an_author_is_forgotten_between_the_decisions_around_the_request(deploy, drain):
    site = deploy()
    site.send(*[comment(name, RUDE, author_id=name) for name in ("ann", "bob")])
    drain(site)
    forget = b'{"author_id": "ann", "forget": true}'
    site.decide(b'{"id": "ann", "label": 1}', forget, b'{"id": "bob", "label": 0}')
    drain(site)
    assert (site.author("ann"), site.author("bob"), site.dead_letters()) == ((0, 0), (1, 0), [])


def test_a_tombstone_deletes_a_flag_and_a_redelivered_text_is_no_edit(deploy, drain):
    site = deploy()
    site.send(comment(1, RUDE), None, comment("b", RUDE), comment("b", "Sorry."))  # keys 0 to 3
    drain(site)
    with closing(site.broker.consumer(group_id=site.kafka.group_id)) as consumer:
        consumer.commit({TopicPartition(site.kafka.comments_topic, 0): OffsetAndMetadata(0)})
    drain(site)
    endings = [(flag["id"], flag["action"], "deleted" in flag) for flag in site.flags()]
    assert endings[1:2] + endings[3:] == [("1", "allow", True), ("b", "allow", False)] * 2


def test_where_versions_start_at_0_a_clean_version_1_supersedes_its_flag(deploy, drain):
    site = deploy()
    posts = [("a", RUDE, 0), ("b", "Hello.", 0), ("c", "Hello.", 1), ("a", "Sorry.", 1)]
    site.send(*[comment(id, text, version=n, author_id="kim") for id, text, n in posts])
    drain(site)
    published = [(flag["id"], flag["version"], flag["action"] == "allow") for flag in site.flags()]
    assert published == [("a", 0, False), ("a", 1, True)]
