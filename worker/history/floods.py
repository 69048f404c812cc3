"""Floods and raids: an author's comments, and a text's near copies, in windows of seconds.

Near copies are found by locality-sensitive hashing. A few parts of a text's sketch, its *bands*,
each name a key, and the first text to arrive at a key holds it. A text joins the oldest group among
the holders whose sketches are like its own, or else starts a group.
"""

import time
from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import NDArray

from worker.history.entries import DELETE, NO_SUBJECT, Entries
from worker.history.sketches import MINHASHES, SKETCH_SIZE, are_alike
from worker.history.store import NO_HISTORY, Digests, Recent, Store

Columns = dict[int, NDArray[np.int64]]

_BAND_STARTS = (0, 3, 6, 9, 12, MINHASHES)
"""The last band is the set of words, whose key no text that merely shares some words can hold."""
_GROUP = [("arrival", "<u8"), ("key", "<u8"), ("id", "<u8"), ("time", "<f8")]
"""Of its first comment: when a worker met it, the digests of its text and id, and its time."""
_HOLDER = np.dtype([("group", _GROUP), ("words", "<u4", SKETCH_SIZE - MINHASHES)])
_MIXERS = np.array([pow(0x9E3779B97F4A7C15, n + 1, 2**64) for n in range(SKETCH_SIZE)], np.uint64)


def group_copies(store: Store, entries: Entries) -> Callable[[], NDArray[np.void]]:
    """The function gives each row's group. Its key is 0 if the text cannot be part of a raid."""
    groups = np.zeros(len(entries), _HOLDER["group"])
    if entries.sketches is None:
        return lambda: groups
    rows = np.flatnonzero(entries.sketches.any(axis=1) & (entries.rows["kind"] < DELETE))
    sketches, seconds = entries.sketches[rows], max(entries.windows.copies)
    own = np.empty(len(rows), _HOLDER)
    own["group"]["arrival"] = arrivals = time.time_ns() + np.arange(len(rows), dtype=np.uint64)
    own["group"][["key", "id", "time"]] = entries.rows[["text", "id", "time"]][rows]
    own["words"] = sketches[:, MINHASHES:]
    keys = np.add.reduceat(sketches * _MIXERS, _BAND_STARTS, axis=1)
    claimed = store.claim(keys.ravel(), own.repeat(len(_BAND_STARTS)), seconds)

    def join() -> NDArray[np.void]:
        holders = claimed().reshape(keys.shape)
        is_alike = are_alike(own["words"][:, None], holders["words"])
        is_own = holders["group"]["arrival"] == arrivals[:, None]
        copies = np.flatnonzero((is_alike & ~is_own).any(axis=1))
        joined: dict[int, tuple[int, int, int, float]] = {}  # for holders in this batch, by arrival
        for copy in copies.tolist():
            alike = holders["group"][copy, is_alike[copy]].tolist()
            oldest = min(joined.get(arrival, (arrival, *rest)) for arrival, *rest in alike)
            own["group"][copy] = joined[int(arrivals[copy])] = oldest
            holders[copy, is_own[copy]] = own[copy]
        # The copies' own keys now lead to their group, and a raid keeps its keys from expiring.
        renewed = is_alike[copies]
        _, firsts = np.unique(keys[copies][renewed], return_index=True)
        renewals = keys[copies][renewed][firsts], holders[copies][renewed][firsts]
        store.claim(*renewals, seconds, replace=True)
        groups[rows] = own["group"]
        return groups

    return join


def count_rates(store: Store, entries: Entries) -> Callable[[], Columns]:
    if not entries.windows.author_rate:
        return dict
    rows = entries.rows
    chosen = np.flatnonzero((rows["kind"] < DELETE) & (rows["author"] != NO_SUBJECT))
    comments = rows["author"][chosen], rows["id"][chosen], rows["time"][chosen]
    return _count(
        store, comments, entries.windows.author_rate, chosen, np.full(len(rows), NO_HISTORY)
    )


def count_copies(store: Store, entries: Entries, groups: NDArray[np.void]) -> Callable[[], Columns]:
    """Most groups stay at one comment, so a group's first is counted only with its copies."""
    if not entries.windows.copies:
        return dict
    rows = entries.rows
    chosen = np.flatnonzero((groups["key"] != 0) & (groups["key"] != rows["text"]))
    firsts = groups[chosen[np.unique(groups["key"][chosen], return_index=True)[1]]]
    comments = (
        np.concatenate([firsts["key"], groups["key"][chosen]]) * _MIXERS[0],
        np.concatenate([firsts["id"], rows["id"][chosen]]),
        np.concatenate([firsts["time"], rows["time"][chosen]]),
    )
    otherwise = np.where(rows["kind"] < DELETE, 1, NO_HISTORY)
    return _count(store, comments, entries.windows.copies, chosen, otherwise)


def _count(
    store: Store,
    comments: tuple[Digests, Digests, NDArray[np.float64]],
    limits: Mapping[int, int],
    rows: NDArray[np.intp],
    otherwise: NDArray[np.int64],
) -> Callable[[], Columns]:
    """The last of the comments stand for these rows."""
    waits = {
        seconds: store.count_recent(Recent(*comments, seconds, most=limit + 1))
        for seconds, limit in limits.items()
    }

    def columns() -> Columns:
        columns = {seconds: otherwise.copy() for seconds in waits}
        for seconds, wait in waits.items():
            counts = wait()
            columns[seconds][rows] = counts[len(counts) - len(rows) :]
        return columns

    return columns
