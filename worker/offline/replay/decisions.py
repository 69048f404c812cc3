"""What happened to comments later: decisions on their texts, deletes, and forgotten authors."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from features.errors import FlaglineError
from models.examples import Examples
from models.labels import LABELS
from models.metrics.confusion import Bools
from models.progress import Progress
from worker.config import Config
from worker.inputs import Comment, Decision, Forget, Parser
from worker.inputs.events import REASONS
from worker.offline.replay.bounds import Range
from worker.offline.replay.labels import decision_labels, text_keys
from worker.offline.replay.topics import Topics


class _Made(NamedTuple):
    time: float
    decision: Decision
    text: int | None
    """The key of the text that the decision itself gives."""


class _Sent(NamedTuple):
    """A record of a comment that has a decision."""

    time: float
    version: int | None
    text: int


class FollowUp:
    """Read the decisions first, so that only the decided comments need to be remembered."""

    def __init__(
        self, topics: Topics, parser: Parser, progress: Progress, *, keep_texts: bool = False
    ) -> None:
        self.forgotten: set[str] = set()
        self.comments: dict[int, Comment] = {}
        """With `keep_texts`, the decided comments by the keys of their texts."""
        self.unmatched: list[_Made] = []
        """After `latest`, the decisions whose comment is not on the topic."""
        self._topics, self._parser, self._progress = topics, parser, progress
        self._keep_texts = keep_texts
        self._made: list[_Made] = []
        self._sent: dict[str, list[_Sent]] = defaultdict(list)
        self._deleted: dict[str, int | None] = {}
        self._by_forgotten: set[str] = set()
        self._skipped = Counter[str]()

    def read_decisions(self, bounds: Range, made_from: float = 0) -> None:
        self._skipped.clear()
        for events, times in self._read("decisions_topic", bounds, self._skipped):
            self.forgotten.update(it.author_id for it in events if isinstance(it, Forget))
            wanted = [
                (at, event)
                for at, event in zip(times, events, strict=True)
                if isinstance(event, Decision) and at >= made_from
            ]
            keys = text_keys([decision for _, decision in wanted]).tolist()
            for (at, decision), key in zip(wanted, keys, strict=True):
                self._made.append(_Made(at, decision, key if decision.text else None))
                if not self._keep_texts:
                    decision.text = None

    def read_comments(self, bounds: Range) -> None:
        decided, deleted = {made.decision.id for made in self._made}, self._deleted
        for comments, times in self._read("comments_topic", bounds, Counter()):
            rows = []
            for row, comment in enumerate(comments):
                if comment.deleted:
                    if comment.version is not None or comment.id not in deleted:
                        deleted[comment.id] = comment.version
                    continue
                if comment.id in deleted and _undoes(comment.version, deleted[comment.id]):
                    del deleted[comment.id]
                if comment.author_id in self.forgotten:
                    self._by_forgotten.add(comment.id)
                if comment.id in decided:
                    rows.append(row)
            for row, key in zip(rows, text_keys([comments[n] for n in rows]).tolist(), strict=True):
                self._sent[comments[row].id].append(_Sent(times[row], comments[row].version, key))
                if self._keep_texts:
                    self.comments.setdefault(key, comments[row])

    def latest(self) -> dict[int, Decision]:
        """The last decision on each text, by its key. An appeal replaces what came before it."""
        latest: dict[int, Decision] = {}
        self.unmatched = []
        for made in sorted(self._made, key=attrgetter("time")):
            key = _decided_text(made, self._sent.get(made.decision.id, ()))
            if key is None:
                self.unmatched.append(made)
                continue
            if (earlier := latest.get(key)) is not None:
                made.decision.sample = made.decision.sample or earlier.sample
                made.decision.text = made.decision.text or earlier.text
            latest[key] = made.decision
        return latest

    def is_erased(self, id_: str | None, author: str | None) -> bool:
        return id_ in self._deleted or id_ in self._by_forgotten or author in self.forgotten

    def erased(self, comments: Sequence[Comment]) -> Bools:
        if not (self._deleted or self.forgotten):
            return np.zeros(len(comments), np.bool_)
        return np.array([self.is_erased(it.id, it.author_id) for it in comments], np.bool_)

    def notes(self) -> list[str]:
        causes = [f"{count:,} {why}" for why, count in self._skipped.items() if why in REASONS]
        return [f"Skipped on the decisions topic: {', '.join(causes)}."] if causes else []

    def _read(
        self, topic: str, bounds: Range, skipped: Counter[str]
    ) -> Iterator[tuple[list[Any], list[float]]]:
        is_comments = topic == "comments_topic"
        read = self._parser.comments if is_comments else self._parser.decisions
        stage = "Looking for edits and deletes" if is_comments else "Reading decisions"
        stretches = self._topics.stretches(topic, bounds)
        for rows in self._topics.read(stretches, bounds, lambda done: self._progress(stage, done)):
            events, kept = rows.take(rows.counted).parse(read, skipped)
            yield events, kept.times.tolist()


def _undoes(version: int | None, deleted_version: int | None) -> bool:
    """Whether a text brings back a deleted comment. A delete wins a tie."""
    return version is None or deleted_version is None or version > deleted_version


def _decided_text(made: _Made, sent: Sequence[_Sent]) -> int | None:
    """The text that the decision gives, or else the one that stood when it was made."""
    if not sent or any(record.text == made.text for record in sent):
        return made.text
    if (version := made.decision.version) is not None:
        # Where a platform repeats a version, the worker numbers the edits itself.
        versions = Counter(version for version, _ in {(it.version, it.text) for it in sent})
        sent = [
            it
            for it in sent
            if it.version in (version, None) or (it.version < version and versions[it.version] > 1)
        ]
    earlier = [record for record in sent if record.time <= made.time]
    return earlier[-1].text if earlier else sent[0].text if sent else made.text


def read_decisions(
    config: Config,
    since: str | None,
    until: str | None,
    progress: Progress,
    scores: Sequence[str] = LABELS,
    files: Sequence[Examples] = (),
) -> tuple[Examples, list[str]]:
    """The examples of `files`, then the latest decisions of those made in the range; and notes.

    Deleted comments and forgotten authors are left out of both.
    """
    if not (topic := config.kafka.decisions_topic):
        raise FlaglineError("give labelled files, or a --config that sets kafka.decisions_topic.")
    now = time.time()
    bounds = Range.parse(since, until, now)
    with closing(Topics(config, ["decisions_topic", "comments_topic"], now)) as topics:
        follow_up = FollowUp(topics, Parser(config), progress, keep_texts=True)
        if since or until:
            follow_up.read_decisions(Range(), made_from=np.inf)  # for the forgotten authors
        follow_up.read_decisions(bounds)
        follow_up.read_comments(Range())
    latest, notes = follow_up.latest(), follow_up.notes()
    if lost := len(follow_up.unmatched):
        notes.append(f"{lost:,} decisions have no text, and their comments are not on the topic.")
    if not latest:
        where = " in that range" if since or until else ""
        kind = "usable decisions" if lost else "decisions"
        raise FlaglineError(" ".join([f"the topic {topic} holds no {kind}{where}.", *notes]))
    comments = [_with_details(it, follow_up.comments.get(key)) for key, it in latest.items()]
    examples = Examples.join([*files, _as_examples(comments, list(latest.values()), scores)])
    erased = np.fromiter(map(follow_up.is_erased, examples.ids, examples.authors), np.bool_)
    if erased.any():
        notes.append(
            f"Left out {erased.sum():,} comments that were deleted or are a forgotten author's."
        )
    if erased.all():
        raise FlaglineError(f"nothing is left to learn from. {notes[-1]}")
    return examples.take(~erased), notes


def _with_details(decision: Decision, found: Comment | None) -> Comment:
    """What the decision says about its comment, completed from the comment's own record."""
    found = found or Comment(decision.id, "", created_at=decision.created_at)
    return Comment(
        id=decision.id,
        text=decision.text or found.text,
        author_id=decision.author_id or found.author_id,
        thread_id=decision.thread_id or found.thread_id,
        community=decision.community or found.community,
        created_at=found.created_at,
        fields=found.fields,
    )


def _as_examples(
    comments: Sequence[Comment], decisions: Sequence[Decision], scores: Sequence[str]
) -> Examples:
    def column(field: str) -> np.ndarray:
        return np.array([getattr(comment, field) for comment in comments], object)

    labels = decision_labels(decisions, scores)
    return Examples(
        texts=column("text"),
        labels=labels.scores,
        ids=column("id"),
        communities=column("community"),
        authors=column("author_id"),
        threads=column("thread_id"),
        times=column("created_at").astype(np.float64),
        names=labels.names,
        weights=np.maximum(labels.stands_for, 1, dtype=np.float64),
        fields=column("fields"),
    )
