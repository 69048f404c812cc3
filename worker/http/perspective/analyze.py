"""`comments:analyze`: a comment's scores, and its sentences' on request."""

from collections.abc import Sequence
from itertools import chain

from msgspec import UNSET

from worker.http.batcher import Batcher
from worker.http.perspective import wire
from worker.http.perspective.checks import (
    asked_languages,
    attribute_of,
    check_text,
    label_of,
    supports,
)
from worker.http.perspective.sentences import split_sentences
from worker.inputs.events import Comment

MAX_ATTRIBUTES = 32  # versions make endless names, and each one repeats every sentence's score

_Spans = list[wire.SpanScore]


async def analyze(body: bytes, batcher: Batcher) -> wire.AnalyzeCommentResponse:
    """Raises `RefusalError` with Perspective's error body."""
    request = wire.decode(body, wire.AnalyzeCommentRequest)
    config, community = batcher.pipeline.config, request.community_id or None
    check_text(request, config)
    labels = _requested_labels(request, batcher.pipeline.policy.scope(community).model.labels)
    if not supports(config, asked := asked_languages(request)):
        _refuse_language(request, asked)
        labels = {}

    comment = Comment("1", request.comment.text, community=community)
    (verdict,) = await batcher.verdicts([comment])
    wanted = set(labels.values()) if request.span_annotations else set()
    spans = await _sentence_scores(comment, wanted, batcher) if wanted else {}
    attributes = {}
    for name, label in labels.items():
        threshold = request.requested_attributes[name].score_threshold
        score = getattr(verdict.scores, label, None)  # a reload may have taken it away just now
        if score is not None and (scores := _reported(score, spans.get(label, []), threshold)):
            attributes[name] = scores
    # A text in another language is still scored, since Coral posts it unchecked after a refusal.
    detected = [verdict.language] if verdict.language else []
    known = detected if supports(config, detected) else []
    languages = asked or known or [config.serve.languages[0]]
    return wire.AnalyzeCommentResponse(
        attributes, languages, detected or languages, request.client_token
    )


def _requested_labels(request: wire.AnalyzeCommentRequest, known: Sequence[str]) -> dict[str, str]:
    """Our label for each attribute that the reply will have."""
    if not request.requested_attributes:
        raise wire.invalid("Missing requested_attributes", "NO_REQUESTED_ATTRIBUTES")
    if len(request.requested_attributes) > MAX_ATTRIBUTES:
        raise wire.invalid(f"Too many requested attributes: the limit is {MAX_ATTRIBUTES}.")
    labels = {}
    for name in request.requested_attributes:
        if (label := label_of(name)) in known:
            labels[name] = label
        elif not request.drop_unsupported_attributes:
            offer = ", ".join(map(attribute_of, known))
            raise wire.invalid(f"Unknown requested attribute: {name}. This model has {offer}.")
    return labels


def _refuse_language(request: wire.AnalyzeCommentRequest, languages: list[str]) -> None:
    if not request.drop_unsupported_attributes:
        attribute = next(iter(request.requested_attributes))
        raise wire.invalid(
            f"Attribute {attribute} does not support request languages: {', '.join(languages)}",
            "LANGUAGE_NOT_SUPPORTED_BY_ATTRIBUTE",
            languageNotSupportedByAttributeError={
                "attribute": attribute,
                "requestedLanguages": languages,
            },
        )


async def _sentence_scores(
    comment: Comment, labels: set[str], batcher: Batcher
) -> dict[str, _Spans]:
    """Each sentence judged as a comment of its own, by label. These are not counted in metrics."""
    sentences = split_sentences(comment.text)
    parts = [Comment(comment.id, each.text, community=comment.community) for each in sentences]
    scores = [verdicts.scores async for verdicts in batcher.slices(parts)]
    return {
        label: [
            wire.SpanScore(sentence.begin, sentence.end, wire.Score(score))
            for sentence, score in zip(
                sentences, chain(*(s[label].tolist() for s in scores)), strict=True
            )
        ]
        for label in labels.intersection(scores[0].names)
    }


def _reported(summary: float, spans: _Spans, threshold: float) -> wire.AttributeScores | None:
    """The scores that reach the threshold, if any do."""
    kept = [span for span in spans if span.score.value >= threshold]
    if summary >= threshold:
        return wire.AttributeScores(wire.Score(summary), kept or UNSET)
    return wire.AttributeScores(UNSET, kept) if kept else None
