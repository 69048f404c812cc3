"""The two shipped models: the same weights of words, with and without the encoder."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score

from models.calibration import Calibration, recalibrate
from models.deep import EncoderBlock
from models.labels import LABELS, Threshold
from models.linear.model import Model
from models.linear.weights import Columns, Weigher, Weights, WeightTable
from models.shipped.build import corpora, teaching
from models.shipped.build.corpora import TOXIC, Rows
from models.shipped.build.linear import WordFitter
from models.shipped.build.tagger import fit_tagger

SHARES = {
    "toxic": 0.06,
    "insult": 0.04,
    "obscene": 0.03,
    "threat": 0.005,
    "identity_attack": 0.01,
    "severe_toxic": 0.005,
    "spam": 0.02,
    "self_harm": 0.005,
}
"""How common each kind of comment is in the traffic that the scores are calibrated for."""
THRESHOLDS = {name: dict.fromkeys(LABELS, Threshold(0.5, None)) for name in ("default", "deep")}
ENCODER_WEIGHT = 1.5
"""Of its logits in the deep model, where those of the words count once."""
TOXIC_MIX = {"toxic": 0.85, "identity_attack": 0.15}
"""`toxic` is a mean of several logits. By itself it underrates hate that has no rude word."""

_CLEAN_SITES = ("wikipedia", "news", "reddit")


class Builder:
    def __init__(self, data: Path, encoder: EncoderBlock, folder: Path) -> None:
        self._data, self._encoder = data, encoder
        self._rows = rows = teaching.with_foreign_words(corpora.training_rows(data))
        self._heads = teaching.encoder_logits(encoder, rows, folder)
        self._fitter = WordFitter(rows)

    def models(self) -> dict[str, Model]:
        reader, block = self._fitter.reader, self._encoder
        words = self._fit(np.ones_like(self._rows.held_out))
        marked = corpora.read(self._data, "train/toxic_spans")
        fit_tagger(reader, words, [row["text"] for row in marked], [row["spans"] for row in marked])
        both = WeightTable.zeros(reader.buckets + block.size, len(LABELS))
        both.values[: reader.buckets], both.extras[: reader.buckets] = words.values, words.extras
        both.values[reader.buckets :][: len(LABELS)] = ENCODER_WEIGHT * _mixing()
        held_out = self._rows.where(self._rows.held_out)
        return {
            name: Model(
                reader.recipe,
                reader.alphabet,
                reader.lexicon,
                Weights.of(table),
                _calibrate(self._held_out_logits[name], held_out),
                THRESHOLDS[name],
                encoder=encoder,
            )
            for name, table, encoder in (("default", words, None), ("deep", both, block))
        }

    def validate(self) -> Iterator[tuple[str, float, float]]:
        """Each corpus with the AUC of `default` and of `deep`. Some are held out whole."""
        rows = self._rows.where(self._rows.held_out)
        toxic = rows.labels[:, TOXIC] >= 0.5
        for corpus in dict.fromkeys(rows.corpora):
            here = rows.corpora == corpus
            if 0 < toxic[here].mean() < 1:
                default, deep = (
                    roc_auc_score(toxic[here], logits[here, TOXIC])
                    for logits in self._held_out_logits.values()
                )
                yield corpus, default, deep

    @cached_property
    def _held_out_logits(self) -> dict[str, Columns]:
        held_out = self._rows.held_out
        weigher = Weigher(self._fitter.reader, self._fit(~held_out))
        words = weigher.logits(self._rows.texts[held_out].tolist())
        heads = ENCODER_WEIGHT * self._heads[held_out] @ _mixing()
        return {"default": words, "deep": words + heads}

    def _fit(self, used: NDArray[np.bool_]) -> WeightTable:
        table = self._fitter.fit(teaching.lessons(self._rows, self._heads), used)
        table.values[:] = table.values @ _mixing()
        return table


def _mixing() -> Columns:
    mixing = np.eye(len(LABELS), dtype=np.float32)
    mixing[:, TOXIC] = [TOXIC_MIX.get(label, 0) for label in LABELS]
    return mixing


def _calibrate(logits: Columns, rows: Rows) -> dict[str, Calibration]:
    """Each score's positive rows against clean ones, weighed to its share of traffic."""
    real = np.isin(rows.sites, _CLEAN_SITES)
    clean = real & (rows.labels[:, TOXIC] == 0) & (rows.targets[:, TOXIC] < 0.1)
    trusted = real | np.isin(rows.corpora, ("sentences", "youtube_spam", "sms_spam"))
    calibrations = {}
    for column, (label, share) in enumerate(SHARES.items()):
        positive = trusted & (rows.labels[:, column] == 1)
        costs = share * positive / positive.sum() + (1 - share) * clean / clean.sum()
        calibrations[label] = recalibrate(
            Calibration(), logits[:, column], positive.astype(float), len(costs) * costs
        )
    return calibrations
