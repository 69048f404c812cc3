"""`comments:analyze`: a comment's scores, and its sentences' on request."""

from collections.abc import Sequence

from msgspec import UNSET

from worker.http.judge import Judge
from worker.http.perspective import wire
from worker.http.perspective.checks import ATTRIBUTES, check_text, label_of, languages_of
from worker.http.perspective.sentences import split_sentences
from worker.inputs.events import Comment
from worker.pipeline import Pipeline

MAX_ATTRIBUTES = 32  # versions make endless names, and each one repeats every sentence's score

_Spans = list[tuple[int, int, float]]


async def analyze(body: bytes, judge: Judge) -> wire.AnalyzeCommentResponse:
    """Raises `RefusalError` with Perspective's error body."""
    request = wire.decode(body, wire.AnalyzeCommentRequest)
    pipeline = judge.pipeline()
    check_text(request, pipeline.config)
    labels = _requested_labels(request, pipeline.model.labels)
    languages, supported = languages_of(request, pipeline.config)
    if not supported:
        _refuse_language(request, languages)
        labels = {}

    comment = Comment("1", request.comment.text, community=request.community_id or None)
    spans = _sentence_scores(comment, pipeline) if request.span_annotations else {}
    (verdict,) = await judge.verdicts([comment])
    attributes = {}
    for name, label in labels.items():
        threshold = request.requested_attributes[name].score_threshold
        if scores := _reported(getattr(verdict.scores, label), spans.get(label, []), threshold):
            attributes[name] = scores
    return wire.AnalyzeCommentResponse(attributes, languages, languages, request.client_token)


def _requested_labels(request: wire.AnalyzeCommentRequest, known: Sequence[str]) -> dict[str, str]:
    """Our label for each attribute that the reply will have."""
    if not request.requested_attributes:
        raise wire.invalid("Missing requested_attributes", "NO_REQUESTED_ATTRIBUTES")
    if len(request.requested_attributes) > MAX_ATTRIBUTES:
        raise wire.invalid(f"Too many requested attributes: the limit is {MAX_ATTRIBUTES}.")
    labels = {}
    for name in request.requested_attributes:
        if (label := label_of(name)) and label in known:
            labels[name] = label
        elif not request.drop_unsupported_attributes:
            offer = ", ".join(name for name, label in ATTRIBUTES.items() if label in known)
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


def _sentence_scores(comment: Comment, pipeline: Pipeline) -> dict[str, _Spans]:
    """Each sentence judged as a comment of its own, by label. These are not counted in metrics."""
    sentences = split_sentences(comment.text)
    parts = [Comment(comment.id, each.text, community=comment.community) for each in sentences]
    batch = pipeline.judge(parts, None)
    return {
        label: [(each.begin, each.end, score) for each, score in zip(sentences, row, strict=True)]
        for label, row in zip(batch.scores.names, batch.scores.values.T.tolist(), strict=True)
    }


def _reported(summary: float, spans: _Spans, threshold: float) -> wire.AttributeScores | None:
    """The scores that reach the threshold, if any do."""
    kept = [
        wire.SpanScore(begin, end, wire.Score(score))
        for begin, end, score in spans
        if score >= threshold
    ]
    if summary >= threshold:
        return wire.AttributeScores(wire.Score(summary), kept or UNSET)
    return wire.AttributeScores(UNSET, kept) if kept else None
