"""From outcomes to figures: for the verdicts and each score, overall and per community."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from models.labels import Threshold
from models.metrics.confusion import Bools
from models.metrics.corpus import Corpus
from models.metrics.intervals import Estimate, auc_gain
from models.metrics.quality import Quality, decision_quality, score_quality
from worker.messages.verdicts import ALLOW, HIDE, REVIEW
from worker.offline.evaluate.outcomes import Outcomes

LISTED_COMMUNITIES = 50


@dataclass(frozen=True)
class Group:
    """All comments, or one community's."""

    comments: int
    review: int
    hide: int
    thresholds: dict[str, Threshold]
    scores: dict[str, Quality]
    """Each score that has labels, at its own thresholds."""
    verdicts: dict[str, Quality]
    """`flagged` and `hidden`, by any rule, against the main label. Empty without that label."""

    @property
    def flagged(self) -> int:
        return self.review + self.hide

    def as_json(self) -> dict[str, Any]:
        scores = {
            name: {"threshold": self.thresholds[name].review, **quality.as_json()}
            for name, quality in self.scores.items()
        }
        return {
            **{name: getattr(self, name) for name in ("comments", "flagged", "review", "hide")},
            **scores.pop("toxic", {}),
            "other_scores": scores,
            "verdicts": {name: quality.as_json() for name, quality in self.verdicts.items()},
        }


@dataclass(frozen=True)
class Evaluation:
    corpus: Corpus
    threshold_source: str
    overall: Group
    communities: dict[str, Group]
    """The largest ones, largest first."""
    history_gain: Estimate | None
    """What history as evidence adds to the AUC, if the model has it."""
    notes: list[str]

    def as_json(self) -> dict[str, Any]:
        history = {}
        if gain := self.history_gain:
            auc = self.overall.scores["toxic"].figures["auc"].value
            history = {"auc_with_history": auc + gain.value, "auc_gain": gain._asdict()}
        return {
            "corpus": asdict(self.corpus),
            "threshold_source": self.threshold_source,
            **self.overall.as_json(),
            **history,
            "communities": {name: group.as_json() for name, group in self.communities.items()},
            "notes": self.notes,
        }


def evaluate(outcomes: Outcomes) -> Evaluation:
    """Comments without labels are counted, and left out of every figure that needs one."""
    largest = outcomes.largest_communities(LISTED_COMMUNITIES)
    return Evaluation(
        corpus=outcomes.corpus,
        threshold_source=_threshold_source(outcomes),
        overall=_group(outcomes, None),
        communities={name: _group(outcomes, name) for name in largest},
        history_gain=_history_gain(outcomes),
        notes=_notes(outcomes),
    )


def _group(outcomes: Outcomes, community: str | None) -> Group:
    rows = outcomes.rows_of(community)
    actions, labels = outcomes.actions[rows], outcomes.labels[rows]
    scores, verdicts = {}, {}
    for column, name in enumerate(outcomes.names):
        known: Bools = labels[:, column] >= 0
        if not known.any():
            continue
        truth = labels[known, column] == 1
        values, over = outcomes.scores[rows, column][known], outcomes.over[rows, column][known]
        scores[name] = score_quality(truth, values, over)
        if name == "toxic":
            verdicts["flagged"] = decision_quality(truth, actions[known] != ALLOW)
            verdicts["hidden"] = decision_quality(truth, actions[known] == HIDE)
    review, hide = (int(np.count_nonzero(actions == action)) for action in (REVIEW, HIDE))
    thresholds = dict(outcomes.pipeline.policy.thresholds(community))
    return Group(len(actions), review, hide, thresholds, scores, verdicts)


def _history_gain(outcomes: Outcomes) -> Estimate | None:
    known = outcomes.label("toxic") >= 0
    if outcomes.with_history is None or not known.any():
        return None
    truth = outcomes.label("toxic")[known] == 1
    return auc_gain(
        truth, outcomes.scores[known, outcomes.names.index("toxic")], outcomes.with_history[known]
    )


def _threshold_source(outcomes: Outcomes) -> str:
    config, chosen = outcomes.pipeline.config, outcomes.fold_thresholds
    if config.thresholds.toxic.review is not None:
        source = "as set"
    elif chosen:
        source = (
            f"the median of {len(chosen)}, from {min(chosen):.3g} to {max(chosen):.3g}, "
            "each chosen inside its training fold"
        )
    else:
        source = "the model's default"
    own = sum(
        policy.thresholds.toxic.review is not None and name in outcomes.community_names
        for name, policy in config.communities.items()
    )
    return f"{source}; communities with their own: {own}" if own else source


def _notes(outcomes: Outcomes) -> list[str]:
    notes = []
    labels = outcomes.label("toxic")
    if len(kinds := np.unique(labels[labels >= 0])) == 1:
        notes.append(
            f"Every label says {'toxic' if kinds[0] else 'clean'}, so the figures cannot show how "
            "well the two are told apart. An empty cell, or one such as none, is no label."
        )
    if outcomes.labels_follow_flags():
        notes.append(
            "The labels mostly cover flagged comments. Precision holds for those, but recall, "
            "accuracy and the curves describe only the labelled comments, not all traffic."
        )
    if (count := sum(name is not None for name in outcomes.community_names)) > LISTED_COMMUNITIES:
        notes.append(f"Only the {LISTED_COMMUNITIES} largest of {count:,} communities are listed.")
    return notes
