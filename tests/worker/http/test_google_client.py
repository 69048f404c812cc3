"""Google's own Python client, unmodified, with only its discovery address changed."""

import json

import pytest
from googleapiclient import discovery
from googleapiclient.errors import HttpError

from tests.fixtures.service import FRIENDLY, INSULT, SCORE, analysis, suggestion
from worker.http.perspective.checks import ATTRIBUTES


@pytest.fixture(autouse=True)
def _no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


def discover(service, key="any-key"):
    return discovery.build(
        "commentanalyzer",
        "v1alpha1",
        developerKey=key,
        discoveryServiceUrl=str(service.base_url.join("/$discovery/rest?version=v1alpha1")),
        static_discovery=False,
    )


@pytest.fixture
def google(service):
    with discover(service) as client:
        yield client


def error_of(request):
    with pytest.raises(HttpError) as caught:
        request.execute()
    return caught.value


def test_gets_the_six_scores(google, service):
    body = analysis(requestedAttributes={name: {} for name in ATTRIBUTES}, clientToken="t1")
    ours = service.post(SCORE, json={"text": INSULT}).json()["scores"]

    assert google.comments().analyze(body=body).execute() == {
        "attributeScores": {
            name: {"summaryScore": {"value": ours[label], "type": "PROBABILITY"}}
            for name, label in [
                ("TOXICITY", "toxic"),
                ("SEVERE_TOXICITY", "severe_toxic"),
                ("INSULT", "insult"),
                ("PROFANITY", "obscene"),
                ("THREAT", "threat"),
                ("IDENTITY_ATTACK", "identity_attack"),
            ]
        },
        "languages": ["en"],
        "detectedLanguages": ["en"],
        "clientToken": "t1",
    }


def test_gets_sentence_spans_in_utf16_units(google):
    body = analysis(f"Lovely 🌻🌻 photo! {INSULT}", spanAnnotations=True)

    reply = google.comments().analyze(body=body).execute()

    first, second = reply["attributeScores"]["TOXICITY"]["spanScores"]
    assert (first["begin"], first["end"]) == (0, 18)
    assert (second["begin"], second["end"]) == (19, 19 + len(INSULT))
    assert first["score"]["value"] < 0.5 < second["score"]["value"]


@pytest.mark.parametrize(
    ("body", "error_type", "words"),
    [
        (analysis(""), "COMMENT_EMPTY", "non-empty"),
        ({"requestedAttributes": {"TOXICITY": {}}}, "COMMENT_EMPTY", "non-empty"),
        (analysis("é" * 10_241), "COMMENT_TOO_LONG", "20482 bytes"),
        (analysis(requestedAttributes={}), "NO_REQUESTED_ATTRIBUTES", "requested_attributes"),
        (analysis(languages=["sw", "fi"]), "LANGUAGE_NOT_SUPPORTED_BY_ATTRIBUTE", "sw, fi"),
        (
            analysis(requestedAttributes={"FLIRTATION": {}}),
            "INVALID_REQUEST",
            "attribute: FLIRTATION",
        ),
        (analysis(comment="hello"), "INVALID_REQUEST", "$.comment"),
    ],
)
def test_receives_each_error(google, body, error_type, words):
    error = error_of(google.comments().analyze(body=body))

    assert error.status_code == 400
    assert words in error.reason
    assert json.loads(error.content)["error"]["status"] == "INVALID_ARGUMENT"
    (detail,) = error.error_details
    assert detail["errorType"] == error_type
    assert detail["@type"] == "type.googleapis.com/google.commentanalyzer.v1alpha1.Error"


def test_a_suggestion_with_nowhere_to_go_is_refused_with_the_reason(google):
    error = error_of(google.comments().suggestscore(body=suggestion()))

    assert error.status_code == 400
    assert "kafka.decisions_topic" in error.reason


def run_batch(client, texts):
    results = {}
    batch = client.new_batch_http_request(lambda id_, *result: results.update({id_: result}))
    for id_, text in texts.items():
        batch.add(client.comments().analyze(body=analysis(text)), request_id=id_)
    batch.execute()
    return results


def test_a_batch_gives_each_request_its_own_result(google):
    long_id = "an id so long that its header is folded " * 3
    texts = {"rude": INSULT, "empty": "", long_id: f"{FRIENDLY}\n\n--\né"}

    results = run_batch(google, texts)

    for id_ in ("rude", long_id):
        alone = google.comments().analyze(body=analysis(texts[id_])).execute()
        assert results[id_] == (alone, None)
    assert results["empty"][1].error_details[0]["errorType"] == "COMMENT_EMPTY"


def test_a_batch_whose_reply_would_be_too_large_is_refused(google, monkeypatch):
    monkeypatch.setattr("worker.http.perspective.batch.MAX_REPLY_BYTES", 1000)

    with pytest.raises(HttpError, match="reply is over the limit"):
        run_batch(google, dict.fromkeys("abcdef", INSULT))


def test_keys_and_limits_hold_in_and_out_of_batches(start_service):
    service = start_service('serve = { api_keys = ["right"], max_batch = 2 }')

    with discover(service, "right") as client:
        assert "attributeScores" in client.comments().analyze(body=analysis()).execute()
        assert len(run_batch(client, dict.fromkeys("ab", INSULT))) == 2
        for ids in ("abc", "abcdef"):
            with pytest.raises(HttpError, match=r"serve\.max_batch"):
                run_batch(client, dict.fromkeys(ids, INSULT))
    with discover(service, "wrong") as client:
        assert error_of(client.comments().analyze(body=analysis())).status_code == 401
        with pytest.raises(HttpError, match="API key not valid"):
            run_batch(client, {"a": INSULT})
