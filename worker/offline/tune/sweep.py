"""What production would do at each of many thresholds, without scoring anything again."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from models.labels import Threshold
from models.metrics.confusion import Bools, Confusion, Floats
from worker.config.policy import ThresholdsConfig
from worker.messages.verdicts import ACTIONS, HIDE, REVIEW
from worker.offline.evaluate.coverage import Coverage
from worker.offline.evaluate.outcomes import Outcomes, Rows
from worker.offline.tune.setting import Setting
from worker.rules.thresholds import AT_RISK, levels, score_actions

Counts = NDArray[np.intp]
_OFF = Threshold(None, None)


class Tally(NamedTuple):
    """At one threshold, or in arrays at each of several.

    `review` and `hide` count whole verdicts, from every score and rule. So do the others for
    `toxic`. For another score they count that score's own flags, against its own label.
    """

    review: Counts
    hide: Counts
    labelled: Confusion
    weighted: Confusion
    """Each labelled comment counted for as many as it stands for. The figures come from this."""
    squares: Confusion
    """The squared weights, for intervals."""

    @classmethod
    def of(cls, flags: Counts, hides: Counts, acts: Counts, coverage: Coverage, steps: int) -> Self:
        """Each array says, per comment, how many of the lowest steps flag, hide or act on it."""
        acts, truth, weights = acts[coverage.rows], coverage.truth, coverage.weights[coverage.rows]

        def confusion(each: Floats) -> Confusion:
            (caught, missed), (false_flags, passed) = (
                _split(np.bincount(acts[side], each[side], steps + 1)) for side in (truth, ~truth)
            )
            return Confusion(caught, false_flags, missed, passed)

        flagged, hidden = (_split(np.bincount(it, None, steps + 1))[0] for it in (flags, hides))
        review, hide = (flagged - hidden).astype(np.intp), hidden.astype(np.intp)
        return cls(review, hide, *(confusion(weights**power) for power in (0, 1, 2)))

    def at(self, step: int) -> Self:
        confusions = (each.at(step) for each in (self.labelled, self.weighted, self.squares))
        return type(self)(self.review[step], self.hide[step], *confusions)


@dataclass(frozen=True)
class ThresholdSweep:
    """Steps of rising threshold, each a config table to which the worker's own rule is applied.

    Flags that depend on strikes are left out, since those change with the threshold.
    """

    thresholds: NDArray[np.float64]
    tables: list[ThresholdsConfig]
    now: int
    """The step of the present config."""
    tally: Tally

    @classmethod
    def of(
        cls, outcomes: Outcomes, setting: Setting, coverage: Coverage, candidates: Iterable[float]
    ) -> Self:
        """`outcomes` are those of the setting's community."""
        pipeline, column = outcomes.pipeline, outcomes.names.index(setting.score)
        present = setting.position(pipeline)
        thresholds = np.unique([*candidates, present])
        tables = [setting.table_at(pipeline, float(threshold)) for threshold in thresholds]
        steps = len(tables)
        flags, hides, own = np.zeros((3, len(outcomes)), np.intp)
        for community, rows in _scopes(outcomes, setting.community):
            resolved = [setting.resolve(pipeline, table, community) for table in tables]
            rule = _Rule(outcomes, resolved)
            # Fewer people count as at risk at a higher threshold, so more comments can be hidden.
            hiding = _Rule(outcomes, resolved[::-1]) if setting.score == AT_RISK else rule
            _find_reach(flags, rows, steps, rule.verdict_is(REVIEW))
            _find_reach(hides, rows, steps, hiding.verdict_is(HIDE))
            if setting.score != "toxic":
                gives = rule.score_gives(column, ACTIONS.index(setting.action))
                _find_reach(own, rows[coverage.rows[rows]], steps, gives)
        whole = hides if setting.action == "hide" else flags
        tally = Tally.of(flags, hides, whole if setting.score == "toxic" else own, coverage, steps)
        if setting.score == AT_RISK:
            hide = tally.hide[::-1]
            tally = tally._replace(review=tally.review + tally.hide - hide, hide=hide)
        return cls(thresholds, tables, int(np.searchsorted(thresholds, present)), tally)


_Test = Callable[[Rows, int], Bools]
"""Whether something holds for each of these comments at this step."""


class _Rule:
    """The thresholds rule at each step, applied to recorded scores."""

    def __init__(self, outcomes: Outcomes, steps: list[dict[str, Threshold]]) -> None:
        self._outcomes = outcomes
        table = [[levels(step.get(name, _OFF)) for name in outcomes.names] for step in steps]
        # In the scores' own type, so that a score equal to a threshold still reaches it.
        self._levels = np.array(table, np.float32).transpose(0, 2, 1).copy()

    def verdict_is(self, at_least: int) -> _Test:
        def test(rows: Rows, step: int) -> Bools:
            by_scores = (self._actions(rows, step) >= at_least).any(axis=1)
            return np.asarray(by_scores | (self._outcomes.fixed_actions[rows] >= at_least))

        return test

    def score_gives(self, column: int, at_least: int) -> _Test:
        return lambda rows, step: self._actions(rows, step)[:, column] >= at_least

    def _actions(self, rows: Rows, step: int) -> NDArray[np.int8]:
        it, (review_at, hide_at) = self._outcomes, self._levels[step]
        seen, own = it.scores.take(rows, axis=0), it.own_scores.take(rows, axis=0)
        actions = score_actions(seen, own, review_at, hide_at, it.names)
        actions[~it.scorable[rows]] = 0
        return actions


def _find_reach(reach: Counts, rows: Rows, steps: int, holds: _Test) -> None:
    """Fill in at how many of the lowest steps it holds. No threshold falls, so bisection tells."""
    pending = [(rows, 0, steps)]
    while pending:
        rows, low, high = pending.pop()
        if low == high or not len(rows):
            reach[rows] = low
            continue
        middle = (low + high) // 2 if low else 0  # most comments are never hidden
        held = holds(rows, middle)
        pending += [(rows[held], middle + 1, high), (rows[~held], low, middle)]


def _split(by_reach: NDArray[np.number]) -> tuple[Floats, Floats]:
    """Per step, the sum of those that reach past it and of those that do not."""
    return np.cumsum(by_reach[::-1], dtype=float)[-2::-1], np.cumsum(by_reach, dtype=float)[:-1]


def _scopes(outcomes: Outcomes, community: str | None) -> Iterator[tuple[str | None, Rows]]:
    """The comments, split so that each part has one model and one set of thresholds."""
    rest = np.ones(len(outcomes), np.bool_)
    if community is None:
        for name, policy in outcomes.pipeline.config.communities.items():
            differs = policy.model.path or policy.thresholds != ThresholdsConfig()
            if differs and name in outcomes.community_names:
                rows = outcomes.communities == outcomes.community_names[name]
                rest &= ~rows
                yield name, rows.nonzero()[0]
    yield community, rest.nonzero()[0]
