import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.fixtures.service import ANALYZE, FRIENDLY, INSULT, SCORE, analysis
from worker.http.perspective import wire
from worker.http.perspective.sentences import split_sentences
from worker.http.replies import RefusalError


def attributes(service, body):
    return service.post(ANALYZE, json=body).json()["attributeScores"]


@pytest.mark.parametrize(
    "body",
    [
        '{"comment": {"text": "You moron: go,}"}, "requested_attributes": {"TOXICITY": '
        '{"score_type": "PROBABILITY", "score_threshold": 0}}, "span_annotations": true, '
        '"client_token": "t", "do_not_store": true}',
        '{comment: {text: "You moron: go,}"}, languages: "en", spanAnnotations: true,\n'
        ' clientToken : "t", requestedAttributes: {TOXICITY:{},} }',
        '\ufeff{"comment": {"text": "You moron: go,}", "type": null}, "languages": null, '
        '"spanAnnotations": "true", "sessionId": 7, "clientToken": "t", "unheardOf": [1], '
        '"requestedAttributes": {"TOXICITY": {"scoreThreshold": "0"}}}',
    ],
    ids=["snake_case", "bare names and a trailing comma", "nulls and quoted values"],
)
def test_every_spelling_of_a_request_gives_the_same_reply(service, body):
    plain = analysis("You moron: go,}", spanAnnotations=True, clientToken="t")

    reply = service.post(ANALYZE, content=body.encode())

    assert reply.status_code == 200
    assert reply.json() == service.post(ANALYZE, json=plain).json()


def test_an_offer_of_http2_loses_no_body(service):
    as_java_sends = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c"}

    for _ in ("a new connection", "the same one"):
        assert service.post(ANALYZE, json=analysis("h2c"), headers=as_java_sends).status_code == 200


def test_scores_under_the_threshold_are_left_out(service):
    text = f"{FRIENDLY} {INSULT}"
    whole = attributes(service, analysis(text, spanAnnotations=True))["TOXICITY"]
    summary = whole["summaryScore"]["value"]

    def above(threshold, **fields):
        wanted = {"TOXICITY": {"scoreThreshold": threshold}}
        return attributes(service, analysis(text, requestedAttributes=wanted, **fields))

    assert above(summary) == {"TOXICITY": {"summaryScore": whole["summaryScore"]}}
    assert above(summary + 1e-6) == {}
    assert above(0.5, spanAnnotations=True)["TOXICITY"]["spanScores"] == whole["spanScores"][1:]


def test_a_sentence_scores_as_it_would_alone(service):
    reply = attributes(service, analysis(f"{FRIENDLY}\n{INSULT}", spanAnnotations=True))

    alone = service.post(SCORE, json=[{"text": FRIENDLY}, {"text": INSULT}]).json()
    spans = reply["TOXICITY"]["spanScores"]
    assert [span["score"]["value"] for span in spans] == [v["scores"]["toxic"] for v in alone]


@pytest.mark.parametrize("text", [" \n", "x" * 20_480, "a. " * 6_800])
def test_texts_at_the_edges_are_scored(service, text):
    assert "summaryScore" in attributes(service, analysis(text, spanAnnotations=True))["TOXICITY"]


@pytest.mark.parametrize("languages", [["en"], ["en-GB"], ["EN_us"], ["fr", "en"]])
def test_english_is_accepted_and_echoed(service, languages):
    reply = service.post(ANALYZE, json=analysis(languages=languages)).json()

    assert reply["languages"] == languages


def test_the_language_is_detected_and_none_is_refused_for_it(service):
    texts = {
        "de": "Ich glaube, dass die neue Brücke noch vor dem Sommer fertig wird.",
        "ja": "新しい橋は夏までに完成すると思います。",
    }
    replies = [service.post(ANALYZE, json=analysis(text)).json() for text in texts.values()]

    assert [reply["detectedLanguages"] for reply in replies] == [["de"], ["ja"]]
    assert [reply["languages"] for reply in replies] == [["de"], ["en"]]


def test_a_communitys_model_offers_its_own_scores(start_service):
    model = Path(__file__).parents[2] / "models" / "format-2.flagline"
    service = start_service(f"communities.films.model.path = '{model}'")
    body = analysis(requestedAttributes={"SPOILER": {}, "SPAM": {}}, spanAnnotations=True)

    assert list(attributes(service, body | {"communityId": "films"})) == ["SPOILER", "SPAM"]
    assert "attribute: SPOILER" in service.post(ANALYZE, json=body).json()["error"]["message"]


def test_the_languages_are_the_configs(start_service):
    service = start_service('serve.languages = ["de"]')

    assert service.post(ANALYZE, json=analysis()).json()["languages"] == ["de"]
    (detail,) = service.post(ANALYZE, json=analysis(languages=["en"])).json()["error"]["details"]
    assert detail["languageNotSupportedByAttributeError"] == {
        "attribute": "TOXICITY",
        "requestedLanguages": ["en"],
    }


