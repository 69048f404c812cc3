"""`flagline replay` against a real broker, and against the live worker."""

import json
import re
import time
from contextlib import closing
from unittest.mock import Mock

import numpy as np
import pytest

from examples.servers.process import HOST, free_port
from examples.servers.worker import write_config
from features.errors import FlaglineError
from models.storage import DEFAULT_MODEL
from tests.fixtures.forum import forum_rows, write_rows
from tests.fixtures.workers import KIND, RUDE, comment
from worker.config import load_config
from worker.inputs import read_examples
from worker.offline.replay.decisions import read_decisions
from worker.offline.replay.session import Replay
from worker.pipeline import load_pipeline

DAY = 86_400
STRICT = {"enabled": True, "strikes": 1, "review": 0.1}


def quiet(*_):
    pass


def send(site, records, topic="comments_topic"):
    """Records are (seconds ago, value) or (seconds ago, value, partition)."""
    now = time.time()
    with closing(site.broker.producer()) as producer:
        futures = [
            producer.send(
                site.kafka.topics[topic],
                value,
                key=b"k",
                partition=partition[0] if partition else 0,
                timestamp_ms=int((now - age) * 1000),
            )
            for age, value, *partition in records
        ]
        for future in futures:
            future.get()


def send_forum(site, count, partitions=1):
    rows, now = forum_rows(count), time.time()
    values = [(now - row["created_at"], json.dumps(row).encode()) for row in rows]
    send(site, [(*value, number % partitions) for number, value in enumerate(values)])
    return rows


@pytest.fixture
def replay(cli, tmp_path):
    """`replay(site, *options)` gives the JSON, with the verdicts and standard error added."""

    def replay(site, *options, verdicts=False):
        path = tmp_path / "verdicts.jsonl"
        extra = ["--verdicts", path] if verdicts else []
        outcome = cli("replay", "--config", site.path, "--json", *options, *extra)
        assert outcome.code == 0, outcome.err
        lines = path.read_bytes().splitlines() if verdicts else []
        found = {"lines": lines, "by_id": {v["id"]: v for v in map(json.loads, lines)}}
        return json.loads(outcome.out) | found | {"err": outcome.err}

    return replay


def test_one_partition_gives_the_live_verdicts_byte_for_byte(deploy, drain, replay):
    site = deploy(publish="all")
    site.configure(repeat_offenders=STRICT)
    rows = send_forum(site, 400)
    edit = json.dumps(rows[-1] | {"version": 2, "text": RUDE, "created_at": None}).encode()
    site.send(edit, json.dumps(rows[-2]).encode(), b'{"id": "c1", "deleted": true}', b"{", None)
    drain(site)
    result = replay(site, verdicts=True)
    assert result["lines"] == site.broker.values(site.kafka.flags_topic)
    counts = [result[key] for key in ("comments", "repeats", "deletes", "dead_letters")]
    assert (counts, result["tombstones"]) == ([401, 1, 1, 1], 1)
    assert "1 invalid_json" in result["err"]


def test_partitions_give_the_live_scores_and_actions_and_history_in_time_order(
    deploy, drain, replay
):
    site = deploy(partitions=3, publish="all")
    rows = send_forum(site, 900, partitions=3)
    drain(site)
    result, live = replay(site, verdicts=True), site.flags()
    assert list(result["by_id"]) == [row["id"] for row in rows]
    for verdict in live:
        assert result["by_id"][verdict["id"]] | {"history": None} == verdict | {"history": None}
    assert result["flagged"] == sum(verdict["action"] != "allow" for verdict in live) > 0
    assert result["by_id"]["c24"]["history"]["thread"]["comments"] == 24


def test_it_has_no_side_effects_and_stops_at_the_end_that_it_saw(deploy):
    site = deploy(redis={"url": f"redis://{HOST}:{free_port()}"})
    site.configure(repeat_offenders=STRICT)
    site.send(comment(1, RUDE, author_id="a"), b"bad")
    pipeline = load_pipeline(site.path)
    with Replay(pipeline) as replay:
        site.send(comment(2))
        assert [len(replay.outcomes(pipeline, quiet).actions) for _ in range(2)] == [1, 1]
    assert (site.flags(), site.dead_letters(), site.lag()) == ([], [], 3)


