"""From outcomes to figures: for whole verdicts, each rule and each score, and per community."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from models.labels import Threshold
from models.metrics.confusion import Bools
from models.metrics.corpus import Corpus
from models.metrics.intervals import UNDEFINED, Estimate, auc_gain
from models.metrics.quality import Quality, decision_quality, score_quality
from worker.messages.verdicts import ALLOW, HIDE, REVIEW
from worker.offline.evaluate.coverage import Coverage, Kind
from worker.offline.evaluate.outcomes import Outcomes, RuleExample, RuleKey
from worker.sampling import weighted_estimates

LISTED_COMMUNITIES = 50


@dataclass(frozen=True)
class RuleFigures:
    key: RuleKey
    exempts: bool
    hits: int
    alone: int
    """The hits that met no other rule."""
    labelled: int
    precision: Estimate
    """The share of its hits that is abusive or, if it exempts them, that is not."""
    examples: list[RuleExample]

    def as_json(self) -> dict[str, Any]:
        return {
            **self.key._asdict(),
            **{name: getattr(self, name) for name in ("exempts", "hits", "alone", "labelled")},
            "precision": self.precision.value,
            "intervals": {"precision": [self.precision.low, self.precision.high]},
            "examples": [example._asdict() for example in self.examples],
        }


@dataclass(frozen=True)
class Group:
    """All comments, or one community's."""

    comments: int
    review: int
    hide: int
    days: float | None
    thresholds: dict[str, Threshold]
    coverage: Kind | None
    """`None` without labels for whole verdicts."""
    verdicts: dict[str, Quality]
    """`flagged` and `hidden`, by any rule, each with the further figure `missed`."""
    scores: dict[str, Quality]
    """Each score that has labels, by itself and at its own thresholds."""
    rules: list[RuleFigures]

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
            "flags_per_day": self.flagged / self.days if self.days else None,
            "labels_cover": self.coverage,
            "verdicts": {name: quality.as_json() for name, quality in self.verdicts.items()},
            "rules": [rule.as_json() for rule in self.rules],
            **scores.pop("toxic", {}),
            "other_scores": scores,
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
            "days": self.overall.days,
            **self.overall.as_json(),
            "threshold_source": self.threshold_source,
            **history,
            "communities": {name: group.as_json() for name, group in self.communities.items()},
            "corpus": asdict(self.corpus),
            "notes": self.notes,
        }


def evaluate(outcomes: Outcomes, live: Outcomes | None = None) -> Evaluation:
    """Comments without labels are counted, and left out of every figure that needs one.

    `live` are the same comments under the config that chose what moderators saw, if that differs.
    """
    live = outcomes if live is None else live
    coverage = Coverage.of(live)
    groups = {
        name: _group(outcomes, live, name, coverage.kind)
        for name in outcomes.largest_communities(LISTED_COMMUNITIES)
    }
    return Evaluation(
        corpus=outcomes.corpus,
        threshold_source=_threshold_source(outcomes),
        overall=_group(outcomes, live, None, coverage.kind),
        communities=groups,
        history_gain=_history_gain(outcomes, live),
        notes=_notes(outcomes, coverage),
    )


def _group(whole: Outcomes, whole_live: Outcomes, community: str | None, overall: Kind) -> Group:
    outcomes = whole.of(community)
    live = outcomes if whole_live is whole else whole_live.of(community)
    actions, coverage = outcomes.actions, Coverage.of(live).within(overall)
    thresholds = dict(outcomes.pipeline.policy.thresholds(community))
    verdicts, scores = {}, {}
    if coverage.rows.any():
        verdicts["flagged"] = _verdict_quality(coverage, actions != ALLOW)
        verdicts["hidden"] = _verdict_quality(coverage, actions == HIDE)
    for column, name in enumerate(outcomes.names):
        if name not in live.names or (live.label(name) < 0).all():
            continue
        its = Coverage.of(live, name).within(overall)
        if (rows := its.rows & ~np.isnan(outcomes.scores[:, column])).any():
            scopes = outcomes.pipeline.policy.scopes  # only a community's own model may give it
            thresholds.setdefault(
                name, next(s.thresholds[name] for s in scopes if name in s.thresholds)
            )
            values, over = outcomes.scores[rows, column], outcomes.over[rows, column]
            quality = score_quality(its.labels[rows] == 1, values, over, its.weights[rows])
            scores[name] = quality.on_flags_only() if its.kind == "flags" else quality
    return Group(
        comments=len(actions),
        review=int(np.count_nonzero(actions == REVIEW)),
        hide=int(np.count_nonzero(actions == HIDE)),
        days=outcomes.days,
        thresholds=thresholds,
        coverage=coverage.kind if verdicts else None,
        verdicts=verdicts,
        scores=scores,
        rules=_rules(outcomes, coverage, community),
    )


