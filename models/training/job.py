"""One training run: its rows and folds, and any number of fits on them."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from features.markup.rendered import blank
from models.calibration import Calibration, log_losses, recalibrate
from models.deep import DeepWeigher
from models.examples import Examples
from models.linear.weights import Columns, WeightTable
from models.model import Model
from models.papers.recipe import PaperRecipe
from models.progress import StageProgress
from models.scorer import Scores
from models.training.learner import Learner, Prior

if TYPE_CHECKING:
    from models.papers.learner import DocumentLearner

MakeLearner = Callable[[Any, list[str], list[int], StageProgress], "Learner | DocumentLearner"]
"""Takes the starting model's weigher, the texts and their communities."""

FOLDS = 5
_MANY_ROWS = 20_000  # past this, one hold-out says as much as five folds
_HELD_OUT = 10_000
_BATCH = 1024
_MOSTLY_FOREIGN = 0.2
_LARGEST_COST = 9.0
"""One row that counted for hundreds of comments would only be learned by heart."""
_ORDINARY = 0.15  # a toxic score under this is not that of a flagged comment
_FEWEST_ORDINARY = 0.1
_USEFUL_SAMPLE = 30  # rows
_BLANKING_ROUNDS = 4


def recipe_learner(
    weigher: Any, texts: list[str], communities: list[int], progress: StageProgress
) -> "Learner | DocumentLearner":
    recipe = weigher.reader.recipe
    if isinstance(recipe, PaperRecipe) and recipe.whole_documents:
        from models.papers.learner import DocumentLearner

        return DocumentLearner(weigher, texts, communities, progress)
    deep = weigher if isinstance(weigher, DeepWeigher) else None
    return Learner(weigher.reader, texts, communities, progress, deep)


class Trial(NamedTuple):
    """One column of a fit."""

    score: str
    strength: float
    """Of the prior. With 0, the score stays as it is."""


