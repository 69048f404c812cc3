"""Deciding, undoing and reversing. Every decision stays on the record, also once it is replaced."""

from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

import msgspec
from sqlalchemy import ColumnElement, Connection, func, select, update

from worker.config.desk import DeskConfig
from worker.desk import outbox, queue, totals
from worker.desk.grounds import all_grounds, score_columns
from worker.desk.items import Item, in_force
from worker.desk.storage.database import insert
from worker.desk.storage.loading import load_items
from worker.desk.storage.tables import decisions, items

UNDO_SECONDS = 3600

Source = Literal["moderator", "appeal", "platform"]


class Choice(NamedTuple):
    """`label` is 1 to remove and 0 to approve."""

    moderator: str
    label: int
    ground: str | None = None
    note: str = ""


class Decision(NamedTuple):
    """A row of `tables.decisions`."""

    id: str
    batch: str
    item_id: int
    source: Source
    moderator: str
    label: int
    ground: str | None
    note: str
    decided_at: float
    waited: float
    model: str
    agreed: bool
    undone_at: float | None = None

    @property
    def outcome(self) -> str:
        return "removed" if self.label else "approved"


class Undone(NamedTuple):
    item_id: int
    was_sent: bool


def decide(
    db: Connection, config: DeskConfig, item_ids: Collection[int], choice: Choice, now: float
) -> int:
    """Decide those of the items that still wait and that nobody else holds. Returns how many."""
    waiting = [item for item in load_items(db, items.c.id.in_(item_ids)) if item.waiting]
    holders = queue.holders(db, waiting, now)
    free = [one for one in waiting if holders.get(one.copies, choice.moderator) == choice.moderator]
    made = _record(db, free, choice, "moderator", now)
    _send(db, config, made, free, now + config.undo_seconds)
    return len(free)


def reverse(
    db: Connection, config: DeskConfig, item_id: int, seen: str | None, choice: Choice, now: float
) -> bool:
    """Replace the decision `seen`, or an automatic hide. False if that no longer stands."""
    comment_id = db.scalar(select(items.c.comment_id).where(items.c.id == item_id))
    item = in_force(load_items(db, items.c.comment_id == comment_id))
    if not (item and item.id == item_id and item.decision_id == seen and (seen or item.hidden)):
        return False
    _send(db, config, _record(db, [item], choice, "appeal", now), [item], now)
    return True


def adopt(db: Connection, comment_id: str, version: int | None, label: int, at: float) -> None:
    """Record a decision that was made outside the desk, if it is about the text that we hold."""
    for item in load_items(db, (items.c.comment_id == comment_id) & items.c.current):
        versions = [verdict.version for verdict in item.verdicts]
        is_same_text = at >= item.received_at if version is None else version in versions
        standing = load_decisions(db, decisions.c.id == (item.decision_id or ""))
        is_news = all(one.label != label and one.decided_at < at for one in standing)
        if item.verdict.needs_review and is_same_text and is_news:
            _record(db, [item], Choice("", label), "platform", at)


def undo(
    db: Connection, config: DeskConfig, moderator: str, batch: str, now: float
) -> Undone | None:
    """Put the items of one of the moderator's own decisions back in the queue.

    A text that was edited or erased meanwhile keeps its decision, or nobody could change it again.
    """
    made = load_decisions(db, (decisions.c.batch == batch) & _undoable(moderator, now))
    by_id = {decision.id: decision for decision in made}
    decided = load_items(db, items.c.id.in_([decision.item_id for decision in made]))
    reopened = [item for item in decided if item.decision_id in by_id and item.reviewable]
    if not reopened:
        return None
    undone = [by_id[item.decision_id or ""] for item in reopened]
    ids = [decision.id for decision in undone]
    db.execute(update(decisions).where(decisions.c.id.in_(ids)).values(undone_at=now))
    totals.tally(db, reopened, decided=-1, removed=-undone[0].label)
    totals.count(db, map(_outcome, undone, reopened), -1)
    for item in reopened:
        item.decision_id = None
    db.execute(update(items).where(_among(reopened)).values(decision_id=None))
    queue.enqueue(db, reopened)
    messages = len(ids) * (2 if config.webhook.url else 1)
    return Undone(reopened[0].id, was_sent=outbox.cancel(db, ids) < messages)


