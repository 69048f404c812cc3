"""Every figure for one score on one set of labelled comments."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from models.metrics.confusion import Bools, Confusion, Floats
from models.metrics.curves import AREAS, Reliability, Scores, Sweep
from models.metrics.intervals import UNDEFINED, Estimate, area_estimates, figure_estimates

_CURVE_POINTS = 200


@dataclass(frozen=True)
class Quality:
    counts: Confusion
    """Of the labelled rows, whatever their weights."""
    figures: dict[str, Estimate]
    """Each of `FIGURES`, and for a score each of `AREAS`."""
    details: dict[str, Any]
    """For a score its calibration and, if the labels hold both classes, its curves."""

    def on_flags_only(self) -> Self:
        """What still holds if hardly any allowed comment has a label: nothing that needs recall."""
        figures = {
            n: f if n in ("precision", "auc") else UNDEFINED for n, f in self.figures.items()
        }
        details = {name: it for name, it in self.details.items() if name == "calibration"}
        return replace(self, figures=figures, details=details)

    def as_json(self) -> dict[str, Any]:
        return {
            "labelled": int(self.counts.total),
            **{name: figure.value for name, figure in self.figures.items()},
            "intervals": {name: [f.low, f.high] for name, f in self.figures.items()},
            "counts": {name: int(count) for name, count in self.counts._asdict().items()},
            **self.details,
        }


def decision_quality(truth: Bools, flagged: Bools, weights: Floats | None = None) -> Quality:
    """A weight, above 0, is the number of comments that a row stands for."""
    counts = Confusion.of(truth, flagged)
    if weights is None:
        return Quality(counts, figure_estimates(counts), {})
    weighted, squares = (Confusion.of(truth, flagged, each) for each in (weights, weights**2))
    return Quality(counts, figure_estimates(weighted, squares), {})


def score_quality(
    truth: Bools, scores: Scores, flagged: Bools, weights: Floats | None = None
) -> Quality:
    """Needs one comment or more. Scores outside 0 to 1, such as margins, get no calibration."""
    decision = decision_quality(truth, flagged, weights)
    weights = np.ones(len(truth)) if weights is None else weights
    ranking, details = dict.fromkeys(AREAS, UNDEFINED), {}
    if truth.any() and not truth.all():
        sweep = Sweep.of(truth, scores, weights)
        scales = [np.average(weights[side], weights=weights[side]) for side in (truth, ~truth)]
        ranking, details = area_estimates(sweep, scales), _curves(sweep)
    if scores.min() >= 0 and scores.max() <= 1:
        details["calibration"] = _calibration(truth, scores, weights)
    return Quality(decision.counts, ranking | decision.figures, details)


def _curves(sweep: Sweep) -> dict[str, Any]:
    thresholds, counts = sweep.thinned(_CURVE_POINTS)
    along = ("false_flag_rate", "recall", "precision", "kappa")
    return {
        "precision_11_point": sweep.eleven_points(),
        "best_kappa": {
            "kappa": float(sweep.counts.kappa.max()),
            "threshold": sweep.best_threshold("kappa"),
        },
        "curve": {"threshold": _listed(thresholds)} | {n: _listed(counts.figure(n)) for n in along},
    }


def _calibration(truth: Bools, scores: Scores, weights: Floats) -> dict[str, Any]:
    from sklearn.metrics import brier_score_loss

    bins = Reliability.of(truth, scores, weights)
    return {
        "error": bins.error,
        "brier": float(brier_score_loss(truth, scores, pos_label=True, sample_weight=weights)),
        "comments": [round(count) for count in bins.comments],
        "promised": _listed(bins.promised),
        "observed": _listed(bins.observed),
    }


def _listed(values: Scores) -> list[float]:
    return [float(f"{value:.6g}") for value in values]
