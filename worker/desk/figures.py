"""The overview's figures. Abuse is what moderators remove.

Moderators work gravest first, so the flags that they have decided are not typical of the rest.
Each decided flag therefore stands only for the flags of its own band in the queue.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import median
from typing import Any, NamedTuple

from sqlalchemy import Connection, func, select

from models.metrics.intervals import UNDEFINED, Estimate
from worker.desk.storage.tables import decisions, items, tallies
from worker.desk.totals import EVERYWHERE, SAMPLE, week_of
from worker.sampling import Estimates, weighted_estimates

WEEKS = 12
RECENT_WEEKS = 4
MAX_COMMUNITIES = 20
LATEST_DECISIONS = 2000
LATEST_ITEMS = 100
TRAINING_DECISIONS = 300
TRAINING_EACH_LABEL = 30
TRAINING_MISTAKES = 0.1

_UNKNOWN = Estimates(UNDEFINED, UNDEFINED, UNDEFINED)


class Stratum(NamedTuple):
    stratum: int
    share: float
    received: int
    decided: int
    removed: int


class Quality(NamedTuple):
    flags: int
    decided_flags: int
    decided_sample: int
    precision: Estimate
    recall: Estimate
    missed: Estimate


class Pace(NamedTuple):
    """Of the latest decisions. `labelled`, `removed` and `mistakes` count only models in use."""

    median_wait: float | None
    labelled: int
    removed: int
    mistakes: int

    @property
    def enough_to_train(self) -> bool:
        rarer = min(self.removed, self.labelled - self.removed)
        return self.labelled >= TRAINING_DECISIONS and rarer >= TRAINING_EACH_LABEL

    @property
    def training_would_help(self) -> bool:
        return self.enough_to_train and self.mistakes >= TRAINING_MISTAKES * self.labelled


def quality(strata: Sequence[Stratum]) -> Quality:
    flags = [one for one in strata if one.stratum != SAMPLE]
    sample = [one for one in strata if one.stratum == SAMPLE and one.decided]
    # Flags from a time or a community without a sample would make recall look better than it is.
    shares = {one.share for one in sample}
    comparable = _estimates([one for one in flags if one.share in shares] + sample)
    return Quality(
        flags=sum(one.received for one in flags),
        decided_flags=sum(one.decided for one in flags),
        decided_sample=sum(one.decided for one in sample),
        precision=_estimates(flags).precision,
        recall=comparable.recall,
        missed=comparable.missed,
    )


def by_week(db: Connection, scope: str, now: float) -> dict[int, Quality]:
    """From the first of the last twelve weeks that has items, by the day of each Monday."""
    this_week = week_of(now)
    rows = select(tallies.c.week, *tallies.c[Stratum._fields]).where(
        tallies.c.scope == scope, tallies.c.week > this_week - 7 * WEEKS
    )
    weeks = _grouped(db.execute(rows))
    first = min(weeks, default=this_week)
    return {week: quality(weeks[week]) for week in range(first, this_week + 1, 7)}


def recent(db: Connection, scopes: Sequence[str], now: float) -> dict[str, Quality]:
    """Of this week and the three before it."""
    keys = tallies.c["scope", "stratum", "share"]
    sums = [func.sum(column) for column in tallies.c["received", "decided", "removed"]]
    rows = select(*keys, *sums).where(tallies.c.scope.in_(scopes), tallies.c.week > _since(now))
    strata = _grouped(db.execute(rows.group_by(*keys)))
    return {scope: quality(strata[scope]) for scope in scopes}


def busiest_communities(db: Connection, now: float) -> list[str]:
    """All that had items lately, the busiest first."""
    weeks = range(_since(now) + 7, week_of(now) + 1, 7)  # a list, so that the index is used
    rows = select(tallies.c.scope).where(tallies.c.week.in_(weeks), tallies.c.scope != EVERYWHERE)
    ranked = rows.group_by(tallies.c.scope).order_by(func.sum(tallies.c.received).desc())
    return list(db.scalars(ranked))


def pace(db: Connection) -> Pace:
    latest = db.execute(
        select(*decisions.c["waited", "batch", "label", "agreed", "model"])
        .where(decisions.c.undone_at.is_(None), decisions.c.source != "appeal")
        .order_by(decisions.c.decided_at.desc())
        .limit(LATEST_DECISIONS)
    ).all()
    models = _models_in_use(db)
    # Copies that were decided together teach no more than one of them.
    judged = {
        batch: (label, agreed) for _, batch, label, agreed, model in latest if model in models
    }.values()
    return Pace(
        median_wait=median(row[0] for row in latest) if latest else None,
        labelled=len(judged),
        removed=sum(label for label, _ in judged),
        mistakes=sum(not agreed for _, agreed in judged),
    )


def _models_in_use(db: Connection) -> set[str]:
    """Each community may have its own."""
    rows = select(items.c.community, items.c.verdicts).where(items.c.digest != "")
    newest = db.execute(rows.order_by(items.c.id.desc()).limit(LATEST_ITEMS)).all()
    return {verdicts[-1].model for verdicts in dict(newest[::-1]).values()}


def _since(now: float) -> int:
    return week_of(now) - 7 * RECENT_WEEKS


def _grouped(rows: Iterable[Sequence[Any]]) -> dict[Any, list[Stratum]]:
    groups = defaultdict(list)
    for key, stratum, share, *numbers in rows:
        groups[key].append(Stratum(stratum, share, *map(int, numbers)))
    return groups


def _estimates(strata: Sequence[Stratum]) -> Estimates:
    """Flags of a band that nobody has reached may be all wrong or all right. The bounds say so."""
    rows: list[tuple[bool, bool, float, float]] = []
    for stratum, share, received, decided, removed in strata:
        if decided:
            is_flag = stratum != SAMPLE
            weight = received / decided / (1 if is_flag else share)
            rows += [(True, is_flag, weight, removed), (False, is_flag, weight, decided - removed)]
    unseen = sum(one.received for one in strata if not one.decided)
    if unseen and not any(one.decided for one in strata if one.stratum != SAMPLE):
        return _UNKNOWN

    def supposing(right: float) -> Estimates:
        guessed = [(True, True, 1, unseen * right), (False, True, 1, unseen * (1 - right))]
        return weighted_estimates(*zip(*rows, *guessed, strict=True))

    if not unseen:
        return supposing(0)
    middle, low, high = supposing(0.5), supposing(0), supposing(1)
    return Estimates(
        *(
            Estimate(value.value, lower.low if lower.low > 0 else 0.0, upper.high)
            for value, lower, upper in zip(middle, low, high, strict=True)
        )
    )
