"""The rule that flags a blocked phrase. In a quotation it gives review at most, and no strike."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from features.phrases import PhraseHit, Phrases
from worker.messages.verdicts import ACTIONS, REVIEW, Reason
from worker.rules.rule import Batch, Check, Hit, Rule, Scope


class BlockedPhrases(Rule):
    def __init__(self, scopes: Sequence[Scope]) -> None:
        super().__init__(scopes)
        self._actions = list(map(_action, scopes))

    def apply(self, batch: Batch) -> Iterator[Hit]:
        for row, found in batch.assessment.blocked.items():
            by_phrase: dict[str, list[PhraseHit]] = defaultdict(list)
            for each in found:
                by_phrase[each.phrase].append(each)
            for phrase, places in by_phrase.items():
                quoted = all(place.quoted for place in places)
                yield Hit(
                    row,
                    REVIEW if quoted else self._actions[batch.scopes[row]],
                    Reason("blocked_phrase", phrase=phrase, quoted=quoted),
                    strike=not quoted,
                    spans=[(place.start, place.end) for place in places],
                )

    def explain(self, batch: Batch, row: int) -> Iterator[Check]:
        if blocked := phrases_of(self.scopes[batch.scopes[row]]).blocked:
            found = {hit.phrase for hit in batch.assessment.blocked.get(row, ())}
            yield Check("blocked phrases", bool(found), f"{len(found)} of {len(blocked):,} found")

    def settings(self, scope: Scope) -> Mapping[str, object]:
        return {"phrases": phrases_of(scope), "blocked_action": _action(scope)}


def phrases_of(scope: Scope) -> Phrases:
    """A community's phrases add to the global ones."""
    sections = [layer.phrases for layer in scope.layers]
    return Phrases(
        allowed=tuple(sorted({phrase for each in sections for phrase in each.allowed})),
        blocked=tuple(sorted({phrase for each in sections for phrase in each.blocked})),
    )


def _action(scope: Scope) -> int:
    return ACTIONS.index(scope.setting("phrases", "blocked_action"))