def test_a_range_of_times_is_warmed_by_the_window_before_it(deploy, replay):
    site = deploy(partitions=2)
    ages = {"gone": 12, "warm": 5, "first": 2.5, "late": 3.5, "second": 2.2, "after": 1, "in": 2.1}
    send(site, [(age * DAY, comment(id, RUDE, author_id="a")) for id, age in ages.items()])
    result = replay(site, "--since", "3d", "--until", "2d", verdicts=True)
    seen = {id: verdict["history"]["author"]["flagged"] for id, verdict in result["by_id"].items()}
    assert (result["comments"], result["flagged"]) == (3, 3)
    assert seen == {"first": 1, "second": 3, "in": 4}
    assert replay(site, "--since", "3d")["comments"] == 4


def test_a_range_of_offsets(deploy, replay, cli):
    site = deploy(partitions=2)
    send(site, [(100 - n, comment(n, author_id="a"), n % 2) for n in range(10)])
    result = replay(site, "--since", "2", "--until", "offset:0=3", verdicts=True)
    assert list(result["by_id"]) == ["4", "5", "7", "9"]
    assert result["by_id"]["4"]["history"]["author"]["comments"] == 4
    wrong = cli("replay", "--config", site.path, "--since", "offset:2=0")
    assert "has no partition 2" in wrong.err


def test_small_fetches(deploy, real_broker, replay):
    site = deploy(real_broker, partitions=3, consumer={"max_partition_fetch_bytes": 5000})
    site.send(*(comment(n, KIND if n % 10 else RUDE, author_id="a") for n in range(1500)))
    result = replay(site, "--since", "100", verdicts=True)
    assert (result["comments"], result["flagged"]) == (1200, 120)
    assert max(v["history"]["author"]["comments"] for v in result["by_id"].values()) == 1499


def test_an_empty_range_is_said_to_be(deploy, replay, cli, tmp_path):
    site = deploy()
    assert replay(site)["comments"] == 0
    send(site, [(DAY, comment(1))])
    outcome = cli("replay", "-c", site.path, "--since", "1h", "--report", tmp_path / "r.html")
    assert (outcome.code, "No comment lies in the range" in outcome.err) == (0, True)


def test_decisions_label_comments_and_correct_history_when_they_were_made(deploy, replay):
    site = deploy(partitions=2)
    texts = [(90, RUDE), (70, KIND), (50, KIND), (10, RUDE)]
    send(site, [(age, comment(n, text, author_id="a")) for n, (age, text) in enumerate(texts)])
    decisions = [(80, 0, 1, 1), (60, 0, 0, 0), (5, 3, 1, 0)]
    records = [(age, comment(n, author_id="a", label=it), part) for age, n, it, part in decisions]
    send(site, [*records, (4, comment("no label"))], "decisions_topic")
    result = replay(site, "--until", "8s", verdicts=True)
    assert [v["history"]["author"]["flagged"] for v in result["by_id"].values()] == [0, 1, 0, 0]
    assert result["precision"] == 0.5
    assert "decisions topic: 1 missing_field" in result["err"]


def decision(id, label, **fields):
    return json.dumps({"id": id, "label": label, **fields}).encode()


def test_a_comments_life_gives_the_live_verdicts(deploy, drain, replay):
    site = deploy(publish="all")
    site.configure(repeat_offenders=STRICT)
    delete = b'{"id": "gone", "deleted": true}'
    site.send(
        *(comment("sorry", text, author_id="a") for text in (RUDE, KIND)),
        *(comment("worse", text, author_id="b") for text in (KIND, RUDE)),
        *(comment("liked", RUDE, author_id="c", likes=likes) for likes in (0, 1)),
        *(comment("gone", RUDE, version=2), delete, comment("back", RUDE)),
        *(delete.replace(b"gone", b"back"), comment("back"), comment("k", RUDE)),
    )
    send(site, [(0, None)])  # a tombstone with the key "k"
    drain(site)
    result = replay(site, verdicts=True)
    assert result["lines"] == site.broker.values(site.kafka.flags_topic)
    counts = [result[key] for key in ("comments", "flagged", "repeats", "deletes", "tombstones")]
    assert counts == [9, 6, 1, 2, 1]


