"""The store in Redis. The package's docstring describes its keys and records."""

import re
import secrets
import struct
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from worker.config import Config
from worker.history.entries import SECONDS_PER_DAY, SUBJECTS, SubjectKind, days_of, is_uneventful
from worker.history.life import State
from worker.history.redis.pages import (
    Pages,
    Request,
    by_shard,
    evaluate,
    script,
    shards_of,
)
from worker.history.redis.server import Server
from worker.history.store import NO_HISTORY, Change, Counts, Digests, Recent, Tally, Written

_REDELIVERY_SECONDS = 900
"""How long a short window's keys outlive their use, for the sake of comments that come again."""
_KEYS_PER_READ = 250
_NAME_SIZE = 12
_SEGMENTS_SEARCHED = 5000
"""In each shard, newest first. A segment holds 372 comments or more."""

_SUBJECT_ENTRY = np.dtype(
    [("id", "V6"), ("day", "<u2"), ("change", "u1"), ("is_decision", "u1"), ("time", "<f8")]
)
_SHORT_ID = np.dtype([("low", "V6"), ("high", "V2")])
_OWNER = np.dtype([("id", "V6"), ("author", "<u8"), ("thread", "<u8")])
# A receipt ends in two counts of three bytes. Each is read as four, with a stray byte below it.
_RECEIPT = np.dtype(
    {
        "names": ["state", "comments", "flagged"],
        "formats": "u1 <u4 <u4".split(),
        "offsets": [10, 10, 13],
    }
)
_HEADER, _BUCKET = struct.Struct("<HBHIIHHIIII"), struct.Struct("<HHII")
_NAME = np.dtype([("kind", "S1"), ("digest", "<u8")])
_KINDS = np.array([b"a", b"t"])
_STRIKE = 1


