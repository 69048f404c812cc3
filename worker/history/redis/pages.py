"""Calls to the scripts that keep a subject's receipts in pages, with every key declared.

Which page holds a receipt depends on how many pages its subject has, and only Redis knows that for
sure. So the client remembers what it last heard, and declares the pages for a range of counts. A
script refuses a subject whose count is outside that range, and says what it is. The client then
sends that subject's entries again. A page is split only when the client has declared both halves.
"""

import re
import struct
from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from importlib.resources import files
from itertools import chain, compress, count, islice, pairwise, starmap
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from worker.history.redis.server import Command, Server
from worker.history.store import Digests

Rows = NDArray[np.intp]

_PLAN = _NOTE = struct.Struct("<4I")
_FULL_PAGE = 48
_SUBJECTS_REMEMBERED = 100_000


class Request(NamedTuple):
    """Entries for one script. Those of one subject apply in the order given."""

    script: bytes
    settings: Command
    entries: NDArray[np.void]
    subjects: Digests
    """For each entry, the digest of its author or thread."""
    ids: Digests
    keys_of: Callable[[Rows], list[bytes]]
    """The keys of these entries' subjects."""
    all_pages: bool = False


class Reply(NamedTuple):
    served: Rows
    """The entries that were applied, in the order of the results."""
    results: list[Any]
    """One for each call."""
    late: Rows
    """Those of them that had to be sent again."""


class _Reach(NamedTuple):
    """The pages that a subject may have, for its keys to be those declared."""

    known: int
    wanted: int
    """The script splits pages until there are this many."""
    most: int


_UNPAGED = _Reach(1, 1, 1)


class Pages:
    def __init__(self, server: Server, shards: int) -> None:
        self._server, self._shards = server, shards
        self._reaches: dict[int, _Reach] = {}

    def send(self, request: Request) -> Callable[[], Reply]:
        return self._send(request, request.subjects.argsort(kind="stable"))

    def _send(self, request: Request, rows: Rows) -> Callable[[], Reply]:
        if not len(rows):
            return lambda: Reply(rows, [], rows)
        digests = request.subjects[rows]
        starts = run_bounds(digests)
        subjects, sizes = digests[starts[:-1]], starts[1:] - starts[:-1]
        keys, entries = request.keys_of(rows[starts[:-1]]), request.entries.take(rows).tobytes()
        shard_starts = run_bounds(shards_of(subjects, self._shards)).tolist()
        names, bounds = subjects.tolist(), starts.tolist()

        for number in (sizes >= _FULL_PAGE).nonzero()[0].tolist():
            known, wanted, _ = self._reaches.get(names[number], _UNPAGED)
            self._remember(names[number], known, max(wanted, int(sizes[number]) // _FULL_PAGE))
        plans = np.ones((len(names), 4), "<u4")
        page_keys = defaultdict[int, list[bytes]](list)
        plans[:, 0] = sizes
        if paged := list(compress(count(), map(self._reaches.__contains__, names))):
            reaches, ids = [self._reaches[names[it]] for it in paged], request.ids[rows].tolist()
            plans[paged, 1:] = np.fromiter(chain(*reaches), np.uint32).reshape(-1, 3)
            for number, reach in zip(paged, reaches, strict=True):
                its_ids = (
                    range(reach.most)
                    if request.all_pages
                    else ids[bounds[number] : bounds[number + 1]]
                )
                page_keys[bisect(shard_starts, number) - 1] += [
                    b"%b:%d" % (keys[number], page) for page in _pages_in(reach, its_ids)
                ]

        commands, planned, size = [], plans.tobytes(), request.entries.itemsize
        for call, (first, end) in enumerate(pairwise(shard_starts)):
            its_plans = planned[first * _PLAN.size : end * _PLAN.size]
            arguments = its_plans, entries[bounds[first] * size : bounds[end] * size]
            declared = keys[first:end] + page_keys[call]
            commands.append(evaluate(request.script, declared, arguments + request.settings))
        wait = self._server.send(commands)

        def reply() -> Reply:
            replies, refused = wait(), list[int]()
            for first, (notes, _) in zip(shard_starts, replies, strict=False):
                for number, pages, overflows, is_refused in _NOTE.iter_unpack(notes):
                    number += first
                    due = min(
                        overflows, 1 + 2 * (bounds[number + 1] - bounds[number]) // _FULL_PAGE
                    )
                    self._remember(names[number], pages, pages + due)
                    if is_refused:
                        refused += range(bounds[number], bounds[number + 1])
            results = [result for _, result in replies]
            if not refused:
                return Reply(rows, results, rows[:0])
            again = self._send(request, rows[refused])()
            served = np.concatenate([np.delete(rows, refused), again.served])
            return Reply(served, results + again.results, again.served)

        return reply

    def _remember(self, subject: int, known: int, wanted: int) -> None:
        if len(self._reaches) >= _SUBJECTS_REMEMBERED:
            self._reaches = dict(islice(self._reaches.items(), _SUBJECTS_REMEMBERED // 2, None))
        self._reaches.pop(subject, None)
        if wanted > 1:
            # Room for other workers' splits. Up to twice as many pages, a receipt moves only once.
            self._reaches[subject] = _Reach(known, wanted, most=wanted + wanted // 8 + 1)


def _pages_in(reach: _Reach, ids: Iterable[int]) -> set[int]:
    """The pages that may hold these ids, and both halves of each page that is to be split."""
    known, wanted, most = reach
    pages, mask = set(), (1 << (most - 1).bit_length()) - 1
    for id in ids:
        page = id & mask
        while page >= wanted:
            if page < most:
                pages.add(page)
            page -= 1 << page.bit_length() - 1  # the page that it is split from
        pages.add(page)
    for new in range(known, wanted):
        pages |= {new, new - (1 << new.bit_length() - 1)}
    return pages


def shards_of(digests: Digests, shards: int) -> Rows:
    """By the top bits, so that the order of digests is also the order of shards."""
    return (digests >> 48).astype(np.intp) * shards >> 16


def run_bounds(values: NDArray[Any]) -> Rows:
    """Where each run of equal values starts, and then the end of the last."""
    is_bound = np.empty(len(values) + 1, np.bool_)
    is_bound[0] = is_bound[-1] = True
    np.not_equal(values[1:], values[:-1], out=is_bound[1:-1])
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
