"""JSON text cut into records: one to a line, in an array, or in a list inside an object."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import compress, count, tee
from typing import Any

import ijson
import msgspec

from worker.inputs.events import MAX_RECORD_BYTES, RECORD_TOO_LARGE, TOO_DEEP, RejectedError
from worker.inputs.files.columns import Columns
from worker.inputs.files.source import DataError, Part, whole_lines
from worker.inputs.formats.json import DepthGauge

_SEPARATORS = re.compile(r"[\s,\ufeff]*")
_DECODER = json.JSONDecoder(strict=False, parse_int=str)  # it only finds where a value ends
_LIST_WITHIN_BYTES = 2**26
_LIKELY_LISTS = ("comments", "messages")
_encode_item = msgspec.json.Encoder(decimal_format="number").encode


def line_records(blocks: Iterable[str]) -> Iterator[Part]:
    first = 1
    for block in whole_lines(blocks):
        lines = _encode(block).split(b"\n")
        filled = list(map(bytes.strip, lines))
        yield list(compress(count(first), filled)), list(compress(lines, filled))
        first += len(lines)


def value_records(blocks: Iterable[str], name: str) -> Iterator[Part]:
    """The items of arrays, and the values outside them, without holding a whole array.

    Past broken syntax nothing tells where a record starts, so that raises `DataError`.
    """
    cutter = _ValueCutter()
    for block in blocks:
        yield cutter.feed(block)
        if len(cutter.rest) > MAX_RECORD_BYTES:
            break
    if cutter.rest or cutter.in_array:
        raise DataError(f"{name}, line {cutter.problem()}; nothing after it was read")


def find_list(blocks: Iterator[str], columns: Columns) -> tuple[str | None, Iterator[str]]:
    """The dotted path of the comments, if the first object is only a wrapper around their list.

    Exports and API replies are like that. The blocks are given back whole.
    """
    blocks, ahead = tee(blocks)
    own: set[str] = set()
    lists: dict[str, bool] = {}  # do its items have a text?
    for place, event in _first_object(ahead, lists):
        outer, in_list, inner = place.partition(".item.")
        if in_list:
            lists[outer] = lists.get(outer) or (event == "string" and columns.is_text(inner))
        elif event == "start_array":
            lists.setdefault(place, False)
        elif place == "id" or (event == "string" and columns.is_text(place)) or event == "more":
            own.add(place or event)
    # An API's reply may have a "message" of its own, but it has no id.
    if own - {"id", "more", "message"} or ("message" in own and len(own) > 1):
        return None, blocks
    likely = [name for name in lists if name.rpartition(".")[2] in _LIKELY_LISTS]
    with_text = [name for name in lists if lists[name] and "more" not in own]
    best = [name for name in likely if lists[name]] or with_text or likely
    if len(best) > 1:
        listed = " and ".join(best[:5])
        raise DataError(f"{columns.file} has texts in the lists {listed}; save one list alone")
    return next(iter(best), None), blocks


def _first_object(blocks: Iterable[str], lists: Mapping[str, bool]) -> Iterator[tuple[str, str]]:
    """The place and kind of each token, then "more" if another value follows at once.

    It stops early in a long object, once `lists` has one that is likely to be the comments.
    """
    size, ended = 0, False
    with suppress(ijson.JSONError, RejectedError, ValueError):
        for events, length in _parsed(blocks, ijson.parse_coro):
            for place, event, _ in events:
                if ended:
                    yield "", "more"
                    return
                ended = not place and event == "end_map"
                yield place, event
            size += length
            found = size > MAX_RECORD_BYTES and any(map(lists.get, _LIKELY_LISTS))
            if ended or found or size > _LIST_WITHIN_BYTES:
                return


def list_records(blocks: Iterable[str], path: str, name: str) -> Iterator[Part]:
    """The items of the list at `path`, numbered from 1, without holding the whole of it."""
    done = 0
    try:
        for items, _ in _parsed(blocks, ijson.items_coro, f"{path}.item"):
            yield list(range(done + 1, done + len(items) + 1)), list(map(_encode_item, items))
            done += len(items)
    except (ijson.JSONError, RejectedError, ValueError) as error:
        cause = TOO_DEEP if isinstance(error, RejectedError) else "invalid or incomplete JSON"
        place = f"after item {done:,} of {path}"
        raise DataError(f"{name}, {place}: {cause}; nothing after it was read") from None


def _parsed(
    blocks: Iterable[str], coroutine: Any, *arguments: str
) -> Iterator[tuple[list[Any], int]]:
    """What ijson finds in each block, and the block's size."""
    found, depth = ijson.sendable_list(), DepthGauge()
    parser = coroutine(found, *arguments, multiple_values=True)
    for data in filter(None, map(_encode, blocks)):
        depth.check(data)  # ijson's memory grows with the square of the depth
        try:
            parser.send(data)
        except ijson.JSONError:
            yield found[:], len(data)
            raise
        yield found[:], len(data)
        found.clear()
    parser.close()


class _ValueCutter:
    def __init__(self) -> None:
        self.rest = ""
        self.in_array = False
        self._line = 1

    def feed(self, block: str) -> Part:
        """The values that are complete now. The text after them stays in `rest`."""
        text = self.rest + block
        lines: list[int] = []
        records: list[bytes] = []
        counted = end = 0
        while True:
            start = _SEPARATORS.match(text, end).end()  # type: ignore[union-attr]
            self._line += text.count("\n", counted, start)
            counted = start
            if text.startswith("]" if self.in_array else "[", start):
                self.in_array, end = not self.in_array, start + 1
                continue
            try:
                end = _DECODER.raw_decode(text, start)[1]
            except (ValueError, RecursionError):
                break
            if end == len(text) and text[-1].isdigit():  # the number may go on in the next block
                break
            lines.append(self._line)
            records.append(_encode(text[start:end]))
        self.rest = text[start:]
        return lines, records

    def problem(self) -> str:
        """The line at which cutting stopped, and why."""
        try:
            _DECODER.raw_decode(self.rest or "0")
        except RecursionError:
            return f"{self._line}: {TOO_DEEP}"
        except json.JSONDecodeError as error:
            runs_on = error.msg.startswith("Unterminated") or error.pos > MAX_RECORD_BYTES
            if runs_on and len(self.rest) > MAX_RECORD_BYTES:
                return f"{self._line}: {RECORD_TOO_LARGE}"
            return f"{self._line + error.lineno - 1}: invalid JSON: {error.msg.removesuffix(' at')}"
        return f"{self._line}: the array is not closed"


def _encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")
