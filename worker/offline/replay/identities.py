"""Telling comments apart by 8 bytes each."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from worker.history.entries import id_digests
from worker.messages.comments import Comment

Keys = NDArray[np.uint64]


def version_keys(comments: Sequence[Comment]) -> Keys:
    """A key for each version of each comment."""
    versions = np.array([comment.version for comment in comments], np.uint64)
    return id_digests([comment.id for comment in comments]) + versions


def look_up(keys: Keys, among: Keys) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """Each key's place in the sorted `among`, which is not empty, and whether it is there."""
    places = np.minimum(among.searchsorted(keys), len(among) - 1)
    return places, among[places] == keys


class Seen:
    """A set of keys, as sorted runs that merge whenever two are of a size."""

    def __init__(self) -> None:
        self._runs: list[Keys] = []

    def add(self, keys: Keys) -> NDArray[np.intp]:
        """The rows, in order, whose keys had not been seen."""
        new, rows = np.unique(keys, return_index=True)
        for run in self._runs:
            _, found = look_up(new, run)
            new, rows = new[~found], rows[~found]
        while self._runs and len(self._runs[-1]) <= 2 * len(new):
            new = np.concatenate([self._runs.pop(), new])
            new.sort()
        if len(new):
            self._runs.append(new)
        return np.sort(rows)
