"""What an operator can ask for, and which step of a ladder gives it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from models.metrics.confusion import Bools, Floats
from worker.offline.tune.ladder import Ladder, Tally

Figure = Literal["precision", "recall", "false_flag_rate", "f1", "kappa", "reviews_per_day"]

FEWEST = 10
"""Under this many labelled comments, of a class or among the flags, a figure is only a guess."""

_NAMES = {"f1": "F1", "false_flag_rate": "false-flag rate", "reviews_per_day": "reviews a day"}


@dataclass(frozen=True)
class Goal:
    figure: Figure
    target: float | None = None
    """`None` asks for the best."""

    def __str__(self) -> str:
        if self.target is None:
            return f"the best {self.name}"
        if not self.needs_labels:
            return f"at most {self.target:g} {self.name}"
        return f"a {self.name} of at {'most' if self._is_ceiling else 'least'} {self.target:g}"

    @property
    def name(self) -> str:
        return _NAMES.get(self.figure, self.figure)

    @property
    def needs_labels(self) -> bool:
        return self.figure != "reviews_per_day"

    @property
    def _is_ceiling(self) -> bool:
        return self.figure in ("false_flag_rate", "reviews_per_day")

    def value(self, tally: Tally, days: float) -> Floats:
        return tally.labelled.figure(self.figure) if self.needs_labels else tally.review / days

    def met_by(self, values: Floats) -> Bools:
        if self.target is None:
            return ~np.isnan(values)
        return values <= self.target if self._is_ceiling else values >= self.target

    def choose(self, ladder: Ladder, days: float, lowest: int = 0) -> int | None:
        """The best step from `lowest` up that meets the goal, if any does."""
        values, counts = self.value(ladder.tally, days), ladder.tally.labelled
        possible = self.met_by(values) & np.isfinite(ladder.thresholds)
        if self.figure == "precision":
            possible &= counts.flagged >= FEWEST
        steps = lowest + np.flatnonzero(possible[lowest:])
        if not len(steps):
            return None
        merits: dict[str, tuple[Floats, ...]] = {
            "precision": (counts.caught, counts.passed),
            "false_flag_rate": (counts.caught, counts.passed),
            "recall": (counts.passed, counts.caught),
            "reviews_per_day": ((ladder.tally.review + ladder.tally.hide).astype(float),),
        }
        for merit in merits.get(self.figure, (values,)):
            steps = steps[merit[steps] == merit[steps].max()]
        # Of equal steps, the middle one is the safest on new comments; no change is better still.
        equals = ladder.thresholds[steps]
        middle = steps[np.argmin(np.abs(equals - (equals[0] + equals[-1]) / 2))]
        return ladder.now if ladder.now in steps else int(middle)
