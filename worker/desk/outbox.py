"""Messages that wait for Kafka or the platform. They are written with the change that they tell of.

A message leaves only once it is acknowledged, and never passes an earlier one about its comment.
"""

import secrets
from collections.abc import Collection, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple

import msgspec
from sqlalchemy import ColumnElement, Connection, delete, exists, func, select, update

from worker.desk.items import Item
from worker.desk.storage.database import Database, insert, new_ids
from worker.desk.storage.tables import outbox

Channel = Literal["kafka", "webhook"]

ATTEMPT_SECONDS = 15
"""How long a sender has. After that, the message is taken for unsent."""


class Message(NamedTuple):
    id: str
    channel: Channel
    comment_id: str
    body: str
    attempts: int = 0


def new_id() -> str:
    return secrets.token_hex(12)


def timestamp(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).isoformat(timespec="seconds").replace("+00:00", "Z")


def webhook(message_id: str, event: str, item: Item, now: float, **details: Any) -> Message:
    """It names no author, so it can still be sent after the author is erased."""
    about = {"id": item.comment_id, "version": item.verdict.version, "community": item.community}
    body = {"type": f"comment.{event}", "timestamp": timestamp(now), "data": about | details}
    return Message(message_id, "webhook", item.comment_id, msgspec.json.encode(body).decode())


def add(db: Connection, messages: Sequence[Message], due_at: float) -> None:
    if messages:
        positions = new_ids(db, len(messages))
        rows = [one._asdict() | {"position": next(positions), "due_at": due_at} for one in messages]
        insert(db, outbox, rows)


def cancel(db: Connection, ids: Collection[str]) -> int:
    """Take back the messages that have not begun to leave, on any channel. Returns how many."""
    return db.execute(delete(outbox).where(outbox.c.id.in_(ids), outbox.c.attempts == 0)).rowcount


def claim(
    database: Database, channel: Channel, now: float, limit: int, retry_until: float | None = None
) -> list[Message]:
    """The messages to send now. One that was tried before must have been due by `retry_until`."""
    earlier = outbox.alias()
    is_blocked = exists().where(
        earlier.c.comment_id == outbox.c.comment_id,
        earlier.c.channel == channel,
        earlier.c.position < outbox.c.position,
    )
    due = select(*outbox.c[Message._fields]).where(
        outbox.c.channel == channel, outbox.c.due_at <= now, ~is_blocked
    )
    if retry_until is not None:
        due = due.where((outbox.c.attempts == 0) | (outbox.c.due_at <= retry_until))
    due = due.order_by(outbox.c.due_at).limit(limit)
    with database.read() as db:
        if not db.execute(due.limit(1)).first():
            return []
    with database.write() as db:
        messages = [Message(*row) for row in db.execute(due)]
        claimed = update(outbox).where(_among(channel, [message.id for message in messages]))
        db.execute(claimed.values(attempts=outbox.c.attempts + 1, due_at=now + ATTEMPT_SECONDS))
    return messages


def acknowledge(db: Connection, channel: Channel, ids: Collection[str]) -> None:
    db.execute(delete(outbox).where(_among(channel, ids)))


def postpone(db: Connection, channel: Channel, due_at: Mapping[str, float]) -> None:
    for message_id, time in due_at.items():
        db.execute(update(outbox).where(_among(channel, [message_id])).values(due_at=time))


def unsent(db: Connection) -> dict[str, int]:
    by_channel = select(outbox.c.channel, func.count()).group_by(outbox.c.channel)
    return dict(db.execute(by_channel).all())


def _among(channel: Channel, ids: Collection[str]) -> ColumnElement[bool]:
    # Joining a string keeps the planner from using the channel's index, which selects too much.
    return outbox.c.id.in_(ids) & (outbox.c.channel + "" == channel)
