"""A record's bytes to a JSON object, within the limits of size and nesting."""

import json
from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np

from worker.config.input import InputConfig
from worker.inputs.events import (
    MAX_DEPTH,
    MAX_RECORD_BYTES,
    RECORD_TOO_LARGE,
    TOO_DEEP,
    Record,
    RejectedError,
    Rejection,
)
from worker.inputs.registry import PREFIX_BYTES, has_prefix
from worker.inputs.values import wrong_type

SURELY_WITHIN_LIMITS = 2 * MAX_DEPTH
"""Valid JSON of this many bytes needs no `check_limits`."""

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))
_STEPS = bytes.maketrans(b'[{]}"', b"\x01\x01\xff\xff\x00")  # in, out, neither: signed bytes
_SLICE = 2**15
# Python writes a missing number as NaN.
_DECODER = json.JSONDecoder(parse_constant=lambda _: None)


KeyPath = tuple[str, ...]
"""The keys that lead to a value in a record."""


class Decoder:
    """JSON needs no schema, so a registry's prefix is only taken off."""

    def __init__(self, config: InputConfig) -> None:
        pass

    def decode(self, value: bytes, headers: Mapping[str, bytes]) -> bytes:
        return value[PREFIX_BYTES[value[0]] :] if has_prefix(value) else value


def lookup(record: object, path: KeyPath) -> Any:
    for key in path:
        if not isinstance(record, dict):
            return None
        record = record.get(key)
    return record


def check_limits(record: bytes) -> None:
    """Raises `RejectedError`, in time that grows only with the record's length."""
    if len(record) > MAX_RECORD_BYTES:
        raise RejectedError("too_large", RECORD_TOO_LARGE)
    # Most records are flat, and searching is much faster than counting.
    if record.find(b"[") < 0 and record.rfind(b"{") <= 0:
        return
    if record.count(b"[") + record.count(b"{") > MAX_DEPTH:
        DepthGauge().check(record)


def as_object(record: Record) -> dict[str, Any]:
    """Raises `RejectedError`. Strings may hold lone surrogates, as JSON allows."""
    if isinstance(record, Rejection):
        raise RejectedError(record.reason, record.detail)
    value: object = record
    if isinstance(record, bytes):
        check_limits(record)
        try:
            value = msgspec.json.decode(record)
        except (ValueError, msgspec.DecodeError):
            value = decode_leniently(record)
    if not isinstance(value, dict):
        raise wrong_type("the record", "a JSON object", value)
    return value


def decode_leniently(record: bytes) -> object:
    """Slower, but it takes a byte order mark, NaN and lone surrogates, and says where it fails."""
    try:
        return _DECODER.decode(record.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise RejectedError("invalid_utf8", f"invalid UTF-8 at byte {error.start}") from None
    except json.JSONDecodeError as error:
        detail = f"invalid JSON at character {error.pos}: {error.msg.removesuffix(' at')}"
        raise RejectedError("invalid_json", detail) from None
    except ValueError:
        raise RejectedError("too_large", "a number has too many digits") from None


class DepthGauge:
    """Follows the nesting of JSON that arrives in pieces."""

    def __init__(self) -> None:
        self._depth, self._in_string, self._backslash = 0, False, b""

    def check(self, piece: bytes) -> None:
        """Raises `RejectedError` once the JSON so far is too deep."""
        unescaped = (self._backslash + piece).replace(b"\\\\", b"").replace(b'\\"', b"")
        self._backslash = b"\\" if unescaped.endswith(b"\\") else b""
        steps = np.frombuffer(unescaped.translate(_STEPS, _NOT_STRUCTURE), np.int8)
        for start in range(0, len(steps), _SLICE):  # in slices, so as to stop early
            part = steps[start : start + _SLICE]
            in_strings = np.logical_xor.accumulate(part == 0) ^ self._in_string
            depths = np.cumsum(part * ~in_strings) + self._depth
            if depths.max() > MAX_DEPTH:
                raise RejectedError("too_deep", TOO_DEEP)
            self._depth, self._in_string = depths[-1], in_strings[-1]
