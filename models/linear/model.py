"""A trained model: everything that decides a text's scores."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from features.compile.simd import WIDTH, Matrix
from features.markup.rendered import Span
from features.recipe import Recipe
from features.text.alphabet import Alphabet
from features.text.lexicon import Lexicon
from features.text.reader import Reader
from models.calibration import Calibration, to_scores
from models.labels import LABELS, Threshold
from models.linear.spans import find_spans
from models.linear.weights import Weigher
from models.papers.recipe import PaperRecipe, simplest
from models.scorer import Communities, Scores

_LARGEST_HALF = float(np.finfo(np.float16).max)


class Weights(NamedTuple):
    """The rows of a weight table that are not all zero, as half-precision floats."""

    buckets: NDArray[np.int32]
    values: NDArray[np.float16]

    @classmethod
    def of(cls, table: Matrix) -> Self:
        buckets = np.flatnonzero(table.any(axis=1)).astype(np.int32)
        return cls(buckets, table[buckets].clip(-_LARGEST_HALF, _LARGEST_HALF).astype(np.float16))

    def table(self, size: int) -> Matrix:
        table = np.zeros((size, WIDTH), np.float32)
        table[self.buckets] = self.values
        return table


class Settings(msgspec.Struct, frozen=True):
    """All of a model that is not an array."""

    recipe: dict[str, Any]
    classes: tuple[str, ...]
    calibrations: dict[str, Calibration]
    thresholds: dict[str, Threshold]
    communities: tuple[str, ...]
    evidence: dict[str, float]


@dataclass(frozen=True, eq=False)
class Model:
    recipe: Recipe
    alphabet: Alphabet
    lexicon: Lexicon
    weights: Weights
    calibrations: Mapping[str, Calibration]
    """Has an entry for each score that the model gives."""
    thresholds: Mapping[str, Threshold]
    communities: tuple[str, ...] = ()
    """Those with weights of their own. Any other gets the shared part."""
    evidence: Mapping[str, float] = field(default_factory=dict)
    """Weights for history as evidence."""

    @cached_property
    def labels(self) -> tuple[str, ...]:
        return tuple(label for label in LABELS if label in self.calibrations)

    @cached_property
    def id(self) -> str:
        """A hash of the content."""
        return content_hash(self.contents())

    def __getstate__(self) -> dict[str, Any]:
        """For a process that is spawned, not forked. It makes scorers and caches of its own."""
        return {"id": self.id, **{f.name: getattr(self, f.name) for f in fields(self)}}

    def with_evidence(self, evidence: Mapping[str, float]) -> Self:
        return replace(self, evidence=evidence)

    def with_thresholds(self, thresholds: Mapping[str, Threshold]) -> Self:
        return replace(self, thresholds=thresholds)

    @property
    def reader(self) -> Reader:
        return self.scorer.reader.unfiltered

    def score(self, texts: Sequence[str], communities: Communities = None) -> Scores:
        logits = self.scorer.logits(texts, self.community_numbers(communities))
        return Scores(self.labels, self.calibrate(logits), [self.id] * len(texts))

    def spans(
        self,
        texts: Sequence[str],
        communities: Communities = None,
        causes: Sequence[Sequence[str]] | None = None,
    ) -> list[list[Span]]:
        return find_spans(self.scorer, texts, self.community_numbers(communities))

    def calibrate(self, logits: Matrix) -> NDArray[np.float64]:
        scores = np.empty((len(logits), len(self.labels)))
        to_scores(logits, *self._calibration_arrays, scores)
        return scores

    def community_numbers(self, names: Sequence[str | None] | None) -> list[int] | None:
        if names is None or not self.communities:
            return None
        numbers = self._community_numbers
        return [numbers.get(name, 0) for name in names]

    def contents(self) -> dict[str, NDArray[Any]]:
        """The arrays of the model file."""
        settings = Settings(
            msgspec.to_builtins(self.recipe),
            self.lexicon.classes,
            {label: Calibration(*map(float, self.calibrations[label])) for label in self.labels},
            dict(self.thresholds),
            self.communities,
            {name: float(weight) for name, weight in self.evidence.items()},
        )
        return {
            "settings": np.frombuffer(msgspec.json.encode(settings), np.uint8),
            "words": np.frombuffer(self.lexicon.lines.encode(), np.uint8),
            "traits": self.lexicon.traits,
            **self.alphabet._asdict(),
            **self.weights._asdict(),
        }

    @classmethod
    def from_contents(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        settings = msgspec.json.decode(arrays["settings"].tobytes(), type=Settings)
        return cls(
            simplest(msgspec.convert({"tokeniser_version": 1, **settings.recipe}, PaperRecipe)),
            Alphabet(*(arrays[name] for name in Alphabet._fields)),
            Lexicon(arrays["words"].tobytes().decode(), arrays["traits"], settings.classes),
            Weights(*(arrays[name] for name in Weights._fields)),
            settings.calibrations,
            settings.thresholds,
            settings.communities,
            settings.evidence,
        )

    @cached_property
    def scorer(self) -> Weigher:
        if not isinstance(self.recipe, PaperRecipe):
            reader = Reader(self.recipe, self.alphabet, self.lexicon)
            return Weigher(reader, self.weights.table(reader.buckets))

        from models.papers.documents import paper_weigher
        from models.papers.reader import FilteredReader

        reader = FilteredReader(self.recipe, self.alphabet, self.lexicon)
        return paper_weigher(reader, self.weights.table(reader.buckets))

    @cached_property
    def _community_numbers(self) -> dict[str | None, int]:
        return {name: number for number, name in enumerate(self.communities, start=1)}

    @cached_property
    def _calibration_arrays(self) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        lanes = np.array([LABELS.index(label) for label in self.labels], np.int64)
        return lanes, np.array([self.calibrations[label] for label in self.labels], np.float64)


def content_hash(arrays: Mapping[str, NDArray[Any]]) -> str:
    digest = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.str} {array.shape}".encode())
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:16]
