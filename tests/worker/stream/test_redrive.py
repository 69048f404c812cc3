import json
from contextlib import closing

import pytest
from kafka import TopicPartition

from tests.fixtures.stories import platform
from tests.fixtures.workers import RUDE, comment


def moved(id, **fields):
    """A comment whose id and text are not where the default config looks."""
    return json.dumps({"number": id, "body": RUDE, "author_id": "ann", **fields}).encode()


@pytest.fixture
def redrive(cli):
    def redrive(site, *options):
        outcome = cli("redrive", "--config", site.path, "--json", *options)
        assert outcome.code == 0, outcome.err
        return json.loads(outcome.out)

    return redrive


def test_letters_are_mended_once_after_a_fix(deploy, drain, redrive):
    site = deploy(partitions=2)
    site.send(*map(moved, "abcde"))
    site.decide(moved("a", label=0))
    drain(site)
    assert redrive(site)["reasons"] == {"missing_field": 6}

    site.configure(input={"fields": {"id": "number", "text": "body"}})
    assert redrive(site)["mended"] == 6
    assert redrive(site)["mended"] == 0
    # If its approval is mended first, "a" is never flagged.
    assert sorted(site.flagged_ids()) in (list("abcde"), list("bcde"))
    assert redrive(site, "--all")["mended"] == 6
    assert site.author("ann") == (5, 4)


def test_a_letter_keeps_its_records_key_and_headers(deploy, drain):
    site = deploy()
    with closing(site.broker.producer()) as producer:
        for key in (b"k", b"k" * 50_000):
            producer.send(site.kafka.comments_topic, b"junk", key, [("schema", b"1")]).get()
    drain(site)
    kept = [
        (letter["truncated"], letter.get("original_key"), letter.get("original_headers"))
        for letter in site.dead_letters()
    ]
    assert kept == [(False, "aw==", {"schema": "MQ=="}), (True, None, None)]


def test_it_writes_only_verdicts_so_it_cannot_loop(deploy, drain, redrive, cli):
    site = deploy()
    site.send(moved("a"), b"junk", moved("b"))
    drain(site)
    elsewhere = json.dumps(site.dead_letters()[0] | {"topic": "another"}).encode()
    site.broker.send(site.kafka.dead_letter_topic, [b"not a letter", None, elsewhere])
    site.configure(input={"fields": {"id": "number", "text": "body"}})

    summary = {"still_dead": 1, "reasons": {"invalid_json": 1}, "expired": 0, "foreign": 3}
    assert redrive(site) == summary | {"mended": 2}
    assert redrive(site) == summary | {"mended": 1}  # from the first that failed
    assert "1 mended, 1 still dead\n  1 invalid_json" in cli("redrive", "--config", site.path).out
    assert len(site.broker.values(site.kafka.comments_topic)) == 3
    assert len(site.broker.values(site.kafka.dead_letter_topic)) == 6
    assert site.author("ann") == (2, 2)


def test_a_cut_letter_is_fetched_by_its_offset_while_that_lasts(deploy, drain, redrive):
    site = deploy()
    site.send(comment("kind"), *[moved(id, padding="x" * 800_000) for id in "abc"])
    drain(site)
    assert [letter["truncated"] for letter in site.dead_letters()] == [True] * 3
    with closing(site.broker.admin()) as admin:
        admin.delete_records({TopicPartition(site.kafka.comments_topic, 0): 2})

    site.configure(input={"fields": {"id": "number", "text": "body"}})
    summary = redrive(site)
    assert (summary["mended"], summary["expired"]) == (2, 1)
    assert site.flagged_ids() == ["b", "c"]


def test_a_mended_flag_gives_way_to_a_later_edit_or_delete(deploy, drain, redrive):
    site = deploy()
    edit = json.dumps({"id": "a", "number": "a", "text": "Sorry.", "body": "Sorry."}).encode()
    records = [
        (b"a", moved("a")),
        (b"b", moved("b")),
        (b"c", moved("c")),
        (b"a", edit),
        (b"b", None),
    ]
    with closing(site.broker.producer()) as producer:
        for key, value in records:
            producer.send(site.kafka.comments_topic, value, key).get()
    drain(site)
    site.configure(input={"fields": {"id": "number", "text": "body"}})
    assert redrive(site)["mended"] == 3
    assert [id for id, it in platform(site.flags()).items() if it["action"] != "allow"] == ["c"]
