"""What the pipeline did to each comment, recorded batch by batch in a few numbers each."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from models.metrics.confusion import Bools, Floats
from models.metrics.corpus import Corpus, CorpusCounter
from models.metrics.folds import classes
from worker.history.evidence import with_history
from worker.messages.verdicts import ALLOW, Reason
from worker.offline.evaluate.excerpts import Kind, WorstComments, shortened
from worker.pipeline import Pipeline
from worker.rules.rule import has_letter
from worker.rules.thresholds import level_table, score_actions
from worker.verdicts import Verdicts

HOUR, DAY = 3600, 86_400
_RULE_EXAMPLES = 3
_EXAMPLE_CHARS = 200
_EXAMPLE_LEAD_IN = 50
_FOLLOW_THRESHOLDS = ("threshold", "repeat_offender", "history_evidence")

Rows = NDArray[np.intp]


class Labels(NamedTuple):
    """What people said about comments. Arrays with a row each, and NaN where nobody did."""

    scores: NDArray[np.float32]
    """A column for each of `names`."""
    abusive: NDArray[np.float32]
    """Whether it deserves a flag, on any ground. Whole verdicts are held against this."""
    stands_for: NDArray[np.float32]
    """For a comment of the random sample, 1 divided by the sample's share. Otherwise 0."""
    queued: Bools
    """Whether it is known to have come to a moderator as a flag."""
    names: tuple[str, ...]

    @classmethod
    def unknown(cls, size: int, names: tuple[str, ...] = ()) -> Self:
        scores, abusive = (np.full(shape, np.nan, "f4") for shape in ((size, len(names)), size))
        return cls(scores, abusive, np.zeros(size, "f4"), np.zeros(size, np.bool_), names)

    def label(self, name: str) -> NDArray[np.float32]:
        if name not in self.names:
            return np.full(len(self.abusive), np.nan, np.float32)
        return self.scores[:, self.names.index(name)]


class RuleKey(NamedTuple):
    """A rule as results list it. `name` is a custom rule's own, or a threshold's score."""

    rule: str
    name: str | None = None

    @classmethod
    def of(cls, reason: Reason) -> Self:
        return cls(reason.rule, reason.label if reason.rule == "threshold" else reason.name)


class RuleExample(NamedTuple):
    id: str
    community: str | None
    text: str


@dataclass(frozen=True)
class Outcomes:
    """Arrays with a row per comment, and where it applies a column for each of `names`."""

    pipeline: Pipeline
    scores: NDArray[np.float32]
    """This type holds six significant digits, which is all that a score has."""
    own_scores: NDArray[np.float32]
    over: Bools
    """Whether the score flagged the comment."""
    labels: NDArray[np.int8]
    """1, 0, or -1 for none, as in `abusive`."""
    abusive: NDArray[np.int8]
    stands_for: NDArray[np.float32]
    queued: Bools
    actions: NDArray[np.int8]
    fixed_actions: NDArray[np.int8]
    """From the rules that no threshold changes."""
    scorable: Bools
    """No score flags a text without letters, nor a comment that a rule exempts."""
    times: Floats
    """NaN where unknown."""
    communities: NDArray[np.int32]
    community_names: dict[str | None, int]
    """The number that stands for each in `communities`."""
    hits: NDArray[np.int32]
    """Pairs of a comment's row and the number of a rule that it met."""
    rules: dict[RuleKey, int]
    rule_examples: dict[RuleKey, list[RuleExample]]
    period: tuple[float, float] | None
    """The first and the last time, leaving out strays that lie far from all the others."""
    corpus: Corpus
    worst: WorstComments
    with_history: NDArray[np.float32] | None = None
    """The `toxic` score shifted by history, if the model has weights for that."""
    fold_thresholds: tuple[float, ...] = ()
    """Under cross-validation, the threshold for `toxic` that each fold chose."""

    def __len__(self) -> int:
        return len(self.actions)

    @property
    def names(self) -> tuple[str, ...]:
        return self.pipeline.labels

    @property
    def days(self) -> float | None:
        """`None` if the period is too short to say anything about a day."""
        first, last = self.period or (0, 0)
        return (last - first) / DAY if last - first >= HOUR else None

    def score(self, name: str) -> NDArray[np.float32]:
        return self.scores[:, self.names.index(name)]

    def label(self, name: str) -> NDArray[np.int8]:
        return self.labels[:, self.names.index(name)]

    def of(self, community: str | None) -> Self:
        """One community's part, over the same period. `None` is all comments."""
        if community is None:
            return self
        is_in = self.communities == self.community_names[community]
        rows, hits = is_in.nonzero()[0], self.hits[is_in[self.hits[:, 0]]]
        hits[:, 0] = rows.searchsorted(hits[:, 0])
        columns: dict[str, Any] = {
            name: column[rows]
            for name, column in vars(self).items()
            if isinstance(column, np.ndarray) and name != "hits"
        }
        return replace(self, hits=hits, **columns)

    def largest_communities(self, most: int) -> list[str]:
        sizes = np.bincount(self.communities).tolist()
        names = [name for name in self.community_names if name is not None]
        return sorted(names, key=lambda name: -sizes[self.community_names[name]])[:most]


