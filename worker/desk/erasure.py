"""Text that is deleted or too old, and authors who are forgotten. Only the totals outlast them."""

from collections.abc import Collection, Sequence
from hashlib import sha256

from sqlalchemy import Connection, delete, exists, select, update

from worker.desk import queue
from worker.desk.items import Arrival, Item
from worker.desk.storage.database import upsert
from worker.desk.storage.loading import load_items, save_items
from worker.desk.storage.tables import HAS_NOTE, decisions, forgotten, items, outbox, skips

_ROWS_AT_ONCE = 500


def erase_text(item: Item) -> None:
    item.text = item.fields = item.copies = None


def erase_notes(db: Connection, item_ids: Collection[int]) -> None:
    """A moderator's note may quote the comment."""
    if item_ids:
        db.execute(update(decisions).where(decisions.c.item_id.in_(item_ids)).values(note=""))


def expire_text(db: Connection, before: float) -> bool:
    """Erase some of the text that arrived before this time. True if there was any."""
    is_old = items.c.text.is_not(None) & (items.c.received_at < before)
    ids = db.scalars(select(items.c.id).where(is_old).limit(_ROWS_AT_ONCE)).all()
    old = load_items(db, items.c.id.in_(ids))
    for item in old:
        erase_text(item)
    save_items(db, old)
    erase_notes(db, ids)
    # An appeal may come after its text has gone.
    db.execute(update(decisions).where(HAS_NOTE, decisions.c.decided_at < before).values(note=""))
    queue.dequeue(db, ids)
    # An edit or a delete of a comment that never reached the desk was kept only for its version.
    other = items.alias()
    was_reviewed = exists().where(other.c.comment_id == items.c.comment_id, other.c.digest != "")
    db.execute(delete(items).where(items.c.id.in_(ids), ~was_reviewed))
    return bool(ids)


def forget(db: Connection, author_id: str, at: float) -> None:
    """Erase the comments that an author wrote up to this time, and the decisions about them."""
    key = _digest(author_id)
    at = max(at, db.scalar(select(forgotten.c.forgotten_at).where(forgotten.c.author == key)) or 0)
    upsert(db, forgotten, [{"author": key, "forgotten_at": at}])
    is_earlier = (items.c.created_at <= at) | (items.c.received_at <= at)
    theirs = select(items.c.comment_id).where(items.c.author_id == author_id, is_earlier)
    while comments := db.scalars(theirs.limit(_ROWS_AT_ONCE)).all():
        gone = delete(items).where(items.c.comment_id.in_(comments)).returning(items.c.id)
        ids = db.scalars(gone).all()
        queue.dequeue(db, ids)
        db.execute(delete(decisions).where(decisions.c.item_id.in_(ids)))
        db.execute(delete(skips).where(skips.c.item_id.in_(ids)))
        unsent = outbox.c.comment_id.in_(comments) & (outbox.c.channel == "kafka")
        db.execute(delete(outbox).where(unsent))


def without_forgotten(db: Connection, arrivals: Sequence[Arrival]) -> Sequence[Arrival]:
    """Leave out what a forgotten author wrote before they were forgotten."""
    authors = {_digest(one.author_id): one.author_id for one in arrivals if one.author_id}
    rows = db.execute(select(forgotten).where(forgotten.c.author.in_(authors)))
    until: dict[str | None, float] = {authors[key]: at for key, at in rows}
    return [
        one
        for one in arrivals
        if min(one.created_at or one.received_at, one.received_at) > until.get(one.author_id, -1)
    ]


def _digest(author_id: str) -> str:
    return sha256(author_id.encode()).hexdigest()
