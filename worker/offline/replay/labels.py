"""Labels held without their text, and joined to replayed comments by a key of 8 bytes."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from features.errors import FlaglineError
from worker.config.policy import ThresholdsConfig
from worker.history.entries import id_digests, text_digests
from worker.inputs import Comment, Decision, FileOptions, read_examples
from worker.offline.evaluate.outcomes import Labels
from worker.offline.evaluate.runs import labels_of

Keys = NDArray[np.uint64]


def text_keys(events: Sequence[Comment] | Sequence[Decision]) -> Keys:
    """A key for each text of each comment: an edit has a new one, and a like does not."""
    ids = id_digests([event.id for event in events])
    return ids ^ text_digests([event.text or "" for event in events], ids)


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


class LabelIndex:
    """Of several labels with one key, the last stands."""

    def __init__(self, keys: Keys, labels: Labels, *, by_id: bool) -> None:
        self._keys, from_end = np.unique(keys[::-1], return_index=True)
        self._rows = len(keys) - 1 - from_end
        self._labels, self._by_id = labels, by_id

    @classmethod
    def from_file(cls, path: Path, options: FileOptions | None, scores: Sequence[str]) -> Self:
        """A file's label is for every text of the comment with its id."""
        examples = read_examples([path], options, need_text=False, scores=scores)
        examples = examples.take(np.flatnonzero(~np.isnan(examples.labels).all(axis=1)))
        if not len(examples):
            raise FlaglineError(f"{path} has no labels. Fill in its label column with 1 or 0.")
        if missing := examples.ids.tolist().count(None):
            raise FlaglineError(
                f"{path}: {missing:,} labelled rows have no id, so they match no comment."
            )
        return cls(id_digests(examples.ids.tolist()), labels_of(examples), by_id=True)

    @classmethod
    def from_decisions(cls, by_text: Mapping[int, Decision], scores: Sequence[str]) -> Self:
        keys = np.fromiter(by_text, np.uint64, len(by_text))
        return cls(keys, decision_labels(list(by_text.values()), scores), by_id=False)

    def __len__(self) -> int:
        return len(self._keys)

    def of(self, comments: Sequence[Comment], texts: Keys) -> Labels:
        """`texts` are the comments' `text_keys`. The index must not be empty."""
        keys = id_digests([comment.id for comment in comments]) if self._by_id else texts
        places, found = look_up(keys, self._keys)
        labels = Labels.unknown(len(comments), self._labels.names)
        for column, known in zip(labels, self._labels, strict=True):
            if isinstance(column, np.ndarray):
                column[found] = np.asarray(known)[self._rows[places[found]]]
        return labels


def decision_labels(decisions: Sequence[Decision], scores: Sequence[str]) -> Labels:
    """`label` judges the verdict, and the `toxic` score too unless the decision has that key.

    A ground names its score only on a removal, so for a user's own score the approvals are the
    clean examples. A score that has no clean example is left out: it could only mislead.
    """
    names = tuple(dict.fromkeys(["toxic", *scores]))
    removed = np.array([decision.label for decision in decisions], np.float32)
    values = np.empty((len(decisions), len(names)), np.float32)
    for name, column in zip(names, values.T, strict=True):
        if name == "toxic":
            column[:] = [it.scores.get(name, it.label) for it in decisions]
            continue
        column[:] = [it.scores.get(name) for it in decisions]
        if name not in ThresholdsConfig.model_fields and (column >= 0.5).any():
            column[np.isnan(column) & (removed == 0)] = 0
        if not (column < 0.5).any():
            column[:] = np.nan
    return Labels(
        scores=values,
        abusive=removed,
        stands_for=np.array([1 / it.sample if it.sample else 0 for it in decisions], np.float32),
        # Only the desk gives `toxic` apart from `label`, and it holds only flags and the sample.
        queued=np.array(["toxic" in it.scores and not it.sample for it in decisions], np.bool_),
        names=names,
    )
