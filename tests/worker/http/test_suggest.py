import json

import pytest

from examples.servers.kafka import NoidaKafka
from tests.fixtures.kafka import kafka_section
from tests.fixtures.service import ANALYZE, FRIENDLY, INSULT, SUGGEST, analysis, suggestion
from worker.config import load_config
from worker.inputs import Parser


def test_decisions_are_laid_out_as_the_worker_reads_them(
    start_service, broker, monkeypatch, tmp_path
):
    kafka = kafka_section(broker)
    monkeypatch.setenv("FLAGLINE_KAFKA", json.dumps(kafka))
    service = start_service('input.fields = { text = "post.body", label = "post.removed" }')
    scores = {"TOXICITY": {"summary_score": {"value": 0.9}}, "PROFANITY": {"summary_score": {}}}

    # One token for a whole visit, as Perspective's demos send it.
    service.post(SUGGEST, json=suggestion(attributeScores=scores, client_token="visit"))
    service.post(SUGGEST, json=suggestion(FRIENDLY, 0, client_token="visit"))

    values = broker.values(kafka["decisions_topic"])
    parser = Parser(load_config(tmp_path / "flagline.toml"))
    first, second = parser.decisions(values, [0, 0])
    assert (first.text, first.label, second.text, second.label) == (INSULT, 1, FRIENDLY, 0)
    assert first.id != second.id
    assert json.loads(values[0])["obscene"] == 0


def test_while_kafka_is_away_decisions_are_refused_and_scoring_goes_on(start_service, tmp_path):
    broker = NoidaKafka(tmp_path / "kafka")
    service = start_service(
        f'[kafka]\nbootstrap_servers = ["{broker.address}"]\ndecisions_topic = "decisions"\n'
        "producer.max_block_ms = 2000"
    )

    assert service.post(SUGGEST, json=suggestion()).json()["error"]["status"] == "UNAVAILABLE"
    assert service.post(ANALYZE, json=analysis()).status_code == 200
    with broker.server:
        assert service.post(SUGGEST, json=suggestion()).status_code == 503  # no such topic
        broker.create_topics("decisions")
        assert service.post(SUGGEST, json=suggestion()).status_code == 200
        assert len(broker.values("decisions")) == 1


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (suggestion(""), "non-empty"),
        (suggestion(value=2), "<= 1.0"),
        (suggestion(languages=["sw"]), "languages: en"),
        (suggestion(attributeScores={"FLIRTATION": {}}), "Unknown attribute: FLIRTATION"),
        (suggestion(attributeScores={"INSULT": {"summaryScore": {"value": 0}}}), "TOXICITY"),
        (suggestion(attributeScores={"TOXICITY": {"spanScores": []}}), "summaryScore"),
        (suggestion(clientToken="comment:" + "x" * 600), "512"),
    ],
)
def test_a_suggestion_that_is_no_decision_is_told_why(service, body, words):
    reply = service.post(SUGGEST, json=body)

    assert reply.status_code == 400
    assert words in reply.json()["error"]["message"]
