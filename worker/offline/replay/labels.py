"""Labels, held without their text, to be joined to replayed comments."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from features.errors import FlaglineError
from models.labels import LABELS
from worker.history.entries import id_digests
from worker.inputs import FileOptions, read_examples
from worker.messages.comments import Comment
from worker.offline.replay.identities import Keys, look_up, version_keys
from worker.offline.replay.merging import Rows


class Labels:
    """Of several with one key, the last stands. `values` has the first columns of `LABELS`."""

    def __init__(
        self, keys: Keys, values: NDArray[np.float32], keys_of: Callable[[Sequence[Comment]], Keys]
    ) -> None:
        self._keys, lasts = np.unique(keys[::-1], return_index=True)
        self._values = values[::-1][lasts]
        self._keys_of = keys_of

    @classmethod
    def from_file(cls, path: Path, options: FileOptions | None) -> Self:
        """A file's label is for every version of the comment with its id."""
        examples = read_examples([path], options, need_text=False)
        examples = examples.take(np.flatnonzero(~np.isnan(examples.labels).all(axis=1)))
        if not len(examples):
            raise FlaglineError(f"{path} has no labels. Fill in its label column with 1 or 0.")
        if missing := examples.ids.tolist().count(None):
            raise FlaglineError(
                f"{path}: {missing:,} labelled rows have no id, so they match no comment."
            )
        keys = id_digests(examples.ids.tolist())
        return cls(keys, examples.labels, lambda comments: id_digests([c.id for c in comments]))

    @classmethod
    def from_decisions(cls, batches: Iterable[tuple[list[Comment], Rows]]) -> Self:
        """A decision is for the version that it names."""
        keys, labels, times = [np.zeros(0, np.uint64)], [np.zeros(0, np.float32)], [np.zeros(0)]
        for decisions, rows in batches:
            keys.append(version_keys(decisions))
            labels.append(np.array([decision.label for decision in decisions], np.float32))
            times.append(rows.times)
        order = np.concatenate(times).argsort(kind="stable")
        return cls(np.concatenate(keys)[order], np.concatenate(labels)[order, None], version_keys)

    def __len__(self) -> int:
        return len(self._keys)

    def of(self, comments: Sequence[Comment]) -> NDArray[np.float32]:
        """A column for each of `LABELS`, with NaN where there is no label."""
        labels = np.full((len(comments), len(LABELS)), np.nan, np.float32)
        if len(self):
            places, found = look_up(self._keys_of(comments), self._keys)
            labels[found, : self._values.shape[1]] = self._values[places[found]]
        return labels
