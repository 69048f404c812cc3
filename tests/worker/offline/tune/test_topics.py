import json

import pytest

from examples.servers.worker import write_config
from tests.fixtures.forum import forum_rows, write_rows
from tests.fixtures.kafka import kafka_section


@pytest.fixture(scope="module")
def topics(broker, tmp_path_factory):
    """A config whose topics hold 600 comments and decisions on 100, and a file of all 600."""
    folder, kafka, rows = tmp_path_factory.mktemp("topics"), kafka_section(broker), forum_rows(600)
    values = [json.dumps(row).encode() for row in rows]
    broker.send(kafka["comments_topic"], values)
    broker.send(kafka["decisions_topic"], values[:100])
    config = write_config(folder / "flagline.toml", {"kafka": kafka})
    return config, write_rows(folder / "rows.jsonl", rows)


@pytest.mark.parametrize("goal", [("--best", "kappa"), ("--budget", 5)])
def test_a_topic_tunes_as_the_same_comments_in_a_file_do(cli, topics, goal):
    config, file = topics
    from_topic = cli("tune", "--config", config, "--labels", file, *goal)
    assert (from_topic.code, from_topic.out) == (0, cli("tune", file, *goal).out)


def test_train_joins_the_decisions_to_files_and_counts_each_comment_once(cli, topics, tmp_path):
    config, _ = topics
    file = write_rows(tmp_path / "rows.jsonl", forum_rows(600)[50:])  # 50 are on the topic too
    result = cli("train", file, "--decisions", "-c", config, "-o", tmp_path / "model", "--json")
    assert json.loads(result.out)["comments"] == 600
