"""The numbers behind the charts and the slider, binned so that their size is bounded.

The page computes no policy. Each stop of the slider arrives with its counts and its TOML.
"""

from typing import Any

import numpy as np

from models.metrics.confusion import Bools
from worker.messages.verdicts import HIDE, REVIEW
from worker.offline.evaluate.outcomes import DAY, Outcomes
from worker.offline.evaluate.summary import Evaluation, Group
from worker.offline.tune.knob import Knob
from worker.offline.tune.ladder import Ladder

_COMMUNITIES = 20
_SCORE_BINS = 50
_TIME_BINS = 120
_TIME_STEPS = (1, 10, 60, 600, 3600, 3 * 3600, 6 * 3600, DAY, 7 * DAY)
_STOPS = [0.001, 0.002, 0.005, *(np.arange(1, 100) / 100), 0.995, 0.998, 0.999, 0.9999]


def views(outcomes: Outcomes, evaluation: Evaluation) -> list[dict[str, Any]]:
    """One for all comments, then one for each of the largest communities."""
    communities = list(evaluation.communities.items())[:_COMMUNITIES]
    return [
        {
            "community": community,
            "comments": group.comments,
            "days": outcomes.days,
            "timeline": _timeline(outcomes, outcomes.rows_of(community)),
            "scores": [
                _score_view(outcomes, group, Knob(name, "review", community))
                for name in dict.fromkeys(["toxic", *group.scores])
            ],
        }
        for community, group in [(None, evaluation.overall), *communities]
    ]


def _score_view(outcomes: Outcomes, group: Group, knob: Knob) -> dict[str, Any]:
    ladder = Ladder.of(outcomes, knob, _STOPS)
    quality = group.scores.get(knob.score)
    review, hide, counts = ladder.tally
    # Under cross-validation the scores come from several models, and no one config gives them.
    snippets = [] if outcomes.fold_thresholds else [knob.toml(table) for table in ladder.tables]
    return {
        "name": knob.score,
        "stops": ladder.thresholds.tolist(),
        "now": ladder.now,
        "review": review.tolist(),
        "hide": hide.tolist(),
        **{name: cell.astype(int).tolist() for name, cell in counts._asdict().items()},
        "precision": counts.precision.round(5).tolist(),
        "recall": counts.recall.round(5).tolist(),
        "flags_only": outcomes.labels_follow_flags(knob.community, knob.score),
        "snippets": snippets,
        "histogram": _histogram(outcomes, knob),
        "quality": quality and quality.as_json(),
    }


def _histogram(outcomes: Outcomes, knob: Knob) -> dict[str, list[int]]:
    rows, column = outcomes.rows_of(knob.community), outcomes.names.index(knob.score)
    scores, labels = outcomes.scores[rows, column], outcomes.labels[rows, column]
    return {
        name: np.histogram(scores[labels == label], _SCORE_BINS, (0, 1))[0].tolist()
        for name, label in (("unlabelled", -1), ("clean", 0), ("toxic", 1))
        if label in labels
    }


def _timeline(outcomes: Outcomes, rows: Bools) -> dict[str, Any] | None:
    if not (period := outcomes.period):
        return None
    first, last = period
    shortest = (last - first) / _TIME_BINS
    step = next((s for s in _TIME_STEPS if s >= shortest), np.ceil(shortest / DAY) * DAY)
    edges = np.arange(first // step, last // step + 2) * step
    times, actions = outcomes.times[rows], outcomes.actions[rows]
    return {
        "times": edges[:-1].tolist(),
        "step": float(step),
        "review": np.histogram(times[actions == REVIEW], edges)[0].tolist(),
        "hide": np.histogram(times[actions == HIDE], edges)[0].tolist(),
    }
