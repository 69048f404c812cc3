"""The pages that only read: the record, the overview and the counts."""

import shlex
from datetime import UTC, date, datetime, timedelta
from typing import get_args

from starlette.exceptions import HTTPException
from starlette.responses import Response

from worker.desk import figures, outbox, queue, record
from worker.desk.grounds import all_grounds
from worker.desk.items import in_force
from worker.desk.pages.access import Visit, redirect, whole_number
from worker.desk.totals import EVERYWHERE

MAX_SHOWN_COUNTS = 200


def show_record(visit: Visit) -> Response:
    grounds, query = all_grounds(visit.config.grounds), visit.query
    with visit.database.read() as db:
        if entries := record.comment_entries(db, query.get("comment", "")):
            changeable = in_force(entry.item for entry in entries)
            return visit.page(
                "comment.html", entries=entries, changeable=changeable, grounds=grounds
            )
        author, search = query.get("author"), query.get("q", "").strip()
        if search:
            is_comment = record.comment_entries(db, search)
            if not record.author_entries(db, search, None):
                if is_comment:
                    return redirect("record", {"comment": search})
            elif not is_comment:
                return redirect("record", {"author": search})
            # Numbered comments and numbered authors often share an id.
            entries = is_comment[:1]
        elif author:
            entries = record.author_entries(db, author, whole_number(query.get("before")))
        elif "comment" not in query:
            entries = record.latest_entries(db)
        return visit.page(
            "record.html",
            search=search or query.get("comment", ""),
            author=author,
            outcomes=record.author_outcomes(db, author),
            entries=entries,
            has_more=bool(author) and len(entries) == record.PAGE_ROWS,
            grounds=grounds,
        )


def show_overview(visit: Visit) -> Response:
    scope, name = visit.query.get("community", EVERYWHERE), visit.desk.config_name
    config = f" --config {shlex.quote(name)}" if name else ""
    with visit.database.read() as db:
        communities = figures.busiest_communities(db, visit.now)
        listed = communities[: figures.MAX_COMMUNITIES]
        recent = figures.recent(db, list(dict.fromkeys([scope, *listed])), visit.now)
        return visit.page(
            "overview.html",
            scope=scope,
            communities=communities,
            quality=recent[scope],
            by_community={community: recent[community] for community in listed},
            by_week=figures.by_week(db, scope, visit.now),
            waiting=queue.count_waiting(db, queue.Filters()),
            urgent=queue.count_urgent(db),
            oldest=queue.oldest_waiting(db),
            unsent=outbox.unsent(db),
            pace=figures.pace(db),
            limits=figures,
            config_option=config,
        )


def show_counts(visit: Visit) -> Response:
    scope, period = visit.query.get("community", EVERYWHERE), visit.query.get("period", "week")
    today = datetime.fromtimestamp(visit.now, UTC).date()
    periods: tuple[record.Period, ...] = get_args(record.Period)
    try:
        unit = periods[periods.index(period)]
        first = date.fromisoformat(visit.query.get("from") or str(today - timedelta(90)))
        last = date.fromisoformat(visit.query.get("to") or str(today))
    except ValueError:
        problem = "A period is a day, week, month or year, and a date is written as 2027-01-31."
        raise HTTPException(400, problem) from None
    with visit.database.read() as db:
        found = record.counts_by_period(db, scope, unit, first, last)
        if visit.request.url.path.endswith(".csv"):
            saved_as = {"content-disposition": f'attachment; filename="counts-{first}-{last}.csv"'}
            return Response(record.counts_csv(found, scope), 200, saved_as, "text/csv")
        return visit.page(
            "counts.html",
            scope=scope,
            communities=figures.busiest_communities(db, visit.now),
            periods=periods,
            period=period,
            first=first,
            last=last,
            counts=found,
            shown=MAX_SHOWN_COUNTS,
            grounds=all_grounds(visit.config.grounds),
        )
