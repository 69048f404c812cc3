"""The queue's page, and the forms that change an item."""

from starlette.exceptions import HTTPException
from starlette.responses import Response

from worker.desk import decisions, queue, record
from worker.desk.grounds import all_grounds
from worker.desk.pages.access import Visit, redirect, whole_number

MAX_NOTE_CHARS = 1000


def show_queue(visit: Visit) -> Response:
    filters, keep = _filters(visit), whole_number(visit.query.get("keep"))
    with visit.database.write() as db:
        cases = queue.deal(db, visit.moderator, filters, visit.now, keep)
    with visit.database.read() as db:
        skipped = queue.skipped(db, visit.moderator, visit.now)
        decided = decisions.latest_undoable(db, visit.moderator, visit.now)
        if skipped and decided and skipped[0].skipped_at > decided[0].decided_at:
            decided = None
        return visit.page(
            "queue.html",
            cases=[(case, record.author_outcomes(db, case.item.author_id)) for case in cases],
            filters=filters,
            choices=queue.choices(db),
            waiting=queue.count_waiting(db, filters),
            skipped=skipped,
            decided=decided,
            grounds=all_grounds(visit.config.grounds),
            said=visit.query.get("said"),
        )


def act(visit: Visit) -> Response:
    """`keep` is the item that the moderator sees next."""
    action, _, subject = visit.field("action").partition(":")
    keep, said = whole_number(visit.field("keep")), None
    ids = [
        whole_number(one) or 0
        for group in visit.form.getlist("items")
        for one in str(group).split()
    ]
    with visit.database.write() as db:
        if action == "undo":
            undone = decisions.undo(db, visit.config, visit.moderator, subject, visit.now)
            keep = undone and undone.item_id
            said = "kept" if undone is None else "sent" if undone.was_sent else "undone"
        elif action == "unskip":
            keep = whole_number(subject)
            queue.unskip(db, visit.moderator, keep)
        elif action == "skip" and ids:
            queue.skip(db, visit.moderator, ids[0], visit.now)
        else:
            ids = ids[: queue.MAX_COPIES]
            done = decisions.decide(db, visit.config, ids, _choice(visit), visit.now)
            said = None if done == len(ids) else "partly" if done else "changed"
    return redirect("queue", _filters(visit)._asdict() | {"keep": keep, "said": said})


def act_on_record(visit: Visit) -> Response:
    """Decide an item that waits, or reverse what stands."""
    item_id, choice = whole_number(visit.field("item")) or 0, _choice(visit)
    with visit.database.write() as db:
        if not visit.field("appeal"):
            done = bool(decisions.decide(db, visit.config, [item_id], choice, visit.now))
        elif choice.note:
            seen = visit.field("decision") or None
            done = decisions.reverse(db, visit.config, item_id, seen, choice, visit.now)
        else:
            raise HTTPException(400, "An appeal needs a reason. Go back and give one.")
    said = "saved" if done else "changed"
    return redirect("record", {"comment": visit.field("comment"), "said": said})


def _filters(visit: Visit) -> queue.Filters:
    return queue.Filters(*(visit.query.get(name, "") for name in queue.Filters._fields))


def _choice(visit: Visit) -> decisions.Choice:
    action, _, ground = visit.field("action").partition(":")
    note = visit.field("note").strip()[:MAX_NOTE_CHARS]
    if action == "approve":
        return decisions.Choice(visit.moderator, 0, None, note)
    if action == "remove" and ground in all_grounds(visit.config.grounds):
        return decisions.Choice(visit.moderator, 1, ground, note)
    raise HTTPException(400, "The desk does not know that action. Reload the page.")
