"""Scores from Detoxify, for training rows whose own labels say little.

Scoring takes about an hour, so the results are kept in `taught/`, under a hash of the texts. To
make them again, delete that folder and install `torch` and `transformers`.
"""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from models.labels import LABELS

_GIVEN = LABELS[:6]
_MODEL = "unitary/toxic-bert"
_KEPT = Path(__file__).with_name("taught")
_BATCH, _MOST_TOKENS = 32, 128


def scores(corpus: str, texts: Sequence[str]) -> NDArray[np.float32]:
    """A column for each of the first six `LABELS`."""
    digest = hashlib.sha256("\n".join(texts).encode(errors="replace")).hexdigest()[:8]
    path = _KEPT / f"{corpus}-{digest}.npy"
    if not path.exists():
        _KEPT.mkdir(exist_ok=True)
        np.save(path, _logits(texts).astype(np.float16))
    return np.asarray(expit(np.load(path).astype(np.float32)))


def _logits(texts: Sequence[str]) -> NDArray[np.float32]:
    import torch
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(_MODEL)
    model = AutoModelForSequenceClassification.from_pretrained(_MODEL).eval()
    names = [name.replace("hate", "attack") for name in model.config.id2label.values()]
    model = torch.ao.quantization.quantize_dynamic(model, {torch.nn.Linear}, dtype=torch.qint8)
    logits = np.empty((len(texts), len(names)), np.float32)
    by_length = np.argsort([len(text) for text in texts])
    for start in range(0, len(texts), _BATCH):
        rows = by_length[start : start + _BATCH]
        batch = tokenizer(
            [texts[row] for row in rows],
            padding=True,
            truncation=True,
            max_length=_MOST_TOKENS,
            return_tensors="pt",
        )
        with torch.inference_mode():
            logits[rows] = model(**batch).logits.numpy()
    return logits[:, [names.index(label) for label in _GIVEN]]
