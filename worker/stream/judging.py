"""A parcel's comments through the pipeline, with Redis at work while the worker is."""

import traceback
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import structlog

from features.errors import FlaglineError
from worker.history.entries import Entries
from worker.history.ledger import Ledger
from worker.messages.comments import Comment
from worker.pipeline import Pipeline
from worker.stream.contents import Contents
from worker.verdicts import Verdicts

log = structlog.get_logger()


class Judged(NamedTuple):
    verdicts: Verdicts
    to_publish: list[tuple[Comment, bytes]]


def judge(contents: Contents, pipeline: Pipeline, ledger: Ledger | None) -> Iterator[Judged]:
    """Apply the decisions, then judge the comments, giving each chunk once Redis has recorded it.

    With no ledger, verdicts are marked degraded. A comment that makes the pipeline fail becomes a
    dead letter, so that it cannot stop the topic. After `LedgerUnavailable` all is safe to repeat.
    """
    if ledger is not None and contents.decisions:
        ledger.decide(Entries.of_decisions(contents.decisions, contents.decision_times()))

    def begin(comments: Sequence[Comment]) -> Callable[[], Judged]:
        wait = pipeline.begin(comments, ledger, degraded=ledger is None)
        return lambda: _encoded(wait(), pipeline.config.kafka.publish)

    # Redis works on one chunk while later ones are parsed and scored, then while earlier ones go.
    begun = []
    for comments in contents.comment_chunks():
        try:
            finish = begin(comments)
        except Exception as error:
            comments = _without_culprits(comments, error, contents, pipeline)
            finish = begin(comments)
        begun.append((comments, finish))
    for comments, finish in begun:
        try:
            judged = finish()
        except Exception as error:
            judged = begin(_without_culprits(comments, error, contents, pipeline))()
        yield judged


def _encoded(verdicts: Verdicts, publish: str) -> Judged:
    rows = range(len(verdicts)) if publish == "all" else verdicts.noteworthy()
    comments = map(verdicts.comments.__getitem__, rows)
    return Judged(verdicts, list(zip(comments, verdicts.encode(rows) if rows else [], strict=True)))


def _without_culprits(
    comments: list[Comment], error: Exception, contents: Contents, pipeline: Pipeline
) -> list[Comment]:
    """Reject each comment that fails on its own. Raises `error` if it was no comment's fault."""
    if isinstance(error, FlaglineError | MemoryError) or _fails(Comment("0", "Hello."), pipeline):
        raise error
    innocent = []
    for comment in comments:
        if kind := _fails(comment, pipeline):
            contents.reject(comment, "scoring_failed", f"the pipeline raised {kind}")
        else:
            innocent.append(comment)
    if len(innocent) == len(comments):
        raise error
    frames = "".join(traceback.format_tb(error.__traceback__))  # its message might quote the text
    log.error(
        "a comment cannot be scored; please report this", error=type(error).__name__, frames=frames
    )
    return innocent


def _fails(comment: Comment, pipeline: Pipeline) -> str | None:
    try:
        pipeline.judge([comment], None).encode()
    except Exception as error:
        return type(error).__name__
    return None