def latest_undoable(db: Connection, moderator: str, now: float) -> tuple[Decision, int] | None:
    """With the number of copies that were decided together."""
    mine = select(decisions).join(items, items.c.id == decisions.c.item_id)
    standing = mine.where(_undoable(moderator, now), items.c.decision_id == decisions.c.id)
    row = db.execute(standing.order_by(decisions.c.decided_at.desc()).limit(1)).first()
    if row is None:
        return None
    return Decision(*row), db.scalar(
        select(func.count()).where(decisions.c.batch == row.batch)
    ) or 1


def load_decisions(db: Connection, condition: ColumnElement[bool]) -> list[Decision]:
    """Oldest first."""
    found = [Decision(*row) for row in db.execute(select(decisions).where(condition))]
    return sorted(found, key=lambda decision: decision.decided_at)


def decision_webhook(decision: Decision, item: Item) -> outbox.Message:
    return outbox.webhook(
        decision.id,
        decision.outcome,
        item,
        decision.decided_at,
        ground=decision.ground,
        moderator=decision.moderator,
        appeal=decision.source == "appeal",
    )


def _undoable(moderator: str, now: float) -> ColumnElement[bool]:
    is_recent = decisions.c.decided_at > now - UNDO_SECONDS
    return (decisions.c.moderator == moderator) & is_recent & (decisions.c.source == "moderator")


def _record(
    db: Connection, decided: Sequence[Item], choice: Choice, source: Source, now: float
) -> list[Decision]:
    for item in decided:
        if item.decision_id:
            [replaced] = load_decisions(db, decisions.c.id == item.decision_id)
            totals.tally(db, [item], decided=-1, removed=-replaced.label)
    batch = outbox.new_id()
    made = [
        Decision(
            id=outbox.new_id(),
            batch=batch,
            item_id=item.id,
            source=source,
            decided_at=now,
            waited=max(0, now - item.received_at),
            model=item.verdict.model,
            agreed=item.stratum is None or bool(choice.label) == (item.verdict.action != "allow"),
            **choice._asdict(),
        )
        for item in decided
    ]
    insert(db, decisions, [decision._asdict() for decision in made])
    is_its = (decisions.c.item_id == items.c.id) & (decisions.c.batch == batch)
    its_id = select(decisions.c.id).where(is_its).scalar_subquery()
    db.execute(update(items).where(_among(decided)).values(decision_id=its_id))
    queue.dequeue(db, [item.id for item in decided])
    totals.tally(db, decided, decided=1, removed=choice.label)
    totals.count(db, map(_outcome, made, decided))
    return made


def _among(some: Sequence[Item]) -> ColumnElement[bool]:
    return items.c.id.in_([item.id for item in some])


def _outcome(decision: Decision, item: Item) -> totals.Outcome:
    return totals.Outcome(
        item, decision.decided_at, decision.source, decision.outcome, decision.ground
    )


def _send(
    db: Connection, config: DeskConfig, made: list[Decision], decided: list[Item], due_at: float
) -> None:
    grounds, messages = all_grounds(config.grounds), []
    for decision, item in zip(made, decided, strict=True):
        verdict = item.verdict
        body = {
            **score_columns(decision.ground, grounds),
            "id": item.comment_id,
            "label": decision.label,
            "version": verdict.version,
            "author_id": item.author_id,
            "thread_id": item.thread_id,
            "community": item.community,
            **({"sample": verdict.sample} if verdict.action == "allow" else {}),
            "ground": decision.ground,
            "moderator": decision.moderator,
            "decided_at": outbox.timestamp(decision.decided_at),
            "decision_id": decision.id,
        }
        encoded = msgspec.json.encode(body).decode()
        messages.append(outbox.Message(decision.id, "kafka", item.comment_id, encoded))
        if config.webhook.url:
            messages.append(decision_webhook(decision, item))
    outbox.add(db, messages, due_at)
