"""Entries to the bytes that the scripts read, and their replies back to histories."""

from base64 import urlsafe_b64encode
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from worker.history.entries import VERSION_0, Entries, days_of
from worker.history.ledger import Histories

_ENTRY = np.dtype(
    [
        ("id_low", "<u4"),
        ("id_high", "<u2"),
        ("day", "<u2"),
        ("version", "u1"),
        ("strike", "u1"),
        ("time", "<f8"),
    ]
)
_SUBJECT = np.dtype([("kind", "S1"), ("digest", "<u8")])
_KINDS = np.array([b"a", b"t"])
_TAGS = np.array([b"{%02x}" % shard for shard in range(256)])
# A receipt ends in two counts of three bytes. Each is read as four, with a stray byte below it.
_RECEIPT = np.dtype(
    {
        "names": ["versions", "comments", "flagged"],
        "formats": ["u1", "<u4", "<u4"],
        "offsets": [9, 10, 13],
    }
)


class Request(NamedTuple):
    groups: NDArray[np.void]
    """Each subject's key and its number of entries, in order of shard."""
    entries: NDArray[np.void]
    cells: NDArray[np.intp]
    """For each entry, its place in the flattened `Entries.subjects`."""

    @property
    def key_size(self) -> int:
        return self.groups.itemsize - self.groups.dtype["size"].itemsize

    def by_shard(self) -> list["Request"]:
        group_bounds = _run_bounds(self.groups["tag"])
        entry_bounds = np.append(0, self.groups["size"].cumsum(dtype=np.intp))[group_bounds]
        return [
            Request(self.groups[first:last], self.entries[start:end], self.cells[start:end])
            for (first, last), (start, end) in zip(
                pairwise(group_bounds), pairwise(entry_bounds), strict=True
            )
        ]


def pack(entries: Entries, prefix: bytes, shards: int) -> Request:
    digests = entries.subjects.ravel()
    cells = digests.nonzero()[0]
    cells = cells[digests[cells].argsort(kind="stable")]
    bounds = _run_bounds(digests[cells])
    firsts = cells[bounds[:-1]]

    groups = np.empty(len(firsts), _group_type(len(prefix)))
    groups["prefix"] = prefix
    # By the top bits, so that the order of digests is also the order of shards.
    groups["tag"] = _TAGS[(digests[firsts] >> 48) * shards >> 16]
    groups["subject"] = _subject_names(firsts & 1, digests[firsts])
    groups["size"] = bounds[1:] - bounds[:-1]
    return Request(groups, _entry_rows(entries).take(cells >> 1), cells)


def unpack_histories(replies: Sequence[bytes], request: Request, size: int) -> Histories:
    receipts = np.frombuffer(b"".join(replies), _RECEIPT)
    histories = Histories.empty(size)
    comments, flagged = histories.counts.reshape(-1, 2).T
    comments[request.cells] = receipts["comments"] >> 8
    flagged[request.cells] = receipts["flagged"] >> 8
    rows = request.cells >> 1
    histories.has_version_0[rows[receipts["versions"] & VERSION_0 != 0]] = True
    return histories


@cache
def _group_type(prefix_size: int) -> np.dtype[np.void]:
    return np.dtype(
        [("prefix", f"S{prefix_size}"), ("tag", "S4"), ("subject", "S12"), ("size", "<u4")]
    )


def _run_bounds(values: NDArray[np.generic]) -> NDArray[np.intp]:
    """Where each run of equal values starts, and then the end of the last."""
    is_bound = np.ones(len(values) + 1, np.bool_)
    is_bound[1:-1] = values[1:] != values[:-1]
    return is_bound.nonzero()[0]


def _subject_names(kinds: NDArray[np.intp], digests: NDArray[np.uint64]) -> NDArray[np.bytes_]:
    subjects = np.empty(len(digests), _SUBJECT)
    subjects["kind"], subjects["digest"] = _KINDS[kinds], digests
    return np.frombuffer(urlsafe_b64encode(subjects.tobytes()), "S12")


def _entry_rows(entries: Entries) -> NDArray[np.void]:
    rows = np.empty(len(entries.ids), _ENTRY)
    rows["id_low"], rows["id_high"] = entries.ids, entries.ids >> 32
    rows["day"], rows["time"] = days_of(entries.times), entries.times
    rows["version"], rows["strike"] = entries.versions, entries.strikes
    return rows
