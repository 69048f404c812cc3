"""Which items wait, in what order, and who is looking at which.

Items are ranked by band, then by arrival. A band is a tier of gravity and a tenth of the score.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple
from zlib import crc32

from sqlalchemy import ColumnElement, Connection, delete, func, select

from worker.desk.items import Item, Reason, Verdict
from worker.desk.storage.database import add_up, insert, upsert
from worker.desk.storage.loading import load_items
from worker.desk.storage.tables import backlog, holds, items, queue, skips

HOLD_SECONDS = 120
SKIP_SECONDS = 3600
MAX_COPIES = 200
EXCERPT_CHARS = 300

URGENT, SEVERE, ORDINARY, HIDDEN = range(0, 40, 10)
_ID_BITS = 48
_SEPARATOR = "\x1f"


class Filters(NamedTuple):
    """An empty string matches everything."""

    community: str = ""
    score: str = ""
    rule: str = ""
    language: str = ""


class Variant(NamedTuple):
    """The copies that have exactly the same text."""

    excerpt: str
    item_ids: list[int]
    authors: set[str]


class Case(NamedTuple):
    """What a moderator decides at once. The first variant holds `item`."""

    item: Item
    variants: list[Variant]

    @property
    def size(self) -> int:
        return sum(len(variant.item_ids) for variant in self.variants)


def band(comment_id: str, verdict: Verdict) -> int:
    if verdict.action == "allow":
        # Anywhere among the ordinary flags, whatever its text. Its place then gives nothing away,
        # and under a backlog the part of the sample that gets decided is still a random one.
        return ORDINARY + crc32(comment_id.encode()) % 6
    labels = verdict.labels
    if labels & {"threat", "self_harm"}:
        tier = URGENT
    elif verdict.action == "hide":  # nobody can see it meanwhile
        tier = HIDDEN
    else:
        tier = SEVERE if labels & {"identity_attack", "severe_toxic"} else ORDINARY
    score = max((reason.score or 0.5 for reason in verdict.reasons), default=0.5)
    return tier + 9 - int(min(max(score, 0), 0.99) * 10)


def enqueue(db: Connection, waiting: Iterable[Item]) -> None:
    rows = [
        {
            "rank": band(item.comment_id, item.verdict) << _ID_BITS | item.id,
            "item_id": item.id,
            "copies": item.copies,
            "community": item.community or "",
            "language": item.language or "",
            "causes": _SEPARATOR.join(["", *_causes(item.verdict), ""]),
        }
        for item in waiting
    ]
    insert(db, queue, rows)
    add_up(db, backlog, ((*facet, 1) for row in rows for facet in _facets(row)))


def dequeue(db: Connection, item_ids: Collection[int]) -> None:
    """Ids that are not in the queue are ignored."""
    if item_ids:
        gone = db.execute(delete(queue).where(queue.c.item_id.in_(item_ids)).returning(queue))
        add_up(db, backlog, [(*facet, -1) for row in gone.mappings() for facet in _facets(row)])


def deal(
    db: Connection, moderator: str, filters: Filters, now: float, keep: int | None = None
) -> list[Case]:
    """Hold the next two cases for a moderator, in place of those that they held.

    The item `keep` comes first if it is still free, since they are already reading it.
    """
    db.execute(delete(holds).where((holds.c.moderator == moderator) | (holds.c.until < now)))
    db.execute(delete(skips).where(skips.c.skipped_at <= now - SKIP_SECONDS))
    free = select(queue).where(queue.c.copies.not_in(select(holds.c.copies)))
    skipped = select(skips.c.copies).where(_skipped_by(moderator, now))
    gravest = free.where(*_matching(filters), queue.c.copies.not_in(skipped))
    row = db.execute(free.where(queue.c.item_id == keep)).first() if keep else None
    cases: list[Case] = []
    while len(cases) < 2:
        if not (row := row or db.execute(gravest.order_by(queue.c.rank).limit(1)).first()):
            break
        hold = {"copies": row.copies, "moderator": moderator, "until": now + HOLD_SECONDS}
        insert(db, holds, [hold])
        cases.append(_case(db, row.item_id, filters))
        row = None
    return cases


def holders(db: Connection, wanted: Sequence[Item], now: float) -> dict[str | None, str]:
    """Who holds these items, by their `copies`."""
    keys = {item.copies for item in wanted}
    held = select(holds).where(holds.c.copies.in_(keys), holds.c.until >= now)
    return {row.copies: row.moderator for row in db.execute(held)}


def release(db: Connection, moderator: str) -> None:
    db.execute(delete(holds).where(holds.c.moderator == moderator))


def skip(db: Connection, moderator: str, item_id: int, now: float) -> None:
    """Leave an item and its copies to the others for a while."""
    if copies := db.scalar(select(queue.c.copies).where(queue.c.item_id == item_id)):
        row = {"moderator": moderator, "copies": copies, "item_id": item_id, "skipped_at": now}
        upsert(db, skips, [row])


def unskip(db: Connection, moderator: str, item_id: int | None = None) -> None:
    """Take back one skip, or all of them."""
    which = [] if item_id is None else [skips.c.item_id == item_id]
    db.execute(delete(skips).where(skips.c.moderator == moderator, *which))


def skipped(db: Connection, moderator: str, now: float) -> Sequence[Any]:
    """The moderator's skips of items that still wait, latest first."""
    waiting = select(skips).join(queue, queue.c.item_id == skips.c.item_id)
    latest = waiting.where(_skipped_by(moderator, now)).order_by(skips.c.skipped_at.desc())
    return db.execute(latest).all()


