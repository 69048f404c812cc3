"""The decisions topic as training examples."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from features.errors import FlaglineError
from models.examples import Examples
from models.progress import Progress
from worker.config import Config
from worker.messages.comments import Comment, Parser
from worker.offline.replay.bounds import Range
from worker.offline.replay.merging import Rows
from worker.offline.replay.parsing import TOMBSTONE, parse
from worker.offline.replay.topics import Topics


class Decisions(NamedTuple):
    examples: Examples
    notes: list[str]


def read_decisions(
    config: Config, since: str | None, until: str | None, progress: Progress
) -> Decisions:
    """The latest decision on each version of each comment, of those made in the range."""
    if not (topic := config.kafka.decisions_topic):
        raise FlaglineError("give labelled files, or a --config that sets kafka.decisions_topic.")
    now, skipped = time.time(), Counter[str]()
    bounds = Range.parse(since, until, now)
    latest: dict[tuple[str, int], tuple[float, Comment]] = {}
    with closing(Topics(config, ["decisions_topic"], now)) as topics:
        for decisions, rows in decisions_in(topics, config, bounds, skipped, progress):
            for decision, made in zip(decisions, rows.times.tolist(), strict=True):
                key = decision.id, decision.version
                if not decision.deleted and (key not in latest or made >= latest[key][0]):
                    latest[key] = made, decision
    notes = unreadable_decisions(skipped)
    if not latest:
        where = " in that range" if since or until else ""
        raise FlaglineError(" ".join([f"the topic {topic} holds no decisions{where}.", *notes]))
    return Decisions(_as_examples([decision for _, decision in latest.values()]), notes)


def decisions_in(
    topics: Topics, config: Config, bounds: Range, skipped: Counter[str], progress: Progress
) -> Iterator[tuple[list[Comment], Rows]]:
    parser = Parser(config.input, labelled=True)
    stretches = topics.stretches("decisions_topic", bounds)
    for rows in topics.read(stretches, bounds, lambda done: progress("Reading decisions", done)):
        yield parse(rows.take(rows.counted), parser, skipped)


def unreadable_decisions(skipped: Counter[str]) -> list[str]:
    causes = [f"{count:,} {reason}" for reason, count in skipped.items() if reason != TOMBSTONE]
    return [f"Skipped on the decisions topic: {', '.join(causes)}."] if causes else []


def _as_examples(decisions: list[Comment]) -> Examples:
    def column(field: str) -> np.ndarray:
        return np.array([getattr(decision, field) for decision in decisions], object)

    return replace(
        Examples.of([d.text for d in decisions], [d.label or 0 for d in decisions]),
        ids=column("id"),
        communities=column("community"),
        authors=column("author_id"),
        threads=column("thread_id"),
        times=column("created_at").astype(np.float64),
    )
