"""The deep model's one difference: a block of features from an encoder, after the kernel's.

The block holds the encoder's own logits and its embedding of the text. Its weights are the last
rows of the weight table: a shared set, and then a set for each community.
"""

from collections.abc import Sequence
from copy import copy
from functools import cached_property
from hashlib import sha256
from typing import Any, Self
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from features.encoder import LONGEST, Encoder
from features.text.reader import Reader
from features.text.undisguise import undisguise
from models.linear.weights import Columns, Weigher, WeightTable

_EXCERPT = 300  # characters


class EncoderBlock:
    def __init__(self, graph: bytes, tokenizer: bytes) -> None:
        self.graph, self.tokenizer = graph, tokenizer
        self._remembered: dict[str, NDArray[np.float32]] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.graph, self.tokenizer)

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder(self.graph, self.tokenizer)

    @property
    def size(self) -> int:
        return len(self.encoder.heads) + self.encoder.width

    def remembering(self) -> Self:
        """One that encodes each text only once. Its memory grows, so it is only for training."""
        if self._remembered is not None:
            return self
        other = copy(self)
        other.encoder, other._remembered = self.encoder, {}
        return other

    def features(self, reader: Reader, texts: Sequence[str]) -> list[NDArray[np.float32]]:
        known = {} if self._remembered is None else self._remembered
        if new := [text for text in dict.fromkeys(texts) if text not in known]:
            encoding = self.encoder.encode([plain.text for plain in undisguise(reader, new)])
            known.update(zip(new, np.hstack([encoding.logits, encoding.embeddings]), strict=True))
        return [known[text] for text in texts]


_in_use: WeakValueDictionary[bytes, EncoderBlock] = WeakValueDictionary()


def shared_encoder(graph: memoryview, tokenizer: memoryview) -> EncoderBlock:
    """Training leaves the encoder as it is, so a reload or a second model seldom needs another."""
    digest = sha256(graph).digest() + sha256(tokenizer).digest()
    block = _in_use[digest] = _in_use.get(digest) or EncoderBlock(bytes(graph), bytes(tokenizer))
    return block


class DeepWeigher(Weigher):
    def __init__(self, reader: Reader, table: WeightTable, block: EncoderBlock) -> None:
        super().__init__(reader, table)
        self.block = block

    def logits(self, texts: Sequence[str], communities: Sequence[int] | None = None) -> Columns:
        return self.word_logits(texts, communities) + self.encoder_logits(texts, communities)

    def features(self, texts: Sequence[str]) -> list[NDArray[np.float32]]:
        return self.block.features(self.reader, list(map(self._shortened, texts)))

    def _shortened(self, text: str) -> str:
        """An encoder reads only so much, so the worst words of the rest are put in front."""
        if len(text) <= LONGEST:
            return text
        start, rest = text[: LONGEST - _EXCERPT - 1], text[LONGEST - 2 * _EXCERPT :]
        tokens, _, weights, *_ = next(self.weighed_tokens([rest]))
        if not len(tokens):
            return start
        worst = tokens["start"][weights[:, : len(tokens)].max(axis=(0, 2)).argmax()]
        first = max(0, worst - _EXCERPT // 2)
        return f"{rest[first : first + _EXCERPT]}\n{start}"

    def word_logits(self, texts: Sequence[str], communities: Sequence[int] | None) -> Columns:
        return super().logits(texts, communities)

    def encoder_logits(self, texts: Sequence[str], communities: Sequence[int] | None) -> Columns:
        """Text by text, since a product of matrices rounds differently for each size of batch."""
        sets = self.table.values[self.reader.buckets :].reshape(
            -1, self.block.size, self.table.scores
        )
        logits = np.empty((len(texts), self.table.scores), np.float32)
        for row, features in enumerate(self.features(texts)):
            own = communities[row] if communities else 0
            logits[row] = features.astype(np.float64) @ (sets[0] + sets[own] if own else sets[0])
        return logits
