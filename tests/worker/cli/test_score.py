import gzip
import json
import os
import signal
import subprocess
import sys

import psutil
import pytest

from worker.history.memory import MemoryLedger
from worker.inputs import Parser
from worker.inputs.files import source
from worker.offline import score
from worker.pipeline import load_pipeline

TEXTS = ["Thanks, that helped.", "You are a stupid moron.", "Ça va très bien \N{SUNFLOWER}"]
COMMAND = [sys.executable, "-m", "worker", "score"]


def records(count):
    return [
        json.dumps(
            {
                "id": number % 700,
                "text": TEXTS[number % 3],
                "author_id": f"u{number % 7}",
                "thread_id": number % 5,
                "created_at": 1_700_000_000 + number * 3600,
            }
        )
        for number in range(count)
    ]


@pytest.fixture
def file(tmp_path):
    def write(content):
        path = tmp_path / "comments"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(source, "BLOCK_BYTES", 3000)


def test_verdicts_equal_those_for_the_same_messages_one_by_one(cli, file):
    lines = records(40)
    pipeline, ledger = load_pipeline(None), MemoryLedger(7)
    comments = Parser(pipeline.config).comments([line.encode() for line in lines], [2e9] * 40)
    expected = b"".join(pipeline.judge([comment], ledger).encode_lines() for comment in comments)
    outcome = cli("score", file("\n".join(lines)))
    assert (outcome.code, outcome.out.encode()) == (0, expected)
    assert outcome.lines()[-1]["history"]["author"] == {"comments": 5, "flagged": 2}


def test_standard_input_with_options_and_a_config(cli, tmp_path):
    (tmp_path / "f.toml").write_text('phrases.blocked = ["café"]\ninput.fields.id = "key"')
    table = "key;said\n7;Le café\n".encode("cp1252")
    options = "--text-column", "said", "--encoding", "cp1252", "--config", tmp_path / "f.toml"
    [verdict] = cli("score", "-", *options, input=table).lines()
    assert (verdict["id"], verdict["action"]) == ("7", "review")


def test_bad_rows_are_reported_and_the_others_scored(cli, file):
    path = file('{"text": "a"}\n\n{"text": "my private words\n{"id": "x"}\n{"text": "b"}\n')
    outcome = cli("score", path)
    assert outcome.code == 1
    assert [verdict["id"] for verdict in outcome.lines()] == ["1", "4"]
    assert f"{path}, line 3: invalid JSON" in outcome.err
    assert f"{path}, line 4: text is missing" in outcome.err
    assert "2 bad rows" in outcome.err
    assert "private" not in outcome.err


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("cut", [0, 500], ids=["whole", "cut short"])
def test_any_number_of_processes_gives_the_same(cli, file, small_chunks, cut):
    lines = records(1000)
    lines[300:400] = ["broken" * 20] * 100
    packed = gzip.compress("\n".join(lines).encode())
    path = file(packed[: len(packed) - cut])
    env = {"FLAGLINE_REPEAT_OFFENDERS__ENABLED": "true"}
    load_pipeline(None).warm_up()
    one, three = (cli("score", path, "--jobs", jobs, env=env) for jobs in (1, 3))
    assert one == three
    assert one.code == (2 if cut else 1)
    assert len(one.lines()) > 700
    assert ("incomplete gzip" in one.err) == bool(cut)


def test_processes_can_be_spawned_as_on_macos(cli, file, monkeypatch):
    monkeypatch.setattr(score, "START_METHOD", "spawn")
    path = file("\n".join(records(10)))
    assert cli("score", path, "--jobs", 2).out == cli("score", path).out != ""


def test_a_pipe_is_answered_line_by_line_until_its_reader_leaves():
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*COMMAND, "-"], text=True, **pipes) as process:
        print('{"id": "first", "text": "hello"}', file=process.stdin, flush=True)
        assert json.loads(process.stdout.readline())["id"] == "first"
        process.stdout.close()
        print('{"id": "second", "text": "hello"}', file=process.stdin, flush=True)
        assert process.wait() == 141
        assert "Error" not in process.stderr.read()


@pytest.mark.parametrize("victim", ["parent", "child"])
def test_a_killed_process_leaves_no_other_waiting(file, victim):
    command = [*COMMAND, file("\n".join(records(20_000))), "--jobs", "2"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        child = psutil.Process(process.pid).children()[-1]
        os.kill(process.pid if victim == "parent" else child.pid, signal.SIGKILL)
        _, err = process.communicate()  # it returns once every process has let go of the pipes
    assert b"Traceback" not in err
    assert (b"a scoring process died" in err) == (victim == "child")


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_comments_life_ends_in_the_right_state(cli, file, small_chunks):
    rude, kind = "You are a stupid fucking idiot and a moron.", "Sorry, I was wrong."
    story = [
        {"id": "regretted", "text": rude},
        {"id": "turned", "text": kind},
        {"id": "deleted", "text": rude, "version": 2},
        {"id": "restored", "text": kind},
        {"id": "regretted", "text": kind},
        {"id": "turned", "text": rude, "created_at": "10:00 PST"},
        {"id": "deleted", "deleted": True},
        {"id": "restored", "deleted": True},
        {"id": "restored", "text": rude},
        {"id": "turned", "text": rude},
        {"id": "last", "text": kind},
    ]
    by_id = {"author_id": "u", "padding": "x" * 1000}
    path = file("\n".join(json.dumps(row | by_id if "text" in row else row) for row in story))
    one, two = (cli("score", path, "--jobs", jobs) for jobs in (1, 2))
    assert (one.code, one.out) == (0, two.out)
    assert "line 6: created_at is not a time" in one.err
    ranked = sorted(one.lines(), key=lambda v: (v["version"], v.get("deleted", False)))
    kept = {verdict["id"]: verdict for verdict in ranked}
    assert {id_ for id_ in kept if kept[id_]["action"] != "allow"} == {"turned", "restored"}
    assert [id_ for id_ in kept if kept[id_].get("deleted")] == ["deleted"]
    assert kept["last"]["history"]["author"]["comments"] == 4


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_rules_see_a_tables_columns_and_history_in_any_process(cli, file, small_chunks, tmp_path):
    (tmp_path / "f.toml").write_text(
        'output.copy = ["url"]\n'
        '[[rules]]\nname = "flood"\naction = "review"\n'
        'author_rate = { above = 3, seconds = 60 }\nfields = { role = ["guest"] }'
    )
    rows = (
        f"{n},Hello {'o' * 900},u{n % 2},{1_700_000_000 + n},{'guest' if n % 2 else 'staff'},/{n}"
        for n in range(12)
    )
    path = file("id,text,author_id,created_at,role,url\n" + "\n".join(rows))
    one, two = (cli("score", path, "-c", tmp_path / "f.toml", "--jobs", jobs) for jobs in (1, 2))
    assert one == two
    flagged = [verdict for verdict in one.lines() if verdict["action"] != "allow"]
    assert [verdict["fields"] for verdict in flagged] == [{"url": f"/{n}"} for n in (7, 9, 11)]
