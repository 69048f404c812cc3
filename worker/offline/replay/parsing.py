"""Merged records to comments, with a count of those that are not."""

from collections import Counter
from typing import cast

from worker.messages.comments import Comment, Parser, Rejection
from worker.offline.replay.merging import Rows

TOMBSTONE = "tombstone"


def parse(rows: Rows, parser: Parser, skipped: Counter[str]) -> tuple[list[Comment], Rows]:
    """The comments, and the rows that they came from. Other rows are tallied if they count."""
    values = rows.values.tolist()
    results = parser.parse_batch([value or b"" for value in values], rows.times.tolist())
    if Rejection not in set(map(type, results)):
        return cast(list[Comment], results), rows
    for value, result, counted in zip(values, results, rows.counted, strict=True):
        if counted and isinstance(result, Rejection):
            skipped[TOMBSTONE if value is None else result.reason] += 1
    good = [row for row, result in enumerate(results) if isinstance(result, Comment)]
    return cast(list[Comment], [results[row] for row in good]), rows.take(good)
