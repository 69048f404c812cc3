"""The ledger: Flagline's memory of comments, and of their authors and threads.

A *subject* is an author or a thread. A *strike* is a flag that a comment's own text earned.

- A comment that is flagged, edited, deleted or decided has a *state*, filed by its id, which gives
  its version and its strike (`life`). Of any other, only the author and the thread are noted.
- A subject has a bucket for each UTC day, with its comments and its strikes. A comment's history
  is the sum of the buckets in the window that ends on the comment's own day, without itself.
- A subject has a *receipt* for each comment: the day that it counts in, its strike, and its history
  at first sight. So a comment counts once, and every later copy gets the same history.
- Short windows for floods and raids are counted only if a rule asks for them (`floods`).

A batch takes two round trips to the store. They are interleaved with those of the next batches, so
that Redis works while the caller scores.
"""

from collections import deque
from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import compress, count
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from features.errors import FlaglineError
from worker.history import floods
from worker.history.entries import (
    DECISION,
    DELETE,
    NO_SUBJECT,
    NO_WINDOWS,
    Entries,
    Entry,
    SubjectKind,
    Windows,
    days_of,
    is_uneventful,
    subject_digests,
)
from worker.history.life import Seen, State
from worker.history.store import NO_HISTORY, Change, Counts, Store, Tally

__all__ = ["NO_HISTORY", "Counts", "Histories", "Ledger", "LedgerUnavailable", "Publication"]

Mask = NDArray[np.bool_]


class LedgerUnavailable(FlaglineError):  # noqa: N818 - a state, which passes
    """An outage. Some of the call may have been applied, and it is safe to repeat all of it."""


@dataclass
class Histories:
    """What the ledger knows about each row of a batch."""

    entries: Entries
    counts: NDArray[np.int64]
    """`[row, author or thread, comments or flagged]`, or `NO_HISTORY` without that subject."""
    versions: NDArray[np.int64]
    """To publish."""
    approved: Mask
    """A moderator approved this very text."""
    supersedes: Mask
    """The platform may hold a verdict that this one must replace."""
    outdated: Mask
    """A later record has been judged already."""
    no_allow: Mask
    """An `allow` must not be published, as when a moderator has ruled on the flag."""
    copy_groups: NDArray[np.uint64]
    """Equal for near copies of one text, and 0 where copies were not counted."""
    author_rate: dict[int, NDArray[np.int64]] = field(default_factory=dict)
    """For each window in seconds. The comment itself is included, here and in `copies`."""
    copies: dict[int, NDArray[np.int64]] = field(default_factory=dict)

    @classmethod
    def of_new_comments(cls, entries: Entries) -> Self:
        size = len(entries)
        return cls(
            entries,
            counts=np.full((size, 2, 2), NO_HISTORY, np.int64),
            versions=np.ones(size, np.int64),
            approved=np.zeros(size, np.bool_),
            supersedes=np.zeros(size, np.bool_),
            outdated=np.zeros(size, np.bool_),
            no_allow=np.zeros(size, np.bool_),
            copy_groups=np.zeros(size, np.uint64),
        )

    @property
    def authors(self) -> NDArray[np.int64]:
        return self.counts[:, 0]

    @property
    def threads(self) -> NDArray[np.int64]:
        return self.counts[:, 1]

    def seen_by(self, row: int) -> Seen:
        return Seen(
            self.counts[row].tolist(),
            {seconds: int(counts[row]) for seconds, counts in self.author_rate.items()},
            {seconds: int(counts[row]) for seconds, counts in self.copies.items()},
            int(self.copy_groups[row]),
        )

    def restore(self, row: int, seen: Seen) -> None:
        self.counts[row], self.copy_groups[row] = seen.counts, seen.copy_group
        for columns, kept in (self.author_rate, seen.author_rate), (self.copies, seen.copies):
            for seconds in columns.keys() & kept.keys():
                columns[seconds][row] = kept[seconds]


class Publication(NamedTuple):
    required: Mask
    """Must be published, even if only flags are."""
    withheld: Mask
    """Must not be published, even if all verdicts are."""


@dataclass
class _Batch:
    steps: Generator[Histories | None, None, None]
    result: Histories | BaseException | None = None


