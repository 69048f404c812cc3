"""Labelled comments in columns: what training and evaluation take."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from models.labels import LABELS


@dataclass(frozen=True)
class Examples:
    """Arrays with a row per comment. Strings sit in object arrays, with `None` where missing."""

    texts: NDArray[np.object_]
    labels: NDArray[np.float32]
    """A column for each of `names`, from 0 to 1; NaN where the row says nothing."""
    ids: NDArray[np.object_]
    communities: NDArray[np.object_]
    authors: NDArray[np.object_]
    threads: NDArray[np.object_]
    times: NDArray[np.float64]
    """Epoch seconds; NaN where the row has no time."""
    names: tuple[str, ...] = LABELS
    weights: NDArray[np.float64] = field(default_factory=lambda: np.empty(0))
    """How many comments each row stands for: 1, unless it comes from a random sample."""
    fields: NDArray[np.object_] = field(default_factory=lambda: np.empty(0, object))
    """The record's own fields that rules look at."""
    markups: NDArray[np.object_] = field(default_factory=lambda: np.empty(0, object))
    """Where a file's format decides the markup, whatever the config says."""

    def __post_init__(self) -> None:
        for name, default in (("weights", 1.0), ("fields", None), ("markups", None)):
            if not len(vars(self)[name]):
                vars(self)[name] = np.full(len(self), default)

    @classmethod
    def of(
        cls,
        texts: Sequence[str],
        toxic: Sequence[float],
        communities: Sequence[str | None] | None = None,
    ) -> Self:
        """Examples that have only the main label."""
        labels = np.full((len(texts), len(LABELS)), np.nan, np.float32)
        labels[:, LABELS.index("toxic")] = toxic
        missing = np.full(len(texts), None, object)
        return cls(
            texts=np.array(texts, object),
            labels=labels,
            ids=missing,
            communities=missing if communities is None else np.array(communities, object),
            authors=missing,
            threads=missing,
            times=np.full(len(texts), np.nan),
        )

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        names = tuple(dict.fromkeys(name for part in parts for name in part.names))
        parts = [replace(part, labels=part.labels_for(names), names=names) for part in parts]
        columns: dict[str, Any] = {
            name: np.concatenate([vars(part)[name] for part in parts]) for name in _COLUMNS
        }
        return replace(parts[0], **columns)

    def take(self, rows: NDArray[np.intp] | NDArray[np.bool_]) -> Self:
        return replace(self, **{name: vars(self)[name][rows] for name in _COLUMNS})

    def label(self, name: str) -> NDArray[np.float32]:
        if name not in self.names:
            return np.full(len(self), np.nan, np.float32)
        return self.labels[:, self.names.index(name)]

    def labels_for(self, names: Sequence[str]) -> NDArray[np.float32]:
        return np.column_stack([self.label(name) for name in names])

    def __len__(self) -> int:
        return len(self.texts)


_COLUMNS = [name for name in Examples.__annotations__ if name != "names"]
