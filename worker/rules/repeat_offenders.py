"""The rule that reviews an author with recent strikes at a lower threshold."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from worker.config.policy import CLEAN_BELOW
from worker.messages.verdicts import ALLOW, REVIEW, Reason
from worker.rules.rule import Batch, Check, Hit, Rule, Scope, has_letter
from worker.rules.thresholds import NEVER, levels


class RepeatOffenders(Rule):
    uses_history = True

    def __init__(self, scopes: Sequence[Scope]) -> None:
        super().__init__(scopes)
        self._strikes = np.array(list(map(_strikes, scopes)))
        self._review_at = np.array(list(map(_review_at, scopes)))

    @property
    def enabled(self) -> bool:
        return bool((self._review_at != NEVER).any())

    def apply(self, batch: Batch) -> Iterator[Hit]:
        assert batch.histories is not None
        toxic, strikes = batch.assessment.own_scores["toxic"], batch.histories.authors[:, 1]
        review_at = self._review_at[batch.scopes]
        met = (strikes >= self._strikes[batch.scopes]) & (toxic >= review_at)
        for row in np.flatnonzero(met & (batch.actions == ALLOW)).tolist():
            if has_letter(batch.comments[row].text):
                score, level, count = float(toxic[row]), float(review_at[row]), int(strikes[row])
                reason = Reason("repeat_offender", "toxic", score, level, strikes=count)
                yield Hit(row, REVIEW, reason, cause="toxic")

    def explain(self, batch: Batch, row: int) -> Iterator[Check]:
        scope = batch.scopes[row]
        if (level := self._review_at[scope]) != NEVER:
            why = f"it needs history: toxic from {level:g} after {self._strikes[scope]} strikes"
            yield Check("repeat offenders", False, why)

    def settings(self, scope: Scope) -> Mapping[str, object]:
        return {"repeat_strikes": _strikes(scope), "repeat_review": _review_at(scope)}


def _strikes(scope: Scope) -> int:
    return int(scope.setting("repeat_offenders", "strikes"))


def _review_at(scope: Scope) -> float:
    if not scope.setting("repeat_offenders", "enabled"):
        return NEVER
    usual, _ = levels(scope.thresholds["toxic"])
    return float(scope.setting("repeat_offenders", "review") or max(usual / 2, CLEAN_BELOW))
