"""The rule that reviews a doubtful comment whose history makes abuse likely enough.

It comes with a model that has learned from history, and has no settings of its own.
"""

from collections.abc import Iterator

import numpy as np

from worker.config.policy import CLEAN_BELOW
from worker.history.evidence import with_history
from worker.messages.verdicts import ALLOW, REVIEW, Reason
from worker.rules.rule import Batch, Check, Hit, Rule, has_letter
from worker.rules.thresholds import levels


class HistoryEvidence(Rule):
    uses_history = True

    @property
    def enabled(self) -> bool:
        return any(scope.model.evidence for scope in self.scopes)

    def apply(self, batch: Batch) -> Iterator[Hit]:
        assert batch.histories is not None
        toxic = batch.assessment.own_scores["toxic"]
        doubtful = np.flatnonzero((toxic >= CLEAN_BELOW) & (batch.actions == ALLOW))
        for number in np.unique(batch.scopes[doubtful]).tolist():
            scope, rows = self.scopes[number], doubtful[batch.scopes[doubtful] == number]
            if not scope.model.evidence:
                continue
            level, _ = levels(scope.thresholds["toxic"])
            chances = with_history(toxic[rows], batch.histories.counts[rows], scope.model.evidence)
            met = (chances > toxic[rows]) & (chances >= level)
            for row, chance in zip(rows[met].tolist(), chances[met].tolist(), strict=True):
                if has_letter(batch.comments[row].text):
                    reason = Reason("history_evidence", "toxic", chance, level)
                    yield Hit(row, REVIEW, reason, cause="toxic")

    def explain(self, batch: Batch, row: int) -> Iterator[Check]:
        if self.scopes[batch.scopes[row]].model.evidence:
            yield Check("history as evidence", False, "it needs history, and there is none here")
