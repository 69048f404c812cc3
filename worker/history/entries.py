"""A batch as a ledger takes it: columns of numbers, with a digest in place of every id.

The digests and the days are part of the format stored in Redis.
"""

from collections.abc import Sequence
from functools import lru_cache, partial
from hashlib import blake2b
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from xxhash import xxh3_64_intdigest

from worker.inputs.events import Comment, Decision

NO_SUBJECT = 0
SECONDS_PER_DAY = 86_400
LAST_DAY = 65_534
"""In the year 2149. Later times share it."""
VERSION_0 = 1
"""The bit of version 0 in `Entries.versions`."""
LATE_VERSIONS = 128
"""The bit that versions from 7 up share. Any copy of one may add the comment's strike."""


def _subject_digest(of_kind: blake2b, name: str | None) -> bytes:
    # Users choose their own names, so nobody must be able to find one that collides with another.
    if name is None:
        return bytes(8)
    hashed = of_kind.copy()  # quicker than a new one
    hashed.update(name.encode("utf-8", "surrogatepass"))
    return hashed.digest()


_DIGESTS = {
    kind: lru_cache(2**14)(partial(_subject_digest, blake2b(digest_size=8, person=kind.encode())))
    for kind in ("author", "thread")
}


def subject_digests(kind: str, names: Sequence[str | None]) -> NDArray[np.uint64]:
    return np.frombuffer(b"".join(map(_DIGESTS[kind], names)), "<u8")


def id_digests(ids: Sequence[str]) -> NDArray[np.uint64]:
    return np.fromiter(map(xxh3_64_intdigest, map(str.encode, ids)), np.uint64, len(ids))


def days_of(times: ArrayLike) -> NDArray[np.uint16]:
    days: NDArray[np.float64] = np.divide(times, SECONDS_PER_DAY)
    return np.minimum(np.maximum(days, 0), LAST_DAY).astype(np.uint16)


class Entries(NamedTuple):
    subjects: NDArray[np.uint64]
    """The author and the thread of each row, or `NO_SUBJECT`."""
    ids: NDArray[np.uint64]
    times: NDArray[np.float64]
    """When the comment was written or, for a decision, when that was made. Epoch seconds."""
    versions: NDArray[np.uint8]
    """One bit for each version."""
    strikes: NDArray[np.bool_]

    @classmethod
    def of(cls, comments: Sequence[Comment], strikes: ArrayLike) -> Self:
        """`strikes` says which comments their own text got flagged."""
        return cls.from_columns(
            [comment.id for comment in comments],
            [None if comment.deleted else comment.author_id for comment in comments],
            [None if comment.deleted else comment.thread_id for comment in comments],
            [comment.created_at for comment in comments],
            [1 if comment.version is None else comment.version for comment in comments],
            strikes,
        )

    @classmethod
    def of_decisions(cls, decisions: Sequence[Decision], times: Sequence[float]) -> Self:
        """`times` are the records' timestamps, since `created_at` is the comment's own."""
        return cls.from_columns(
            [decision.id for decision in decisions],
            [decision.author_id for decision in decisions],
            [decision.thread_id for decision in decisions],
            times,
            [1] * len(decisions),
            [bool(decision.label) for decision in decisions],
        )

    @classmethod
    def from_columns(
        cls,
        ids: Sequence[str],
        authors: Sequence[str | None],
        threads: Sequence[str | None],
        times: Sequence[float],
        versions: Sequence[int],
        strikes: ArrayLike,
    ) -> Self:
        size = len(ids)
        subjects = np.empty((size, 2), np.uint64)
        subjects[:, 0] = subject_digests("author", authors)
        subjects[:, 1] = subject_digests("thread", threads)
        bits = 1 << np.minimum(np.fromiter(versions, np.int64, size), 7)
        return cls(
            subjects,
            id_digests(ids),
            np.fromiter(times, np.float64, size),
            bits.astype(np.uint8),
            np.array(strikes, np.bool_),
        )
