"""`--since` and `--until`: an age, a time or offsets."""

import re
from contextlib import suppress
from typing import NamedTuple, Self

from features.errors import FlaglineError
from worker.inputs.times import MILLISECONDS_FROM, parse_time

Offsets = dict[int | None, int]
"""By partition; `None` stands for every partition."""
Bound = float | Offsets | None

_UNITS = {"second": 1, "minute": 60, "hour": 3600, "day": 86_400, "week": 604_800}
_AGE = re.compile(r"([0-9]{1,9}(?:\.[0-9]+)?) ?([a-zA-Z]+)(?: ago)?")
_OFFSET = r"(?:([0-9]{1,9})=)?([0-9]{1,18})"
_SMALL_NUMBER = re.compile(r"[-+]?[0-9]{1,9}(?:[.,][0-9]*)?")
_COMPACT_DATE = re.compile(r"20[0-9]{2}[01][0-9][0-3][0-9]")
_FORMS = (
    "an age (30m, 12h, 7d, 2w), a time (2027-01-02, 2027-01-02T10:00:00+01:00) "
    "or offsets (offset:500, offset:0=500,1=620)"
)


class Range(NamedTuple):
    """From `since` up to, but without, `until`. Times are epoch seconds."""

    since: Bound = None
    until: Bound = None

    @classmethod
    def parse(cls, since: str | None, until: str | None, now: float) -> Self:
        bounds = cls(_parse("--since", since, now), _parse("--until", until, now))
        match bounds:
            case (float(first), float(last)) | ({None: first}, {None: last}) if first >= last:
                raise FlaglineError(f"--since {since} is not before --until {until}.")
        return bounds


def offset_in(bound: Bound, partition: int) -> int | None:
    return bound.get(partition, bound.get(None)) if isinstance(bound, dict) else None


def _parse(option: str, text: str | None, now: float) -> Bound:
    if text is None:
        return None
    text = text.strip()
    if _COMPACT_DATE.fullmatch(text):
        raise FlaglineError(f"{option} {text} could be a date or an offset. Give {_FORMS}.")
    # A plain number too small for a time since 2001 is an offset.
    if re.fullmatch(rf"[0-9]{{1,9}}|offsets?: ?{_OFFSET}(?:, ?{_OFFSET})*", text):
        return {int(part) if part else None: int(at) for part, at in re.findall(_OFFSET, text)}
    if (age := _AGE.fullmatch(text)) and (seconds := _unit_seconds(age[2])):
        return now - float(age[1]) * seconds
    if not (age or _SMALL_NUMBER.fullmatch(text)):
        with suppress(ValueError, OverflowError):
            if (time := parse_time(text)) < MILLISECONDS_FROM:
                return time
    raise FlaglineError(f"cannot read {option} {text[:40]!r}. Give {_FORMS}.")


def _unit_seconds(unit: str) -> int | None:
    if unit == "M":  # months, to some
        return None
    stem = unit.lower().removesuffix("s") if len(unit) > 2 else unit.lower()
    return next((seconds for name, seconds in _UNITS.items() if name.startswith(stem)), None)
