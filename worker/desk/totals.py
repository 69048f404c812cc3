"""The running totals behind the overview and the counts. They name no comment and no author."""

from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import Connection

from worker.desk.items import Item
from worker.desk.storage.database import add_up
from worker.desk.storage.tables import counts, tallies

DAY = 86_400
EVERYWHERE = ""
"""The scope of all comments. A community's scope is its name."""
SAMPLE = -1
"""The stratum of sampled comments. A flag's stratum is its band in the queue."""

_FIRST_MONDAY = 4


class Outcome(NamedTuple):
    """What happened to a comment: hidden, removed or approved."""

    item: Item
    at: float
    source: str
    outcome: str
    ground: str | None


def day_of(time: float) -> int:
    return int(time // DAY)


def week_of(time: float) -> int:
    """The day of its Monday, in UTC."""
    return day_of(time) - (day_of(time) - _FIRST_MONDAY) % 7


def tally(
    db: Connection, items: Iterable[Item], *, received: int = 0, decided: int = 0, removed: int = 0
) -> None:
    """Add these amounts for each item, in the week that it arrived."""
    rows = (
        (scope, week_of(item.received_at), item.stratum, item.share, received, decided, removed)
        for item in items
        if item.stratum is not None
        for scope in _scopes(item)
    )
    add_up(db, tallies, rows)


def count(db: Connection, outcomes: Iterable[Outcome], amount: int = 1) -> None:
    rows = (
        (scope, day_of(at), source, outcome, ground or "", amount)
        for item, at, source, outcome, ground in outcomes
        for scope in _scopes(item)
    )
    add_up(db, counts, rows)


def _scopes(item: Item) -> tuple[str, ...]:
    return (EVERYWHERE, item.community) if item.community else (EVERYWHERE,)
