"""Labels from a file or the decisions topic: joined to replayed comments, or as examples."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from features.errors import FlaglineError
from models.examples import Examples
from models.labels import LABELS
from models.progress import Progress
from worker.config import Config
from worker.history.entries import id_digests
from worker.inputs import Comment, Decision, FileOptions, Parser, read_examples
from worker.offline.replay.bounds import Range
from worker.offline.replay.topics import TOMBSTONE, Rows, Topics, parse

Keys = NDArray[np.uint64]


def version_keys(comments: Sequence[Comment | Decision]) -> Keys:
    """A key for each version of each comment."""
    versions = np.array([comment.version or 1 for comment in comments], np.uint64)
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
    def from_decisions(cls, batches: Iterable[tuple[list[Decision], Rows]]) -> Self:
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


class Decisions(NamedTuple):
    examples: Examples
    notes: list[str]


def read_decisions(
    config: Config, since: str | None, until: str | None, progress: Progress
) -> Decisions:
    """The latest decision on each version of each comment, of those made in the range."""
    if not (topic := config.kafka.decisions_topic):
        raise FlaglineError("give labelled files, or a --config that sets kafka.decisions_topic.")
    now, skipped = time.time(), Counter[str]()
    bounds = Range.parse(since, until, now)
    latest: dict[tuple[str, int], tuple[float, Decision]] = {}
    with closing(Topics(config, ["decisions_topic"], now)) as topics:
        for decisions, rows in decisions_in(topics, config, bounds, skipped, progress):
            for decision, made in zip(decisions, rows.times.tolist(), strict=True):
                key = decision.id, decision.version or 1
                if key not in latest or made >= latest[key][0]:
                    latest[key] = made, decision
    notes = unreadable_decisions(skipped)
    if not latest:
        where = " in that range" if since or until else ""
        raise FlaglineError(" ".join([f"the topic {topic} holds no decisions{where}.", *notes]))
    return Decisions(_as_examples([decision for _, decision in latest.values()]), notes)


def decisions_in(
    topics: Topics, config: Config, bounds: Range, skipped: Counter[str], progress: Progress
) -> Iterator[tuple[list[Decision], Rows]]:
    parser = Parser(config)
    stretches = topics.stretches("decisions_topic", bounds)
    for rows in topics.read(stretches, bounds, lambda done: progress("Reading decisions", done)):
        yield parse(rows.take(rows.counted), parser.decisions, Decision, skipped)


def unreadable_decisions(skipped: Counter[str]) -> list[str]:
    causes = [f"{count:,} {reason}" for reason, count in skipped.items() if reason != TOMBSTONE]
    return [f"Skipped on the decisions topic: {', '.join(causes)}."] if causes else []


def _as_examples(decisions: list[Decision]) -> Examples:
    def column(field: str) -> np.ndarray:
        return np.array([getattr(decision, field) for decision in decisions], object)

    return replace(
        Examples.of([d.text or "" for d in decisions], [d.label for d in decisions]),
        ids=column("id"),
        communities=column("community"),
        authors=column("author_id"),
        threads=column("thread_id"),
        times=column("created_at").astype(np.float64),
    )
