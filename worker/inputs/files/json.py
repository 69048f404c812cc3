"""JSON text cut into records: one to a line, or laid out freely, as in an array."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import compress, count

from worker.inputs.events import MAX_DEPTH, MAX_RECORD_BYTES, RECORD_TOO_LARGE
from worker.inputs.files.source import DataError, whole_lines

NumberedRecords = tuple[list[int], list[bytes]]

_SEPARATORS = re.compile(r"[\s,\ufeff]*")
_DECODER = json.JSONDecoder(strict=False, parse_int=str)  # it only finds where a value ends


def line_records(blocks: Iterable[str]) -> Iterator[NumberedRecords]:
    first = 1
    for block in whole_lines(blocks):
        lines = _encode(block).split(b"\n")
        filled = list(map(bytes.strip, lines))
        yield list(compress(count(first), filled)), list(compress(lines, filled))
        first += len(lines)


def value_records(blocks: Iterable[str], name: str) -> Iterator[NumberedRecords]:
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


class _ValueCutter:
    def __init__(self) -> None:
        self.rest = ""
        self.in_array = False
        self._line = 1

    def feed(self, block: str) -> NumberedRecords:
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
            return f"{self._line}: the record is nested more than {MAX_DEPTH} levels deep"
        except json.JSONDecodeError as error:
            runs_on = error.msg.startswith("Unterminated") or error.pos > MAX_RECORD_BYTES
            if runs_on and len(self.rest) > MAX_RECORD_BYTES:
                return f"{self._line}: {RECORD_TOO_LARGE}"
            return f"{self._line + error.lineno - 1}: invalid JSON: {error.msg.removesuffix(' at')}"
        return f"{self._line}: the array is not closed"


def _encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")
