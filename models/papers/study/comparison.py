"""Ways of training, run on the same folds and compared comment by comment."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median
from time import process_time
from typing import Any, NamedTuple

import numpy as np

from features.markup import Markup, render
from models.examples import Examples
from models.metrics.confusion import Bools, Confusion, Floats
from models.metrics.folds import classes, fit_folds
from models.metrics.intervals import Estimate, auc_gain, estimate, plausible_shares
from models.metrics.quality import Quality, score_quality
from models.papers.study.method import Method
from models.papers.study.plans import Entry
from models.progress import Progress, StageProgress
from models.training.fitting import Training

COMPARED = ("auc", "accuracy", "f1")


class Run(NamedTuple):
    """One method's held-out results. Its costs are medians over the folds, in processor time."""

    truth: Bools
    scores: Floats
    flagged: Bools
    features: int
    """Those with a weight."""
    training_seconds: float
    comments_per_second: float


@dataclass(frozen=True)
class Result:
    name: str
    run: Run
    quality: Quality
    against: str | None
    gains: dict[str, Estimate]
    """In each of `COMPARED`, with a paired interval. Empty with nothing to be compared against."""
    control: bool

    def as_json(self) -> dict[str, Any]:
        figures = self.quality.as_json()
        return {
            "name": self.name,
            **{key: value for key, value in figures.items() if key not in ("curve", "calibration")},
            "against": self.against,
            "gains": {name: gain._asdict() for name, gain in self.gains.items()},
            "features": self.run.features,
            "training_seconds": self.run.training_seconds,
            "comments_per_second": self.run.comments_per_second,
        }


def compare(
    examples: Examples,
    entries: Sequence[Entry],
    folds: int,
    *,
    best: str = "accuracy",
    markup: Markup = "plain",
    progress: Progress = lambda _stage, _done: None,
) -> list[Result]:
    """On the main label. Raises `FlaglineError` if the examples do not suit an entry."""
    examples = _main_label_only(examples)
    prepared = [entry.method.prepare(examples) for entry in entries]
    results: list[Result] = []
    for place, (name, method, against) in enumerate(entries):

        def report(done: float, name: str = name, place: int = place) -> None:
            progress(name, (place + done) / len(entries))

        run = run_folds(prepared[place], method, folds, best, markup, report)
        other = results[against] if results else None
        gains = paired_gains(other.run, run) if other else {}
        quality = score_quality(run.truth, run.scores, run.flagged)
        other_name, control = other.name if other else None, method.study.shuffle_domains
        results.append(Result(name, run, quality, other_name, gains, control))
    return results


def winner(results: Sequence[Result]) -> tuple[Result, Result, Estimate] | None:
    """The highest AUC, the next, and the gap. A shuffled control saw the labels, so cannot win."""
    ranked = sorted(
        (result for result in results if not result.control),
        key=lambda result: -result.quality.figures["auc"].value,
    )
    if len(ranked) < 2:
        return None
    best, second = ranked[:2]
    return best, second, auc_gain(best.run.truth, second.run.scores, best.run.scores)


def run_folds(
    examples: Examples,
    method: Method,
    folds: int,
    best: str,
    markup: Markup,
    progress: StageProgress,
) -> Run:
    scores, flagged = np.empty(len(examples)), np.empty(len(examples), np.bool_)
    features, seconds, speeds = [], [], []

    def timed_fit(training: Examples) -> Training:
        start = process_time()
        result = method.fit(training, markup)
        seconds.append(process_time() - start)
        return result

    progress(0)
    for done, fold in enumerate(fit_folds(examples, timed_fit, folds, best), 1):
        model, held = fold.model, examples.take(fold.rows)
        model.score(["warm up"])
        start = process_time()
        texts = [seen.text if (seen := render(text, markup)) else text for text in held.texts]
        scores[fold.rows] = model.score(texts, held.communities.tolist())["toxic"]
        speeds.append(len(held) / max(process_time() - start, 1e-6))
        flagged[fold.rows] = scores[fold.rows] >= fold.thresholds.get("toxic", 0.5)
        features.append(int(np.count_nonzero(model.weights.values[:, model.labels.index("toxic")])))
        progress(done / folds)
    truth = classes(examples.label("toxic")) == 1
    return Run(truth, scores, flagged, round(median(features)), median(seconds), median(speeds))


def paired_gains(before: Run, after: Run) -> dict[str, Estimate]:
    """Each draw reweights the same comments for both runs, so what they agree on cancels."""
    truth = after.truth
    counts = np.bincount(4 * truth + 2 * before.flagged + after.flagged, minlength=8).astype(float)
    draws = plausible_shares(counts, np.random.default_rng(0))
    gains = {name: estimate(_gain(counts, name), _gain(draws, name)) for name in COMPARED[1:]}
    return {"auc": auc_gain(truth, before.scores, after.scores), **gains}


def _gain(cells: Floats, figure: str) -> Floats:
    """The last axis counts comments by their label, their flag before and their flag after."""
    cube = cells.reshape(*cells.shape[:-1], 2, 2, 2)
    before, after = (
        Confusion(s[..., 1, 1], s[..., 0, 1], s[..., 1, 0], s[..., 0, 0]).figure(figure)
        for s in (cube.sum(axis=-1), cube.sum(axis=-2))
    )
    return after - before


def _main_label_only(examples: Examples) -> Examples:
    examples = examples.take(~np.isnan(examples.label("toxic")))
    return replace(examples, labels=examples.labels_for(["toxic"]), names=("toxic",))
