"""The ledger in memory: for `score`, `replay` and training, and the reference for the Redis one.

Nothing expires. A comment takes about 30 bytes for its author, and as much for its thread.
"""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from features.compile import compiled, entry_point
from worker.history.entries import (
    LATE_VERSIONS,
    NO_SUBJECT,
    VERSION_0,
    Entries,
    days_of,
    subject_digests,
)
from worker.history.ledger import Counts, Histories, Ledger
from worker.history.table import Table, find, find_or_add, new_table, with_room

_COUNTS = (("comments", "u4"), ("flagged", "u4"))
_RECEIPT = (*_COUNTS, ("day", "u2"), ("versions", "u1"), ("strike", "?"), ("decided", "?"))
_DAY_STRIDE = np.uint64(0x9E3779B97F4A7C15)  # scatters a subject's days over the table
_NOTHING = Entries.of([], [])


class _State(NamedTuple):
    buckets: Table
    receipts: Table
    decision_times: Table
    window: int


class MemoryLedger(Ledger):
    def __init__(self, window_days: int) -> None:
        tables = new_table(*_COUNTS), new_table(*_RECEIPT), new_table(("time", "f8"))
        self._state = _State(*tables, window_days)
        self._decisions, self._places = _NOTHING, np.zeros(0, np.intp)

    def begin(self, comments: Entries) -> Callable[[], Histories]:
        histories = Histories.empty(len(comments.ids))
        decisions, self._decisions = self._decisions, _NOTHING
        if comments.subjects.any() or decisions.subjects.any():
            self._make_room(comments.subjects.size, decisions.subjects.size)
            days = days_of(comments.times)
            _apply(self._state, comments, days, decisions, self._places, histories)
        return lambda: histories

    def decide(self, decisions: Entries) -> None:
        self.interleave(decisions, np.zeros(len(decisions.ids), np.intp))
        self.record(_NOTHING)

    def interleave(self, decisions: Entries, places: NDArray[np.intp]) -> None:
        """Apply decisions amid the next batch, each after as many comments as its place says."""
        self._decisions, self._places = decisions, places

    def counts(self, kind: Literal["author", "thread"], name: str, at: float) -> Counts:
        subject = subject_digests(kind, [name])[0]
        return Counts(*_counts(self._state, subject, int(days_of(at))))

    def _make_room(self, comments: int, decisions: int) -> None:
        buckets, receipts, decision_times, window = self._state
        self._state = _State(
            with_room(buckets, comments),
            with_room(receipts, comments + decisions),
            with_room(decision_times, decisions),
            window,
        )


@entry_point
def _apply(
    state: _State,
    comments: Entries,
    days: NDArray[np.uint16],
    decisions: Entries,
    places: NDArray[np.intp],
    histories: Histories,
) -> None:
    decision = 0
    for row in range(len(days) + 1):
        while decision < len(decisions.ids) and places[decision] <= row:
            for kind in range(2):
                if decisions.subjects[decision, kind] != NO_SUBJECT:
                    _decide(state, decisions.subjects[decision, kind], decisions, decision)
            decision += 1
        for kind in range(2):
            if row < len(days) and comments.subjects[row, kind] != NO_SUBJECT:
                receipt = _record(state, comments.subjects[row, kind], days[row], comments, row)
                histories.counts[row, kind, 0] = receipt.comments
                histories.counts[row, kind, 1] = receipt.flagged
                histories.has_version_0[row] |= receipt.versions & VERSION_0 != 0


@entry_point
def _counts(state: _State, subject: np.uint64, day: int) -> tuple[int, int]:
    return _window_sums(state, subject, day)


@compiled
def _record(state: _State, subject: np.uint64, day: int, comments: Entries, row: int) -> Any:
    receipt = find_or_add(state.receipts, subject ^ comments.ids[row])
    if not receipt.versions:
        receipt.day = day
        receipt.comments, receipt.flagged = _window_sums(state, subject, day)
        bucket = find_or_add(state.buckets, _bucket_key(subject, day))
        bucket.comments += 1
        bucket.flagged += receipt.strike  # of a decision that came first
    version = comments.versions[row]
    is_news = version == LATE_VERSIONS or not receipt.versions & version
    receipt.versions |= version
    if is_news and comments.strikes[row] and not receipt.decided:
        _set_strike(state, subject, receipt, True)
    return receipt


@compiled
def _decide(state: _State, subject: np.uint64, decisions: Entries, row: int) -> None:
    key = subject ^ decisions.ids[row]
    latest = find_or_add(state.decision_times, key)
    if decisions.times[row] >= latest.time:
        latest.time = decisions.times[row]
        receipt = find_or_add(state.receipts, key)
        receipt.decided = True
        _set_strike(state, subject, receipt, decisions.strikes[row])


@compiled
def _set_strike(state: _State, subject: np.uint64, receipt: Any, strike: bool) -> None:
    if receipt.versions and strike != receipt.strike:
        find(state.buckets, _bucket_key(subject, receipt.day)).flagged += 1 if strike else -1
    receipt.strike = strike


@compiled
def _window_sums(state: _State, subject: np.uint64, last_day: int) -> tuple[int, int]:
    comments = flagged = 0
    for day in range(max(last_day - state.window + 1, 0), last_day + 1):
        bucket = find(state.buckets, _bucket_key(subject, day))
        comments += bucket.comments
        flagged += bucket.flagged
    return comments, flagged


@compiled
def _bucket_key(subject: np.uint64, day: int) -> np.uint64:
    return subject + np.uint64(day) * _DAY_STRIDE
