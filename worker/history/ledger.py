"""The receipt ledger's contract, which the in-memory and the Redis ledger both keep.

A *subject* is an author or a thread. A *strike* is a flag that a comment's own text earned.

- A subject has a bucket for each UTC day, with its comments and its strikes. A comment's history
  is the sum of the buckets in the window that ends on the comment's own day, without itself.
- A subject has a receipt for each comment: the day that it counts in, the versions seen, its
  strike, and its history at first sight. Whatever time a later copy carries, the receipt answers.
- A new id adds a comment. A version not seen before can add a strike. A repeat changes nothing.
- A moderator's latest decision sets the strike, even if it comes before the comment, and the text
  has no say after that. A decision alone counts nothing.
- A delete neither counts nor has a history.
"""

from collections.abc import Callable
from typing import Literal, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from features.errors import FlaglineError
from worker.history.entries import Entries

NO_HISTORY = -1


class LedgerUnavailable(FlaglineError):  # noqa: N818 - a state, which passes
    """An outage. Some of the call may have been applied, and it is safe to repeat all of it."""


class Counts(NamedTuple):
    comments: int
    flagged: int


class Histories(NamedTuple):
    """What each comment of a batch saw: `counts[row, author or thread, comments or flagged]`.

    Both numbers are `NO_HISTORY` where the comment has no such subject, and for a delete.
    """

    counts: NDArray[np.int64]
    has_version_0: NDArray[np.bool_]
    """Whether a receipt has seen a version 0 of the comment, which makes its version 1 an edit."""

    @classmethod
    def empty(cls, size: int) -> Self:
        return cls(np.full((size, 2, 2), NO_HISTORY, np.int64), np.zeros(size, np.bool_))

    @property
    def authors(self) -> NDArray[np.int64]:
        return self.counts[:, 0]

    @property
    def threads(self) -> NDArray[np.int64]:
        return self.counts[:, 1]


class Ledger(Protocol):
    """Not thread-safe. Any call may raise LedgerUnavailable."""

    def begin(self, comments: Entries) -> Callable[[], Histories]:
        """Start recording comments, in order, and return the function that waits for the result.

        Several may be in flight: they apply in the order begun. Nothing is known to be stored
        until that function has returned.
        """

    def record(self, comments: Entries) -> Histories:
        return self.begin(comments)()

    def decide(self, decisions: Entries) -> None:
        """Apply moderators' decisions. Of two with the same time, the later arrival stands."""

    def counts(self, kind: Literal["author", "thread"], name: str, at: float) -> Counts:
        """A subject's counts in the window that ends at the time `at`."""
