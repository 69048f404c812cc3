"""A batch's verdicts in columns. Messages are built only for the rows that someone asks for."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import repeat, starmap
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from models.scorer import Scores
from worker.assessment import MAX_SPANS, merge_spans, worst_spans
from worker.history.ledger import NO_HISTORY, Histories
from worker.inputs.events import Comment
from worker.messages import verdicts as message
from worker.messages.verdicts import ACTIONS, SCHEMA, Counts, History, Span, Verdict
from worker.rules.policy import Policy
from worker.rules.rule import Batch

MAX_REASONS = 100

Rows = Sequence[int] | NDArray[np.intp]
_Index = slice | NDArray[np.intp]
_FROM_COMMENT = ("id", "author_id", "thread_id", "community", "deleted")


@dataclass(slots=True)
class Verdicts:
    batch: Batch
    policy: Policy
    degraded: bool = False
    timings: dict[str, float] = field(default_factory=dict)
    """Seconds spent in each stage."""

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

    def actions_without(self, *rules: str) -> NDArray[np.int8]:
        """The actions that the hits of all other rules give."""
        actions = np.zeros(len(self), np.int8)
        for row, hits in self.batch.hits.items():
            actions[row] = max((h.action for h in hits if h.reason.rule not in rules), default=0)
        return actions

    def noteworthy(self) -> list[int]:
        """The flags, and the edits and deletes, which may have a flag to supersede."""
        flagged: list[int] = self.actions.nonzero()[0].tolist()
        changed = [row for row, c in enumerate(self.comments) if (c.version or 1) > 1 or c.deleted]
        if self.histories is not None:
            from_0 = self.histories.has_version_0.nonzero()[0].tolist()
            changed += [row for row in from_0 if self.comments[row].version]
        return sorted({*flagged, *changed}) if changed else flagged

    def build(self, rows: Rows | None = None) -> list[Verdict]:
        """The messages for these rows, or for all."""
        index = slice(None) if rows is None else np.asarray(rows, np.intp)
        numbers = range(len(self)) if isinstance(index, slice) else index.tolist()
        comments = self.comments if rows is None else [self.comments[row] for row in numbers]
        columns: dict[str, Iterable[Any]] = {
            **{name: map(attrgetter(name), comments) for name in _FROM_COMMENT},
            "version": (1 if c.version is None else c.version for c in comments),
            "schema": repeat(SCHEMA),
            "action": map(ACTIONS.__getitem__, self.actions[index].tolist()),
            "scores": self._scores(index),
            "reasons": repeat(()),
            "spans": repeat(()),
            "history": self._histories(index),
            "model": map(self.scores.models.__getitem__, numbers),
            "policy": repeat(self.policy.id),
            "degraded": repeat(self.degraded),
            "spans_truncated": repeat(False),
        }
        verdicts = list(map(Verdict, *map(columns.__getitem__, Verdict.__struct_fields__)))
        if hits := self.batch.hits:
            self._explain([pair for pair in zip(numbers, verdicts, strict=True) if pair[0] in hits])
        return verdicts

    def encode(self, rows: Rows | None = None) -> list[bytes]:
        return list(map(message.encode, self.build(rows)))

    def encode_lines(self) -> bytes:
        return message.encode_lines(self.build())

    def _explain(self, flagged: Sequence[tuple[int, Verdict]]) -> None:
        """Add reasons and spans, within limits that let any verdict fit a Kafka record."""
        words = self.batch.assessment.spans([row for row, _ in flagged])
        for (row, verdict), offending in zip(flagged, words, strict=True):
            hits = self.batch.hits[row]
            spans = [*offending, *(span for hit in hits for span in hit.spans)]
            if len(spans) > MAX_SPANS:
                verdict.spans_truncated = True
                spans = worst_spans(self.comments[row].text, spans)
            verdict.reasons = tuple([hit.reason for hit in hits[:MAX_REASONS]])
            verdict.spans = tuple(starmap(Span, merge_spans(spans)))

    def _scores(self, index: _Index) -> Iterable[message.Scores]:
        given = dict(zip(self.scores.names, self.scores.values[index].T.tolist(), strict=True))
        kind = message.scores_type(self.scores.names)
        return map(kind, *(given.get(name, repeat(None)) for name in kind.__struct_fields__))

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
