"""A batch's verdicts in columns. Messages are built only for the rows that someone asks for."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import repeat, starmap

import numpy as np
from numpy.typing import NDArray

from models.labels import LABELS
from worker.history.ledger import NO_HISTORY, Histories
from worker.messages.comments import Comment
from worker.messages.verdicts import (
    ACTIONS,
    SCHEMA,
    Counts,
    History,
    Reason,
    Scores,
    Span,
    Verdict,
    encode,
    encode_lines,
)
from worker.rules import Policy, Scored

Rows = Sequence[int] | NDArray[np.intp]


@dataclass(slots=True)
class Verdicts:
    scored: Scored
    actions: NDArray[np.int8]
    """`ALLOW`, `REVIEW` or `HIDE` for each comment."""
    histories: Histories | None
    history_reasons: dict[int, list[Reason]]
    """For the rows that only history got flagged."""
    degraded: bool
    policy: Policy
    timings: dict[str, float]
    """Seconds spent in each stage."""

    def __len__(self) -> int:
        return len(self.actions)

    @property
    def comments(self) -> Sequence[Comment]:
        return self.scored.comments

    @property
    def labels(self) -> tuple[str, ...]:
        return self.policy.model.labels

    @property
    def scores(self) -> NDArray[np.float64]:
        """A row for each comment and a column for each of `labels`."""
        return self.scored.assessment.scores

    @property
    def own_scores(self) -> NDArray[np.float64]:
        """The scores without quotations."""
        return self.scored.assessment.own_scores

    @property
    def phrase_actions(self) -> NDArray[np.int8]:
        """The actions that blocked phrases alone would give."""
        return self.policy.phrase_actions(self.comments, self.scored.assessment)

    def noteworthy(self) -> list[int]:
        """The flags, and the edits and deletes, which may have a flag to supersede."""
        flagged: list[int] = self.actions.nonzero()[0].tolist()
        changed = [row for row, c in enumerate(self.comments) if c.version > 1 or c.deleted]
        if self.histories is not None:
            from_0 = self.histories.has_version_0.nonzero()[0].tolist()
            changed += [row for row in from_0 if self.comments[row].version]
        return sorted({*flagged, *changed}) if changed else flagged

    def build(self, rows: Rows | None = None) -> list[Verdict]:
        """The messages for these rows, or for all."""
        chosen = slice(None) if rows is None else np.asarray(rows, np.intp)
        numbers = range(len(self)) if isinstance(chosen, slice) else chosen.tolist()
        comments = self.comments if rows is None else [self.comments[row] for row in numbers]
        actions = self.actions[chosen].tolist()
        model, policy, degraded = self.policy.model.id, self.policy.id, self.degraded
        columns = comments, actions, self._scores(chosen), self._histories(chosen)
        verdicts = [
            Verdict(
                SCHEMA,
                comment.id,
                comment.version,
                comment.author_id,
                comment.thread_id,
                comment.community,
                ACTIONS[action],
                scores,
                (),
                (),
                history,
                model,
                policy,
                comment.deleted,
                degraded,
            )
            for comment, action, scores, history in zip(*columns, strict=False)
        ]
        if any(actions):
            self._explain({i: numbers[i] for i, action in enumerate(actions) if action}, verdicts)
        return verdicts

    def encode(self, rows: Rows | None = None) -> list[bytes]:
        return list(map(encode, self.build(rows)))

    def encode_lines(self) -> bytes:
        return encode_lines(self.build())

    def _explain(self, flagged: dict[int, int], verdicts: list[Verdict]) -> None:
        """Add reasons and spans. `flagged` maps places in `verdicts` to rows of the batch."""
        rows = list(flagged.values())
        reasons = self.policy.text_reasons(self.scored, rows)
        spans = self.scored.assessment.spans(rows)
        for (place, row), its_reasons, its_spans in zip(
            flagged.items(), reasons, spans, strict=True
        ):
            verdicts[place].reasons = tuple(self.history_reasons.get(row) or its_reasons)
            verdicts[place].spans = tuple(starmap(Span, its_spans))

    def _scores(self, chosen: slice | NDArray[np.intp]) -> Iterable[Scores]:
        columns = self.scores[chosen].T.tolist()
        if self.labels != LABELS:
            given = dict(zip(self.labels, columns, strict=True))
            columns = [given.get(label, repeat(None)) for label in LABELS]
        return map(Scores, *columns)

    def _histories(self, chosen: slice | NDArray[np.intp]) -> Iterable[History | None]:
        if self.histories is None:
            return repeat(None)
        columns = self.histories.counts[chosen].reshape(-1, 4).T.tolist()
        return [
            History(
                None if by_author == NO_HISTORY else Counts(by_author, author_strikes),
                None if in_thread == NO_HISTORY else Counts(in_thread, thread_strikes),
            )
            for by_author, author_strikes, in_thread, thread_strikes in zip(*columns, strict=True)
        ]
