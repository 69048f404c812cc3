"""Training the default model."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score

from features.compile.lanes import LANES, Table
from features.recipe import Recipe
from features.text.reader import Reader
from models.calibration import Calibration
from models.labels import LABELS, Threshold
from models.linear.model import Model, Weights
from models.linear.weights import Weigher
from models.shipped.build import corpora
from models.shipped.build.grading import grade
from models.shipped.build.tables.alphabet import build_alphabet
from models.shipped.build.tables.lexicon import build_lexicon
from models.shipped.build.tagger import fit_tagger
from models.training.learner import Learner, Prior, lanes
from models.training.platt import recalibrate

PRIOR = Prior(
    strengths=[3.0] * len(LABELS) + [0.0] * (LANES - len(LABELS)), ratios=0.001, copies=0.25
)
"""Punctuation and capitals mostly tell the corpora apart, so their weights stay small."""
TOXIC_SHARE = 0.06
"""Of the traffic that the scores are calibrated for."""
THRESHOLDS = {
    "toxic": Threshold(0.5, 0.995),
    "insult": Threshold(0.45, 0.995),
    "obscene": Threshold(0.9, 0.999),
    "threat": Threshold(0.15, 0.99),
    "identity_attack": Threshold(0.7, 0.99),
    "severe_toxic": Threshold(0.5, 0.99),
}
"""Together they flag 1.5% of held-out clean rows. Threats, rare and grave, are reviewed early."""

# `toxic` is an average of two models, which folds into one weight for each feature. By itself it
# underrates hate that has no rude word.
_TOXIC_MIX = {"toxic": 0.85, "identity_attack": 0.15}
# Added to a score's logit, and taken off again by its calibration. It makes these scores `sure`
# sooner, so that a long friendly text softens an attack less than it does swearing.
_HEAD_START = {"insult": 2.5, "threat": 2.0, "identity_attack": 2.0}
_CALIBRATION_SITES = ("wikipedia", "news")  # where people rated the clean rows too
_HELD_OUT_SITES = ("wikipedia", "news", "twitter")  # large, with both kinds of label


class Builder:
    def __init__(self, data: Path) -> None:
        self._data = data
        self._reader = Reader(Recipe(), build_alphabet(), build_lexicon())
        self._rows = corpora.training_rows(data)
        self._graded = grade(self._reader, self._rows)
        sites = np.unique(self._rows.sites, return_inverse=True)[1] + 1
        self._learner = Learner(self._reader, self._rows.texts, sites.tolist())

    def model(self) -> Model:
        rows, reader = self._rows, self._reader
        held_out = (np.arange(len(rows.texts)) % 8 == 0) & np.isin(rows.sites, _CALIBRATION_SITES)
        logits = self._logits(held_out)
        calibrations = _calibrate(logits, rows.labels[held_out])
        table = self._fit(np.ones_like(held_out))
        marked = corpora.read(self._data, "train/toxic_spans")
        fit_tagger(reader, table, [row["text"] for row in marked], [row["spans"] for row in marked])
        table[reader.layout.region :] = 0
        return Model(
            reader.recipe,
            reader.alphabet,
            reader.lexicon,
            Weights.of(table),
            calibrations,
            THRESHOLDS,
        )

    def leave_one_out(self) -> Iterator[tuple[str, float]]:
        """The AUC on each large site of a model that never saw it, for comparing settings."""
        for site in _HELD_OUT_SITES:
            held_out = self._rows.sites == site
            yield site, roc_auc_score(self._rows.labels[held_out, 0], self._logits(held_out)[:, 0])

    def _logits(self, held_out: NDArray[np.bool_]) -> Table:
        texts = [self._rows.texts[row] for row in np.flatnonzero(held_out)]
        return Weigher(self._reader, self._fit(~held_out)).logits(texts)

    def _fit(self, used: NDArray[np.bool_]) -> Table:
        """The English part of the table; the sites' own weights are dropped."""
        targets, costs, offsets = map(lanes, self._graded)
        table = np.zeros((self._reader.buckets, LANES), np.float32)
        self._learner.move(table, targets, costs * used[:, None], PRIOR, offsets, new_mass=True)
        table[self._reader.layout.region :] = 0
        table[1:, 0] = table[1:, : len(LABELS)] @ [_TOXIC_MIX.get(label, 0) for label in LABELS]
        table[0, : len(LABELS)] += [_HEAD_START.get(label, 0) for label in LABELS]
        return table


def _calibrate(logits: Table, labels: NDArray[np.float32]) -> dict[str, Calibration]:
    """Weigh the rows so that `TOXIC_SHARE` of them are toxic."""
    toxic = labels[:, 0] == 1
    calibrations = {}
    for lane, label in enumerate(LABELS):
        positive = toxic & ~np.isnan(labels[:, lane])
        costs = len(labels) * (
            TOXIC_SHARE * positive / positive.sum() + (1 - TOXIC_SHARE) * ~toxic / np.sum(~toxic)
        )
        calibrations[label] = recalibrate(
            Calibration(), logits[:, lane], np.nan_to_num(labels[:, lane]), costs
        )
    return calibrations
