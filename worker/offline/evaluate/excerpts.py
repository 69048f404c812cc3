"""The few comments that results show with their text, picked as the batches pass."""

from bisect import insort
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from worker.inputs import Comment
from worker.messages.verdicts import ACTIONS, ALLOW, Action, Reason
from worker.pipeline import Pipeline
from worker.verdicts import Verdicts

Kind = Literal["false_flags", "misses", "unlabelled"]

KEPT = 20
KEPT_PER_COMMUNITY = 10
_MOST_LISTS = 5000
_EXCERPT = 480
_LEAD_IN = 120


@dataclass(frozen=True)
class Shown:
    comment: Comment
    action: Action
    toxic: float
    reasons: list[Reason]
    badness: float
    pipeline: Pipeline

    def pieces(self) -> list[tuple[str, bool]]:
        """Finding spans is slow, so it waits until the comment is sure to be shown."""
        [verdict] = self.pipeline.judge([self.comment], None).build()
        starts = dict(self.comment.text_fields)
        spans = [
            (start + span.start, start + span.end)
            for span in verdict.spans
            for start in [starts.get(span.field or "", 0)]
        ]
        return excerpt(self.comment.text, spans)


class WorstComments:
    """The clean comments flagged highest, the abusive ones allowed lowest, and the highest flags
    without a label: of all comments, and of each community.

    A list holds different texts, so that one repeated comment cannot fill it.
    """

    def __init__(self) -> None:
        self._lists: dict[tuple[Kind, str | None], list[Shown]] = defaultdict(list)

    def of(self, kind: Kind, community: str | None = None) -> list[Shown]:
        return self._lists.get((kind, community), [])

    def add(self, pipeline: Pipeline, verdicts: Verdicts, kinds: Mapping[int, Kind]) -> None:
        """`kinds` has the list for each of the rows to consider."""
        toxic = verdicts.scores["toxic"].tolist()
        for row, kind in kinds.items():
            comment, action = verdicts.comments[row], int(verdicts.actions[row])
            reasons = [hit.reason for hit in verdicts.batch.hits.get(row, ())]
            highest = max([toxic[row], *(reason.score or 0 for reason in reasons)])
            badness = -toxic[row] if action == ALLOW else highest
            for community in dict.fromkeys([None, comment.community]):
                # A large community turns up early, and only the large ones are shown.
                is_new = (kind, community) not in self._lists
                if community is not None and is_new and len(self._lists) >= _MOST_LISTS:
                    continue
                kept = self._lists[kind, community]
                room = KEPT if community is None else KEPT_PER_COMMUNITY
                if len(kept) == room and badness <= kept[-1].badness:
                    continue
                if all(comment.text != other.comment.text for other in kept):
                    shown = Shown(comment, ACTIONS[action], toxic[row], reasons, badness, pipeline)
                    insort(kept, shown, key=lambda it: -it.badness)
                    del kept[room:]


def excerpt(text: str, spans: list[tuple[int, int]]) -> list[tuple[str, bool]]:
    """A few lines of the text from shortly before its first span, in pieces. `True` is a span."""
    first = min(spans)[0] if spans else 0
    begin = max(0, min(first - _LEAD_IN, len(text) - _EXCERPT))
    finish = min(begin + _EXCERPT, len(text))
    pieces, position = [("…" if begin else "", False)], begin
    for span in sorted(spans):
        start, end = (min(max(edge, position), finish) for edge in span)
        pieces += [(text[position:start], False), (text[start:end], True)]
        position = end
    pieces += [(text[position:finish], False), ("…" if finish < len(text) else "", False)]
    return [piece for piece in pieces if piece[0]]


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"
