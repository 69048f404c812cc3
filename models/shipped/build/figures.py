"""The default model's figures on the evaluation sets, which nothing is trained on."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score

from models.linear.model import Model
from models.scoring import Scores
from models.shipped.build.corpora import read
from models.shipped.build.tagger import span_f1

SITES = ("impermium", "reddit", "code_review", "game_chat", "formspring")
MATCHED_RATE = 0.02
"""The matched threshold flags this share of Reddit's clean rows."""
_HARMLESS = ("ident_neutral_nh", "ident_pos_nh")

Figures = dict[str, float]


def _column(rows: Sequence[dict[str, Any]], name: str) -> NDArray[Any]:
    return np.array([row.get(name) for row in rows], object)


def _clean_reddit(data: Path) -> list[str]:
    return [row["text"] for row in read(data, "eval/reddit") if not row["label"]]


def ranking_figures(toxic: Callable[[list[str]], NDArray[np.float64]], data: Path) -> Figures:
    """For any scorer, so that peers are measured in the same way."""
    figures = {}
    for site in SITES:
        rows = read(data, f"eval/{site}")
        figures[f"AUC, {site}"] = roc_auc_score(
            [r["label"] for r in rows], toxic([r["text"] for r in rows])
        )
    figures["AUC, five-site mean"] = np.mean(list(figures.values()))

    matched = np.quantile(toxic(_clean_reddit(data)), 1 - MATCHED_RATE)
    noisy = read(data, "eval/noisyhate")
    for name, column in (("plain", "clean_text"), ("disguised", "text")):
        figures[f"NoisyHate recall, {name}"] = np.mean(
            toxic([row[column] for row in noisy]) > matched
        )

    rows = read(data, "eval/hatecheck")
    flagged = toxic([row["text"] for row in rows]) > matched
    harmless, identities = (
        np.isin(_column(rows, "functionality"), _HARMLESS),
        _column(rows, "identity"),
    )
    figures["HateCheck hate recall"] = flagged[_column(rows, "label") == 1].mean()
    figures["Harmless identity sentences flagged"] = flagged[harmless].mean()
    for identity in sorted(set(identities[harmless])):
        figures[f"Harmless flagged, {identity}"] = flagged[
            harmless & (identities == identity)
        ].mean()
    return {name: float(value) for name, value in figures.items()}


def crosses(model: Model, scores: Scores, action: str) -> NDArray[np.bool_]:
    """The rows in which some score reaches its default threshold for "review" or "hide"."""
    limits = [getattr(model.thresholds[label], action) or np.inf for label in model.labels]
    return np.asarray((scores >= limits).any(axis=1))


def model_figures(model: Model, data: Path) -> Figures:
    figures = ranking_figures(lambda texts: model.assess(texts).scores[:, 0], data)
    clean = model.assess(_clean_reddit(data)).scores
    figures["Clean Reddit rows reviewed"] = float(crosses(model, clean, "review").mean())
    figures["Clean Reddit rows hidden"] = float(crosses(model, clean, "hide").mean())

    rows = read(data, "eval/toxic_spans")
    assessment, marked = model.assess([row["text"] for row in rows]), [row["spans"] for row in rows]
    found = assessment.spans(range(len(rows)))
    flagged = crosses(model, assessment.scores, "review")
    figures["Span F1"] = span_f1(found, marked)
    figures["Span F1, no spans for allowed comments"] = span_f1(
        [spans if flag else [] for spans, flag in zip(found, flagged, strict=True)], marked
    )
    return figures