def test_a_decision_of_id_and_label_finds_the_text_that_stood(deploy, replay):
    site = deploy()
    sent = [(90, "a", RUDE), (50, "a", KIND), (90, "b", KIND), (70, "b", RUDE), (60, "b", RUDE)]
    records = [(age, comment(id, text, community="games")) for age, id, text in sent]
    numbered = [(80, comment("c", RUDE, version=1)), (75, comment("c", KIND, version=2))]
    send(site, sorted(records + numbered, reverse=True))
    decided = [decision("a", 1), decision("b", 1), decision("c", 1, version=1), decision("?", 0)]
    send(site, [(55, it) for it in decided], "decisions_topic")
    flags = replay(site)["verdicts"]["flagged"]
    assert (flags["labelled"], flags["precision"], flags["recall"]) == (3, 1, None)
    examples, notes = read_decisions(load_config(site.path), None, None, quiet)
    assert examples.texts.tolist() == [RUDE] * 3
    assert examples.communities.tolist() == ["games", "games", None]
    assert "1 decisions have no text" in notes[0]


def test_an_approval_does_not_hide_a_false_flag(deploy, replay):
    site = deploy()
    send(site, [(10, comment(1, RUDE, author_id="a"))])
    send(site, [(11, decision("1", 0))], "decisions_topic")  # the clocks differ
    result = replay(site, verdicts=True)
    assert (result["flagged"], result["verdicts"]["flagged"]["precision"]) == (1, 0)


def test_grounds_and_the_sample_reach_training(deploy, replay):
    site = deploy()
    site.send(comment("spam", RUDE), comment("fine", RUDE), comment("sampled"))
    site.decide(
        decision("spam", 1, ground="spam", toxic=None, spam=1),
        decision("fine", 0, toxic=0, spam=0, threat=None),
        decision("sampled", 1, toxic=1, insult=1, sample=0.01),
    )
    examples, _ = read_decisions(load_config(site.path), None, None, quiet)
    np.testing.assert_equal(examples.label("toxic"), [np.nan, 0, 1])
    np.testing.assert_equal(examples.label("spam"), [1, 0, np.nan])
    assert np.isnan(examples.label("insult")).all()
    assert examples.weights.tolist() == pytest.approx([1, 1, 100])
    assert replay(site)["verdicts"]["flagged"]["precision"] == 0.5


def test_deleted_text_and_forgotten_authors_leave_training_and_reports(deploy, cli, tmp_path):
    site, other, report = deploy(), tmp_path / "other.toml", tmp_path / "report.html"
    site.configure(phrases={"blocked": ["moron"]}, repeat_offenders=STRICT)
    write_config(other, {"phrases": {"allowed": [RUDE]}})
    authors = {"deleted": "a", "k": "a", "theirs": "leaver", "stays": "a"}
    texts = {id: f"{RUDE} zq{id}" for id in authors}
    send(site, [(DAY, comment(id, texts[id], author_id=by)) for id, by in authors.items()])
    send(site, [(9, b'{"id": "deleted", "deleted": true}'), (8, None)])
    decided = [(DAY - 9, decision(id, 0, text=text)) for id, text in texts.items()]
    send(site, [*decided, (5, b'{"author_id": "leaver", "forget": true}')], "decisions_topic")

    options = ("replay", "-c", site.path, "--until", "1h", "--report", report)
    shown = [cli(*options, *more).out for more in ([], ["--json"], ["--against", other])]
    for output in (*shown, report.read_text()):
        assert set(re.findall(r"zq\w+", output)) == {"zqstays"}
    assert json.loads(shown[1])["flagged"] == 4
    assert cli("replay", "-c", site.path).code == 0

    rows = [{"id": id, "text": text, "label": 1} for id, text in texts.items()]
    files = [read_examples([write_rows(tmp_path / "rows.jsonl", rows)])]
    examples, notes = read_decisions(load_config(site.path), None, "1h", quiet, files=files)
    assert set(examples.texts) == {texts["stays"]}
    assert "deleted" in notes[0]


