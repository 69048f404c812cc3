import asyncio
import gzip
import json

import pytest
from prometheus_client.parser import text_string_to_metric_families

from examples.servers.process import wait_for
from tests.fixtures.service import ANALYZE, FRIENDLY, INSULT, SCORE, analysis
from worker.http.batcher import Batcher
from worker.inputs.events import MAX_TEXT_CHARS, Comment
from worker.monitoring.metrics import Metrics
from worker.reload import Reloader

COMMENTS = [
    {"id": "c1", "text": INSULT, "community": "pub"},
    {"id": 2, "text": FRIENDLY, "version": 3},
    {"text": f"> {INSULT}\n\nPlease be **kind** 🌻"},
    {"text": "Buy cheap pills"},
    {"text": ""},
    {"id": "c1", "deleted": True},
]


def test_verdicts_equal_those_of_the_score_command(start_service, cli, tmp_path):
    service = start_service(
        'input.markup = "markdown"\nphrases.blocked = ["cheap pills"]\n'
        'communities.pub.thresholds.toxic.hide = "never"'
    )
    file = tmp_path / "comments.jsonl"
    file.write_text("\n".join(map(json.dumps, COMMENTS)))

    verdicts = service.post(SCORE, json=COMMENTS).json()

    scored = cli("score", file, "--config", tmp_path / "flagline.toml").lines()
    assert verdicts == [verdict | {"history": None} for verdict in scored]
    assert service.post(SCORE, json=COMMENTS[0]).json() == verdicts[0]


def test_both_protocols_give_the_score_commands_scores_for_real_comments(service, cli, data):
    file = data / "eval/reddit.jsonl.gz"
    with gzip.open(file) as lines:
        comments = [json.loads(line) for line in lines][:1000]
    expected = [verdict["scores"] for verdict in cli("score", file).lines()[:1000]]

    assert [v["scores"] for v in service.post(SCORE, json=comments).json()] == expected
    for comment, scores in zip(comments[:100], expected, strict=False):
        reply = service.post(ANALYZE, json=analysis(comment["text"])).json()
        assert reply["attributeScores"]["TOXICITY"]["summaryScore"]["value"] == scores["toxic"]


def test_requests_use_our_field_names_whatever_the_topics_use(start_service):
    service = start_service('input.fields.text = "payload.body"')

    assert service.post(SCORE, json={"text": INSULT}).json()["action"] != "allow"


def test_an_empty_array_and_the_longest_text_are_fine(service):
    assert service.post(SCORE, json=[]).json() == []
    longest = json.dumps({"text": "🌻" * MAX_TEXT_CHARS})
    assert service.post(SCORE, content=longest).json()["action"] == "allow"


@pytest.mark.parametrize("comment", [r'{"text": "You moron \ud83d"}', '{"text": "Hi", "x": NaN}'])
def test_an_array_takes_what_a_single_comment_does(service, comment):
    verdict = service.post(SCORE, content=comment).json()

    assert service.post(SCORE, content=f"[{comment}]").json() == [verdict]


@pytest.mark.parametrize(
    ("body", "code", "words"),
    [
        (b"", 400, "JSON"),
        (b"{}", 400, "text is missing"),
        (b'{"text": "caf\xe9"}', 400, "UTF-8"),
        (b'[{"text": "a"}, {"text": []}]', 400, "Comment 2 is not valid: text"),
        (b'[{"text": "a"}, 1]', 400, "Comment 2"),
        (b'[{"text": "a"},', 400, "not a JSON array"),
        (b"[" * 100_000, 400, "nested too deeply"),
        (b'{"a":' * 100_000, 400, "nested"),
        (b'{"text": "%s"}' % (b"a" * (MAX_TEXT_CHARS + 1)), 400, "250,000"),
        (b"[" + b"{}," * 1000 + b"{}]", 413, "1,000 (serve.max_batch)"),
        (b"[" + b"{}," * 1000 + b"NaN]", 413, "1,000 (serve.max_batch)"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_is_told_why(service, body, code, words):
    reply = service.post(SCORE, content=body)

    assert reply.status_code == reply.json()["error"]["code"] == code
    assert words in reply.json()["error"]["message"]


def test_a_wrong_address_is_told_the_right_ones(service):
    missing, wrong_method = service.post("/comments:analyze"), service.get(SCORE)

    assert missing.status_code == 404
    assert ANALYZE in missing.json()["error"]["message"]
    assert (wrong_method.status_code, wrong_method.headers["allow"]) == (405, "POST")


def metric(service, name, **labels):
    (value,) = [
        sample.value
        for family in text_string_to_metric_families(service.get("/metrics").text)
        for sample in family.samples
        if sample.name == name and labels.items() <= sample.labels.items()
    ]
    return value


def test_health_and_metrics(start_service):
    service = start_service("")

    service.post(ANALYZE, json=analysis(f"{FRIENDLY} {FRIENDLY}", spanAnnotations=True))
    service.post(SCORE, json=[{"text": FRIENDLY}] * 2)
    service.post(SCORE, json={})

    assert service.get("/healthz").json()["status"] == "ok"
    assert service.get("/readyz").json()["status"] == "ok"
    assert metric(service, "flagline_verdicts_total", action="allow") == 3
    assert metric(service, "flagline_http_requests_total", path=SCORE, code="400") == 1
    assert metric(service, "flagline_http_request_seconds_count", path=SCORE) == 2


def test_a_changed_config_is_picked_up_and_a_broken_one_is_not(start_service, tmp_path):
    service = start_service("")

    def verdict():
        return service.post(SCORE, json={"text": FRIENDLY}).json()

    def change_config(toml):
        (tmp_path / "next").write_text(toml)
        (tmp_path / "next").replace(tmp_path / "flagline.toml")

    assert verdict()["action"] == "allow"
    change_config('phrases.blocked = ["lovely photo"]')
    wait_for(lambda: verdict()["action"] == "review", "the reload")
    assert metric(service, "flagline_pipeline_info", policy=verdict()["policy"]) == 1

    change_config("[phrases")
    wait_for(lambda: metric(service, "flagline_reloads_total", result="failed"), "the failure")
    assert verdict()["action"] == "review"


def judge_together(judge, *requests):
    async def all_at_once():
        return await asyncio.gather(*map(judge.verdicts, requests), return_exceptions=True)

    return asyncio.run(all_at_once())


@pytest.fixture
def judge():
    reloader = Reloader(None)
    return Batcher(reloader, Metrics(reloader))


def test_requests_that_share_a_batch_get_what_they_would_alone(judge):
    requests = [[Comment("a", INSULT)], [], [Comment("b", FRIENDLY), Comment("c", "You moron")]]

    together = judge_together(judge, *requests)

    assert together == [judge.pipeline.judge(comments, None).build() for comments in requests]


def test_a_batch_that_fails_answers_its_requests_and_spoils_no_other(judge):
    failures = judge_together(judge, [Comment("a", INSULT)], [Comment("b", b"bytes")])

    assert [type(failure) for failure in failures] == [TypeError] * 2
    assert judge_together(judge, [Comment("b", FRIENDLY)])[0][0].action == "allow"


def test_rules_see_a_requests_fields(start_service):
    service = start_service(
        'output.copy = ["url"]\n'
        '[[rules]]\nname = "staff"\naction = "allow"\nfields = { "user.role" = ["staff"] }'
    )
    comments = [{"text": INSULT, "user": {"role": role}, "url": "/a"} for role in ("staff", "new")]

    staff, user = service.post(SCORE, json=comments).json()

    assert staff["action"] == "allow" != user["action"]
    assert user["fields"] == {"url": "/a"}
