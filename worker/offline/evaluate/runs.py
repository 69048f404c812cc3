"""Labelled examples through the production pipeline: with one model, or with one for each fold."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import pairwise
from statistics import median
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from features.errors import FlaglineError
from models.examples import Examples
from models.labels import ABUSE, Threshold
from models.metrics.folds import fit_folds
from models.model import Model
from models.progress import Progress
from worker.config import Config
from worker.history.ledger import Ledger
from worker.history.memory import MemoryLedger
from worker.inputs import Comment
from worker.offline.evaluate.outcomes import Labels, Outcomes, Recorder
from worker.pipeline import Pipeline

if TYPE_CHECKING:
    from models.training.fitting import Training


BATCH = 4096


def labelled(examples: Examples) -> Examples:
    """The same examples, if any has a label."""
    if np.isnan(examples.labels).all():
        raise FlaglineError("no comment has a label. Fill in the label column with 1 or 0.")
    return examples


def judge_examples(pipeline: Pipeline, examples: Examples, progress: Progress) -> Outcomes:
    """In the order given, with a history of their own if that can change an action."""
    recorder, window = Recorder(pipeline), pipeline.config.history.window_days
    ledger = MemoryLedger(window) if pipeline.policy.uses_history else None
    for done in _record(recorder, examples, np.arange(len(examples)), ledger):
        progress("Scoring", done)
    return recorder.finish()


def cross_validate(
    config: Config,
    examples: Examples,
    learner: Callable[[Examples], "Training"],
    folds: int,
    best: str,
    progress: Progress,
) -> Outcomes:
    """Each fold's thresholds become its model's defaults, so any that the config sets still win.

    History takes no part: a fold holds only scattered comments of each author and thread.
    """
    recorder, chosen = None, defaultdict(list)
    progress("Cross-validating", 0)
    for done, fold in enumerate(fit_folds(examples, learner, folds, best), 1):
        pipeline = Pipeline(config, _reviewing_at(fold.model, fold.thresholds))
        recorder = recorder or Recorder(pipeline)
        recorder.pipeline = pipeline
        for share in _record(recorder, examples, fold.rows, None):
            progress("Cross-validating", (done - 1 + share) / folds)
        for name, threshold in pipeline.model.thresholds.items():
            if threshold.review is not None:
                chosen[name].append(threshold.review)
    assert recorder is not None
    typical = _reviewing_at(fold.model, {name: median(t) for name, t in chosen.items()})
    return replace(
        recorder.finish(),
        pipeline=Pipeline(config, typical),
        fold_thresholds=tuple(chosen["toxic"]),
    )


def _reviewing_at(model: Model, reviews: Mapping[str, float]) -> Model:
    thresholds = dict(model.thresholds)
    for name, review in reviews.items():
        hide, review = thresholds[name].hide, float(f"{review:.6g}")
        thresholds[name] = Threshold(review, None if hide is None else max(hide, review))
    return model.with_thresholds(thresholds)


def labels_of(examples: Examples) -> Labels:
    """Spam, self-harm and what the user's own scores find deserve a flag, even if polite."""
    names = [name for name in examples.names if name not in ABUSE]
    others = (examples.labels_for(names) >= 0.5).any(axis=1)
    return Labels(
        scores=examples.labels,
        abusive=np.where(others, np.float32(1), examples.label("toxic")),
        stands_for=np.where(examples.weights > 1, examples.weights, 0).astype(np.float32),
        queued=np.zeros(len(examples), np.bool_),
        names=examples.names,
    )


def _record(
    recorder: Recorder, examples: Examples, rows: NDArray[np.intp], ledger: Ledger | None
) -> Iterator[float]:
    """Yields the share done after each batch. A batch never mixes markups."""
    now, markups = time.time(), examples.markups[rows]
    cuts = np.union1d(
        np.arange(0, len(rows), BATCH), 1 + np.flatnonzero(markups[1:] != markups[:-1])
    )
    for start, stop in pairwise([*cuts.tolist(), len(rows)]):
        numbers = rows[start:stop]
        batch = examples.take(numbers)
        ids = [id_ or str(row + 1) for id_, row in zip(batch.ids, numbers.tolist(), strict=True)]
        times = np.nan_to_num(batch.times, nan=now).tolist()
        columns = (ids, batch.texts, batch.authors, batch.threads, batch.communities, times)
        comments = list(map(Comment, *columns))
        for comment, fields, markup in zip(comments, batch.fields, batch.markups, strict=True):
            comment.fields, comment.markup = fields, markup
        recorder.add(recorder.pipeline.judge(comments, ledger), labels_of(batch), times=batch.times)
        yield stop / len(rows)
