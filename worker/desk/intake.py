"""Files the records of the review topic. Filing a record twice changes nothing.

For each comment the highest version stands, a delete wins a tie, and otherwise the later one.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from hashlib import blake2b

from msgspec.structs import asdict, replace
from sqlalchemy import Connection, select

from worker.config.desk import DeskConfig
from worker.desk import erasure, outbox, queue, totals
from worker.desk.decisions import Decision, decision_webhook
from worker.desk.grounds import automatic_ground
from worker.desk.items import ERASED, Arrival, Item, Verdict
from worker.desk.storage.database import insert, new_ids
from worker.desk.storage.loading import load_items, save_items
from worker.desk.storage.tables import decisions, items

MAX_VERDICTS = 20

_GAPS = re.compile(r"[\s.,!?]+")


def take_in(db: Connection, config: DeskConfig, arrivals: Sequence[Arrival], now: float) -> None:
    arrivals = erasure.without_forgotten(db, arrivals)
    stored = load_items(db, items.c.comment_id.in_({arrival.id for arrival in arrivals}))
    before = {item.id: replace(item) for item in stored}
    comments: dict[str, list[Item]] = defaultdict(list)
    for item in stored:
        comments[item.comment_id].append(item)

    ids = new_ids(db, len(arrivals))
    for arrival in arrivals:
        _file(comments[arrival.id], arrival, ids)

    filed = [item for texts in comments.values() for item in texts]
    new = [item for item in filed if item.id not in before]
    changed = [item for item in stored if item != before[item.id]]
    insert(db, items, [asdict(item) for item in new])
    save_items(db, changed)
    erasure.erase_notes(db, [item.id for item in changed if item.digest == ERASED])
    queue.dequeue(db, [item.id for item in changed])
    queue.enqueue(db, [item for item in changed + new if item.waiting])
    totals.tally(db, new, received=1)

    was = {item.comment_id: item for item in before.values() if item.current}
    steps = [(was.get(item.comment_id), item) for item in changed + new if item.current]
    _announce(db, config, steps, now)


def _file(texts: list[Item], arrival: Arrival, ids: Iterator[int]) -> None:
    """Bring one comment's items up to date."""
    for item in texts:
        if item.current and _precedence(arrival) < _precedence(item.verdict):
            # The worker cannot give a version to a delete that came without one if it has no
            # record of the comment: it was only sampled, or there is no history.
            is_unknown = item.verdict.action == "allow" or arrival.history is None
            if not (arrival.deleted and arrival.version <= 1 and is_unknown):
                return
            arrival = replace(arrival, version=item.verdict.version)
    digest = _digest(arrival.text) if arrival.needs_review else ""
    verdict = Verdict(**{name: getattr(arrival, name) for name in Verdict.__struct_fields__})
    if verdict.action == "allow":  # the rule that exempted it would give the sample away
        verdict = replace(verdict, reasons=(), spans=())
    if not digest:
        verdict = replace(verdict, scores={}, thresholds={}, history=None)
    same = next((item for item in texts if item.digest == digest), None)
    if same is None:
        same = _new_item(next(ids), arrival, digest, verdict)
        texts.append(same)
    elif _essence(verdict) != _essence(same.verdict):
        same.verdicts = [*same.verdicts[: MAX_VERDICTS - 1], verdict]
    for item in texts:
        item.current = item is same
        if arrival.deleted and item.digest:
            erasure.erase_text(item)
            item.digest = ERASED


def _precedence(verdict: Verdict) -> tuple[int, bool]:
    return verdict.version, verdict.deleted


def _essence(verdict: Verdict) -> tuple[object, ...]:
    return *_precedence(verdict), verdict.action, verdict.model, verdict.policy


def _digest(text: str) -> str:
    return blake2b(text.encode(), digest_size=10).hexdigest()


def _new_item(item_id: int, arrival: Arrival, digest: str, verdict: Verdict) -> Item:
    item = Item(
        id=item_id,
        comment_id=arrival.id,
        digest=digest,
        verdicts=[verdict],
        received_at=arrival.received_at,
        text="",
    )
    if digest:
        item.text, item.fields, item.language = arrival.text, arrival.fields, arrival.language
        item.author_id, item.thread_id = arrival.author_id, arrival.thread_id
        item.community, item.created_at = arrival.community, arrival.created_at
        item.copies = arrival.copies or _digest(_GAPS.sub(" ", arrival.text.casefold()).strip())
        item.stratum, item.share = _stratum(arrival), arrival.sample or 0.0
    return item


def _stratum(arrival: Arrival) -> int | None:
    if arrival.action == "allow":
        return totals.SAMPLE if arrival.sample else None
    # Leaving up the words of a person at risk does not make the flag a false one.
    if {reason.label for reason in arrival.reasons} == {"self_harm"}:
        return None
    return queue.band(arrival.id, arrival)


def _announce(
    db: Connection, config: DeskConfig, steps: Sequence[tuple[Item | None, Item]], now: float
) -> None:
    """Count automatic hides, and tell the platform of each comment that it must hide or show."""
    hides, messages = [], []
    for old, new in steps:
        was_hidden, is_same_text = bool(old and old.hidden), bool(old and old.id == new.id)
        if new.hidden and not (was_hidden and is_same_text):
            ground = automatic_ground(new.verdict)
            hides.append(
                totals.Outcome(new, new.verdict.received_at, "automatic", "hidden", ground)
            )
            if config.webhook.url:
                messages.append(outbox.webhook(outbox.new_id(), "hidden", new, now, ground=ground))
        elif not config.webhook.url or new.verdict.deleted:
            continue
        elif new.decision_id and not is_same_text:  # edited back to a text that was decided
            row = db.execute(select(decisions).where(decisions.c.id == new.decision_id)).one()
            again = Decision(*row)._replace(id=outbox.new_id(), decided_at=now)
            messages.append(decision_webhook(again, new))
        elif old and was_hidden and not new.hidden:
            restored = replace(new, community=old.community)
            messages.append(outbox.webhook(outbox.new_id(), "restored", restored, now))
    totals.count(db, hides)
    outbox.add(db, messages, now)
