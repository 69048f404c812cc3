"""What the pipeline did to each comment, recorded batch by batch in a few numbers each."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from models.labels import LABELS
from models.metrics.confusion import Bools, Confusion, Floats
from models.metrics.corpus import Corpus, CorpusCounter
from models.metrics.folds import classes
from worker.history.evidence import with_history
from worker.messages.verdicts import ALLOW
from worker.offline.evaluate.mistakes import Mistakes
from worker.pipeline import Pipeline
from worker.rules.rule import has_letter
from worker.rules.thresholds import level_table
from worker.verdicts import Verdicts

HOUR, DAY = 3600, 86_400


@dataclass(frozen=True)
class Outcomes:
    """Arrays with a row per comment, and where it applies a column for each of `names`."""

    pipeline: Pipeline
    scores: NDArray[np.float32]
    """This type holds six significant digits, which is all that a score has."""
    own_scores: NDArray[np.float32]
    over: Bools
    """Whether the score reached its threshold."""
    labels: NDArray[np.int8]
    """1, 0, or -1 for none."""
    actions: NDArray[np.int8]
    phrase_actions: NDArray[np.int8]
    has_letter: Bools
    """No score flags a text without one."""
    times: Floats
    """NaN where unknown."""
    communities: NDArray[np.int32]
    community_names: dict[str | None, int]
    """The number that stands for each in `communities`."""
    corpus: Corpus
    mistakes: Mistakes
    with_history: NDArray[np.float32] | None = None
    """The `toxic` score shifted by history, if the model has weights for that."""
    fold_thresholds: tuple[float, ...] = ()
    """Under cross-validation, the threshold for `toxic` that each fold chose."""

    @property
    def names(self) -> tuple[str, ...]:
        return self.pipeline.model.labels

    def label(self, name: str) -> NDArray[np.int8]:
        return self.labels[:, self.names.index(name)]

    def rows_of(self, community: str | None) -> Bools:
        """`None` is all comments."""
        if community is None:
            return np.ones(len(self.actions), bool)
        rows: Bools = self.communities == self.community_names[community]
        return rows

    def largest_communities(self, most: int) -> list[str]:
        sizes = np.bincount(self.communities).tolist()
        names = [name for name in self.community_names if name is not None]
        return sorted(names, key=lambda name: -sizes[self.community_names[name]])[:most]

    @cached_property
    def period(self) -> tuple[float, float] | None:
        """The first and the last time, leaving out strays that lie far from all the others."""
        times = self.times[~np.isnan(self.times)]
        if 2 * len(times) <= len(self.times):
            return None
        early, late = np.quantile(times, [0.02, 0.98], method="nearest")
        times = times[(times >= 2 * early - late) & (times <= 2 * late - early)]
        return float(times.min()), float(times.max())

    @property
    def days(self) -> float | None:
        """`None` if the period is too short to say anything about a day."""
        first, last = self.period or (0, 0)
        return (last - first) / DAY if last - first >= HOUR else None

    def labels_follow_flags(self, community: str | None = None, score: str = "toxic") -> bool:
        """Whether labels come mostly from reviewing flags, and so say little of what passes."""
        rows = self.rows_of(community)
        labels, flagged = self.labels[rows, self.names.index(score)], self.actions[rows] != ALLOW
        clean_flags = flagged[labels == 0]
        if len(clean_flags) >= 10 and clean_flags.mean() > 0.8:
            return True
        cover = Confusion.of(flagged, labels >= 0)
        if not cover.recall > 2 * cover.false_flag_rate:  # the labelled share of each side
            return False
        from scipy.stats import fisher_exact

        return bool(fisher_exact(np.reshape(cover, (2, 2)).astype(int), "greater").pvalue < 0.001)


class Recorder:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._columns: dict[str, list[NDArray[Any]]] = defaultdict(list)
        self._communities: dict[str | None, int] = {}
        self._corpus = CorpusCounter()
        self._exhibits = Mistakes()
        self.add(pipeline.judge([], None))  # so that the columns exist even if nothing follows

    def add(
        self,
        verdicts: Verdicts,
        labels: NDArray[np.floating] | None = None,
        *,
        rows: Sequence[int] | NDArray[np.intp] | None = None,
        times: Floats | None = None,
    ) -> None:
        """Record `rows` of the batch, or all of it, except deletes.

        `labels` and `times` have a row for each verdict, with NaN for unknown. `labels` has a
        column for each of `LABELS`. `times` defaults to the comments' own.
        """
        batch = verdicts.comments
        wanted = range(len(batch)) if rows is None else rows
        kept = np.array([row for row in wanted if not batch[row].deleted], np.intp)
        comments = [batch[row] for row in kept.tolist()]
        texts, communities = [c.text for c in comments], [c.community for c in comments]
        if labels is None:
            labels = np.full((len(batch), len(LABELS)), np.nan)
        known = classes(labels[kept][:, [LABELS.index(name) for name in verdicts.scores.names]])
        numbers = self._communities
        lettered = np.fromiter(map(bool, map(has_letter, texts)), bool, len(texts))
        scores, own_scores = verdicts.scores.values[kept], verdicts.own_scores.values[kept]
        flag_at = level_table(verdicts.policy.scopes, verdicts.scores.names)[
            0, verdicts.batch.scopes[kept]
        ]
        narrow = scores.astype(np.float32)
        columns = {
            "scores": narrow,
            "own_scores": narrow if (own_scores == scores).all() else own_scores.astype(np.float32),
            "over": (np.maximum(scores, own_scores) >= flag_at) & lettered[:, None],
            "labels": known,
            "actions": verdicts.actions[kept],
            "phrase_actions": verdicts.actions_without(
                "threshold", "repeat_offender", "history_evidence"
            )[kept],
            "has_letter": lettered,
            "times": np.array([c.created_at for c in comments]) if times is None else times[kept],
            "communities": np.array(
                [numbers.setdefault(name, len(numbers)) for name in communities], np.int32
            ),
        }
        if verdicts.histories is not None and (evidence := self._pipeline.model.evidence):
            shifted = with_history(
                verdicts.own_scores["toxic"][kept], verdicts.histories.counts[kept], evidence
            )
            columns["with_history"] = shifted.astype(np.float32)
        for name, column in columns.items():
            self._columns[name].append(column)
        self._corpus.add(texts)
        self._exhibits.add(verdicts, kept, known[:, verdicts.scores.names.index("toxic")])

    def finish(self) -> Outcomes:
        """Call once: it frees each column's batches as it joins them."""
        parts = self._columns
        if all(a is b for a, b in zip(parts["scores"], parts["own_scores"], strict=True)):
            del parts["own_scores"]
        columns: dict[str, Any] = {name: np.concatenate(parts.pop(name)) for name in list(parts)}
        columns.setdefault("own_scores", columns["scores"])
        return Outcomes(
            pipeline=self._pipeline,
            community_names=self._communities,
            corpus=self._corpus.describe(),
            mistakes=self._exhibits,
            **columns,
        )
