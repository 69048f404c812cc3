"""Learning a model's `evidence` from labelled traffic, using only what was known on arrival."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit

from models.examples import Examples
from models.metrics.intervals import Estimate, auc_gain
from worker.history.entries import SUBJECTS, Entries
from worker.history.evidence import Floats, log_odds, strike_signals, with_history
from worker.history.memory import MemoryLedger
from worker.inputs import Comment

_EARLIER_SHARE = 0.5
_FEWEST_OF_A_CLASS = 15
_PRIOR_VARIANCE = 1.0


class EvidenceFit(NamedTuple):
    evidence: dict[str, float]
    """For `Model.with_evidence`. Empty unless history was shown to help."""
    gain: Estimate | None
    """In AUC on the later comments, with weights from the earlier ones."""
    note: str
    """What was found, for the user. Empty if the rows name no author and no thread."""


def fit_evidence(
    examples: Examples, scores: Floats, strikes: NDArray[np.bool_], window_days: int
) -> EvidenceFit:
    """`scores` are held-out scores for `toxic`, NaN where none; `strikes` what the texts earn.

    Labels never enter the histories, as moderators decide only after a comment has arrived.
    """
    order = _arrival_order(examples)
    examples, scores, strikes = examples.take(order), scores[order], strikes[order]
    counts = _counts_on_arrival(examples, strikes, window_days)
    if not (counts[:, :, 0] > 0).any():
        return EvidenceFit({}, None, "")
    usual_share = float(strikes.mean())
    if not 0 < usual_share < 0.5:
        note = "History is not used: its weights need whole traffic, flagged and unflagged."
        return EvidenceFit({}, None, note)

    rows = ~np.isnan(scores) & ~np.isnan(examples.labels[:, 0])
    counts, scores, truth = counts[rows], scores[rows], examples.labels[rows, 0] >= 0.5
    split = int(len(truth) * _EARLIER_SHARE)
    earlier, later = slice(split), slice(split, None)
    rarest = min(np.bincount(truth[part], minlength=2).min() for part in (earlier, later))
    if rarest < _FEWEST_OF_A_CLASS:
        return EvidenceFit({}, None, "History is not used: too few labels to test it.")

    trial = _fit(scores[earlier], counts[earlier], truth[earlier], usual_share)
    gain = auc_gain(truth[later], scores[later], with_history(scores[later], counts[later], trial))
    found = f"{gain.value:+.3f} AUC on later comments ({gain.low:+.3f} to {gain.high:+.3f})"
    if not gain.low > 0:
        return EvidenceFit({}, gain, f"History is not used: no clear gain, {found}.")
    evidence = _fit(scores, counts, truth, usual_share)
    return EvidenceFit(evidence, gain, f"History can lift a comment to review: {found}.")


def _arrival_order(examples: Examples) -> NDArray[np.intp]:
    return np.argsort(examples.times, kind="stable")  # rows without a time go last, in order


def _counts_on_arrival(
    examples: Examples, strikes: NDArray[np.bool_], window_days: int
) -> NDArray[np.int64]:
    latest = np.nanmax(examples.times, initial=0)
    ids = [id_ or f"\0row {row}" for row, id_ in enumerate(examples.ids)]
    times = np.nan_to_num(examples.times, nan=latest).tolist()
    columns = zip(ids, examples.texts, examples.authors, examples.threads, times, strict=True)
    comments = [
        Comment(id_, text, author_id=author, thread_id=thread, created_at=time)
        for id_, text, author, thread, time in columns
    ]
    return MemoryLedger(window_days).record(Entries.of(comments, strikes)).counts


def _fit(
    scores: Floats, counts: NDArray[np.int64], truth: NDArray[np.bool_], usual_share: float
) -> dict[str, float]:
    weights = _fit_weights(log_odds(scores), strike_signals(counts, usual_share), truth)
    return dict(zip(SUBJECTS, weights.round(4).tolist(), strict=True), usual_share=usual_share)


def _fit_weights(text: Floats, signals: Floats, truth: NDArray[np.bool_]) -> Floats:
    """The MAP weights. None is negative: a strike is never in a comment's favour.

    A free bias keeps any miscalibration of the scores out of the weights, and is then dropped.
    """
    columns = np.column_stack([signals, np.ones(len(text))])

    def loss_and_gradient(weights: Floats) -> tuple[float, Floats]:
        odds = text + columns @ weights
        loss = np.logaddexp(0, odds).sum() - odds[truth].sum()
        pull = weights / _PRIOR_VARIANCE
        return loss + weights @ pull / 2, columns.T @ (expit(odds) - truth) + pull

    bounds = [(0, None)] * len(SUBJECTS) + [(None, None)]
    best = minimize(loss_and_gradient, np.zeros(len(bounds)), jac=True, bounds=bounds)
    return np.asarray(best.x[:-1])