def test_unsupported_attributes_are_dropped_on_request(service):
    body = analysis(
        requestedAttributes={"FLIRTATION": {}, "INSULT": {}}, dropUnsupportedAttributes=True
    )

    assert list(attributes(service, body)) == ["INSULT"]
    assert attributes(service, body | {"languages": ["sw"]}) == {}


def test_the_community_chooses_its_phrases(start_service):
    service = start_service('communities.pub.phrases.allowed = ["stupid idiot"]')

    def toxicity(**fields):
        scores = attributes(service, analysis("stupid idiot", **fields))
        return scores["TOXICITY"]["summaryScore"]["value"]

    assert toxicity(communityId="pub") < 0.5 < toxicity()


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (b"", "Invalid JSON"),
        (b'{"comment": ', "Invalid JSON"),
        (b'{"comment": {"text": "caf\xe9"}}', "utf-8"),
        (b"[]", "Expected `object`"),
        (b"[" * 100_000, "nested too deeply"),
        (b'{"a":' * 600 + b"1" + b"}" * 600, "nested too deeply"),
        (b'{"sessionId": ' + b"9" * 5000 + b"}", "Invalid"),
        (b'"' + b'\\"' * 500_000, "Invalid JSON"),
        (analysis(comment={"text": "<b>hi</b>", "type": "HTML"}), "input.markup"),
        (analysis(requestedAttributes={"TOXICITY": {"scoreType": "RAW"}}), "scoreType"),
        (analysis(requestedAttributes={f"INSULT@{n}": {} for n in range(33)}), "limit is 32"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_is_told_why(service, body, words):
    content = body if isinstance(body, bytes) else json.dumps(body)

    reply = service.post(ANALYZE, content=content)

    assert reply.status_code == 400
    assert words in reply.json()["error"]["message"]


@given(st.text(st.sampled_from('ab:" \\{}\n\ud83d🌻')))
def test_unquoted_names_leave_the_text_as_it_was(text):
    body = f"{{comment: {{text: {json.dumps(text)}}}}}".encode()

    request = wire.decode(body, wire.AnalyzeCommentRequest)

    assert request.comment.text == text.replace("\ud83d", "?")


@given(st.binary(max_size=20))
def test_noise_is_refused(noise):
    with pytest.raises(RefusalError):
        wire.decode(b'{"comment": [' + noise, wire.AnalyzeCommentRequest)


def test_sentences_end_at_stops_and_lines():
    text = ' Really?! "Yes." It costs 3.50 at a.example\r\n\r\nok... 好。再见'

    assert [sentence.text for sentence in split_sentences(text)] == [
        "Really?!",
        '"Yes."',
        "It costs 3.50 at a.example",
        "ok...",
        "好。",
        "再见",
    ]


@given(st.text(st.sampled_from('a.!" \n\u2003é🌻。')))
def test_sentences_hold_all_the_text_at_their_utf16_places(text):
    sentences = split_sentences(text)

    units = text.encode("utf-16-le")
    for sentence, begin, end in sentences:
        assert units[2 * begin : 2 * end].decode("utf-16-le") == sentence
    assert "".join("".join(each.text for each in sentences).split()) == "".join(text.split())


@pytest.mark.parametrize(
    ("headers", "root"),
    [
        ({"Host": "moderation.example:8443"}, "http://moderation.example:8443/"),
        ({"Host": "[::1]:8080"}, "http://[::1]:8080/"),
        (
            {
                "X-Forwarded-Proto": "https",
                "X-Forwarded-Host": "site.example, inner.example",
                "X-Forwarded-Prefix": "/flagline/",
            },
            "https://site.example/flagline/",
        ),
    ],
)
def test_discovery_points_at_the_address_that_the_client_used(service, headers, root):
    assert service.get("/$discovery/rest", headers=headers).json()["rootUrl"] == root


def test_discovery_knows_one_version(service):
    assert service.get("/$discovery/rest?version=v2").status_code == 404


@pytest.mark.parametrize(
    ("content_type", "body", "words"),
    [
        ("application/json", "{}", "must be multipart/mixed"),
        ("multipart/mixed; boundary*=a; boundary*0=b", "--b--", "must be multipart/mixed"),
        ("multipart/mixed; boundary=b", "--b--", "at least one"),
        ("multipart/mixed; boundary=b", "--b\nA: b\n\nGET / HTTP/1.1\n\n\n--b--", "Part 1"),
        ("multipart/mixed; boundary=b", "--b\nA: b\n\nPOST /batch HTTP/1.1\n\n\n--b--", "404"),
    ],
)
def test_a_bad_batch_is_told_why(service, content_type, body, words):
    assert (
        words in service.post("/batch", content=body, headers={"Content-Type": content_type}).text
    )
