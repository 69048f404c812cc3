"""The OpenAPI description. Replies' schemas come from the structs that encode them."""

from functools import cache
from importlib.metadata import version
from typing import Any

import msgspec

from worker.http import score
from worker.http.perspective.discovery import METHODS, method_path
from worker.http.replies import ErrorBody
from worker.inputs.events import MAX_ID_CHARS, MAX_TEXT_CHARS, MAX_VERSION
from worker.messages.verdicts import Verdict
from worker.monitoring.health import LIVE_PATH, METRICS_PATH, READY_PATH

PATH = "/openapi.json"

_REF = "#/components/schemas/{name}"
_KEY_SCHEMES = {
    "query": {"type": "apiKey", "in": "query", "name": "key"},
    "header": {"type": "apiKey", "in": "header", "name": "X-Api-Key"},
    "bearer": {"type": "http", "scheme": "bearer"},
}
_SECURITY: list[Any] = [*({scheme: []} for scheme in _KEY_SCHEMES), {}]
_REFUSALS = {
    "400": "The request is not valid.",
    "401": "The API key is missing or wrong.",
    "403": "The calling page's origin is not allowed.",
    "413": "The body or the batch is over its limit.",
    "503": "The server is overloaded, or Kafka did not take a suggestion.",
}
_ID = {"type": ["string", "integer", "null"], "maxLength": MAX_ID_CHARS}
_COMMENT = {
    "description": "A comment, as on the comments topic. Rules may test its other fields.",
    "type": "object",
    "required": ["text"],
    "properties": {
        "text": {"type": "string", "maxLength": MAX_TEXT_CHARS},
        "id": _ID | {"description": "By default the comment's number in the request, from 1."},
        "author_id": _ID,
        "thread_id": _ID,
        "community": _ID | {"description": "Chooses the community's thresholds and weights."},
        "version": {"type": "integer", "minimum": 0, "maximum": MAX_VERSION, "default": 1},
    },
    "examples": [{"text": "Nice photo. You are a moron.", "community": "news"}],
}
_TEXT = {"comment": {"text": "Nice photo. You are a moron."}}
_EXAMPLES = {
    "analyze": _TEXT | {"requestedAttributes": {"TOXICITY": {}}, "spanAnnotations": True},
    "suggestscore": _TEXT | {"attributeScores": {"TOXICITY": {"summaryScore": {"value": 1}}}},
}


@cache
def document() -> dict[str, Any]:
    structs = [
        Verdict,
        score.Policy,
        ErrorBody,
        *(message for pair in METHODS.values() for message in pair),
    ]
    _, schemas = msgspec.json.schema_components(structs, ref_template=_REF)
    own = _post(
        "score",
        "Judge one comment, or an array of them. Verdicts come in the same order.",
        {"schema": _one_or_many("Comment")},
        _one_or_many("Verdict"),
    )
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "Flagline",
            "version": version("flagline"),
            "description": "Scores comments for abuse. A key is needed if the server has keys.",
        },
        "paths": {
            score.PATH: own,
            score.POLICY_PATH: _policy(),
            **{method_path(name): _perspective(name) for name in METHODS},
            LIVE_PATH: _get("live", "The service is alive.", "application/json"),
            READY_PATH: _get("ready", "The service can score.", "application/json"),
            METRICS_PATH: _get("metrics", "Metrics for Prometheus.", "text/plain"),
        },
        "components": {"schemas": schemas | {"Comment": _COMMENT}, "securitySchemes": _KEY_SCHEMES},
    }


def _policy() -> dict[str, Any]:
    refusals = {code: _json(_REFUSALS[code], _ref("ErrorBody")) for code in ("401", "403")}
    operation = {
        "operationId": "policy",
        "summary": "The thresholds in force for a community.",
        "security": _SECURITY,
        "parameters": [{"name": "community", "in": "query", "schema": {"type": "string"}}],
        "responses": {"200": _json("Success.", _ref("Policy")), **refusals},
    }
    return {"get": operation}


def _perspective(name: str) -> dict[str, Any]:
    request, response = METHODS[name]
    body = {"schema": _ref(request.__name__), "example": _EXAMPLES[name]}
    return _post(name, f"Perspective's comments:{name}.", body, _ref(response.__name__))


def _post(name: str, summary: str, body: dict[str, Any], reply: dict[str, Any]) -> dict[str, Any]:
    refusals = {code: _json(meaning, _ref("ErrorBody")) for code, meaning in _REFUSALS.items()}
    operation = {
        "operationId": name,
        "summary": summary,
        "security": _SECURITY,
        "requestBody": {"required": True, "content": {"application/json": body}},
        "responses": {"200": _json("Success.", reply), **refusals},
    }
    return {"post": operation}


def _get(name: str, meaning: str, media_type: str) -> dict[str, Any]:
    success = {"description": meaning, "content": {media_type: {}}}
    return {"get": {"operationId": name, "responses": {"200": success}}}


def _json(meaning: str, schema: dict[str, Any]) -> dict[str, Any]:
    return {"description": meaning, "content": {"application/json": {"schema": schema}}}


def _one_or_many(name: str) -> dict[str, Any]:
    return {"oneOf": [_ref(name), {"type": "array", "items": _ref(name)}]}


def _ref(name: str) -> dict[str, Any]:
    return {"$ref": _REF.format(name=name)}
