"""One training run: its rows and folds, and fits with any scores in the lanes."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from features.compile.simd import WIDTH, Matrix
from features.markup.rendered import blank
from models.calibration import Calibration
from models.labels import LABELS
from models.linear.model import Model
from models.papers.recipe import PaperRecipe
from models.progress import StageProgress
from models.training.learner import Learner, Prior, lanes
from models.training.platt import recalibrate

if TYPE_CHECKING:
    from models.papers.learner import DocumentLearner

MakeLearner = Callable[[Any, list[str], list[int], StageProgress], "Learner | DocumentLearner"]
"""Takes the starting model's scorer, the texts and their communities."""

FOLDS = 5
_MANY_ROWS = 20_000  # past this, one hold-out says as much as five folds
_HELD_OUT = 10_000
_MOSTLY_FOREIGN = 0.2


def recipe_learner(
    scorer: Any, texts: list[str], communities: list[int], progress: StageProgress
) -> "Learner | DocumentLearner":
    recipe = scorer.reader.recipe
    if isinstance(recipe, PaperRecipe) and recipe.whole_documents:
        from models.papers.learner import DocumentLearner

        return DocumentLearner(scorer, texts, communities, progress)
    return Learner(scorer.reader, texts, communities, progress)


class Job:
    def __init__(
        self,
        start: Model,
        texts: list[str],
        labels: NDArray[np.float32],
        communities: Sequence[str | None],
        progress: StageProgress,
        learner: MakeLearner,
    ) -> None:
        self.start, self._texts, self._size = start, texts, len(texts)
        self.adapting = len(start.weights.buckets) > 0
        self._numbers = np.array(start.community_numbers(communities) or [0] * len(texts))
        self._logits = start.scorer.logits(texts, self._numbers.tolist())
        self._labels = lanes(np.nan_to_num(labels))
        self._costs = lanes(1.0 - np.isnan(labels))
        self._folds = _assign_folds(texts)
        self.anchored = self.adapting and only_flagged(start.calibrate(self._logits))
        if self.anchored:
            self._add_anchors()
        self.calibrations = {
            label: self.calibrate(label, old, self._logits[: self._size, LABELS.index(label)])
            if self.adapting
            else old
            for label, old in start.calibrations.items()
        }
        self._learner = learner(start.scorer, self._texts, self._numbers.tolist(), progress)
        # A prior's masses stay, or its other scores would change. It has none for other languages.
        self._new_mass = not self.adapting or (
            isinstance(self._learner, Learner)
            and self._learner.foreign_share() > _MOSTLY_FOREIGN
            and self._learner.foreign & ~start.scorer.table[self._learner.buckets].any(axis=1)
        )

    def fit(
        self,
        scores: Sequence[str | None],
        strengths: Sequence[float],
        progress: StageProgress,
        without: int | None = None,
    ) -> Matrix:
        """A table with `scores[i]` in lane i, fitted `without` a fold. `None` keeps a lane."""
        source, trained = np.arange(WIDTH), np.zeros(WIDTH, np.float32)
        calibration = np.array([Calibration()] * WIDTH, np.float32)
        for lane, score in enumerate(scores):
            if score:
                source[lane], trained[lane] = LABELS.index(score), 1
                calibration[lane] = self.calibrations[score]
        slopes, intercepts = calibration.T
        costs = self._costs.take(source, axis=1) * trained * (self._folds != without)[:, None]
        prior = Prior(
            [*strengths, *[0.0] * (WIDTH - len(strengths))],
            bias=0.0 if self.anchored else 1.0,
            ratios=0.0 if self.anchored else 1.0,
        )
        table = self.start.scorer.table.take(source, axis=1)
        offsets = self._logits.take(source, axis=1) * slopes + intercepts
        labels = self._labels.take(source, axis=1)
        self._learner.move(table, labels, costs, prior, offsets, self._new_mass, slopes, progress)
        return table

    def cross_validate(
        self, scores: Sequence[str | None], strengths: Sequence[float], progress: StageProgress
    ) -> Matrix:
        """Each row's logits from a fit that did not see it; NaN if it is never held out."""
        logits = np.full((self._size, WIDTH), np.nan, np.float32)
        folds = self._folds[: self._size]
        count = folds.max() + 1
        for fold in range(count):
            table = self.fit(scores, strengths, partial(_step, progress, fold, count), fold)
            rows = np.flatnonzero(folds == fold)
            scorer = self.start.scorer.with_table(table)
            logits[rows] = scorer.logits(
                [self._texts[row] for row in rows], self._numbers[rows].tolist()
            )
        return logits

    def labelled(
        self, score: str, logits: NDArray[np.float32]
    ) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """The logits and labels of the rows that have both."""
        lane = LABELS.index(score)
        rows = np.flatnonzero(~np.isnan(logits) & (self._costs[: self._size, lane] > 0))
        return logits[rows], self._labels[rows, lane]

    def calibrate(self, score: str, old: Calibration, logits: NDArray[np.float32]) -> Calibration:
        """Flagged comments alone cannot show where the scale lies, so they leave it as it is."""
        logits, labels = self.labelled(score, logits)
        if self.anchored or not len(labels):
            return old
        return recalibrate(old, logits, labels, np.ones(len(labels)))

    def _add_anchors(self) -> None:
        texts, rows = make_anchors(self.start, self._texts)
        logits = self.start.scorer.logits(texts, self._numbers[rows].tolist())
        labels = np.zeros_like(logits)
        labels[:, [LABELS.index(label) for label in self.start.labels]] = self.start.calibrate(
            logits
        )
        self._texts = self._texts + texts
        self._logits = np.concatenate([self._logits, logits])
        self._labels = np.concatenate([self._labels, labels])
        self._costs = np.concatenate([self._costs, self._costs[rows] * np.float32(_ANCHOR_COST)])
        self._numbers = np.concatenate([self._numbers, self._numbers[rows]])
        self._folds = np.concatenate([self._folds, self._folds[rows]])