class Ledger:
    """Not thread-safe. Any call may raise `LedgerUnavailable`."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._in_flight: deque[_Batch] = deque()
        self._latest: Entries | None = None
        self._lifted: set[int] = set()
        """Ids that history flagged after later batches had already looked them up."""

    def begin(self, entries: Entries) -> Callable[[], Histories]:
        """Start recording a batch, and return the function that waits for the result.

        Several may be in flight: they apply in the order begun. Nothing is known to be stored
        until that function has returned.
        """
        if self._latest is None:
            self._lifted.clear()
        self._latest, batch = entries, _Batch(self._steps(entries))
        self._in_flight.append(batch)
        self._advance()
        return partial(self._wait, batch)

    def record(self, entries: Entries) -> Histories:
        return self.begin(entries)()

    def decide(self, decisions: Entries) -> None:
        """Apply moderators' decisions. Of two with the same time, the later arrival stands."""
        self.record(decisions)

    def settle(self, histories: Histories, *, flagged: Mask, lifted: Mask) -> Publication:
        """Say what to publish, given the final actions. Call it for each batch in order.

        `lifted` are the rows that history made stricter than their text alone.
        """
        ids = histories.entries.rows["id"]
        self._lifted.update(ids[lifted].tolist())
        if self._lifted:
            # These rows were applied before the flag was known, and perhaps left no state.
            rows = [row for row, id in enumerate(ids.tolist()) if id in self._lifted]
            lives = _Lives(self._store, histories, lifted)
            self._drain()
            conflicts = dict.fromkeys(ids[rows].tolist(), b"")  # a guess, for the store to correct
            while conflicts:
                changes = lives.follow([row for row in rows if ids[row] in conflicts], conflicts)
                conflicts = self._store.write(_NO_TALLY, changes)().conflicts
        if histories.entries is self._latest:
            self._latest = None
        withheld = histories.outdated | (histories.no_allow & ~flagged)
        return Publication((flagged | histories.supersedes) & ~withheld, withheld)

    def counts(self, kind: SubjectKind, name: str, at: float) -> Counts:
        """A subject's counts in the window that ends at the time `at`."""
        self._drain()
        return self._store.counts(kind, int(subject_digests(kind, [name])[0]), int(days_of(at)))

    def forget(
        self, author: str, at: float, windows: Windows = NO_WINDOWS, *, search: bool = False
    ) -> None:
        """Erase an author. Their comments that were seen, or written before `at`, never count.

        `search` reads the state of every comment, to find theirs from before the window too.
        """
        self._drain()
        digest = int(subject_digests("author", [author])[0])
        ids = self._store.forget(digest, at, list(windows.author_rate), search=search)
        stored = dict.fromkeys(ids, b"")  # a guess, for the store to correct
        while stored:
            states = {id: State.decode(state) for id, state in stored.items()}
            for state in states.values():
                state.forget(digest)
            stored = self._store.write(_NO_TALLY, _changes(stored, states))().conflicts

    def _advance(self) -> None:
        """Take each batch one step on, oldest first, so that it sees all that came before it."""
        try:
            for batch in list(self._in_flight):
                batch.result = next(batch.steps)
                if batch.result is not None:
                    self._in_flight.popleft()
        except BaseException as error:
            self._abandon(error)
            raise

    def _abandon(self, error: BaseException) -> None:
        while self._in_flight:
            self._in_flight.pop().result = error

    def _drain(self) -> None:
        while self._in_flight:
            self._advance()

    def _wait(self, batch: _Batch) -> Histories:
        while batch.result is None:
            self._advance()
        if isinstance(batch.result, BaseException):
            raise batch.result
        return batch.result

    def _steps(self, entries: Entries) -> Generator[Histories | None, None, None]:
        """Yields `None` while the store is at work, and then the result."""
        store, histories = self._store, Histories.of_new_comments(entries)
        # 1. Look up the comments' states.
        looked_up = store.look_up(entries.rows)
        grouped = floods.group_copies(store, entries)
        yield None

        # 2. Apply the entries to the states, count them, and store the states that changed.
        ids, found, lives = entries.rows["id"], looked_up(), _Lives(store, histories)
        rows = _rows_to_follow(entries, list(found))
        stored = dict(zip(ids[list(found)].tolist(), found.values(), strict=True))
        written = store.write(lives.tally, lives.follow(rows, stored))
        groups = grouped()
        rates, copies = (
            floods.count_rates(store, entries),
            floods.count_copies(store, entries, groups),
        )
        yield None

        # 3. Where another worker changed a state meanwhile, apply that comment's entries again.
        histories.counts, has_strike, conflicts = written()
        while conflicts:
            rows = [row for row in rows if ids[row] in conflicts]
            changes = lives.follow(rows, conflicts)
            conflicts = store.write(lives.tally.take(rows), changes)().conflicts
        histories.author_rate, histories.copies = rates(), copies()
        histories.copy_groups = groups["key"].copy()
        lives.finish(has_strike)
        yield histories


