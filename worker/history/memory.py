"""The ledger in memory, for `score`, `replay`, `evaluate` and training.

Only the short windows are ever dropped. A comment takes about 30 bytes, and 30 more for each of its
author and its thread.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import fields
from itertools import compress, count
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from features.compile import compiled, entry_point
from worker.history.entries import NO_SUBJECT, Entries, SubjectKind, days_of, is_uneventful
from worker.history.ledger import Histories, Ledger
from worker.history.life import KEEP_STRIKE, SET_STRIKE, State
from worker.history.store import NO_HISTORY, Change, Counts, Digests, Recent, Tally, Written
from worker.history.table import ABSENT, HashTable, find, find_or_add, new_table, row_of, with_room

_COUNTS = (("comments", "u4"), ("flagged", "u4"))
_RECEIPT = (*_COUNTS, ("day", "u2"), ("life", "u2"), ("counted", "?"), ("strike", "?"))
_DAY_STRIDE = np.uint64(0x9E3779B97F4A7C15)  # scatters a subject's days over the table
_Value = TypeVar("_Value")


class MemoryLedger(Ledger):
    def __init__(self, window_days: int) -> None:
        super().__init__(MemoryStore(window_days))
        self._interleaved: tuple[Entries, NDArray[np.intp]] | None = None

    def interleave(self, decisions: Entries, places: NDArray[np.intp]) -> None:
        """Apply decisions amid the next batch, each after as many comments as its place says."""
        self._interleaved = (decisions, places) if len(decisions) else None

    def begin(self, entries: Entries) -> Callable[[], Histories]:
        if self._interleaved is None:
            return super().begin(entries)
        (decisions, places), self._interleaved = self._interleaved, None
        origins = np.insert(np.arange(len(entries)), places, -1)
        position_of, sketches = entries.position_of, entries.sketches
        merged = Entries(
            np.insert(entries.rows, places, decisions.rows),
            position_of
            and (lambda row: position_of(int(origins[row])) if origins[row] >= 0 else None),
            entries.windows,
            None if sketches is None else np.insert(sketches, places, 0, axis=0),
        )
        histories, kept = super().begin(merged)(), origins >= 0
        for field in fields(histories):
            match getattr(histories, field.name):
                case np.ndarray() as column:
                    setattr(histories, field.name, column[kept])
                case dict(columns):
                    setattr(histories, field.name, {key: it[kept] for key, it in columns.items()})
        histories.entries = entries
        return lambda: histories


class _Subjects(NamedTuple):
    buckets: HashTable
    receipts: HashTable
    erasures: HashTable
    """For a forgotten author, when that was. Each erasure starts a new `life`."""
    window: int


class _Lately(Generic[_Value]):
    """A dictionary that forgets the keys which have gone unused for longest."""

    _GENERATION = 2**19

    def __init__(self) -> None:
        self.new: dict[Hashable, _Value] = {}
        self.old: dict[Hashable, _Value] = {}

    def age(self) -> None:
        if len(self.new) > self._GENERATION:
            self.new, self.old = {}, self.new

    def setdefault(self, key: Hashable, default: _Value) -> _Value:
        return self.new.setdefault(key, self.old.get(key, default))


class MemoryStore:
    """See `Store` for what each method promises."""

    def __init__(self, window_days: int) -> None:
        erasures = new_table(("time", "f8"), ("life", "u2"))
        self._subjects = _Subjects(new_table(*_COUNTS), new_table(*_RECEIPT), erasures, window_days)
        self._states: dict[int, bytes] = {}
        self._owners = new_table(("author", "u8"), ("thread", "u8"))
        self._unnoted: NDArray[np.void] | None = None
        self._slices: _Lately[dict[int, tuple[float, int]]] = _Lately()
        self._claims: _Lately[bytes] = _Lately()

    def look_up(self, rows: NDArray[np.void]) -> Callable[[], dict[int, bytes]]:
        if self._unnoted is not None:
            self._owners = with_room(self._owners, len(self._unnoted))
            _note_owners(self._owners, self._unnoted)
        self._unnoted, ids = rows.compress(is_uneventful(rows)), rows["id"].tolist()
        known = compress(count(), map(self._states.__contains__, ids))
        found = {row: self._states[ids[row]] for row in known}
        return lambda: found

    def trace(self, ids: Sequence[int]) -> dict[int, tuple[int, int]]:
        rows = self._owners.rows[[row_of(self._owners, np.uint64(id)) for id in ids]].tolist()
        return {id: (author, thread) for id, author, thread in rows if id}

    def write(self, tally: Tally, changes: Mapping[int, Change]) -> Callable[[], Written]:
        size = len(tally.ids)
        written = Written(np.full((size, 2, 2), NO_HISTORY), np.zeros(size, np.bool_), {})
        if tally.subjects.any():
            self._subjects = self._subjects._replace(
                buckets=with_room(self._subjects.buckets, 2 * size),
                receipts=with_room(self._subjects.receipts, 2 * size),
            )
            _count(self._subjects, tally, days_of(tally.times), written.counts, written.has_strike)
        for id, change in changes.items():
            if (stored := self._states.get(id, b"")) != change.old:
                written.conflicts[id] = stored
            elif change.new:
                self._states[id] = change.new
        return lambda: written

    def count_recent(self, recent: Recent) -> Callable[[], NDArray[np.int64]]:
        slices, seconds, most, counts = self._slices, recent.seconds, recent.most, []
        slices.age()
        for key, id, time in zip(*(it.tolist() for it in recent[:3]), strict=True):
            number = int(time // seconds)
            current = slices.setdefault((key, seconds, number), {})
            before = (key, seconds, number - 1)
            previous = slices.new.get(before) or slices.old.get(before, {})
            if known := current.get(id) or previous.get(id):
                counts.append(known[1])
                continue
            answer = most
            if len(current) < most:
                earlier = (*current.values(), *previous.values())
                answer = min(most, 1 + sum([time - seconds < at <= time for at, _ in earlier]))
            if len(current) >= 2 * most and current[spare := list(current)[most]][0] <= time:
                del current[spare]
            if len(current) < 2 * most:
                current[id] = time, answer
            counts.append(answer)
        return lambda: np.array(counts, np.int64)

    def claim(
        self, keys: Digests, values: NDArray[np.void], seconds: int, *, replace: bool = False
    ) -> Callable[[], NDArray[np.void]]:
        names, packed = keys.tolist(), values.view(f"V{values.itemsize}").tolist()
        self._claims.age()
        if replace:
            self._claims.new.update(zip(names, packed, strict=True))
        standing = bytearray().join(map(self._claims.setdefault, names, packed))
        return lambda: np.frombuffer(standing, values.dtype)

    def counts(self, kind: SubjectKind, subject: int, day: int) -> Counts:
        return Counts(*_counts(self._subjects, np.uint64(subject), day))

    def forget(self, author: int, at: float, windows: Sequence[int], *, search: bool) -> list[int]:
        self._subjects = self._subjects._replace(erasures=with_room(self._subjects.erasures, 1))
        _erase(self._subjects, np.uint64(author), int(at))
        for generation in (self._slices.new, self._slices.old):
            for key in [key for key in generation if key[0] == author]:  # type: ignore[index]
                del generation[key]
        mark = author.to_bytes(8).lstrip(b"\0")  # as MessagePack writes it; spares most decoding
        candidates = (id for id, state in self._states.items() if mark in state)
        return [id for id in candidates if State.decode(self._states[id]).author == author]


@entry_point
def _note_owners(owners: HashTable, entries: NDArray[Any]) -> None:
    for row in range(len(entries)):
        owner = find_or_add(owners, entries[row].id)
        owner.author, owner.thread = entries[row].author, entries[row].thread


@entry_point
def _count(
    subjects: _Subjects,
    tally: Tally,
    days: NDArray[np.uint16],
    counts: NDArray[np.int64],
    has_strike: NDArray[np.bool_],
) -> None:
    for row in range(len(days)):
        for kind in range(2):
            if tally.subjects[row, kind] != NO_SUBJECT:
                receipt = _receipt(subjects, tally.subjects[row, kind], days[row], tally, row)
                counts[row, kind, 0], counts[row, kind, 1] = receipt.comments, receipt.flagged
                has_strike[row] |= receipt.strike


@compiled
def _receipt(subjects: _Subjects, subject: np.uint64, day: int, tally: Tally, row: int) -> Any:
    erasure, nothing = find(subjects.erasures, subject), subjects.receipts.rows[ABSENT]
    receipt = find_or_add(subjects.receipts, subject ^ tally.ids[row])
    if not receipt.counted:
        if tally.is_decision[row] or tally.times[row] < erasure.time:
            return nothing
        receipt.counted, receipt.day, receipt.life = True, day, erasure.life
        receipt.comments, receipt.flagged = _window_sums(subjects, subject, erasure.life, day)
        find_or_add(subjects.buckets, _bucket_key(subject, erasure.life, day)).comments += 1
    if receipt.life != erasure.life:
        return nothing
    change = tally.strike_changes[row]
    if change != KEEP_STRIKE and receipt.strike != (change == SET_STRIKE):
        receipt.strike = change == SET_STRIKE
        bucket = find(subjects.buckets, _bucket_key(subject, receipt.life, receipt.day))
        bucket.flagged += 1 if receipt.strike else -1
    return receipt


@entry_point
def _counts(subjects: _Subjects, subject: np.uint64, day: int) -> tuple[int, int]:
    return _window_sums(subjects, subject, find(subjects.erasures, subject).life, day)


@entry_point
def _erase(subjects: _Subjects, author: np.uint64, time: int) -> None:
    erasure = find_or_add(subjects.erasures, author)
    if time > erasure.time:
        erasure.time = time
        erasure.life += 1


@compiled
def _window_sums(
    subjects: _Subjects, subject: np.uint64, life: int, last_day: int
) -> tuple[int, int]:
    comments = flagged = 0
    for day in range(max(last_day - subjects.window + 1, 0), last_day + 1):
        bucket = find(subjects.buckets, _bucket_key(subject, life, day))
        comments += bucket.comments
        flagged += bucket.flagged
    return comments, flagged


@compiled
def _bucket_key(subject: np.uint64, life: int, day: int) -> np.uint64:
    return subject + np.uint64(life * 2**16 + day) * _DAY_STRIDE