def _step(progress: StageProgress, step: int, steps: int, done: float) -> None:
    progress((step + done) / steps)


def _assign_folds(texts: Sequence[str]) -> NDArray[np.int64]:
    """By a hash, so that copies of a text share a fold. -1 for a row that is never held out."""
    hashes = np.array([crc32(text.encode(errors="replace")) for text in texts], np.int64)
    if len(texts) <= _MANY_ROWS:
        return np.unique(hashes, return_inverse=True)[1] % FOLDS
    return np.where(hashes % max(FOLDS, len(texts) // _HELD_OUT) == 0, 0, -1)


_ANCHOR_COST = 9.0
"""The unflagged comments that each anchor stands for."""

_ORDINARY = 0.15  # a toxic score under this is not that of a flagged comment
_FEWEST_ORDINARY = 0.1
_ROUNDS = 4


def only_flagged(scores: NDArray[np.float64]) -> bool:
    return bool(np.mean(scores[:, 0] < _ORDINARY) < _FEWEST_ORDINARY)


def make_anchors(model: Model, texts: Sequence[str]) -> tuple[list[str], NDArray[np.intp]]:
    """Stand-ins for ordinary comments, and the rows that they were made from.

    Decisions on flagged comments say nothing of the other nine comments in ten, yet a fit would
    move their scores too, through the bias and through every ordinary word. An *anchor* is such a
    comment without the words that got it flagged, labelled with the scores that it has now.
    """
    texts = list(texts)
    flagged = np.arange(len(texts))
    for _ in range(_ROUNDS):
        flagged = flagged[model.score([texts[row] for row in flagged])["toxic"] >= _ORDINARY]
        for row, spans in zip(flagged, model.spans([texts[row] for row in flagged]), strict=True):
            texts[row] = blank(texts[row], spans)
    rows = np.flatnonzero(model.score(texts)["toxic"] < _ORDINARY)
    return [texts[row] for row in rows], rows