class Job:
    """`examples` hold no markup. `known` are the scores that `start` has weights for."""

    def __init__(
        self,
        start: Model,
        known: Sequence[str],
        examples: Examples,
        progress: StageProgress,
        learner: MakeLearner,
    ) -> None:
        self.start, self._size, self._weights = start, len(examples), examples.weights
        self._known = np.isin(start.labels, known)
        self._texts: list[str] = examples.texts.tolist()
        numbers = start.community_numbers(examples.communities.tolist()) or [0] * len(examples)
        self._numbers, self._folds = np.array(numbers), _assign_folds(self._texts)
        self._logits = np.empty((self._size, len(start.labels)), np.float32)
        for first in range(0, self._size, _BATCH):
            batch = slice(first, first + _BATCH)
            self._logits[batch] = start.weigher.logits(self._texts[batch], numbers[batch])
            progress(first / self._size)
        labels = examples.labels_for(start.labels)
        self._labels = np.nan_to_num(labels)
        costs = np.minimum(examples.weights, _LARGEST_COST).astype(np.float32)
        self._costs = ~np.isnan(labels) * costs[:, None]

        self.anchored = bool(known) and self._only_flagged()
        """The labels cover only comments that `start` flags."""
        if self.anchored:
            self._add_anchors()
        self._learner = learner(start.weigher, self._texts, self._numbers.tolist(), lambda _: None)
        alone = isinstance(self._learner, Learner) and known and len(set(numbers)) == 1
        self.community: str | None = examples.communities[0] if alone and numbers[0] else None
        """The one that all labels come from. They say little about any other."""
        self.calibrations = start.calibrations_in(self.community)
        if known:
            for label, logits in zip(start.labels, self.logits.T, strict=True):
                self.calibrations[label] = self.calibrate(label, logits)
        # A prior's masses stay, or its other scores would change. It may lack other languages'.
        self._new_mass = not known or (
            isinstance(self._learner, Learner)
            and self._learner.foreign_share() > _MOSTLY_FOREIGN
            and self._learner.foreign & (start.table.masses[self._learner.buckets] == 0)
        )

    @property
    def logits(self) -> Columns:
        """Of the examples, before training."""
        return self._logits[: self._size]

    def fit(
        self, trials: Sequence[Trial], progress: StageProgress, without: int | None = None
    ) -> WeightTable:
        """A table with a column for each trial, fitted `without` a fold."""
        columns = [self.start.labels.index(trial.score) for trial in trials]
        strengths = [trial.strength for trial in trials]
        slopes, intercepts = np.array([self.calibrations[t.score] for t in trials], np.float32).T
        counted = (self._folds != without)[:, None] & (np.array(strengths) > 0)
        free = np.where(self._known[columns] & self.anchored, 0, 1).astype(np.float32)
        prior = Prior(
            strengths, bias=free, ratios=free, local=self._known[columns] & bool(self.community)
        )
        table = self.start.table.with_columns(columns)
        labels, costs = self._labels[:, columns], self._costs[:, columns] * counted
        offsets = self._logits[:, columns] * slopes + intercepts
        self._learner.move(table, labels, costs, prior, offsets, self._new_mass, slopes, progress)
        return table

    def cross_validate(self, trials: Sequence[Trial], progress: StageProgress) -> Columns:
        """Each row's logits from a fit that did not see it; NaN if it is never held out."""
        logits = np.full((self._size, len(trials)), np.nan, np.float32)
        folds = self._folds[: self._size]
        count = folds.max() + 1
        for fold in range(count):
            table = self.fit(trials, partial(_step, progress, fold, count), fold)
            rows = np.flatnonzero(folds == fold)
            logits[rows] = self.start.weigher.with_table(table).logits(
                [self._texts[row] for row in rows], self._numbers[rows].tolist()
            )
        return logits

    def calibrate(self, score: str, logits: NDArray[np.float32]) -> Calibration:
        """Flagged comments alone cannot show where the scale lies, so they leave it as it is."""
        old, column = self.calibrations[score], self.start.labels.index(score)
        rows = self._labelled(column, logits)
        if (self._known[column] and self.anchored) or not len(rows):
            return old
        weights = self._weights[rows] / self._weights[rows].mean()
        return recalibrate(old, logits[rows], self._labels[rows, column], weights)

    def loss(self, score: str, logits: NDArray[np.float32]) -> float:
        (slope, intercept), column = self.calibrate(score, logits), self.start.labels.index(score)
        rows = self._labelled(column, logits)
        losses = log_losses(slope * logits[rows] + intercept, self._labels[rows, column])
        return float(losses @ self._costs[rows, column])

    def _labelled(self, column: int, logits: NDArray[np.float32]) -> NDArray[np.intp]:
        return np.flatnonzero(~np.isnan(logits) & (self._costs[: self._size, column] > 0))

    def _only_flagged(self) -> bool:
        if np.count_nonzero(self._weights > 1) >= _USEFUL_SAMPLE:
            return False
        scores = self.start.calibrate(self._logits, self._numbers.tolist())
        return bool(self._ordinary(scores).mean() < _FEWEST_ORDINARY)

    def _ordinary(self, scores: Scores) -> NDArray[np.bool_]:
        levels = [self.start.thresholds[name].review or np.inf for name in scores.names]
        flagged = ((scores.values >= levels) & self._known).any(axis=1)
        return np.asarray(~flagged & (scores["toxic"] < _ORDINARY))

    def _add_anchors(self) -> None:
        """Add stand-ins for the ordinary comments that the labels say nothing of.

        A fit would move their scores too, through the bias and through every ordinary word. An
        *anchor* is a flagged comment without the words that got it flagged, labelled with the
        scores that it has now.
        """
        start, texts, flagged = self.start, list(self._texts), np.arange(self._size)
        for _ in range(_BLANKING_ROUNDS):
            flagged = flagged[start.score([texts[row] for row in flagged])["toxic"] >= _ORDINARY]
            for row, spans in zip(flagged, start.spans([texts[r] for r in flagged]), strict=True):
                texts[row] = blank(texts[row], spans)
        rows = np.flatnonzero(self._ordinary(start.score(texts)))
        texts = [texts[row] for row in rows]
        numbers = self._numbers[rows].tolist()
        logits = start.weigher.logits(texts, numbers)
        labels = start.calibrate(logits, numbers).values
        costs = (self._costs[rows] > 0) * self._known * np.float32(_LARGEST_COST)
        self._texts = self._texts + texts
        self._logits = np.concatenate([self._logits, logits])
        self._labels = np.vstack([self._labels, labels], dtype=np.float32)
        self._costs = np.concatenate([self._costs, costs])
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
