"""Change events, and docs/debezium.md against PostgreSQL, Kafka Connect and Debezium."""

import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import httpx
import pytest

from examples.servers.apache_kafka import (
    LOGGING,
    VERSION,
    fetch_jars,
    java_command,
    write_properties,
)
from examples.servers.postgresql import PostgresServer, find_postgresql
from examples.servers.process import HOST, Server, free_port, wait_for
from examples.servers.worker import environment
from tests.fixtures.kafka import require_java
from worker.config import Config, load_config
from worker.inputs import Comment, Parser, Skipped
from worker.inputs.debezium import UNCHANGED
from worker.inputs.recognition import recognise

NOW = 1_800_000_000.0
PAGE = Path(__file__).parents[3] / "docs" / "debezium.md"
CONNECT = (
    *(f"org.apache.kafka:connect-{name}:{VERSION}" for name in ("runtime", "json", "transforms")),
    "io.debezium:debezium-connector-postgres:3.7.1.Final",
    LOGGING,
)
RUDE, KIND = "You are a stupid fucking idiot and a moron.", "Sorry, that was unkind of me."


def read(record, key=None, **fields):
    parser = Parser(Config(input={"envelope": "debezium", "fields": fields}))
    return parser.comments([json.dumps(record).encode()], [NOW], [key])[0]


def test_of_a_deleted_row_only_the_id_counts():
    deleted = Comment("1", "", created_at=NOW, deleted=True)
    assert read({"op": "d", "before": {"id": 1, "version": 0, "created_at": 0}}) == deleted
    assert read({"op": "d", "before": None}, b'{"id": 1}') == deleted
    assert read({"id": 1, "text": "", "version": 0, "__deleted": "true"}) == deleted
    assert "REPLICA IDENTITY" in read({"op": "d", "before": {"pk": 1}}, b'{"pk": 1}').detail


def test_the_mark_of_a_flattened_delete_is_not_taken_for_the_tables_own_column():
    row = b'{"id": 1, "text": "a", "deleted_at": null, "__deleted": "false"}'
    assert 'deleted = "deleted_at"' in recognise([row], Config()).toml


def test_a_record_is_read_the_same_after_any_other():
    row = b'{"op":"c","after":{"id":1,"text":"a"}}'
    payloads = [row, b'{"id":2,"text":"b"}', b"null", row + b',"more":{}', row[:-1], b"5"]
    values = [b'{"schema":{},"payload":%b}' % payload for payload in payloads]
    values.append(b'{"schema":{"version":2},"payload":%b}' % row)
    config = Config(input={"envelope": "debezium"})
    alone = [Parser(config).comments([value], [NOW])[0] for value in values]
    assert Parser(config).comments(values, [NOW] * len(values)) == alone
    assert [event.text for event in alone if isinstance(event, Comment)] == ["a", "b", "a"]


def test_what_is_no_row_is_skipped():
    assert read({"op": "t", "source": {}}) == Skipped("not_a_row")
    assert read({"schema": None, "payload": None}) == Skipped("tombstone")


def test_a_row_may_have_columns_named_like_the_envelope():
    assert read({"id": 1, "text": "a", "op": "d", "payload": {}}).text == "a"


def test_a_text_that_was_left_out_is_never_scored():
    def update(**row):
        return read({"op": "u", "after": {"id": 1} | row}, text=["title", "body"])

    assert update(title=None, body=UNCHANGED) == Skipped("text_unchanged")
    assert update(body=UNCHANGED, deleted=True).deleted
    assert (
        update(title="Hi", body=UNCHANGED).text,
        update(title="Hi", body=UNCHANGED).partial,
    ) == ("Hi", True)
    flattened = [{"id": 1, "text": UNCHANGED}]
    assert Parser(Config()).comments(flattened, [NOW]) == [Skipped("text_unchanged")]
    assert Parser.flat(Config()).comments(flattened, [NOW])[0].text == UNCHANGED


@pytest.mark.parametrize(
    "value", [b"", b"[]", b"\xff", b'{"op": "c", "after": 5}', b'{"a":' * 9999]
)
def test_a_bad_event_is_rejected(value):
    [result] = Parser(Config(input={"envelope": "debezium"})).comments([value], [NOW])
    assert result.detail


@pytest.fixture
def database(tmp_path):
    if not (find_postgresql() and shutil.which("curl")):
        pytest.skip("it needs PostgreSQL and curl")
    with PostgresServer(tmp_path / "postgresql", wal_level="logical") as server:
        yield server


@pytest.fixture
def connect_url(database, real_broker, tmp_path):
    require_java(*CONNECT)
    port, converter = free_port(), "org.apache.kafka.connect.json.JsonConverter"
    properties = {
        "bootstrap.servers": real_broker.address,
        "key.converter": converter,
        "value.converter": converter,
        "listeners": f"http://{HOST}:{port}",
        "offset.storage.file.filename": "offsets",
        "plugin.discovery": "service_load",
    }
    path = write_properties(tmp_path / "connect" / "connect.properties", properties)
    main = "org.apache.kafka.connect.cli.ConnectStandalone"
    with Server(java_command(fetch_jars(*CONNECT), main, path), port, path.parent) as connect:
        url = f"http://{connect.address}"
        wait_for(lambda: httpx.get(f"{url}/health", timeout=60).is_success, "Kafka Connect")
        yield url


