"""What production would do at each of many thresholds, without scoring anything again."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from models.metrics.confusion import Bools, Confusion
from worker.config.policy import ThresholdsConfig
from worker.messages.verdicts import ALLOW, HIDE
from worker.offline.evaluate.outcomes import Outcomes
from worker.offline.tune.knob import Knob
from worker.rules.thresholds import levels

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
class Ladder:
    """Steps of rising threshold, each a config table that the production policy has resolved.

    Scores and blocked phrases are counted exactly. Flags that only history gives are left out.
    """

    thresholds: NDArray[np.float64]
    tables: list[ThresholdsConfig]
    now: int
    """The step of the present config."""
    tally: Tally

    @classmethod
    def of(cls, outcomes: Outcomes, knob: Knob, candidates: Iterable[float]) -> Self:
        config, model = outcomes.pipeline.config, outcomes.pipeline.model
        present = knob.position(config, model)
        thresholds = np.unique([*candidates, present])
        tables = [knob.turned(config, model, float(threshold)) for threshold in thresholds]
        parts = [
            _count(outcomes, knob, tables, community, rows)
            for community, rows in _policy_groups(outcomes, knob.community)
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
    knob: Knob,
    tables: list[ThresholdsConfig],
    community: str | None,
    rows: Bools,
) -> list[Counts]:
    """Per step: reviews, hides, and the four cells of a `Confusion`.

    No threshold falls from one step to the next. So one number, a comment's reach, says how many
    of the lowest steps act on it, and a binary search finds it.
    """
    config, model, steps = outcomes.pipeline.config, outcomes.pipeline.model, len(tables)
    resolved = [knob.resolve(config, model, table, community) for table in tables]
    phrases, has_letter = outcomes.phrase_actions[rows], outcomes.has_letter[rows]
    verdict = {"review": steps * (phrases != ALLOW), "hide": steps * (phrases == HIDE)}
    judged = verdict
    for column, name in enumerate(outcomes.names):
        # In the scores' own type, so that a score equal to a threshold still reaches it.
        review, hide = np.array([levels(step[name]) for step in resolved], outcomes.scores.dtype).T
        own = outcomes.own_scores[rows, column]
        seen = np.maximum(outcomes.scores[rows, column], own)
        reach = {
            "review": np.searchsorted(review, seen, "right") * has_letter,
            "hide": np.searchsorted(hide, own, "right") * has_letter,
        }
        for action, so_far in verdict.items():
            np.maximum(so_far, reach[action], out=so_far)
        if name == knob.score != "toxic":
            judged = reach

    labels = outcomes.labels[rows, outcomes.names.index(knob.score)]
    toxic, clean = (judged[knob.action][labels == kind] for kind in (1, 0))
    flagged, hidden, caught, false_flags = (
        len(reaches) - np.cumsum(np.bincount(reaches, minlength=steps))[:steps]
        for reaches in (verdict["review"], verdict["hide"], toxic, clean)
    )
    missed, passed = len(toxic) - caught, len(clean) - false_flags
    return [flagged - hidden, hidden, caught, false_flags, missed, passed]
