"""Calls to the scripts that keep a subject's receipts in pages, with every key declared.

Which page holds a receipt depends on how many pages its subject has, and only Redis knows that for
sure. So the client remembers what it last heard, and declares the pages for a range of counts. A
script refuses a subject whose count is outside that range, and says what it is. The client then
sends that subject's entries again. A page is split only when the client has declared both halves.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from importlib.resources import files
from itertools import pairwise, repeat, starmap
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from worker.history.redis.server import Command, Server
from worker.history.store import Digests

Rows = NDArray[np.intp]

_NOTE = np.dtype([("subject", "<u4"), ("pages", "<u4"), ("overflows", "<u4"), ("refused", "<u4")])
_ENTRIES_PER_SPLIT = 24
_SUBJECTS_REMEMBERED = 100_000


class Request(NamedTuple):
    """Entries for one script. Those of one subject apply in the order given."""

    script: bytes
    settings: Command
    subjects: Digests
    """For each entry, the digest of its author or thread."""
    ids: Digests
    keys_of: Callable[[Rows], list[bytes]]
    """The keys of these entries' subjects."""
    encode: Callable[[Rows], bytes]
    all_pages: bool = False


class Reply(NamedTuple):
    sent: Rows
    """The entries of one call, in the order in which the script numbers them."""
    served: Rows
    result: Any
    is_retry: bool


