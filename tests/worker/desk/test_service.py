"""`flagline desk` as a process, with a broker and a platform that come and go."""

import json
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from standardwebhooks import Webhook

from examples.servers.desk import DeskProcess
from examples.servers.kafka import noida_kafka
from examples.servers.process import wait_for
from examples.servers.worker import write_config
from tests.fixtures.desk import PASSWORD, WEBHOOK, Client, item
from worker.desk import accounts
from worker.desk.storage import tables

TOPICS = {"review_topic": "review", "decisions_topic": "decisions"}


class Platform(ThreadingHTTPServer):
    """Takes webhooks whose signature is right, while `status` is 200."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Hook)
        self.status, self.taken, self.refused = 200, [], []


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        body, status = self.rfile.read(int(self.headers["content-length"])), self.server.status
        event = Webhook(WEBHOOK["secret"]).verify(body, dict(self.headers))
        seen = self.server.taken if status == 200 else self.server.refused
        seen.append((event["type"], event["data"]["id"], self.headers["webhook-id"]))
        self.send_response(status)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def platform():
    with Platform() as server:
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


@pytest.fixture
def kafka(tmp_path):
    with noida_kafka(tmp_path / "kafka") as broker:
        broker.create_topics(*TOPICS.values(), partitions=2)
        yield broker


def send(kafka, topic, *messages):
    kafka.send(
        topic, [one if isinstance(one, bytes) else json.dumps(one).encode() for one in messages]
    )


def test_nothing_is_lost_or_doubled_by_outages_and_a_crash(desk, kafka, platform, tmp_path):
    webhook = WEBHOOK | {"url": f"http://127.0.0.1:{platform.server_port}/hook"}
    settings = {"database": desk.url, "undo_seconds": 0, "webhook": webhook}
    config = {"kafka": {"bootstrap_servers": [kafka.address], **TOPICS}, "desk": settings}
    accounts.add(desk.database, "ana", PASSWORD)
    items = [item("threat", label="threat", action="hide"), item("rude", score=0.9), item("mild")]
    send(
        kafka,
        "review",
        b"\xff",
        b'{"text": "zucchini"}',
        *items,
        item("elsewhere"),
        item("x", author_id="u7"),
    )
    theirs = {"id": "elsewhere", "label": 0, "decision_id": "the platform's own"}
    send(kafka, "decisions", theirs, {"author_id": "u7", "forget": True})
    platform.status = 503

    def is_settled():
        return desk.waiting() == ["threat", "rude", "mild"] and platform.refused

    with DeskProcess(
        write_config(tmp_path / "flagline.toml", config), tmp_path / "desk"
    ) as process:
        wait_for(is_settled, "the items to be filed")
        with closing(Client(process.url)) as client:
            client.log_in("ana")
            assert "status 503" in client.get("/overview").text
            kafka.server.freeze()  # it will take the record after the desk has given up on it
            client.decide_next("approve")
            wait_for(
                lambda: any(
                    row.attempts for row in desk.rows(tables.outbox) if row.channel == "kafka"
                ),
                "a try",
            )
            client.decide_next("remove:insult")
        process.kill()
        kafka.server.thaw()
        platform.status = 200
        send(kafka, "review", *items, item("late", score=0.6))

        process.start()
        wait_for(
            lambda: not desk.rows(tables.outbox) and "late" in desk.waiting(), "the outbox to empty"
        )
        assert process.stop() == 0

    ours = [one for one in map(json.loads, kafka.values("decisions")) if "moderator" in one]
    assert sorted((one["id"], one["label"]) for one in ours) == [("rude", 1), ("threat", 0)]
    events = [event for event, id, _ in platform.taken if id == "threat"]
    assert (events, len(platform.taken)) == (["comment.hidden", "comment.approved"], 3)
    assert set(platform.refused) <= set(platform.taken)
    assert desk.waiting() == ["mild", "late"]
    assert process.output().count("no review item") == 2
    assert not any(word in process.output() for word in ("zucchini", "moron", "Traceback"))


def test_accounts_are_made_on_the_command_line(cli, tmp_path, quick_passwords):
    config = write_config(tmp_path / "flagline.toml", {})

    assert cli("desk", "add-user", "Ana", "--config", config, input=f"{PASSWORD}\r\n").code == 0
    assert cli("desk", "--config", config, "users").out == "ana\n"
    assert (tmp_path / "flagline.db").stat().st_mode & 0o077 == 0
    for command, password, problem in [
        (("add-user", "ana"), PASSWORD, "has an account"),
        (("add-user", "b en"), PASSWORD, "no spaces"),
        (("password", "ana"), "short", "10 to"),
        (("password", "ben"), PASSWORD, "no account named ben"),
    ]:
        outcome = cli("desk", *command, "--config", config, input=password)
        assert (outcome.code, problem in outcome.err) == (2, True)
    assert cli("desk", "remove-user", "ana", "--config", config).code == 0
    assert cli("desk", "users", "--config", config).out == ""


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ({}, "needs kafka.review_topic"),
        ({"database": "mysql://root:hush@db/x"}, "must be sqlite:///FILE"),
        ({"user_header": "X-User"}, "needs trusted_proxies"),
        ({"webhook": WEBHOOK | {"secret": "hush"}}, "openssl rand"),
        ({"comment_url": "javascript:{id}"}, "starts with https://"),
    ],
)
def test_a_config_that_cannot_work_is_explained(cli, tmp_path, settings, problem):
    outcome = cli("desk", "--config", write_config(tmp_path / "flagline.toml", {"desk": settings}))
    assert (outcome.code, problem in outcome.err, "hush" in outcome.err) == (2, True, False)