def _verdict_quality(coverage: Coverage, acted: Bools) -> Quality:
    quality = decision_quality(
        coverage.truth, acted[coverage.rows], coverage.weights[coverage.rows]
    )
    estimates = coverage.estimates(acted)
    if coverage.kind == "flags":
        quality = quality.on_flags_only()
    own = estimates._asdict() if coverage.kind == "sample" else {"missed": estimates.missed}
    return replace(quality, figures=quality.figures | own)


def _rules(outcomes: Outcomes, coverage: Coverage, community: str | None) -> list[RuleFigures]:
    """The operator's own rules first, even if they hit nothing. Then the others, by their hits."""
    hit_rows, numbers = outcomes.hits[outcomes.hits[:, 1].argsort(kind="stable")].T
    starts = numbers.searchsorted(np.arange(len(outcomes.rules) + 1))
    rules_met = np.bincount(hit_rows, minlength=len(outcomes))
    figures = []
    for key, number in outcomes.rules.items():
        rows = hit_rows[starts[number] : starts[number + 1]]
        if not len(rows) and (key.rule != "custom" or community is not None):
            continue
        exempts = bool(len(rows) and (outcomes.actions[rows] == ALLOW).all())
        known, precision = rows[coverage.weights[rows] > 0], UNDEFINED
        if len(known):
            right = (coverage.labels[known] == 1) != exempts
            precision = weighted_estimates(right, True, coverage.weights[known]).precision
        examples = [e for e in outcomes.rule_examples[key] if community in (None, e.community)]
        alone = int(np.count_nonzero(rules_met[rows] == 1))
        figures.append(RuleFigures(key, exempts, len(rows), alone, len(known), precision, examples))
    return sorted(figures, key=lambda rule: (rule.key.rule != "custom", -rule.hits))


def _history_gain(outcomes: Outcomes, live: Outcomes) -> Estimate | None:
    if outcomes.with_history is None or not (coverage := Coverage.of(live, "toxic")).rows.any():
        return None
    rows = coverage.rows
    before, after = outcomes.score("toxic")[rows], outcomes.with_history[rows]
    return auc_gain(coverage.truth, before, after, coverage.weights[rows])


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


def _notes(outcomes: Outcomes, coverage: Coverage) -> list[str]:
    notes = []
    if len(kinds := np.unique(coverage.truth)) == 1:
        notes.append(
            f"Every label says {'toxic' if kinds[0] else 'clean'}, so the figures cannot show how "
            "well the two are told apart. An empty cell, or one such as none, is no label."
        )
    if coverage.kind == "flags" and len(kinds):
        notes.append(
            "The labels mostly cover flagged comments, so recall and missed abuse are unknown. "
            "To learn them, set review.sample and have the sampled comments decided too."
        )
    if picked := np.count_nonzero((coverage.labels >= 0) & ~coverage.rows):
        notes.append(
            f"{picked:,} decisions are on allowed comments outside the random sample, such as "
            "readers' reports. They would bias the figures, so they are left out."
        )
    if coverage.unseen_flags or coverage.unseen_allowed:
        notes.append(
            f"{coverage.unseen_flags:.0%} of the flags and {coverage.unseen_allowed:.0%} of the "
            "allowed comments have scores at which nothing has been decided yet. They are taken "
            "to be like the nearest decided ones, and the intervals are wider for it."
        )
    if (count := sum(name is not None for name in outcomes.community_names)) > LISTED_COMMUNITIES:
        notes.append(f"Only the {LISTED_COMMUNITIES} largest of {count:,} communities are listed.")
    return notes