OTHER_SHAPES = {
    "bare": {"key.converter.schemas.enable": False, "value.converter.schemas.enable": False},
    "rewritten": {
        "transforms": "flatten",
        "transforms.flatten.delete.tombstone.handling.mode": "rewrite",
    },
    "flattened": {"transforms": "flatten", "value.converter.schemas.enable": False},
}
CHANGES = f"""
INSERT INTO comments (id, body, user_id) VALUES
    (2, '{RUDE}', 2), (3, '{KIND}', 3), (4, '{RUDE}', 4), (5, '{RUDE}', 5), (7, '{KIND}', 7),
    (6, '{RUDE} {secrets.token_hex(8000)}', 6);
UPDATE comments SET body = '{KIND}' WHERE id = 2;
UPDATE comments SET body = '{RUDE}' WHERE id = 3;
DELETE FROM comments WHERE id = 4;
UPDATE comments SET deleted_at = now() WHERE id = 5;
UPDATE comments SET likes = 1 WHERE id = 6;
INSERT INTO comments (id, body) VALUES (8, 'The end.');
"""


def test_the_page_takes_a_table_to_flags(
    database, connect_url, real_broker, redis_section, tmp_path
):
    page = PAGE.read_text()
    for example, real in {
        "db.example": HOST,
        "5432": str(database.port),
        "kafka.example:9092": real_broker.address,
        "redis://redis.example:6379/0": redis_section["url"],
        "flagline run": "flagline run --until-caught-up",
    }.items():
        page = page.replace(example, real)
    table, connector, start, config, run = re.findall(r"```\w+\n(.*?)```", page, re.DOTALL)
    (tmp_path / "connector.json").write_text(connector)
    (tmp_path / "flagline.toml").write_text(config)

    def shell(commands):
        flagline = f'flagline() {{ "{sys.executable}" -m worker "$@"; }}\n'
        env = environment() | {"CONNECT_URL": connect_url, "FLAGLINE_MONITORING__PORT": "0"}
        env["FLAGLINE_REDIS__PREFIX"] = f"debezium-{os.getpid()}"
        subprocess.run(["bash", "-ec", flagline + commands], cwd=tmp_path, env=env, check=True)

    database.execute(f"{table} INSERT INTO comments (id, body) VALUES (1, '{RUDE}');")
    database.execute("CREATE PUBLICATION others FOR TABLE comments;")
    topics = [f"{prefix}.public.comments" for prefix in ("forum", *OTHER_SHAPES)]
    real_broker.create_topics("flags", "dead-letters", *topics[1:])
    shell(start)
    for name, shape in OTHER_SHAPES.items():
        own = {"topic.prefix": name, "slot.name": name, "publication.name": "others"}
        own["transforms.flatten.type"] = "io.debezium.transforms.ExtractNewRecordState"
        own |= dict.fromkeys(
            ("key.converter", "value.converter"), "org.apache.kafka.connect.json.JsonConverter"
        )
        settings = json.loads(connector) | own | shape
        httpx.put(
            f"{connect_url}/connectors/{name}/config", json=settings, timeout=60
        ).raise_for_status()
    for topic in topics:
        wait_for(lambda topic=topic: real_broker.values(topic), f"the snapshot in {topic}")
    database.execute(CHANGES)
    for topic in topics:
        wait_for(
            lambda topic=topic: b"The end." in b"".join(filter(None, real_broker.values(topic))),
            f"the changes in {topic}",
        )
    shell(run)

    kept = {}
    for verdict in map(json.loads, real_broker.values("flags")):
        rank = verdict["version"], verdict.get("deleted", False)
        if rank >= kept.get(verdict["id"], ((0, False),))[0]:
            kept[verdict["id"]] = rank, verdict["action"]
    assert {id_ for id_, (_, action) in kept.items() if action != "allow"} == {"1", "3", "6"}
    assert {id_ for id_, (rank, _) in kept.items() if rank[1]} == {"4", "5"}
    assert not real_broker.values("dead-letters")

    parser = Parser(load_config(tmp_path / "flagline.toml"))
    for topic in topics:
        records = list(real_broker.records(topic))
        values, keys = [r.value for r in records], [r.key for r in records]
        events = parser.comments(values, [NOW * 2] * len(values), keys)
        assert [e for e in events if not isinstance(e, Comment)] == [Skipped("text_unchanged")]
        latest = {event.id: event for event in events if isinstance(event, Comment)}
        texts = [latest[id_].text[: len(RUDE)] for id_ in "1234567"]
        assert texts == [RUDE, KIND, RUDE, "", "", RUDE, KIND], topic
        assert abs(latest["3"].created_at - records[0].timestamp / 1000) < 86_400
        guessed = tomllib.loads(recognise(values, Config()).toml)["input"]
        assert guessed["fields"] == tomllib.loads(config)["input"]["fields"]
        assert ("envelope" in guessed) == (not topic.startswith("flattened"))