def test_a_failed_replay_keeps_the_old_verdicts(deploy, cli, tmp_path, monkeypatch):
    site, path = deploy(), tmp_path / "verdicts.jsonl"
    site.send(comment(1))
    path.write_text("old")
    monkeypatch.setattr("worker.offline.replay.results.evaluate", Mock(side_effect=FlaglineError))
    assert cli("replay", "-c", site.path, "--verdicts", path).code == 2
    assert path.read_text() == "old"


def test_labels_from_a_file(deploy, replay, cli, tmp_path):
    site, labels = deploy(), tmp_path / "labels.csv"
    site.send(comment(1, RUDE), comment(2), comment(3), comment(4, RUDE))
    site.decide(comment(1, label=0))
    labels.write_text("\ufeffID;Label\r\n1;yes\r\n2;no\r\n3;yes\r\n4;\r\n99;no\r\n")
    result = replay(site, "--labels", labels)
    assert (result["comments"], result["precision"], result["recall"]) == (4, 1, 0.5)
    labels.write_text("id,label\nx,1\n")
    assert "None of the 1 labels" in replay(site, "--labels", labels)["err"]
    labels.write_text("text,label\nhello,1\n")
    assert "have no id" in cli("replay", "-c", site.path, "--labels", labels).err


def test_against_lists_the_actions_that_change(deploy, replay, cli, tmp_path):
    site, other, changes = deploy(), tmp_path / "other.toml", tmp_path / "changes.jsonl"
    hostile = "The dog ate [bold]the hat\x1b[2J <script>alert(1)</script>"
    site.send(comment(1, RUDE), comment(2), comment(3, hostile), comment(3, hostile))
    site.configure(thresholds={"toxic": {"review": 0.8}})
    write_config(
        other, {"thresholds": {"toxic": {"review": 0.8}}, "phrases": {"blocked": ["the hat"]}}
    )
    result = replay(site, "--against", other, "--changes", changes)
    assert (result["flagged"], result["against"]["flagged"]) == (1, 2)
    assert (result["changed"], result["moves"]) == (1, {"allow_to_review": 1})
    assert result["changes"] == [json.loads(changes.read_text())]
    assert result["changes"][0]["id"] == "3"

    report = tmp_path / "report.html"
    shown = cli("replay", "-c", site.path, "--against", other, "--report", report).out
    assert "Actions that change: 1" in shown
    assert "[bold]the hat" in shown
    assert "\x1b" not in shown
    assert "Actions that change: 1" in report.read_text()
    assert "<script>alert" not in report.read_text()
    for model in (DEFAULT_MODEL, "default"):
        assert replay(site, "--against", model)["changed"] == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--changes", "x"], "needs --against"),
        (["--against", "missing.toml"], "missing.toml"),
        (["--verdicts", "/no/such/folder/x"], "cannot write"),
        (["--verdicts", "x", "--report", "x"], "different files"),
        (["--since", "last week"], "cannot read --since"),
    ],
)
def test_mistakes_are_named_before_kafka_is_asked(cli, options, message):
    servers = {"FLAGLINE_KAFKA__BOOTSTRAP_SERVERS": f"{HOST}:{free_port()}"}
    outcome = cli("replay", *options, env=servers)
    assert (outcome.code, message in outcome.err) == (2, True)


def test_the_decisions_topic_as_examples(deploy):
    site = deploy(partitions=2)
    config = load_config(site.path)
    with pytest.raises(FlaglineError, match="holds no decisions"):
        read_decisions(config, None, None, quiet)
    records = [
        (3 * DAY, comment("old", label=1)),
        (50, comment(1, RUDE, label=1), 1),
        (40, comment(1, RUDE, label=0, community="games", author_id="a", created_at=1e9)),
        (30, comment(2, label=1)),
        (20, b"[]"),
    ]
    send(site, records, "decisions_topic")
    examples, notes = read_decisions(config, "1d", None, quiet)
    assert (examples.ids.tolist(), examples.label("toxic").tolist()) == (["1", "2"], [0, 1])
    first = examples.texts[0], examples.communities[0], examples.authors[0], examples.times[0]
    assert first == (RUDE, "games", "a", 1e9)
    assert len(notes) == 1
