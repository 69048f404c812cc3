"""Times as platforms, databases and spreadsheets write them. One without a zone is UTC."""

import math
import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Literal

from worker.inputs.events import MAX_SECONDS_AHEAD, RejectedError
from worker.inputs.values import is_missing, read_flag, wrong_type

DateOrder = Literal["dmy", "mdy"]

MILLISECONDS_FROM = 1e11  # the year 5138 in seconds, 1973 in milliseconds
_MAX_CHARS = 80
_DELETION_TIMES = (1e8, 3e10)  # 1973 and 2920: tables write "never" as the year 1, 1970 or 9999
_DATE = re.compile(r"\b20\d\d\b", re.ASCII)
_SPREADSHEET_DAYS = (25_569, 73_051)  # 1970 and 2100, as spreadsheets count
_NUMBER = re.compile(r"[-+]?\d+([.,]\d*)?([eE][-+]?\d+)?", re.ASCII)
_COMPACT = re.compile(r"((?:19|20)\d{6})(?:(\d{6})Z?)?", re.ASCII)
_YEAR_LAST = re.compile(r"(?<![\d/.:-])(\d\d?)([/.-])(\d\d?)\2(?:\d{4}|\d\d)(?!\d)", re.ASCII)
# In "GMT+0100 (CET)", dateutil would take the sign the POSIX way round.
_ZONE_NOISE = re.compile(r"(?:GMT|UTC)(?=[-+]\d)|\(.*\)$")


class AmbiguousDateError(ValueError):
    """Day and month could be either way round."""


def parse_time(text: str, order: DateOrder | None = None) -> float:
    """Epoch seconds. Raises `ValueError` unless the text is one certain moment."""
    text = text.strip()
    if len(text) > _MAX_CHARS:
        raise ValueError("too long for a time")
    if compact := _COMPACT.fullmatch(text):
        text = f"{compact[1]}T{compact[2] or '00'}"
    elif _NUMBER.fullmatch(text):
        number = float(text.replace(",", "."))
        first, last = _SPREADSHEET_DAYS
        if first <= number < last:
            return round((number - first) * 86_400, 3)
        return epoch_seconds(number)
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        moment = _parse_spelled(text, order)
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def epoch_seconds(number: float) -> float:
    """From seconds, milliseconds, microseconds or nanoseconds, which the size tells apart."""
    if number < MILLISECONDS_FROM:
        return number
    return number / (1e3 if number < 1e14 else 1e6 if number < 1e17 else 1e9)


def plausible_time(time: float | None, default_time: float) -> float:
    """One absurd timestamp must not be able to move a window of history."""
    if time is None or time <= 0:  # Go and Protobuf write a missing time as the year 1 or 1970
        return default_time
    return float(min(time, default_time + MAX_SECONDS_AHEAD))


def read_time(name: str, value: object, order: DateOrder | None) -> float | None:
    """A field's time. Raises `RejectedError`."""
    if is_missing(value):
        return None
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise wrong_type(name, "a time or a number", value)
    try:
        return parse_time(value, order) if isinstance(value, str) else epoch_seconds(value)
    except OverflowError:
        return math.inf
    except AmbiguousDateError:
        detail = "has day and month in an unknown order: use RFC 3339, or --date-order for a file"
    except ValueError:
        detail = "is not a time: use RFC 3339 with an offset or Z, or a Unix time"
    raise RejectedError("invalid_value", f"{name} {detail}")


def read_deleted(name: str, value: object) -> bool:
    """True or false, or the time of the delete. Raises `RejectedError`."""
    with suppress(RejectedError):
        return read_flag(name, value)
    try:
        time = read_time(name, value, None) or 0
    except RejectedError:
        # Which zone or month it was does not matter here.
        if isinstance(value, str) and len(value) <= _MAX_CHARS and _DATE.search(value):
            return True
        raise wrong_type(name, "true, false or a time", value) from None
    return _DELETION_TIMES[0] < time < _DELETION_TIMES[1]


def date_order_of(values: Iterable[object]) -> DateOrder | None:
    """The order that dates such as 25/12/2027 prove, if they agree."""
    matches = (_YEAR_LAST.search(value) for value in values if isinstance(value, str))
    orders = {_proven_order(match) for match in matches if match} - {None}
    return orders.pop() if len(orders) == 1 else None


def _proven_order(date: re.Match[str]) -> DateOrder | None:
    if int(date[3]) > 12:
        return "mdy"
    return "dmy" if int(date[1]) > 12 or date[2] == "." else None


def _parse_spelled(text: str, order: DateOrder | None) -> datetime:
    from dateutil import parser

    day_first = False
    if date := _YEAR_LAST.search(text):
        order = order or _proven_order(date)
        if order is None and int(date[1]) != int(date[3]):
            raise AmbiguousDateError("day and month could be either way round")
        day_first = order == "dmy"
        if int(date[3 if day_first else 1]) > 12:  # the parser would swap them without a word
            raise ValueError("not a time")
    text = _ZONE_NOISE.sub("", text)
    # The parser fills gaps from a default, so two defaults show whether the date was whole.
    with suppress(ValueError, ArithmeticError):
        one, other = (
            parser.parse(text, default=default, dayfirst=day_first, tzinfos=_zone)
            for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
        )
        if one == other:
            return one  # type: ignore[no-any-return]
    raise ValueError("not a time")


def _zone(name: str | None, offset: int | None) -> int:
    """Abbreviations such as CST and IST mean several zones, so only offsets and UTC count."""
    if name and offset is None:
        raise ValueError("unknown time zone")
    return offset or 0
