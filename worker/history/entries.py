"""A batch as the ledger takes it: rows of numbers, with a digest in place of every id and text.

The digests and the days are part of the format stored in Redis.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from xxhash import xxh3_64_intdigest

from worker.config import Config
from worker.history.sketches import sketch
from worker.inputs import Comment, Decision

SECONDS_PER_DAY = 86_400
LAST_DAY = 65_534
"""In the year 2149. Later times share it."""
NO_SUBJECT = NO_TEXT = 0
NO_VERSION = -1
TEXT, PARTIAL_TEXT, DELETE, TOMBSTONE, DECISION = range(5)

SubjectKind = Literal["author", "thread"]
SUBJECTS: tuple[SubjectKind, ...] = ("author", "thread")


class Entry(NamedTuple):
    """One row: something that happened to a comment."""

    id: int
    kind: int
    author: int
    thread: int
    text: int
    version: int
    time: float
    """When the comment was written or, for a decision, when that was made. Epoch seconds."""
    flagged: bool
    """By its own text or, for a decision, by the moderator."""
    strike: bool


_ROW = np.dtype(
    {"names": Entry._fields, "formats": ["u8", "u1", "u8", "u8", "u8", "i8", "f8", "?", "?"]},
    align=True,
)


class Position(NamedTuple):
    """Where a record stands on its topic. `time` is its timestamp, in epoch seconds."""

    time: float
    partition: int
    offset: int

    def is_before(self, other: "Position") -> bool:
        if self.partition != other.partition:
            return self.time < other.time
        # The times matter too, because a topic that is created again starts at offset 0.
        return self.offset < other.offset and self.time <= other.time


@dataclass(frozen=True)
class Windows:
    """What the rules count: each window in seconds, with the highest number compared with it."""

    author_rate: Mapping[int, int] = field(default_factory=dict)
    copies: Mapping[int, int] = field(default_factory=dict)

    @classmethod
    def of(cls, config: Config) -> Self:
        return cls(config.rate_limits("author_rate"), config.rate_limits("copies"))


NO_WINDOWS = Windows()


@dataclass(frozen=True)
class Entries:
    rows: NDArray[np.void]
    """With the fields of `Entry`."""
    position_of: Callable[[int], Position | None] | None = None
    """By row. Without positions, each row is taken to be newer than all before it."""
    windows: Windows = NO_WINDOWS
    sketches: NDArray[np.uint32] | None = None
    """Of the texts, if copies are counted."""

    def __len__(self) -> int:
        return len(self.rows)

    @classmethod
    def of(
        cls,
        comments: Sequence[Comment],
        strikes: ArrayLike,
        *,
        flagged: ArrayLike | None = None,
        position_of: Callable[[int], Position] | None = None,
        windows: Windows = NO_WINDOWS,
    ) -> Self:
        """`flagged` and `strikes` are what the texts alone earned."""
        texts = [comment.text for comment in comments]
        rows = _rows(comments, texts)
        rows["time"] = [comment.created_at for comment in comments]
        rows["strike"], rows["flagged"] = strikes, strikes if flagged is None else flagged
        for row in [n for n, comment in enumerate(comments) if comment.deleted or comment.partial]:
            delete = TOMBSTONE if comments[row].tombstone else DELETE
            rows["kind"][row] = delete if comments[row].deleted else PARTIAL_TEXT
        return cls(rows, position_of, windows, sketch(texts) if windows.copies else None)

    @classmethod
    def of_decisions(cls, decisions: Sequence[Decision], times: Sequence[float]) -> Self:
        """`times` are the records' timestamps, since `created_at` is the comment's own."""
        rows = _rows(decisions, [decision.text or "" for decision in decisions])
        rows["text"] *= np.array([bool(decision.text) for decision in decisions], np.bool_)
        rows["kind"], rows["time"] = DECISION, times
        rows["flagged"] = [decision.label for decision in decisions]
        # A person at risk has done no wrong, even if their comment is taken down.
        rows["strike"] = [it.label and it.ground != "self_harm" for it in decisions]
        return cls(rows)


def _rows(events: Sequence[Comment] | Sequence[Decision], texts: Sequence[str]) -> NDArray[np.void]:
    rows = np.zeros(len(events), _ROW)
    rows["id"] = ids = id_digests([event.id for event in events])
    rows["author"] = subject_digests("author", [event.author_id for event in events])
    rows["thread"] = subject_digests("thread", [event.thread_id for event in events])
    rows["text"] = text_digests(texts, ids)
    rows["version"] = [NO_VERSION if event.version is None else event.version for event in events]
    return rows


def is_uneventful(rows: NDArray[np.void]) -> NDArray[np.bool_]:
    """Which rows are an allowed first version, and so give their comment no state."""
    is_first = np.abs(rows["version"]) == 1  # or NO_VERSION
    uneventful: NDArray[np.bool_] = is_first & (rows["kind"] == TEXT) & ~rows["flagged"]
    return uneventful


class _Digests(dict[str | None, bytes]):
    """Users choose their names, so nobody must be able to find one that collides with another."""

    _KEPT = 2**16

    def __init__(self, kind: SubjectKind) -> None:
        self._empty = blake2b(digest_size=8, person=kind.encode())

    def __missing__(self, name: str | None) -> bytes:
        if len(self) >= self._KEPT:
            self.clear()
        hashed = self._empty.copy()  # quicker than a new one
        hashed.update((name or "").encode("utf-8", "surrogatepass"))
        digest = self[name] = bytes(8) if name is None else hashed.digest()
        return digest


_DIGESTS = {kind: _Digests(kind) for kind in SUBJECTS}


def subject_digests(kind: SubjectKind, names: Sequence[str | None]) -> NDArray[np.uint64]:
    return np.frombuffer(b"".join(map(_DIGESTS[kind].__getitem__, names)), "<u8")


def id_digests(ids: Sequence[str]) -> NDArray[np.uint64]:
    return np.fromiter(map(xxh3_64_intdigest, map(str.encode, ids)), np.uint64, len(ids))


def text_digests(texts: Sequence[str], ids: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """48 bits each. The id is the seed, so that nobody can prepare two texts with one digest."""
    digests = map(xxh3_64_intdigest, map(str.encode, texts), ids.tolist())
    return np.fromiter(digests, np.uint64, len(texts)) >> np.uint64(16)


def days_of(times: ArrayLike) -> NDArray[np.uint16]:
    days: NDArray[np.float64] = np.divide(times, SECONDS_PER_DAY)
    return np.minimum(np.maximum(days, 0), LAST_DAY).astype(np.uint16)
