"""A batch's verdicts in columns. Messages are built only for the rows that someone asks for."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import repeat, starmap
from operator import attrgetter
from typing import Any

import numpy as np
from msgspec.structs import asdict
from numpy.typing import NDArray

from models.scorer import Scores
from worker.assessment import MAX_SPANS, merge_spans, worst_spans
from worker.config import Config
from worker.history.ledger import NO_HISTORY, Histories, Publication
from worker.inputs.events import Comment
from worker.inputs.fields import TEXT_SEPARATOR
from worker.messages import verdicts as message
from worker.messages.review import Levels, ReviewItem, is_sampled
from worker.messages.verdicts import ACTIONS, ALLOW, SCHEMA, Counts, History, Span, Verdict
from worker.rules.policy import Policy
from worker.rules.rule import Batch

MAX_REASONS = 100
MAX_COPIED_BYTES = 8192

Rows = Sequence[int] | NDArray[np.intp]
_Index = slice | NDArray[np.intp]
_FROM_COMMENT = ("id", "author_id", "thread_id", "community", "deleted")


@dataclass(slots=True)
class Verdicts:
    batch: Batch
    policy: Policy
    config: Config
    degraded: bool = False
    timings: dict[str, float] = field(default_factory=dict)
    """Seconds spent in each stage."""
    publication: Publication | None = None
    """Which rows to publish, where a ledger has said so."""
    unapproved: "Verdicts | None" = None
    """The verdicts had no moderator approved any text, if one has."""

    def __len__(self) -> int:
        return len(self.actions)

    @property
    def comments(self) -> Sequence[Comment]:
        return self.batch.comments

    @property
    def actions(self) -> NDArray[np.int8]:
        """`ALLOW`, `REVIEW` or `HIDE` for each comment."""
        return self.batch.actions

    @property
    def histories(self) -> Histories | None:
        return self.batch.histories

    @property
    def scores(self) -> Scores:
        return self.batch.assessment.scores

    @property
    def own_scores(self) -> Scores:
        """The scores without quotations."""
        return self.batch.assessment.own_scores

    @property
    def exempt(self) -> NDArray[np.bool_]:
        """The rows that an `allow` rule exempts from every other."""
        exempt = np.zeros(len(self), np.bool_)
        exempt[[row for row, hits in self.batch.hits.items() if hits[0].action == ALLOW]] = True
        return exempt

    def actions_without(self, *rules: str) -> NDArray[np.int8]:
        """The actions that the hits of all other rules give."""
        actions = np.zeros(len(self), np.int8)
        for row, hits in self.batch.hits.items():
            actions[row] = max((h.action for h in hits if h.reason.rule not in rules), default=0)
        return actions

    def before_approvals(self) -> "Verdicts":
        """What the rules gave by themselves, which is what an evaluation measures."""
        return self.unapproved or self

    def noteworthy(self) -> list[int]:
        """The flags, and the edits and deletes that may have a verdict to supersede."""
        rows: list[int] = self._publication().required.nonzero()[0].tolist()
        return rows

    def to_publish(self) -> list[int]:
        """The rows for the flags topic."""
        if self.config.kafka.publish != "all":
            return self.noteworthy()
        rows: list[int] = np.flatnonzero(~self._publication().withheld).tolist()
        return rows

    def build(self, rows: Rows | None = None) -> list[Verdict]:
        """The messages for these rows, or for all."""
        verdicts = self._build(rows)
        if several := {row for row in self.batch.hits if self.comments[row].text_fields}:
            for row, verdict in zip(
                range(len(self)) if rows is None else rows, verdicts, strict=True
            ):
                if row in several:
                    verdict.spans = tuple(_by_field(self.comments[row], verdict.spans))
        return verdicts

    def encode(self, rows: Rows | None = None) -> list[bytes]:
        return list(map(message.encode, self.build(rows)))

    def encode_lines(self) -> bytes:
        return message.encode_lines(self.build())

    def review_items(self, noteworthy: Iterable[int]) -> list[tuple[int, bytes]]:
        """Rows and their items for the review topic: these rows, and the random sample."""
        share = self.config.review.sample
        picked = {row for row, c in enumerate(self.comments) if is_sampled(c.id, share)}
        # A sampled comment has no state in history, so there its tombstone looks like a stranger's.
        withheld, histories = self._publication().withheld, self.histories
        picked = {
            row
            for row in picked
            if not withheld[row]
            or (self.comments[row].tombstone and not (histories and histories.outdated[row]))
        }
        if histories is None:  # nothing tells which tombstones are those of flags
            picked.update(row for row, comment in enumerate(self.comments) if comment.tombstone)
        rows = sorted(picked.union(noteworthy))
        thresholds = {
            number: {name: Levels(*t) for name, t in self.policy.scopes[number].thresholds.items()}
            for number in set(self.batch.scopes[rows].tolist())
        }
        items = []
        for row, verdict in zip(rows, self._build(rows), strict=True):
            comment, flagged = self.comments[row], verdict.action != "allow"
            sampled = row in picked and not (flagged or comment.deleted)
            item = ReviewItem(
                **asdict(verdict),
                text=comment.text if flagged or sampled else "",
                sampled=sampled,
                sample=share,
                created_at=comment.created_at,
                thresholds=thresholds[int(self.batch.scopes[row])],
                copies=self._copy_group(row) if flagged else None,
            )
            items.append((row, item.encode()))
        return items

    def _publication(self) -> Publication:
        """Without a ledger, only a record's own version tells that it is an edit."""
        if self.publication is None:
            flagged, comments = self.actions != ALLOW, self.comments
            changed = np.array([(c.version or 1) > 1 or c.deleted for c in comments], np.bool_)
            withheld = np.array([c.tombstone or c.partial for c in comments], np.bool_) & ~flagged
            self.publication = Publication((flagged | changed) & ~withheld, withheld)
        return self.publication

    def _copy_group(self, row: int) -> str | None:
        group = 0 if self.histories is None else int(self.histories.copy_groups[row])
        return f"{group:012x}" if group else None

    def _build(self, rows: Rows | None) -> list[Verdict]:
        """With spans in the whole text."""
        index = slice(None) if rows is None else np.asarray(rows, np.intp)
        numbers = range(len(self)) if isinstance(index, slice) else index.tolist()
        comments = self.comments if rows is None else [self.comments[row] for row in numbers]
        copied = self.config.output.copy_
        columns: dict[str, Iterable[Any]] = {
            **{name: map(attrgetter(name), comments) for name in _FROM_COMMENT},
            "version": self._versions(comments, index),
            "schema": repeat(SCHEMA),
            "action": map(ACTIONS.__getitem__, self.actions[index].tolist()),
            "scores": self._scores(index),
            "reasons": repeat(()),
            "spans": repeat(()),
            "history": self._histories(index),
            "model": map(self.scores.models.__getitem__, numbers),
            "policy": repeat(self.policy.id),
            "language": self.batch.assessment.languages(numbers),
            "fields": [_copy(c.fields or {}, copied) for c in comments] if copied else repeat(None),
            "degraded": repeat(self.degraded),
            "spans_truncated": repeat(False),
        }
        verdicts = list(map(Verdict, *map(columns.__getitem__, Verdict.__struct_fields__)))
        if hits := self.batch.hits:
            self._explain([pair for pair in zip(numbers, verdicts, strict=True) if pair[0] in hits])
        return verdicts

    def _explain(self, with_hits: Sequence[tuple[int, Verdict]]) -> None:
        """Add reasons and spans, within limits that let any verdict fit a Kafka record.

        Words are marked only for the scores that met a rule.
        """
        causes = {
            row: names
            for row, _ in with_hits
            if (names := [hit.cause for hit in self.batch.hits[row] if hit.cause])
        }
        words = self.batch.assessment.spans(list(causes), list(causes.values())) if causes else []
        offending = dict(zip(causes, words, strict=True))
        for row, verdict in with_hits:
            hits = self.batch.hits[row]
            spans = offending.get(row, []) + [span for hit in hits for span in hit.spans]
            if len(spans) > MAX_SPANS:
                verdict.spans_truncated = True
                spans = worst_spans(self.comments[row].text, spans)
            if len(hits) > MAX_REASONS:
                hits = sorted(hits, key=attrgetter("action"), reverse=True)[:MAX_REASONS]
            verdict.reasons = tuple([hit.reason for hit in hits])
            verdict.spans = tuple(starmap(Span, merge_spans(spans)))

    def _scores(self, index: _Index) -> Iterable[message.Scores]:
        values = self.scores.values[index]
        if (missing := np.isnan(values)).any():
            values = np.where(missing, None, values)  # type: ignore[call-overload]
        given = dict(zip(self.scores.names, values.T.tolist(), strict=True))
        kind = message.scores_type(self.scores.names)
        return map(kind, *(given.get(name, repeat(None)) for name in kind.__struct_fields__))

    def _versions(self, comments: Sequence[Comment], index: _Index) -> Iterable[int]:
        if self.histories is None:
            return [1 if comment.version is None else comment.version for comment in comments]
        versions: list[int] = self.histories.versions[index].tolist()
        return versions

    def _histories(self, index: _Index) -> Iterable[History | None]:
        if self.histories is None:
            return repeat(None)
        columns = self.histories.counts[index].reshape(-1, 4).T.tolist()
        return [
            History(
                None if by_author == NO_HISTORY else Counts(by_author, author_strikes),
                None if in_thread == NO_HISTORY else Counts(in_thread, thread_strikes),
            )
            for by_author, author_strikes, in_thread, thread_strikes in zip(*columns, strict=True)
        ]


def _copy(fields: Mapping[str, Any], paths: Iterable[str]) -> dict[str, Any]:
    """A value that is missing or too large is null."""
    values = {path: fields.get(path) for path in paths}
    if len(message.encode(values)) > MAX_COPIED_BYTES:
        return {
            p: v if len(message.encode(v)) <= MAX_COPIED_BYTES else None for p, v in values.items()
        }
    return values


def _by_field(comment: Comment, spans: Iterable[Span]) -> Iterator[Span]:
    """The same places, counted from the start of the text field that each lies in."""
    ends = [start - len(TEXT_SEPARATOR) for _, start in comment.text_fields[1:]] + [
        len(comment.text)
    ]
    for span in spans:
        for (name, first), last in zip(comment.text_fields, ends, strict=True):
            if (start := max(span.start, first)) < (end := min(span.end, last)):
                yield Span(start - first, end - first, name)
