"""Looking back: a comment's story, an author's comments, and counts by period."""

import csv
import io
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import date, timedelta
from typing import Literal, NamedTuple

from sqlalchemy import Connection, select

from worker.desk.decisions import Decision, load_decisions
from worker.desk.items import Item, latest_first
from worker.desk.storage.loading import load_items
from worker.desk.storage.tables import counts, decisions, items

PAGE_ROWS = 25
AUTHOR_ITEMS = 200

Period = Literal["day", "week", "month", "year"]
_EPOCH = date(1970, 1, 1)


class Entry(NamedTuple):
    """An item with every decision about it, oldest first."""

    item: Item
    decisions: list[Decision]

    @property
    def standing(self) -> Decision | None:
        return next((one for one in self.decisions if one.id == self.item.decision_id), None)


class Count(NamedTuple):
    period: date
    decided_by: str
    outcome: str
    ground: str
    comments: int


def comment_entries(db: Connection, comment_id: str) -> list[Entry]:
    """The latest text first."""
    return _entries(db, latest_first(load_items(db, items.c.comment_id == comment_id)))


def author_entries(db: Connection, author_id: str, before: int | None) -> list[Entry]:
    """A page, newest first, of the items before the id `before`."""
    theirs = select(items.c.id).where(items.c.author_id == author_id)
    if before:
        theirs = theirs.where(items.c.id < before)
    ids = db.scalars(theirs.order_by(items.c.id.desc()).limit(PAGE_ROWS)).all()
    return _entries(db, load_items(db, items.c.id.in_(ids))[::-1])


def latest_entries(db: Connection) -> list[Entry]:
    """What was decided last. Copies that were decided together appear once."""
    latest = select(decisions.c.batch, decisions.c.item_id).order_by(decisions.c.decided_at.desc())
    batches = dict(db.execute(latest.limit(40 * PAGE_ROWS)).all())
    ids = list(dict.fromkeys(batches.values()))[:PAGE_ROWS]
    found = load_items(db, items.c.id.in_(ids))
    return _entries(db, sorted(found, key=lambda item: ids.index(item.id)))


def author_outcomes(db: Connection, author_id: str | None) -> Counter[tuple[int, str | None]]:
    """How an author's latest items were decided, by label and ground."""
    if author_id is None:
        return Counter()
    theirs = select(items.c.decision_id).where(items.c.author_id == author_id)
    ids = db.scalars(theirs.order_by(items.c.id.desc()).limit(AUTHOR_ITEMS)).all()
    standing = select(decisions.c.label, decisions.c.ground).where(decisions.c.id.in_(set(ids)))
    return Counter((label, ground) for label, ground in db.execute(standing))


def counts_by_period(
    db: Connection, scope: str, period: Period, first: date, last: date
) -> list[Count]:
    """Newest first. Each period is named by its first day, in UTC."""
    days = counts.c.day.between((first - _EPOCH).days, (last - _EPOCH).days)
    rows = select(*counts.c["day", "source", "outcome", "ground", "comments"])
    totals: Counter[tuple[date, str, str, str]] = Counter()
    for day, source, outcome, ground, number in db.execute(
        rows.where(counts.c.scope == scope, days)
    ):
        totals[_start(_EPOCH + timedelta(day), period), source, outcome, ground] += number
    found = sorted(Count(*key, number) for key, number in totals.items() if number)
    return sorted(found, key=lambda count: count.period, reverse=True)


def counts_csv(found: Iterable[Count], community: str) -> str:
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(["period", "community", "method", *Count._fields[1:]])
    for period, decided_by, *rest in found:
        method = "automatic" if decided_by == "automatic" else "human"
        writer.writerow([period, _inert(community), method, decided_by, *rest])
    return "\ufeff" + text.getvalue()  # without the mark, Excel would not read it as UTF-8


def _inert(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return cell if not cell or cell[0].isalnum() else f"'{cell}"


def _start(day: date, period: Period) -> date:
    return {
        "day": day,
        "week": day - timedelta(day.weekday()),
        "month": day.replace(day=1),
        "year": day.replace(month=1, day=1),
    }[period]


def _entries(db: Connection, found: Sequence[Item]) -> list[Entry]:
    entries = {item.id: Entry(item, []) for item in found}
    for decision in load_decisions(db, decisions.c.item_id.in_(entries)):
        entries[decision.item_id].decisions.append(decision)
    return list(entries.values())
