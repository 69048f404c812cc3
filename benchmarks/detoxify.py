"""Detoxify (`unitary/toxic-bert`) as a peer. It needs torch and transformers, and downloads itself.

It runs in the fastest way that leaves its scores as they are: in bfloat16 where the processor has
that, on batches of comments of about one length.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

_BATCH = 20


class Detoxify:
    def __init__(self) -> None:
        import torch
        from transformers import AutoModelForSequenceClassification, AutoTokenizer

        torch.set_num_threads(1)
        native = torch.cpu.get_capabilities().get("avx512_bf16")
        self._tokenizer = AutoTokenizer.from_pretrained("unitary/toxic-bert")
        self._model = AutoModelForSequenceClassification.from_pretrained(
            "unitary/toxic-bert", dtype=torch.bfloat16 if native else torch.float32
        ).requires_grad_(False)

    def toxic(self, texts: Sequence[str]) -> NDArray[np.float64]:
        """Logits, from each text's first 512 tokens."""
        order = np.argsort([len(ids) for ids in self._tokenizer(list(texts))["input_ids"]])
        logits = np.empty(len(texts))
        for rows in np.split(order, range(_BATCH, len(order), _BATCH)):
            batch = [texts[row] for row in rows]
            tokens = self._tokenizer(batch, padding=True, truncation=True, return_tensors="pt")
            logits[rows] = self._model(**tokens).logits[:, 0].float().numpy()
        return logits