def _rows_to_follow(entries: Entries, with_state: list[int]) -> list[int]:
    """All but those of comments that are only an allowed first version, as most are."""
    rows = entries.rows
    is_eventful = ~is_uneventful(rows)
    is_eventful[with_state] = True
    ids = set(rows["id"][is_eventful].tolist())
    return list(compress(count(), map(ids.__contains__, rows["id"].tolist()))) if ids else []


class _Lives:
    """Applies rows of a batch to their comments' states, and fills in what follows from that."""

    def __init__(self, store: Store, histories: Histories, lifted: Mask | None = None) -> None:
        self._store, self._histories, self._entries = store, histories, histories.entries
        self._lifted = lifted
        self.tally = _tally(self._entries)
        self._has_subject = self.tally.subjects != NO_SUBJECT
        self._seen: dict[int, Seen] = {}
        self._decided: list[int] = []

    def follow(self, rows: list[int], stored: Mapping[int, bytes]) -> dict[int, Change]:
        if not rows:
            return {}
        chosen, position_of = self._entries.rows[rows], self._entries.position_of
        if self._lifted is not None:
            chosen["flagged"] |= self._lifted[rows]
        before = {id: stored.get(id, b"") for id in chosen["id"].tolist()}
        states = {id: State.decode(state) for id, state in before.items()}
        decided = chosen["id"][chosen["kind"] == DECISION].tolist()
        allowed = self._store.trace([id for id in decided if not before[id]])
        outcomes, strike_changes = [], []
        for row, entry in zip(rows, map(Entry._make, chosen.tolist()), strict=True):
            state = states[entry.id]
            if entry.kind == DECISION and state.is_blank and entry.id in allowed:
                state = states[entry.id] = State.of_allowed_comment(*allowed[entry.id])
            outcomes.append(state.apply(entry, position_of(row) if position_of else None))
            strike_changes.append(state.strike_change)
            if entry.kind == DECISION:
                self._count_for(row, state.author or entry.author, state.thread or entry.thread)
            elif entry.kind < DELETE:
                if state.is_blank:
                    allowed[entry.id] = entry.author, entry.thread
                elif not (entry.author and entry.thread):
                    self._count_for(row, entry.author or state.author, entry.thread or state.thread)
                self._keep_what_was_seen(row, entry, state)
            if state.ruling:
                self._decided.append(row)
        self.tally.strike_changes[rows] = strike_changes
        it = self._histories
        columns = it.versions, it.approved, it.supersedes, it.outdated, it.no_allow
        for column, values in zip(columns, zip(*outcomes, strict=True), strict=True):
            column[rows] = values
        return _changes(before, states)

    def finish(self, has_strike: Mask) -> None:
        histories = self._histories
        for row, seen in self._seen.items():
            histories.restore(row, seen)
        histories.counts[~self._has_subject] = NO_HISTORY
        # A receipt can tell of a flag that has no state, as in a history that 0.2.0 began.
        has_strike[self._decided] = False
        histories.supersedes |= has_strike

    def _count_for(self, row: int, author: int, thread: int) -> None:
        self.tally.subjects[row] = author, thread

    def _keep_what_was_seen(self, row: int, entry: Entry, state: State) -> None:
        if entry.text != state.text:
            return
        if self._lifted is not None and self._lifted[row]:
            state.seen = self._histories.seen_by(row)
        elif state.seen:
            self._seen[row] = state.seen


def _tally(entries: Entries) -> Tally:
    rows = entries.rows
    is_decision = rows["kind"] == DECISION
    counts = (rows["kind"] < DELETE) | is_decision
    subjects = np.empty((len(rows), 2), np.uint64)
    subjects[:, 0], subjects[:, 1] = rows["author"] * counts, rows["thread"] * counts
    changes = np.zeros(len(rows), np.uint8)
    return Tally(subjects, rows["id"].copy(), rows["time"].copy(), changes, is_decision)


def _changes(before: Mapping[int, bytes], states: Mapping[int, State]) -> dict[int, Change]:
    return {id: Change(before[id], it.encode(), it.is_lasting) for id, it in states.items()}


_NO_TALLY = _tally(Entries.of([], []))
