"""The few comments that a report shows in full: the worst mistakes, kept as batches pass."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from worker.messages.verdicts import ALLOW, Verdict
from worker.verdicts import Verdicts

KEPT = 20
_EXCERPT = 480
_LEAD_IN = 120


@dataclass(frozen=True)
class Shown:
    badness: float
    verdict: Verdict
    pieces: list[tuple[str, bool]]
    """An excerpt of the text, cut where spans begin and end; `True` marks a span."""


class Mistakes:
    """The clean comments flagged highest, the toxic ones passed lowest, and top unlabelled flags.

    Each list holds different texts, so that one repeated comment cannot fill it.
    """

    def __init__(self) -> None:
        self.false_flags: list[Shown] = []
        self.misses: list[Shown] = []
        self.unlabelled: list[Shown] = []

    def add(self, verdicts: Verdicts, rows: NDArray[np.intp], classes: NDArray[np.int8]) -> None:
        """`classes` has the main label of each of `rows`: 1, 0, or -1 for none."""
        flagged, scores = verdicts.actions[rows] != ALLOW, verdicts.scores["toxic"][rows]
        for kept, wanted, badness in (
            (self.false_flags, flagged & (classes == 0), scores),
            (self.misses, ~flagged & (classes == 1), -scores),
            (self.unlabelled, flagged & (classes < 0), scores),
        ):
            if len(kept) == KEPT:
                wanted &= badness > kept[-1].badness
            _keep_worst(kept, verdicts, rows[wanted], badness[wanted])


def _keep_worst(
    kept: list[Shown], verdicts: Verdicts, rows: NDArray[np.intp], badness: NDArray[np.float64]
) -> None:
    worst: dict[str, int] = {}
    for index in np.argsort(-badness, kind="stable"):
        worst.setdefault(verdicts.comments[rows[index]].text, index)
        if len(worst) == KEPT:
            break
    built = verdicts.build([int(rows[index]) for index in worst.values()])
    for (text, index), verdict in zip(worst.items(), built, strict=True):
        pieces = excerpt(text, [(span.start, span.end) for span in verdict.spans])
        if all(pieces != other.pieces for other in kept):
            kept.append(Shown(float(badness[index]), verdict, pieces))
    kept.sort(key=lambda shown: -shown.badness)
    del kept[KEPT:]


def excerpt(text: str, spans: list[tuple[int, int]]) -> list[tuple[str, bool]]:
    """A few lines of the text, from shortly before its first span."""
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
