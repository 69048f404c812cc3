"""Floods and raids: an author's comments, and a text's near copies, in windows of seconds.

Near copies are found by locality-sensitive hashing. A few parts of a text's sketch, its *bands*,
each name a key, and the first text to arrive at a key holds it. A text joins the oldest group among
the holders whose sketches are like its own, or else starts a group.
"""

import time
from collections.abc import Callable, Mapping
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from worker.history.entries import DELETE, NO_SUBJECT, Entries
from worker.history.sketches import MINHASHES, SKETCH_SIZE, are_alike
from worker.history.store import NO_HISTORY, Digests, Recent, Store

Columns = dict[int, NDArray[np.int64]]

_BAND_BOUNDS = (0, 3, 6, 9, 12, MINHASHES, SKETCH_SIZE)
"""The last band is the set of words, whose key no text that merely shares some words can hold."""
_HOLDER = np.dtype(
    [("arrival", "<u8"), ("group", "<u8"), ("words", "<u4", SKETCH_SIZE - MINHASHES)]
)
_MIXERS = np.array([pow(0x9E3779B97F4A7C15, n + 1, 2**64) for n in range(SKETCH_SIZE)], np.uint64)


def group_copies(store: Store, entries: Entries) -> Callable[[], Digests]:
    """The function gives each row's group, or 0 for a text that cannot be part of a raid."""
    groups = np.zeros(len(entries), np.uint64)
    if entries.sketches is None:
        return lambda: groups
    rows = np.flatnonzero(entries.sketches.any(axis=1) & (entries.rows["kind"] < DELETE))
    sketches, seconds = entries.sketches[rows], max(entries.windows.copies)
    own = np.empty(len(rows), _HOLDER)
    own["arrival"] = time.time_ns() + np.arange(len(rows))
    own["group"] = entries.rows["text"][rows]
    own["words"] = sketches[:, MINHASHES:]
    mixed = sketches * _MIXERS
    keys = np.column_stack([mixed[:, a:b].sum(axis=1) for a, b in pairwise(_BAND_BOUNDS)])
    claimed = store.claim(keys.ravel(), own.repeat(keys.shape[1]), seconds)

    def join() -> Digests:
        holders = claimed().reshape(keys.shape)
        is_alike = are_alike(own["words"][:, None], holders["words"])
        is_own = holders["arrival"] == own["arrival"][:, None]
        copies = np.flatnonzero((is_alike & ~is_own).any(axis=1))
        joined: dict[int, tuple[int, int]] = {}  # for holders in this batch, by arrival
        for copy in copies.tolist():
            alike = holders[copy, is_alike[copy]][["arrival", "group"]].tolist()
            oldest = min(joined.get(arrival, (arrival, group)) for arrival, group in alike)
            joined[int(own["arrival"][copy])] = oldest
            own["arrival"][copy], own["group"][copy] = oldest
            holders[copy, is_own[copy]] = own[copy]
        # The copies' own keys now lead to their group, and a raid keeps its keys from expiring.
        renewed = is_alike[copies]
        _, firsts = np.unique(keys[copies][renewed], return_index=True)
        renewals = keys[copies][renewed][firsts], holders[copies][renewed][firsts]
        store.claim(*renewals, seconds, replace=True)
        groups[rows] = own["group"]
        return groups

    return join


def count(store: Store, entries: Entries, groups: Digests) -> Callable[[], tuple[Columns, Columns]]:
    """The function gives `author_rate` and `copies`."""
    rows, windows = entries.rows, entries.windows
    is_text = rows["kind"] < DELETE

    def count_by(keys: Digests, limits: Mapping[int, int], otherwise: int) -> Callable[[], Columns]:
        if not limits:
            return dict
        chosen = np.flatnonzero(is_text & (keys != NO_SUBJECT))
        comments = keys[chosen], rows["id"][chosen], rows["time"][chosen]
        waits = {
            seconds: store.count_recent(Recent(*comments, seconds, most=limit + 1))
            for seconds, limit in limits.items()
        }

        def columns() -> Columns:
            columns = {seconds: np.where(is_text, otherwise, NO_HISTORY) for seconds in waits}
            for seconds, wait in waits.items():
                columns[seconds][chosen] = wait()
            return columns

        return columns

    rates = count_by(rows["author"], windows.author_rate, otherwise=NO_HISTORY)
    copies = count_by(groups * _MIXERS[0], windows.copies, otherwise=1)
    return lambda: (rates(), copies())
