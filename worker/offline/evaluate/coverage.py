"""Which comments the labels speak for, and so how many comments each labelled one stands for.

Moderators see the flags and, if `review.sample` is set, a random sample of the allowed comments.
They seldom decide all of either, and they take the gravest first. So the flags, and the allowed
comments, are each cut into bands by score, and a band's decided comments stand for all of it.
"""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from models.metrics.confusion import Bools, Confusion, Floats
from models.metrics.intervals import UNDEFINED, Estimate
from worker.config.policy import CLEAN_BELOW
from worker.messages.verdicts import ALLOW
from worker.offline.evaluate.outcomes import Outcomes
from worker.sampling import Estimates, weighted_estimates

Kind = Literal["all", "sample", "flags"]

_MOST_BANDS = 10
_LABELS_PER_BAND = 20


@dataclass(frozen=True)
class Coverage:
    kind: Kind
    """`all`: labels fall on flagged and allowed comments alike. `sample`: on flags and on a random
    sample of the rest. `flags`: on flags, so nothing is known about what is missed."""
    labels: NDArray[np.int8]
    weights: Floats
    """0 for a comment without a label, or one whose label would bias the figures."""
    unseen_flags: float = 0
    """The share of flags that lie in a band with no decision at all."""
    unseen_allowed: float = 0

    @classmethod
    def of(cls, outcomes: Outcomes, score: str | None = None) -> Self:
        """For one score's labels or, by default, for those of whole verdicts."""
        labels = outcomes.abusive if score is None else outcomes.label(score)
        known, flagged = labels >= 0, outcomes.actions != ALLOW
        if score is not None:
            known &= ~np.isnan(outcomes.score(score))
        sampled, toxic = known & (outcomes.stands_for > 0), outcomes.score("toxic")
        if not (sampled & ~flagged).any():
            # A fold's model was trained on these labels, so it cannot have picked their comments.
            picked = not outcomes.fold_thresholds and follows_flags(flagged, labels, toxic)
            only_flags = picked or outcomes.queued.any()
            return cls("flags" if only_flags else "all", labels, known.astype(float))

        # An allowed comment that was decided but not sampled was picked by someone, such as a
        # reader who reported it. It counts only if it was a flag under an earlier config.
        weights = np.where(sampled, outcomes.stands_for, known & (flagged | outcomes.queued))
        weights, gravity = weights.astype(float), outcomes.actions + toxic.astype(float)
        allowed = ~flagged & (sampled | (weights == 0))
        unseen = []
        for rows in (flagged, allowed):
            weights[rows], share = _spread(weights[rows], gravity[rows])
            unseen.append(share)
        return cls("sample", labels, weights, *unseen)

    def within(self, overall: Kind) -> Self:
        """A few labels can look even by chance, so what is true of all comments prevails."""
        return replace(self, kind="flags") if self.kind == "all" and overall != "all" else self

    @property
    def rows(self) -> Bools:
        return self.weights > 0

    @property
    def truth(self) -> Bools:
        """Of `rows`."""
        return np.asarray(self.labels[self.rows] == 1)

    def estimates(self, acted: Bools) -> Estimates:
        """How right it is to act on these comments, and how much abuse is left among the rest."""
        rows, weights = self.rows, self.weights[self.rows]
        precision, recall, missed = weighted_estimates(self.truth, acted[rows], weights)
        if self.kind == "flags" or not rows.any():
            return Estimates(precision, UNDEFINED, UNDEFINED)
        if self.kind == "all":
            return Estimates(precision, recall, Estimate(*np.divide(missed, rows.mean()).tolist()))
        if self.unseen_flags == 1:
            return Estimates(precision, UNDEFINED, missed)

        # Flags in a band that nobody has decided may be all wrong, or all right.
        fewer = 1 - self.unseen_flags
        highest = precision.high * fewer + self.unseen_flags
        more = highest / precision.high / (1 - self.unseen_allowed)
        return Estimates(
            Estimate(precision.value, precision.low * fewer, highest),
            Estimate(recall.value, _at_odds(recall.low, fewer), _at_odds(recall.high, more)),
            missed._replace(low=missed.low * (1 - self.unseen_allowed)),
        )


def follows_flags(
    flagged: Bools, labels: NDArray[np.int8], toxic: NDArray[np.floating] | None = None
) -> bool:
    """Whether labels (1, 0, or -1 for none) come mostly from reviewing flags."""
    # A file may hold nothing but flags. A threshold that flags everything looks much the same.
    suspects = (flagged if toxic is None else flagged & (toxic >= CLEAN_BELOW))[labels == 0]
    if len(suspects) >= 10 and suspects.mean() > 0.8:
        return True
    cover = Confusion.of(flagged, labels >= 0)
    if cover.caught and cover.passed and not cover.false_flags:
        return True
    if not cover.recall > 2 * cover.false_flag_rate:  # the labelled share of each side
        return False
    from scipy.stats import fisher_exact

    return bool(fisher_exact(np.reshape(cover, (2, 2)).astype(int), "greater").pvalue < 0.001)


def _spread(weights: Floats, gravity: Floats) -> tuple[Floats, float]:
    """Weights that add up to each band's size, and the share of rows in bands that have none."""
    if not (decided := np.count_nonzero(weights)):
        return weights, float(len(weights) > 0)
    count = int(np.clip(decided // _LABELS_PER_BAND, 1, _MOST_BANDS))
    bands = np.quantile(gravity, np.arange(1, count) / count).searchsorted(gravity)
    sizes, sums = np.bincount(bands, minlength=count), np.bincount(bands, weights, count)
    seen = sums.nonzero()[0]
    nearest = seen[np.abs(np.arange(count)[:, None] - seen).argmin(axis=1)]
    factors = np.bincount(nearest, sizes, count) / np.where(sums > 0, sums, 1)
    return weights * factors[bands], float(sizes[sums == 0].sum() / len(weights))


def _at_odds(share: float, factor: float) -> float:
    return share * factor / (share * factor + 1 - share)
