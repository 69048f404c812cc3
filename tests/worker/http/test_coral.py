"""The requests that Coral sends, after its `services/perspective/perspective.ts`."""

import json

import pytest

from tests.fixtures.kafka import kafka_section
from tests.fixtures.service import FRIENDLY, INSULT

CORAL_THRESHOLD = 0.8


def send(service, operation, body):
    """Coral joins the operation to its "Custom endpoint", and writes JSON as JavaScript does."""
    return service.post(
        f"/v1alpha1/{operation}",
        params={"key": "the-key-in-coral"},
        headers={"Content-Type": "application/json"},
        content=json.dumps(body, separators=(",", ":"), ensure_ascii=False).encode(
            errors="backslashreplace"
        ),
    )


def toxicity(service, text, model="TOXICITY"):
    body = {
        "comment": {"text": text},
        "doNotStore": True,
        "requestedAttributes": {model: {}},
        "languages": ["en"],
    }
    reply = send(service, "comments:analyze", body).json()
    return reply["attributeScores"][model]["summaryScore"]["value"]


def feedback(comment_id, text, value):
    context = {"url": f"https://news.example/a?commentID={comment_id}"}
    return {
        "comment": {"text": text},
        "context": {"entries": [{"text": json.dumps(context | {"Coral_comment_id": comment_id})}]},
        "attributeScores": {"TOXICITY": {"summaryScore": {"value": value}}},
        "languages": ["en"],
        "communityId": "Coral:https://news.example/",
        "clientToken": f"comment:{comment_id}",
    }


@pytest.mark.parametrize("model", ["TOXICITY", "TOXICITY@6", "TOXICITY_EXPERIMENTAL"])
def test_coral_withholds_an_insult_and_posts_a_friendly_comment(service, model):
    assert toxicity(service, FRIENDLY, model) < CORAL_THRESHOLD < toxicity(service, INSULT, model)


def test_half_an_emoji_does_not_get_an_insult_past_coral(service):
    assert toxicity(service, f"{INSULT} \ud83d") > CORAL_THRESHOLD


def test_decisions_reach_the_topic_with_no_community_as_analyses_have_none(
    start_service, broker, monkeypatch
):
    kafka = kafka_section(broker)
    monkeypatch.setenv("FLAGLINE_KAFKA", json.dumps(kafka))
    service = start_service("")

    rejected = send(service, "comments:suggestscore", feedback("c1", INSULT, 1))
    approved = send(service, "comments:suggestscore", feedback("c2", FRIENDLY, 0))

    assert rejected.json() == {"clientToken": "comment:c1"}
    assert approved.json() == {"clientToken": "comment:c2"}
    assert [(r.key, json.loads(r.value)) for r in broker.records(kafka["decisions_topic"])] == [
        (b"c1", {"id": "c1", "text": INSULT, "label": 1}),
        (b"c2", {"id": "c2", "text": FRIENDLY, "label": 0}),
    ]