class Recorder:
    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline = pipeline
        """The one that judges the next batch. Under cross-validation it changes with the fold."""
        self._columns: dict[str, list[NDArray[Any]]] = defaultdict(list)
        self._size = 0
        self._communities: dict[str | None, int] = {}
        self._rules: dict[RuleKey, int] = {}
        for layer in (pipeline.config, *pipeline.config.communities.values()):
            for rule in layer.rules:  # so that one which hits nothing is listed too
                self._rules.setdefault(RuleKey("custom", rule.name), len(self._rules))
        self._examples: dict[RuleKey, list[RuleExample]] = defaultdict(list)
        self._corpus = CorpusCounter()
        self._worst = WorstComments()
        self.add(pipeline.judge([], None))  # so that the columns exist even if nothing follows

    def add(
        self,
        verdicts: Verdicts,
        labels: Labels | None = None,
        *,
        rows: Rows | None = None,
        times: Floats | None = None,
        erased: Bools | None = None,
    ) -> None:
        """Record `rows` of the batch, or all of it. The other arrays have a row for each verdict.

        `times` defaults to the comments' own. An `erased` comment counts, but is never shown.
        """
        rows = np.arange(len(verdicts)) if rows is None else rows
        labels = labels or Labels.unknown(len(verdicts))
        shown = np.ones(len(rows), np.bool_) if erased is None else ~erased[rows]
        comments = [verdicts.comments[row] for row in rows.tolist()]
        texts, numbers = [comment.text for comment in comments], self._communities
        columns = _score_columns(verdicts, rows, texts) | {
            "labels": classes(np.column_stack([*map(labels.label, self.pipeline.labels)])[rows]),
            "abusive": classes(labels.abusive[rows]),
            "stands_for": labels.stands_for[rows],
            "queued": labels.queued[rows],
            "actions": verdicts.actions[rows],
            "fixed_actions": verdicts.actions_without(*_FOLLOW_THRESHOLDS)[rows],
            "times": np.array([c.created_at for c in comments]) if times is None else times[rows],
            "communities": np.array(
                [numbers.setdefault(c.community, len(numbers)) for c in comments], np.int32
            ),
            "hits": self._hits(verdicts, rows, shown),
        }
        if verdicts.histories is not None and (evidence := self.pipeline.model.evidence):
            counts = verdicts.histories.counts[rows]
            shifted = with_history(verdicts.own_scores["toxic"][rows], counts, evidence)
            columns["with_history"] = shifted.astype(np.float32)
        for name, column in columns.items():
            self._columns[name].append(column)
        self._size += len(rows)
        self._corpus.add(texts if shown.all() else [texts[n] for n in shown.nonzero()[0]])
        flagged, abusive = columns["actions"] != ALLOW, columns["abusive"]
        lists: dict[Kind, Bools] = {
            "false_flags": flagged & (abusive == 0),
            "misses": ~flagged & (abusive == 1),
            "unlabelled": flagged & (abusive < 0),
        }
        kinds = {row: kind for kind, its in lists.items() for row in rows[its & shown].tolist()}
        self._worst.add(self.pipeline, verdicts, kinds)

    def finish(self) -> Outcomes:
        """Call once: it frees each column's batches as it joins them."""
        parts = self._columns
        if all(a is b for a, b in zip(parts["scores"], parts["own_scores"], strict=True)):
            del parts["own_scores"]
        columns: dict[str, Any] = {name: np.concatenate(parts.pop(name)) for name in list(parts)}
        columns.setdefault("own_scores", columns["scores"])
        return Outcomes(
            pipeline=self.pipeline,
            community_names=self._communities,
            rules=self._rules,
            rule_examples=self._examples,
            period=_period(columns["times"]),
            corpus=self._corpus.describe(),
            worst=self._worst,
            **columns,
        )

    def _hits(self, verdicts: Verdicts, rows: Rows, shown: Bools) -> NDArray[np.int32]:
        pairs = []
        places = np.flatnonzero(np.isin(rows, list(verdicts.batch.hits)))
        for place, row in zip(places.tolist(), rows[places].tolist(), strict=True):
            comment, hits = verdicts.comments[row], verdicts.batch.hits[row]
            for key, hit in {RuleKey.of(hit.reason): hit for hit in hits}.items():
                pairs.append((self._size + place, self._rules.setdefault(key, len(self._rules))))
                if len(examples := self._examples[key]) < _RULE_EXAMPLES and shown[place]:
                    start = max(min(hit.spans)[0] - _EXAMPLE_LEAD_IN, 0) if hit.spans else 0
                    text = shortened("…" * bool(start) + comment.text[start:], _EXAMPLE_CHARS)
                    if all(text != other.text for other in examples):
                        examples.append(RuleExample(comment.id, comment.community, text))
        return np.array(pairs, np.int32).reshape(-1, 2)


def _score_columns(verdicts: Verdicts, rows: Rows, texts: Sequence[str]) -> dict[str, NDArray[Any]]:
    names, seen, own = (
        verdicts.scores.names,
        verdicts.scores.values[rows],
        verdicts.own_scores.values[rows],
    )
    lettered = np.fromiter(map(bool, map(has_letter, texts)), np.bool_, len(texts))
    scorable = lettered & ~verdicts.exempt[rows]
    review_at, hide_at = level_table(verdicts.policy.scopes, names)[:, verdicts.batch.scopes[rows]]
    narrow = seen.astype(np.float32)
    return {
        "scores": narrow,
        "own_scores": narrow if np.array_equal(seen, own, equal_nan=True) else own.astype("f4"),
        "over": (score_actions(seen, own, review_at, hide_at, names) != ALLOW) & scorable[:, None],
        "scorable": scorable,
    }


def _period(times: Floats) -> tuple[float, float] | None:
    known = times[~np.isnan(times)]
    if 2 * len(known) <= len(times):
        return None
    early, late = np.quantile(known, [0.02, 0.98], method="nearest")
    known = known[(known >= 2 * early - late) & (known <= 2 * late - early)]
    return float(known.min()), float(known.max())
