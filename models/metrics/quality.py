"""Every figure for one score on one set of labelled comments."""

from dataclasses import dataclass
from typing import Any

from models.metrics.confusion import Bools, Confusion
from models.metrics.curves import AREAS, Reliability, Scores, Sweep
from models.metrics.intervals import UNDEFINED, Estimate, area_estimates, figure_estimates

_CURVE_POINTS = 200


@dataclass(frozen=True)
class Quality:
    counts: Confusion
    figures: dict[str, Estimate]
    """Each of `FIGURES`, and for a score each of `AREAS`."""
    details: dict[str, Any]
    """For a score its calibration and, if the labels hold both classes, its curves."""

    def as_json(self) -> dict[str, Any]:
        return {
            "labelled": int(self.counts.total),
            **{name: figure.value for name, figure in self.figures.items()},
            "intervals": {name: [f.low, f.high] for name, f in self.figures.items()},
            "counts": {name: int(count) for name, count in self.counts._asdict().items()},
            **self.details,
        }


def decision_quality(truth: Bools, flagged: Bools) -> Quality:
    counts = Confusion.of(truth, flagged)
    return Quality(counts, figure_estimates(counts), {})


def score_quality(truth: Bools, scores: Scores, flagged: Bools) -> Quality:
    """Needs one comment or more. Scores outside 0 to 1, such as margins, get no calibration."""
    decision = decision_quality(truth, flagged)
    ranking, details = dict.fromkeys(AREAS, UNDEFINED), {}
    if truth.any() and not truth.all():
        sweep = Sweep.of(truth, scores)
        ranking, details = area_estimates(sweep), _curves(sweep)
    if scores.min() >= 0 and scores.max() <= 1:
        details["calibration"] = _calibration(truth, scores)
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


def _calibration(truth: Bools, scores: Scores) -> dict[str, Any]:
    from sklearn.metrics import brier_score_loss

    bins = Reliability.of(truth, scores)
    return {
        "error": bins.error,
        "brier": float(brier_score_loss(truth, scores, pos_label=True)),
        "comments": [int(count) for count in bins.comments],
        "promised": _listed(bins.promised),
        "observed": _listed(bins.observed),
    }


def _listed(values: Scores) -> list[float]:
    return [float(f"{value:.6g}") for value in values]