def choices(db: Connection) -> dict[str, dict[str, int]]:
    """How many items wait, by filter and value, most first. The total is at ["all"][""]."""
    found: dict[str, dict[str, int]] = {"all": {"": 0}} | {name: {} for name in Filters._fields}
    rows = select(backlog).where(backlog.c.waiting > 0).order_by(backlog.c.waiting.desc())
    for facet, value, waiting in db.execute(rows):
        found[facet][value] = waiting
    return found


def count_waiting(db: Connection, filters: Filters) -> int:
    chosen = [(name, value) for name, value in filters._asdict().items() if value] or [("all", "")]
    if len(chosen) > 1:
        return db.scalar(select(func.count()).select_from(queue).where(*_matching(filters))) or 0
    [(facet, value)] = chosen
    total = select(backlog.c.waiting).where(backlog.c.facet == facet, backlog.c.value == value)
    return db.scalar(total) or 0


def count_urgent(db: Connection) -> int:
    return db.scalar(select(func.count()).where(queue.c.rank < SEVERE << _ID_BITS)) or 0


def oldest_waiting(db: Connection) -> float | None:
    first = select(func.min(queue.c.item_id)).scalar_subquery()
    since: float | None = db.scalar(select(items.c.received_at).where(items.c.id == first))
    return since


def _case(db: Connection, item_id: int, filters: Filters) -> Case:
    [item] = load_items(db, items.c.id == item_id)
    others = (
        select(queue.c.item_id)
        .where(queue.c.copies == item.copies, queue.c.item_id != item_id, *_matching(filters))
        .order_by(queue.c.rank)
        .limit(MAX_COPIES - 1)
    )
    excerpt = func.substr(items.c.text, 1, EXCERPT_CHARS + 1, type_=items.c.text.type)
    copies = select(items.c.id, items.c.digest, items.c.author_id, excerpt)
    rows = db.execute(copies.where(items.c.id.in_(db.scalars(others).all())).order_by(items.c.id))
    variants: dict[str, Variant] = {}
    for copy_id, digest, author, text in [(item.id, item.digest, item.author_id, ""), *rows]:
        variant = variants.setdefault(digest, Variant(text, [], set()))
        variant.item_ids.append(copy_id)
        variant.authors.update([author] if author else [])
    return Case(item, list(variants.values()))


def _causes(verdict: Verdict) -> set[str]:
    # The sample has to turn up under the usual filters too.
    reasons = verdict.reasons or [Reason("threshold", "toxic")]
    rules = {f"custom:{reason.name}" if reason.name else reason.rule for reason in reasons}
    causes = {f"rule:{rule}" for rule in rules}
    causes |= {f"score:{reason.label}" for reason in reasons if reason.label}
    return {cause.replace(_SEPARATOR, " ") for cause in causes}


def _facets(row: Any) -> Iterator[tuple[str, str]]:
    yield "all", ""
    yield from ((name, row[name]) for name in ("community", "language") if row[name])
    for cause in row["causes"].split(_SEPARATOR)[1:-1]:
        facet, _, value = cause.partition(":")
        yield facet, value


def _matching(filters: Filters) -> Iterator[ColumnElement[bool]]:
    for name, value in filters._asdict().items():
        if value and name in queue.c:
            yield queue.c[name] == value
        elif value:
            cause = f"{_SEPARATOR}{name}:{value}{_SEPARATOR}"
            yield queue.c.causes.contains(cause, autoescape=True)


def _skipped_by(moderator: str, now: float) -> ColumnElement[bool]:
    return (skips.c.moderator == moderator) & (skips.c.skipped_at > now - SKIP_SECONDS)