class Pages:
    def __init__(self, server: Server, shards: int) -> None:
        self._server, self._shards = server, shards
        self._counts: dict[int, int] = {}
        self._splits_due: dict[int, int] = {}

    def send(self, request: Request) -> Callable[[], Iterator[Reply]]:
        return self._send(request, request.subjects.argsort(kind="stable"), is_retry=False)

    def _send(self, request: Request, rows: Rows, is_retry: bool) -> Callable[[], Iterator[Reply]]:
        if not len(rows):
            return lambda: iter(())
        bounds = run_bounds(request.subjects[rows])
        subjects, sizes = request.subjects[rows[bounds[:-1]]], np.diff(bounds)
        plans = self._plans(subjects.tolist(), sizes)
        owners, pages = _pages_in_reach(plans, request.ids[rows], request.all_pages)
        subject_keys = request.keys_of(rows[bounds[:-1]])
        pairs = zip(map(subject_keys.__getitem__, owners.tolist()), pages.tolist(), strict=True)
        page_keys = [b"%b:%d" % pair for pair in pairs]

        shard_bounds = run_bounds(shards_of(subjects, self._shards))
        by_subject, by_page, by_entry = (
            list(map(slice, it[:-1].tolist(), it[1:].tolist()))
            for it in (shard_bounds, owners.searchsorted(shard_bounds), bounds[shard_bounds])
        )
        commands = []
        for its_subjects, its_pages, its_entries in zip(by_subject, by_page, by_entry, strict=True):
            keys = subject_keys[its_subjects] + page_keys[its_pages]
            arguments = plans[its_subjects].tobytes(), request.encode(rows[its_entries])
            commands.append(evaluate(request.script, keys, (*arguments, *request.settings)))
        wait = self._server.send(commands)

        def replies() -> Iterator[Reply]:
            refused = []
            for (notes, result), its_subjects, its_entries in zip(
                wait(), by_subject, by_entry, strict=True
            ):
                sent = served = rows[its_entries]
                if missed := self._learn(notes, subjects[its_subjects], sizes[its_subjects]):
                    is_refused = np.isin(request.subjects[sent], np.array(missed, np.uint64))
                    served = sent[~is_refused]
                    refused.append(sent[is_refused])
                yield Reply(sent, served, result, is_retry)
            if refused:
                yield from self._send(request, np.concatenate(refused), is_retry=True)()

        return replies

    def _plans(self, subjects: list[int], sizes: Rows) -> NDArray[np.uint32]:
        """For each subject: its entries, its known pages, those wanted, and the most declared."""
        known = np.fromiter(map(self._counts.get, subjects, repeat(1)), np.intp, len(subjects))
        due = np.fromiter(map(self._splits_due.pop, subjects, repeat(0)), np.intp, len(subjects))
        wanted = np.maximum(known + due, sizes // (2 * _ENTRIES_PER_SPLIT))
        # Some room for other workers' splits. Up to twice as many pages, a record moves only once.
        most = np.where(wanted > 1, wanted + wanted // 8 + 1, 1)
        return np.column_stack([sizes, known, wanted, most]).astype("<u4")

    def _learn(self, notes: bytes, subjects: Digests, sizes: Rows) -> list[int]:
        """Returns the subjects that were refused."""
        if not notes:
            return []
        if len(self._counts) > _SUBJECTS_REMEMBERED:
            self._counts, self._splits_due = {}, {}
        refused = []
        for number, pages, overflows, is_refused in np.frombuffer(notes, _NOTE).tolist():
            subject = int(subjects[number])
            self._counts[subject] = pages
            if overflows:
                self._splits_due[subject] = min(
                    overflows, 1 + int(sizes[number]) // _ENTRIES_PER_SPLIT
                )
            if is_refused:
                refused.append(subject)
        return refused


def _pages_in_reach(plans: NDArray[np.uint32], ids: Digests, all_pages: bool) -> tuple[Rows, Rows]:
    """The subjects' numbers and their pages' numbers, in order and each pair once."""
    sizes, known, wanted, most = plans.T.astype(np.intp)
    owners = np.arange(len(plans)).repeat(sizes)
    is_paged = most[owners] > 1
    if not is_paged.any():
        return owners[:0], owners[:0]
    owners, ids = owners[is_paged], ids[is_paged]
    first, last = (most * 0, most * (most > 1)) if all_pages else (known, wanted)
    splitting = np.arange(len(plans)).repeat(last - first)
    new = np.arange(len(splitting)) - (np.cumsum(last - first) - last)[splitting]
    pairs = np.sort(
        np.concatenate(
            [
                owners << 32 | _page_of(ids, wanted[owners]),
                owners << 32 | _page_of(ids, most[owners]),
                splitting << 32 | new,
                splitting << 32 | new - _range_of(new) // 2,
            ]
        )
    )
    pairs = pairs[run_bounds(pairs)[:-1]]
    return pairs >> 32, pairs & 0xFFFFFFFF


def _page_of(ids: Digests, page_counts: Rows) -> Rows:
    ranges = _range_of(page_counts - 1)
    numbers: Rows = ids.astype(np.intp) & ranges - 1
    return np.where(numbers < page_counts, numbers, numbers - ranges // 2)


def _range_of(numbers: Rows) -> Rows:
    """The power of two above each page's number."""
    return 1 << np.frexp(numbers)[1].astype(np.intp)


def shards_of(digests: Digests, shards: int) -> Rows:
    """By the top bits, so that the order of digests is also the order of shards."""
    return (digests >> np.uint64(48)).astype(np.intp) * shards >> 16


def run_bounds(values: NDArray[Any]) -> Rows:
    """Where each run of equal values starts, and then the end of the last."""
    is_bound = np.ones(len(values) + 1, np.bool_)
    is_bound[1:-1] = values[1:] != values[:-1]
    return is_bound.nonzero()[0]


def by_shard(digests: Digests, shards: int) -> tuple[Rows, dict[int, slice]]:
    """The rows in order of shard, and where among them each shard's are."""
    numbers = shards_of(digests, shards)
    order = numbers.astype(np.uint8).argsort(kind="stable")
    bounds = run_bounds(numbers[order])
    parts = starmap(slice, pairwise(bounds.tolist()))
    return order, dict(zip(numbers[order[bounds[:-1]]].tolist(), parts, strict=True))


def evaluate(script: bytes, keys: Sequence[bytes], arguments: Command) -> Command:
    # EVAL, not EVALSHA: beside a batch the script is small, and no server can lack it.
    return ("EVAL", script, len(keys), *keys, *arguments)


@cache
def script(*names: str) -> bytes:
    """The files as one script. Comments go, as Redis hashes it on every call; line numbers stay."""
    source = b"".join((files(__package__) / "lua" / f"{name}.lua").read_bytes() for name in names)
    return re.sub(rb"(?m)--.*|^ +", b"", source)
