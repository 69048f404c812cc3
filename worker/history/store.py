"""What the ledger needs of the place where it keeps things. Memory and Redis both provide it.

A call that returns a function has only been sent, and the function waits for its result. Calls
apply in the order sent. Each is safe to repeat.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from worker.history.entries import SubjectKind

NO_HISTORY = -1

Digests = NDArray[np.uint64]


class Counts(NamedTuple):
    comments: int
    flagged: int


class Tally(NamedTuple):
    """What a batch adds to the counts of its authors and threads."""

    subjects: Digests
    """The author and the thread of each row, or `NO_SUBJECT`."""
    ids: Digests
    times: NDArray[np.float64]
    strike_changes: NDArray[np.uint8]
    is_decision: NDArray[np.bool_]
    """A decision changes the strike of a comment that has been counted, and counts none."""

    def take(self, rows: list[int]) -> "Tally":
        return Tally._make(column[rows] for column in self)


class Change(NamedTuple):
    """Replaces a comment's stored state, provided that it is still `old`. Empty is none."""

    old: bytes
    new: bytes
    is_lasting: bool


class Written(NamedTuple):
    counts: NDArray[np.int64]
    """As in `Histories`."""
    has_strike: NDArray[np.bool_]
    conflicts: dict[int, bytes]
    """By id, each state that was not as its change expected."""


class Recent(NamedTuple):
    """Comments to count in a short window, each under a key such as its author."""

    keys: Digests
    ids: Digests
    times: NDArray[np.float64]
    seconds: int
    most: int
    """Counts stop here."""


class Store(Protocol):
    def look_up(self, rows: NDArray[np.void]) -> Callable[[], dict[int, bytes]]:
        """Give by row the states that there are, and note the owners of uneventful rows."""

    def trace(self, ids: Sequence[int]) -> dict[int, tuple[int, int]]:
        """By id, the author and the thread that earlier batches noted. This may be slow."""

    def write(self, tally: Tally, changes: Mapping[int, Change]) -> Callable[[], Written]:
        """Apply the tally and then, by id, the changes.

        Of two workers that race on one comment, the one whose strike lands last therefore either
        has the latest state or sees a conflict.
        """

    def count_recent(self, recent: Recent) -> Callable[[], NDArray[np.int64]]:
        """For each comment, how many under its key fall in the window that ends at its time.

        Time is cut into slices of one window. A slice lists its comments with the count that each
        was given, so a repeat gets the same. Once a slice holds `most`, any newcomer is given
        `most`, and the slice keeps only as many more, for the sake of the next slice.
        """

    def claim(
        self, keys: Digests, values: NDArray[np.void], seconds: int, *, replace: bool = False
    ) -> Callable[[], NDArray[np.void]]:
        """Store each value for a window of `seconds` unless its key has one. Give what stands."""

    def counts(self, kind: SubjectKind, subject: int, day: int) -> Counts:
        """A subject's counts in the window that ends on that day."""

    def forget(self, author: int, at: float, windows: Sequence[int], *, search: bool) -> list[int]:
        """Erase an author's counts, and give the ids of their comments.

        Without `search`, ids from before the history window may be missing.
        """
