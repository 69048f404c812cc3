"""`comments:suggestscore`: a moderator's decision, on its way to the decisions topic."""

import hashlib
import time
from typing import Any

import msgspec

from worker.config import Config
from worker.http.decisions import DecisionsTopic
from worker.http.perspective import wire
from worker.http.perspective.checks import check_text, label_of, languages_of
from worker.inputs import Parser, Rejection

_ID_PREFIX = "comment:"


async def suggest(
    body: bytes, config: Config, topic: DecisionsTopic
) -> wire.SuggestCommentScoreResponse:
    """Returns once Kafka has the decision. Raises `RefusalError` otherwise."""
    request = wire.decode(body, wire.SuggestCommentScoreRequest)
    check_text(request, config)
    if not languages_of(request, config)[1]:
        message = f"The model supports only these languages: {', '.join(config.serve.languages)}"
        raise wire.invalid(message, "LANGUAGE_NOT_SUPPORTED_BY_ATTRIBUTE")
    record = _record(request)
    [decision] = Parser.flat(config).decisions([record], [time.time()])
    if isinstance(decision, Rejection):
        raise wire.invalid(f"The decision is not valid: {decision.detail}")
    await topic.send(record["id"], msgspec.json.encode(record))
    return wire.SuggestCommentScoreResponse(request.client_token)


def _record(request: wire.SuggestCommentScoreRequest) -> dict[str, Any]:
    record: dict[str, Any] = _labels(request)
    record |= {"id": _id(request), "text": request.comment.text, "label": record.pop("toxic")}
    if request.community_id:
        record["community"] = request.community_id
    return record


def _labels(request: wire.SuggestCommentScoreRequest) -> dict[str, int]:
    labels = {}
    for name, scores in request.attribute_scores.items():
        if (label := label_of(name)) is None:
            raise wire.invalid(f"Unknown attribute: {name}")
        if isinstance(scores.summary_score, wire.Score):
            labels[label] = int(scores.summary_score.value >= 0.5)
    if "toxic" not in labels:
        raise wire.invalid("A decision needs attributeScores.TOXICITY.summaryScore.")
    return labels


def _id(request: wire.SuggestCommentScoreRequest) -> str:
    """The comment's id where the token gives it, as Coral's does; else a hash of the comment.

    Other clients send one token for many comments, and a later decision replaces an earlier one
    with the same id.
    """
    token = request.client_token or ""
    if token.startswith(_ID_PREFIX):
        return token.removeprefix(_ID_PREFIX)
    content = msgspec.json.encode([request.community_id, request.comment.text])
    return hashlib.sha256(content).hexdigest()[:32]
