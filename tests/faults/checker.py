"""Compares what went in with what came out and what history holds. Needs `publish = "all"`."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import chain

from tests.faults.traffic import EDITED, GOOD_PREFIX, LONG_AGO, STORY
from tests.fixtures.stories import expected_counts, platform, wrong_endings
from tests.fixtures.workers import RUDE


@dataclass
class Audit:
    totals: Counter = field(default_factory=Counter)
    problems: dict = field(default_factory=lambda: defaultdict(list))
    """Examples, by the kind of problem. Empty if the promise holds."""

    def __str__(self):
        lines = [f"{count:>10,} {name}" for name, count in self.totals.items()]
        for kind, cases in self.problems.items():
            lines.append(f"{len(cases):>10,} {kind.upper()}, such as {cases[:3]!a:.400}")
        return "\n".join(lines)


def audit(site, stories):
    result = Audit()
    letters = _read_dead_letters(site, result)
    decisions = map(json.loads, site.broker.values(site.kafka.decisions_topic))
    labels = {decision["id"]: decision["label"] for decision in decisions}
    flagged, changing = _read_verdicts(site, result, labels)
    subjects, latest = _check_input(site, result, flagged, letters, labels)
    result.totals.update({"decisions": len(labels), "life stories": len(stories)})
    _check_endings(result, changing, latest, stories)
    _check_history(site, result, subjects, Counter(flagged | labels), stories)
    return result


def _read_verdicts(site, result, labels):
    """Whether each comment with one text was flagged, and all verdicts of the others."""
    digests, flagged, changing = defaultdict(set), {}, []
    for record in site.broker.records(site.kafka.flags_topic):
        verdict = json.loads(record.value)
        if record.key.decode() != (id := verdict["id"]):
            result.problems["wrong keys"].append(id)
        if id.startswith((EDITED, STORY)):
            changing.append(verdict)
        else:
            result.totals["repeated verdicts" if id in flagged else "verdicts"] += 1
            flagged[id] = verdict["action"] != "allow"
            digests[id].add(hash(record.value))
    if differing := [id for id, found in digests.items() if len(found) > 1 and id not in labels]:
        result.problems["repeats that differ"] += differing
    return flagged, changing


def _read_dead_letters(site, result):
    """The reason for each partition and offset."""
    digests, reasons = {}, {}
    for record in site.broker.records(site.kafka.dead_letter_topic):
        letter = json.loads(record.value)
        place = letter["partition"], letter["offset"]
        result.totals["repeated dead letters" if place in digests else "dead letters"] += 1
        if digests.setdefault(place, hash(record.value)) != hash(record.value):
            result.problems["repeats that differ"].append(place)
        reasons[place] = letter["reason"]
    return reasons


def _check_input(site, result, flagged, letters, labels):
    """Gives each recent comment's author and thread, and the latest record of each edited one."""
    subjects, versions, unasked = {}, defaultdict(list), set(flagged)
    for record in site.broker.records(site.kafka.comments_topic):
        place = record.partition, record.offset
        reason = letters.pop(place, None)
        result.totals["records"] += 1
        if record.value is None:
            result.totals["tombstones"] += 1
            ended_well = reason is None
        elif not record.value.startswith(GOOD_PREFIX):
            ended_well = reason is not None
        elif (id := (comment := json.loads(record.value))["id"]).startswith((EDITED, STORY)):
            ended_well = reason is None
            if id.startswith(EDITED):
                versions[id].append(comment)
        else:
            unasked.discard(id)
            # A moderator who has ruled on a text may spare it a verdict.
            is_due = id not in flagged and id not in labels
            ended_well = reason == ("verdict_refused" if is_due else None)
            if _is_recent(comment["created_at"]):
                subjects[id] = comment["author_id"], comment["thread_id"]
        if not ended_well:
            result.problems["wrongly dead" if reason else "lost"].append((*place, reason))
    if unasked or letters:
        result.problems["outputs with no input"] = [*unasked, *letters]
    return subjects, platform(chain.from_iterable(versions.values()))


def _check_endings(result, verdicts, latest, stories):
    held = platform(verdicts)
    wrong = [story.id for story, _ in wrong_endings(stories, verdicts)]
    for id, comment in latest.items():
        verdict = held.get(id, {})
        ending = "deleted" in verdict, verdict.get("action") in ("review", "hide")
        if not verdict or ending != ("deleted" in comment, comment.get("text") == RUDE):
            wrong.append(id)
    if wrong:
        result.problems["wrong endings"] = wrong


def _is_recent(created_at):
    """A time in the future is taken as now, and so is one that is zero or less."""
    if isinstance(created_at, str):
        return created_at > "2001" or created_at == "1970-01-01T00:00:00Z"
    return not 0 < created_at <= LONG_AGO


def _check_history(site, result, subjects, strikes, stories):
    for column, kind in enumerate(["author", "thread"]):
        comments, flags = Counter(), Counter()
        for id, names in subjects.items():
            if (name := names[column]) is not None:
                comments[name] += 1
                flags[name] += strikes[id]
        for name, (count, struck) in expected_counts(stories, kind).items():
            comments[name] += count
            flags[name] += struck
        result.totals[f"{kind}s"] = len(comments)
        for name, counts in site.counts(kind, comments).items():
            if counts != (expected := (comments[name], flags[name])):
                result.problems["wrong counts"].append((kind, name, counts, expected))