class RedisStore:
    """See `Store` for what each method promises. `clock` decides only what expires."""

    def __init__(
        self, server: Server, prefix: str, config: Config, clock: Callable[[], float]
    ) -> None:
        self._server, self._stem, self._clock = server, f"{prefix}:".encode(), clock
        self._shards, self._window = config.redis.shards, config.history.window_days
        self.lasting_days = max(config.history.flag_days, self._window)
        self._pages = Pages(server, self._shards)
        self._starts = np.array([b"%b{%02x}" % (self._stem, it) for it in range(self._shards)])
        self._key_type = np.dtype([("start", self._starts.dtype), ("name", "S12")])

    def look_up(self, rows: NDArray[np.void]) -> Callable[[], dict[int, bytes]]:
        digests = _state_digests(rows["id"])
        order, shards = by_shard(digests, self._shards)
        rows, keys = rows.take(order), self._keys(b"c", digests[order])
        owners = np.empty(len(rows), _OWNER)
        owners["id"], owners["author"] = _short(rows["id"]), rows["author"]
        owners["thread"] = rows["thread"]
        packed = owners.view(f"V{_OWNER.itemsize}").tolist()
        for row in (~is_uneventful(rows)).nonzero()[0].tolist():
            packed[row] = b""
        name, today = secrets.token_hex(_NAME_SIZE // 2).encode(), self._today()
        settings = name, self._seconds_left(self._window)
        commands, source = [], script("look_up")
        for shard, part in shards.items():
            log = self._log_key(shard, today)
            declared = [log, log + b":", log + b":" + name, *keys[part]]
            commands.append(evaluate(source, declared, (b"".join(packed[part]), *settings)))
        wait = self._server.send(commands)
        return lambda: {
            int(order[part.start + number]): state
            for part, found in zip(shards.values(), wait(), strict=True)
            for number, state in found
        }

    def trace(self, ids: Sequence[int]) -> dict[int, tuple[int, int]]:
        if not ids:
            return {}
        digests, found = np.array(ids, np.uint64), {}
        order, shards = by_shard(_state_digests(digests), self._shards)
        for shard, part in shards.items():
            wanted = {id % 2**48: id for id in digests[order[part]].tolist()}
            for log in self._read_log(shard):
                owners = np.frombuffer(log, _OWNER)
                noted = np.ndarray(len(owners), "<u8", log, strides=_OWNER.itemsize) % 2**48
                for at in np.flatnonzero(np.isin(noted, np.array(list(wanted), np.uint64))):
                    if id := wanted.pop(int(noted[at]), None):
                        found[id] = int(owners["author"][at]), int(owners["thread"][at])
                if not wanted:
                    break
        return found

    def write(self, tally: Tally, changes: Mapping[int, Change]) -> Callable[[], Written]:
        size, cells = len(tally.ids), np.flatnonzero(tally.subjects)
        entries = np.empty(size, _SUBJECT_ENTRY)
        entries["id"], entries["day"] = _short(tally.ids), days_of(tally.times)
        entries["change"], entries["is_decision"] = tally.strike_changes, tally.is_decision
        entries["time"] = tally.times
        subjects, rows = tally.subjects.ravel()[cells], cells >> 1
        counted = self._pages.send(
            Request(
                script("subjects", "record"),
                self._subject_settings(),
                entries=entries.take(rows),
                subjects=subjects,
                ids=tally.ids[rows],
                keys_of=lambda chosen: self._keys(_KINDS[cells[chosen] & 1], subjects[chosen]),
            )
        )
        changed = self._change(changes)

        def wait() -> Written:
            counts, has_strike = np.full((2 * size, 2), NO_HISTORY), np.zeros(size, np.bool_)
            (served, results, late), conflicts = counted(), changed()
            receipts = np.frombuffer(b"".join(results), _RECEIPT)
            counts[cells[served], 0] = receipts["comments"] >> 8
            counts[cells[served], 1] = receipts["flagged"] >> 8
            has_strike[rows[served[receipts["state"] == _STRIKE]]] = True
            if len(late):  # those strikes landed after the changes, so look for conflicts again
                ids = (changes.keys() & tally.ids[rows[late]].tolist()) - conflicts.keys()
                again = {id: changes[id]._replace(old=changes[id].new) for id in ids}
                conflicts |= self._change(again)()
            return Written(counts.reshape(size, 2, 2), has_strike, conflicts)

        return wait

    def count_recent(self, recent: Recent) -> Callable[[], NDArray[np.int64]]:
        entries = np.empty(len(recent.ids), [("id", "V6"), ("time", "<f8")])
        entries["id"], entries["time"] = _short(recent.ids), recent.times
        slices = (recent.times // recent.seconds).astype(np.int64)[:, None] - [0, 1]
        keys = self._slice_keys(recent.keys.repeat(2), recent.seconds, slices.ravel())
        settings = recent.seconds, recent.most, _short_life(recent.seconds)
        wait = self._send_by_shard("recent", recent.keys, keys.reshape(-1, 2), entries, settings)
        return lambda: wait(np.dtype("<u2")).astype(np.int64)

    def claim(
        self, keys: Digests, values: NDArray[np.void], seconds: int, *, replace: bool = False
    ) -> Callable[[], NDArray[np.void]]:
        names = np.array(self._keys(b"b", keys), object)
        wait = self._send_by_shard(
            "claim", keys, names, values, (_short_life(seconds), int(replace))
        )
        return lambda: wait(values.dtype)

    def counts(self, kind: SubjectKind, subject: int, day: int) -> Counts:
        key = self._keys(_KINDS[SUBJECTS.index(kind)], np.array([subject], np.uint64))
        if not (stored := self._get(key)[0]):
            return Counts(0, 0)
        _, _, others, _, _, *open_bucket, _, _ = _HEADER.unpack_from(stored)
        buckets = _BUCKET.iter_unpack(stored[_HEADER.size :][: others * _BUCKET.size])
        in_window = [
            Counts(comments, flagged)
            for its_day, expiry, comments, flagged in [open_bucket, *buckets]
            if day - self._window < its_day <= day and expiry > self._today()
        ]
        return Counts(sum(it.comments for it in in_window), sum(it.flagged for it in in_window))

    def forget(self, author: int, at: float, windows: Sequence[int], *, search: bool) -> list[int]:
        authors = np.array([author], np.uint64)
        request = Request(
            script("subjects", "forget"),
            self._subject_settings(),
            entries=np.array([(at,)], [("time", "<f8")]),
            subjects=authors,
            ids=authors,
            keys_of=lambda _: self._keys(b"a", authors),
            all_pages=True,
        )
        short_ids = chain(*self._pages.send(request)().results)
        for seconds in windows:
            slices = np.arange((at - _short_life(seconds)) // seconds, at // seconds + 2, dtype=int)
            keys = self._slice_keys(authors.repeat(len(slices)), seconds, slices)
            self._server.send([("SET", key, "", "XX", "PX", 1) for key in keys])()
        ids = np.array([int.from_bytes(id, "little") for id in short_ids], np.uint64)
        return [*ids.tolist(), *(self._search_states(author) if search else ())]

    def _search_states(self, author: int) -> Iterator[int]:
        # In base 64, `c` and the two zero bytes that start a state's digest are `YwAA`.
        pattern = re.sub(rb"[][*?\\]", rb"\\\g<0>", self._stem) + b"{??}YwAA????????"
        with self._server.client() as client:
            keys = client.scan_iter(pattern, count=10_000)
            while some := list(islice(keys, _KEYS_PER_READ)):
                for key, state in zip(some, self._get(some), strict=True):
                    if State.decode(state).author == author:
                        yield int.from_bytes(urlsafe_b64decode(key[-12:])[3:], "little")

    def _read_log(self, shard: int) -> Iterator[bytes]:
        """The owners of the shard's comments, in pieces from the newest back."""
        today, left = self._today(), _SEGMENTS_SEARCHED
        for day in range(today, today - self._window - 1, -1):
            log = self._log_key(shard, day)
            newest, names = self._get([log, log + b":"])
            yield newest
            starts = range(len(names) - _NAME_SIZE, -1, -_NAME_SIZE)[:left]
            left -= len(starts)
            keys = (b"%b:%b" % (log, names[at : at + _NAME_SIZE]) for at in starts)
            while some := list(islice(keys, _KEYS_PER_READ)):
                yield b"".join(self._get(some))

    def _log_key(self, shard: int, day: int) -> bytes:
        return b"%b{%02x}log:%d" % (self._stem, shard, day)

    def _change(self, changes: Mapping[int, Change]) -> Callable[[], dict[int, bytes]]:
        if not changes:
            return dict
        ids = np.fromiter(changes, np.uint64, len(changes))
        order, shards = by_shard(_state_digests(ids), self._shards)
        keys, ordered = self._keys(b"c", _state_digests(ids[order])), ids[order].tolist()
        lives = [b"%d" % self._seconds_left(days) for days in (self._window, self.lasting_days)]
        arguments = [
            (it.old, it.new, lives[it.is_lasting]) for it in map(changes.get, ordered) if it
        ]
        wait = self._server.send(
            [
                evaluate(script("change"), keys[part], (*chain.from_iterable(arguments[part]),))
                for part in shards.values()
            ]
        )
        return lambda: {
            ordered[part.start + number]: state
            for part, conflicts in zip(shards.values(), wait(), strict=True)
            for number, state in conflicts
        }

    def _send_by_shard(
        self,
        name: str,
        digests: Digests,
        keys: NDArray[np.object_],
        entries: NDArray[np.void],
        settings: Sequence[int],
    ) -> Callable[[np.dtype[np.generic]], NDArray[np.void]]:
        """Run a script that needs no pages, and that answers each entry in a fixed size."""
        order, shards = by_shard(digests, self._shards)
        keys, entries = keys[order], entries.take(order)
        wait = self._server.send(
            [
                evaluate(
                    script(name), keys[it].ravel().tolist(), (entries[it].tobytes(), *settings)
                )
                for it in shards.values()
            ]
        )

        def answers(kind: np.dtype[np.generic]) -> NDArray[np.void]:
            return np.frombuffer(b"".join(wait()), kind).take(order.argsort())

        return answers

    def _keys(self, kinds: bytes | NDArray[np.bytes_], digests: Digests) -> list[bytes]:
        names = np.empty(len(digests), _NAME)
        names["kind"], names["digest"] = kinds, digests
        keys = np.empty(len(digests), self._key_type)
        keys["start"] = self._starts[shards_of(digests, self._shards)]
        keys["name"] = np.frombuffer(urlsafe_b64encode(names.tobytes()), "S12")
        listed: list[bytes] = keys.view(f"V{keys.itemsize}").tolist()
        return listed

    def _slice_keys(
        self, digests: Digests, seconds: int, slices: NDArray[Any]
    ) -> NDArray[np.object_]:
        pattern, pairs = (
            b"%%b:%d:%%d" % seconds,
            zip(self._keys(b"r", digests), slices.tolist(), strict=True),
        )
        return np.array([pattern % pair for pair in pairs], object)

    def _get(self, keys: Sequence[bytes]) -> list[bytes]:
        return [value or b"" for value in self._server.send([("GET", key) for key in keys])()]

    def _subject_settings(self) -> tuple[int, ...]:
        window = self._window
        return self._today(), self._seconds_left(window), self._expiry(window), window

    def _today(self) -> int:
        return int(self._clock()) // SECONDS_PER_DAY

    def _expiry(self, days: int) -> int:
        return self._today() + days + 1

    def _seconds_left(self, days: int) -> int:
        return self._expiry(days) * SECONDS_PER_DAY - int(self._clock())


def _short(ids: Digests) -> NDArray[np.void]:
    """The six bytes of an id's digest that a receipt holds."""
    return ids.astype("<u8").view(_SHORT_ID)["low"]


def _state_digests(ids: Digests) -> Digests:
    """A state's shard follows from those six bytes, so that a receipt leads to it."""
    return ids << np.uint64(16)


def _short_life(seconds: int) -> int:
    return 2 * seconds + _REDELIVERY_SECONDS
