"""The two shipped models: the same weights of words, with and without the encoder."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from features.text.buckets import WHOLE_TEXT
from models.calibration import Calibration, recalibrate
from models.deep import EncoderBlock
from models.labels import LABELS, Threshold
from models.linear.weights import Columns, Weigher, Weights, WeightTable
from models.model import Model
from models.shipped.build import corpora, teaching
from models.shipped.build.corpora import OBSCENE, TOXIC, Rows
from models.shipped.build.linear import WordFitter, new_reader
from models.shipped.build.tagger import fit_tagger

SHARES = {
    "toxic": 0.018,
    "insult": 0.04,
    "obscene": 0.03,
    "threat": 0.005,
    "identity_attack": 0.01,
    "severe_toxic": 0.005,
    "spam": 0.02,
    "self_harm": 0.005,
}
"""How common each kind of comment is in the traffic that the scores are calibrated for."""
REVIEW = {
    "default": (0.55, 0.75, 0.75, 0.25, 0.6, 0.95, 0.55, 0.7),
    "deep": (0.55, 0.75, 0.5, 0.6, 0.55, 0.95, 0.55, 0.5),
}
HIDE = (0.995, 0.995, 0.999, 0.99, 0.99, 0.99, None, None)
"""For each of `LABELS`. Together they flag 3% of the clean rows of four evaluation sites."""
ENCODER_WEIGHTS = np.array([1.3, 1.5, 0.5, 1, 1, 1, 0.5, 2], np.float32)
"""Of its logit for each score in the deep model, where those of the words count once."""
HEAD_START = {"insult": 3.0, "threat": 8.0, "identity_attack": 3.0}
"""Added to a logit, and taken off again by its calibration. It makes these scores `sure` sooner,
so that a long friendly text softens an attack less than it does swearing."""

_STEP = 1 / 64  # weights are rounded to it, which halves the file
_LEAST_RATIO = 0.4


class Builder:
    def __init__(self, data: Path, encoder: EncoderBlock, folder: Path) -> None:
        self._data, self._encoder = data, encoder
        rows = teaching.with_single_words(corpora.training_rows(data))
        heads = teaching.encoder_logits(encoder, rows, folder)
        self._held_out, self._heads = rows.where(rows.held_out), heads[rows.held_out]
        rows = teaching.with_name_calling(teaching.taught(rows, heads))
        reader = new_reader()
        draft = WordFitter(reader, rows).fit(~rows.held_out)
        rows = teaching.with_hard_windows(rows, Weigher(reader, draft))
        self._fitter = WordFitter(reader, rows)
        trial = self._fitter.fit(~rows.held_out)
        first = _calibrate(self._held_out_logits(trial)["default"], self._held_out)
        self._scales = np.array(list(first.values())).T
        self._logits = self._held_out_logits(self._rescaled(trial))

    def models(self) -> dict[str, Model]:
        reader, block = self._fitter.reader, self._encoder
        words = self._rescaled(self._fitter.fit())
        marked = corpora.read(self._data, "train/toxic_spans")
        fit_tagger(reader, words, [row["text"] for row in marked], [row["spans"] for row in marked])
        both = WeightTable.zeros(reader.buckets + block.size, len(LABELS))
        both.values[: reader.buckets], both.extras[: reader.buckets] = words.values, words.extras
        both.values[reader.buckets :][: len(LABELS)] = np.diag(ENCODER_WEIGHTS)
        return {
            name: Model(
                reader.recipe,
                reader.alphabet,
                reader.lexicon,
                Weights.of(table),
                _calibrate(self._logits[name], self._held_out),
                dict(zip(LABELS, map(Threshold, REVIEW[name], HIDE), strict=True)),
                encoder=encoder,
            )
            for name, table, encoder in (("default", words, None), ("deep", both, block))
        }

    def validate(self) -> Iterator[tuple[str, float, float]]:
        """Each corpus with the AUC of `default` and of `deep`. Some are held out whole."""
        rows = self._held_out
        toxic = rows.labels[:, TOXIC] >= 0.5
        for corpus in dict.fromkeys(rows.corpora):
            here = rows.corpora == corpus
            if 0 < toxic[here].mean() < 1:
                default, deep = (
                    roc_auc_score(toxic[here], logits[here, TOXIC])
                    for logits in self._logits.values()
                )
                yield corpus, default, deep

    def _rescaled(self, table: WeightTable) -> WeightTable:
        """The sites' own weights took a share of each effect, but pooling works in real logits."""
        slopes, intercepts = self._scales
        table.values[:] *= slopes
        table.values[0] += intercepts + [HEAD_START.get(label, 0) for label in LABELS]
        # A user's own list of bad words must raise these scores, never lower them.
        ratio = table.values[WHOLE_TEXT.index("bad words"), : OBSCENE + 1]
        ratio.clip(_LEAST_RATIO, out=ratio)
        table.values[:] = np.rint(table.values / _STEP) * _STEP
        return table

    def _held_out_logits(self, table: WeightTable) -> dict[str, Columns]:
        words = Weigher(self._fitter.reader, table).logits(self._held_out.texts.tolist())
        return {"default": words, "deep": words + ENCODER_WEIGHTS * self._heads}


def _calibrate(logits: Columns, rows: Rows) -> dict[str, Calibration]:
    """Each score's positive rows against clean ones, weighed to its share of traffic."""
    real = np.isin(rows.sites, corpora.CLEAN_SITES)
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
