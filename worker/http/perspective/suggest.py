"""`comments:suggestscore`: a moderator's decision, on its way to the decisions topic."""

import hashlib
import threading
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import msgspec
import structlog
from starlette.concurrency import run_in_threadpool

from features.errors import FlaglineError
from models.labels import LABELS
from worker.config.kafka import KafkaConfig
from worker.http.batcher import Batcher
from worker.http.perspective import wire
from worker.http.perspective.checks import asked_languages, check_text, label_of, supports
from worker.http.replies import RefusalError
from worker.inputs import Rejection

if TYPE_CHECKING:
    from worker.stream.kafka.producing import Producer

_ID_PREFIX = "comment:"
_CORALS_COMMUNITY = "Coral:"
_TIMEOUT_SECONDS = 5
_MAX_WAITING = 100

log = structlog.get_logger()


class DecisionsTopic:
    """Connects at the first decision, so that the service starts and scores while Kafka is away."""

    def __init__(self, config: KafkaConfig) -> None:
        self._config = config
        self._producer: Producer | None = None
        self._connecting = threading.Lock()
        self._waiting = 0

    async def send(self, key: str, value: bytes) -> None:
        """Returns once the broker has the record. Raises `RefusalError` otherwise."""
        if (topic := self._config.decisions_topic) is None:
            message = "This server keeps no suggestions, since kafka.decisions_topic is not set"
            raise RefusalError(400, message, status="FAILED_PRECONDITION")
        if self._waiting >= _MAX_WAITING:
            raise RefusalError(503, "Too many decisions are waiting for Kafka; send it again later")
        self._waiting += 1
        try:
            await run_in_threadpool(self._deliver, topic, key.encode(), value)
        finally:
            self._waiting -= 1

    def close(self) -> None:
        if self._producer is not None:
            self._producer.close()  # whatever is still unsent was answered with a 503

    def _deliver(self, topic: str, key: bytes, value: bytes) -> None:
        from worker.stream.kafka.producing import Producer

        try:
            with self._connecting:
                self._producer = self._producer or Producer(self._config)
            self._producer.deliver(topic, [key], [value], _TIMEOUT_SECONDS)
        except FlaglineError as error:
            log.error("a decision was not delivered", topic=topic, cause=str(error))
            message = f"Kafka did not take the decision for the topic {topic}; send it again later"
            raise RefusalError(503, message) from None


async def suggest(
    body: bytes, batcher: Batcher, topic: DecisionsTopic
) -> wire.SuggestCommentScoreResponse:
    """Returns once Kafka has the decision. Raises `RefusalError` otherwise."""
    request = wire.decode(body, wire.SuggestCommentScoreRequest)
    config = batcher.pipeline.config
    check_text(request, config)
    if not supports(config, asked_languages(request)):
        message = f"The model supports only these languages: {', '.join(config.serve.languages)}"
        raise wire.invalid(message, "LANGUAGE_NOT_SUPPORTED_BY_ATTRIBUTE")
    record = _record(request, batcher.pipeline.labels)
    [decision] = batcher.parser.decisions([record], [time.time()])
    if isinstance(decision, Rejection):
        raise wire.invalid(f"The decision is not valid: {decision.detail}")
    await topic.send(record["id"], msgspec.json.encode(record))
    return wire.SuggestCommentScoreResponse(request.client_token)


def _record(request: wire.SuggestCommentScoreRequest, known: Sequence[str]) -> dict[str, Any]:
    record: dict[str, Any] = _labels(request, known)
    record |= {"id": _id(request), "text": request.comment.text, "label": record.pop("toxic")}
    # Coral names its site here but not when it asks for a score, so weights that were learned for
    # that community would never be used.
    if request.community_id and not request.community_id.startswith(_CORALS_COMMUNITY):
        record["community"] = request.community_id
    return record


def _labels(request: wire.SuggestCommentScoreRequest, known: Sequence[str]) -> dict[str, int]:
    labels = {}
    for name, scores in request.attribute_scores.items():
        if (label := label_of(name)) not in (*LABELS, *known):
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
