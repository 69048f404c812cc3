"""What production would do at each of many thresholds, without scoring anything again."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from models.metrics.confusion import Bools, Confusion
from worker.config.policy import ThresholdsConfig
from worker.messages.verdicts import ACTIONS, ALLOW, HIDE
from worker.offline.evaluate.outcomes import Outcomes
from worker.offline.tune.setting import Setting
from worker.rules.thresholds import levels, score_actions

Counts = NDArray[np.intp]


class Tally(NamedTuple):
    """At one threshold, or in arrays at each of several.

    `review` and `hide` count whole verdicts, from every score. So does `labelled` for `toxic`,
    since the main label judges the verdict. For another score it counts that score's own flags,
    against its own label.
    """

    review: Counts
    hide: Counts
    labelled: Confusion

    def at(self, step: int) -> Self:
        return type(self)(self.review[step], self.hide[step], self.labelled.at(step))


@dataclass(frozen=True)
class ThresholdSweep:
    """Steps of rising threshold, each a config table that the production policy has resolved.

    Scores and blocked phrases are counted exactly. Flags that only history gives are left out.
    """

    thresholds: NDArray[np.float64]
    tables: list[ThresholdsConfig]
    now: int
    """The step of the present config."""
    tally: Tally

    @classmethod
    def of(cls, outcomes: Outcomes, setting: Setting, candidates: Iterable[float]) -> Self:
        config, model = outcomes.pipeline.config, outcomes.pipeline.model
        present = setting.position(config, model)
        thresholds = np.unique([*candidates, present])
        tables = [setting.table_at(config, model, float(threshold)) for threshold in thresholds]
        parts = [
            _count(outcomes, setting, tables, community, rows)
            for community, rows in _policy_groups(outcomes, setting.community)
        ]
        review, hide, *cells = np.sum(parts, axis=0)
        tally = Tally(review, hide, Confusion(*(cell.astype(float) for cell in cells)))
        return cls(thresholds, tables, int(np.searchsorted(thresholds, present)), tally)


def _policy_groups(outcomes: Outcomes, scope: str | None) -> Iterator[tuple[str | None, Bools]]:
    """The comments in scope, split so that each part has one set of thresholds."""
    rest = outcomes.rows_of(scope)
    if scope is None:
        for name, policy in outcomes.pipeline.config.communities.items():
            if policy.thresholds != ThresholdsConfig() and name in outcomes.community_names:
                rows = outcomes.rows_of(name)
                rest &= ~rows
                yield name, rows
    yield scope, rest


def _count(
    outcomes: Outcomes,
    setting: Setting,
    tables: list[ThresholdsConfig],
    community: str | None,
    rows: Bools,
) -> list[Counts]:
    """Per step: reviews, hides, and the four cells of a `Confusion`."""
    config, model, names = outcomes.pipeline.config, outcomes.pipeline.model, outcomes.names
    resolved = [setting.resolve(config, model, table, community) for table in tables]
    # In the scores' own type, so that a score equal to a threshold still reaches it.
    table = np.array([[levels(step[name]) for name in names] for step in resolved], np.float32)
    seen, own = outcomes.scores[rows], outcomes.own_scores[rows]
    others, has_letter = outcomes.phrase_actions[rows], outcomes.has_letter[rows]
    column = names.index(setting.score)

    def by_score(steps: Counts) -> NDArray[np.int8]:
        actions = score_actions(seen, own, table[steps, :, 0], table[steps, :, 1], names)
        return actions * has_letter[:, None]

    def reach(acted: Callable[[Counts], Bools]) -> Counts:
        return _reach(acted, len(seen), len(tables))

    flags = reach(lambda steps: np.maximum(by_score(steps).max(axis=1), others) != ALLOW)
    hides = reach(lambda steps: np.maximum(by_score(steps).max(axis=1), others) == HIDE)
    judged = hides if setting.action == "hide" else flags
    if setting.score != "toxic":
        judged = reach(lambda steps: by_score(steps)[:, column] >= ACTIONS.index(setting.action))
    toxic, clean = (judged[outcomes.labels[rows, column] == kind] for kind in (1, 0))
    flagged, hidden, caught, false_flags = (
        len(reaches) - np.cumsum(np.bincount(reaches, minlength=len(tables)))[: len(tables)]
        for reaches in (flags, hides, toxic, clean)
    )
    missed, passed = len(toxic) - caught, len(clean) - false_flags
    return [flagged - hidden, hidden, caught, false_flags, missed, passed]


def _reach(acted: Callable[[Counts], Bools], comments: int, steps: int) -> Counts:
    """How many of the lowest steps act on each comment. No threshold falls, so bisection tells."""
    low, high = np.zeros(comments, np.intp), np.full(comments, steps)
    for _ in range(steps.bit_length()):
        middle = (low + high) // 2
        acts = acted(np.minimum(middle, steps - 1)) & (low < high)
        low, high = np.where(acts, middle + 1, low), np.where(acts, high, middle)
    return low
