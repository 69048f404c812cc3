"""Items to and from their rows."""

from collections.abc import Iterable
from typing import Any

from msgspec.structs import asdict
from sqlalchemy import ColumnElement, Connection, select

from worker.desk.items import Item
from worker.desk.storage.database import upsert
from worker.desk.storage.tables import items


def load_items(db: Connection, condition: ColumnElement[Any]) -> list[Item]:
    """Oldest first."""
    found = [Item(**row) for row in db.execute(select(items).where(condition)).mappings()]
    return sorted(found, key=lambda item: item.id)


def save_items(db: Connection, changed: Iterable[Item]) -> None:
    upsert(db, items, [asdict(item) for item in changed])
