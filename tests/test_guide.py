"""The commands of docs/guide.md, in order, against a real broker and a real Redis."""

import json
import os
import re
import shlex
import subprocess
import sys
import uuid
from contextlib import closing
from pathlib import Path

from examples.servers.process import Process, wait_for
from examples.servers.worker import CHECKOUT
from tests.fixtures.desk import PASSWORD, moderate
from tests.fixtures.forum import forum_rows, write_rows
from tests.fixtures.kafka import kafka_section

GUIDE = (Path(__file__).parent.parent / "docs/guide.md").read_text()


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", GUIDE, re.DOTALL)


def send(broker, topic, rows):
    with closing(broker.producer()) as producer:
        for row in rows:
            producer.send(topic, json.dumps(row).encode(), timestamp_ms=row["created_at"] * 1000)
        producer.flush()


def test_the_guide_goes_from_nothing_to_fewer_false_flags(
    cli, broker, redis_section, tmp_path, monkeypatch
):
    kafka = kafka_section(broker, partitions=2, review_topic=f"review-{uuid.uuid4().hex}")
    broker.create_topics(kafka["review_topic"], partitions=2)
    for section, settings in (("KAFKA", kafka), ("REDIS", redis_section)):
        for key, value in settings.items():
            if isinstance(value, str | list):
                text = value if isinstance(value, str) else ",".join(value)
                monkeypatch.setenv(f"FLAGLINE_{section}__{key.upper()}", text)
    monkeypatch.chdir(tmp_path)
    Path("flagline.toml").write_text(blocks("toml")[0])

    rows = forum_rows(6000)
    verdicts = cli("score", write_rows(tmp_path / "week.jsonl", rows)).lines()
    reviewed = [row for row, v in zip(rows, verdicts, strict=True) if v["action"] != "allow"]
    comments = [{key: value for key, value in row.items() if key != "label"} for row in rows]
    send(broker, kafka["comments_topic"], comments)

    unseen = write_rows(tmp_path / "next_week.jsonl", forum_rows(1500, seed=1))

    def gaming(config):
        result = json.loads(cli("evaluate", unseen, "--config", config, "--json").out)
        return result["communities"]["gaming"]["verdicts"]["flagged"]

    env = os.environ | {"PYTHONPATH": str(CHECKOUT), "FLAGLINE_DESK__UNDO_SECONDS": "0"}
    before = gaming("flagline.toml")
    for line in "".join(blocks("sh")).splitlines():
        if line.startswith(("flagline run", "flagline desk --")):
            arguments = [*shlex.split(line)[1:], *(["--port", "0"] if "desk" in line else [])]
            command = [sys.executable, "-m", "worker", *arguments]
            with Process(command, tmp_path, env) as process:
                if "desk" in line:
                    moderate(process)
                    wait_for(lambda: broker.records(kafka["decisions_topic"]), "the decision")
                    send(broker, kafka["decisions_topic"], reviewed)  # the rest of the week's work
                else:
                    assert process.child.wait() == 0, process.output()
        elif line.startswith("flagline "):  # in this process, which is quicker
            command, _, target = line.partition(" > ")
            result = cli(*shlex.split(command)[1:], input=PASSWORD)
            assert result.code == 0, f"{line}\n{result.err}"
            if target:
                Path(target).write_text(result.out)
        else:
            subprocess.run(line, shell=True, check=True, capture_output=True)

    tuned, trained = gaming("tuned.toml"), gaming("flagline.toml")
    assert "<mark>" in Path("week.html").read_text()
    assert min(tuned["precision"], trained["precision"]) > before["precision"] + 0.1
    assert trained["recall"] > tuned["recall"]
