"""How well a model judges, on the evaluation sets. It prints the tables of the model card.

A MODEL is `default`, `deep`, a model file, or one of the peers `detoxify` and `profanity-check`.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.special import logit
from sklearn.metrics import roc_auc_score

from models.model import Model
from models.shipped.build.corpora import read
from models.shipped.build.tagger import span_f1
from models.storage import load_model
from models.training.fitting import fit
from worker.config import Config
from worker.inputs import Comment, FileOptions, read_examples
from worker.messages.verdicts import HIDE
from worker.pipeline import Pipeline

FOUR_SITES = ("reddit", "code_review", "game_chat", "formspring")
"""Without Impermium, whose clean rows hold much abuse."""
SITES = ("impermium", *FOUR_SITES)
LANGUAGES = (
    *("ar_lhsab", "de_germeval2021", "es_detoxis", "fr_cyberagressionado"),
    *("pt_offcombr", "ru_vk_distorted", "tr_mayda"),
)
FALSE_FLAGS = 0.03
MATCHED_RATE = 0.02
"""The matched threshold flags this share of Reddit's clean rows."""
LOCAL_LABELS = 300
_HARMLESS = ("ident_neutral_nh", "ident_pos_nh")

Figures = Iterator[tuple[str, float]]
Floats = NDArray[np.float64]


class Sets:
    """The evaluation sets, and one way to score their texts. Each is scored once."""

    def __init__(self, data: Path, toxic: Callable[[list[str]], Floats]) -> None:
        self.data = data
        self._rows = cache(lambda name: read(data, name))
        self.toxic = cache(lambda name, key="text": toxic(self.column(name, key).tolist()))

    def column(self, name: str, key: str = "text") -> NDArray[Any]:
        return np.array([row.get(key) for row in self._rows(name)], object)

    def positive(self, name: str, key: str = "label") -> NDArray[np.bool_]:
        return np.asarray(self.column(name, key) >= 0.5, bool)

    def auc(self, name: str) -> float:
        return float(roc_auc_score(self.positive(name), self.toxic(name)))


def english(sets: Sets) -> Figures:
    """From `toxic` alone, so that peers are measured in the same way."""
    for site in SITES:
        yield f"AUC, {site}", sets.auc(f"eval/{site}")
    yield "AUC, five sites", _mean([sets.auc(f"eval/{site}") for site in SITES])

    sites = [(sets.toxic(f"eval/{s}"), sets.positive(f"eval/{s}")) for s in FOUR_SITES]
    everything = np.concatenate([scores for scores, _ in sites])
    threshold = brentq(
        lambda level: _mean([(s[~toxic] > level).mean() for s, toxic in sites]) - FALSE_FLAGS,
        everything.min(),
        everything.max(),
    )
    yield "Recall at 3% false flags", _mean([(s[toxic] > threshold).mean() for s, toxic in sites])

    matched = np.quantile(
        sets.toxic("eval/reddit")[~sets.positive("eval/reddit")], 1 - MATCHED_RATE
    )
    yield "NoisyHate, plain", _mean(sets.toxic("eval/noisyhate", "clean_text") > matched)
    yield "NoisyHate, disguised", _mean(sets.toxic("eval/noisyhate") > matched)
    flagged = sets.toxic("eval/hatecheck") > matched
    harmless = np.isin(sets.column("eval/hatecheck", "functionality"), _HARMLESS)
    yield "HateCheck, hate", _mean(flagged[sets.positive("eval/hatecheck")])
    yield "HateCheck, harmless identity sentences", _mean(flagged[harmless])


def languages(sets: Sets) -> Figures:
    for name in LANGUAGES:
        yield f"AUC, {name}", sets.auc(f"wider/eval/{name}")
    yield "AUC, seven languages", _mean([sets.auc(f"wider/eval/{name}") for name in LANGUAGES])


def verdicts(sets: Sets, model: Model) -> Figures:
    """At the default thresholds, as a worker gives them."""
    pipeline = Pipeline(Config(), model)

    def judge(name: str) -> tuple[NDArray[np.int8], NDArray[np.bool_]]:
        """Each row's action, and whether it is flagged as spam."""
        batch = pipeline.score([Comment("1", text) for text in sets.column(name)])
        scores = batch.assessment.scores
        if "spam" not in scores.names:
            return batch.actions, np.zeros(len(batch.actions), bool)
        return batch.actions, scores["spam"] >= (model.thresholds["spam"].review or np.inf)

    sites = [(*judge(f"eval/{site}"), sets.positive(f"eval/{site}")) for site in FOUR_SITES]
    yield "Verdicts, abuse flagged", _mean([(a[toxic] > 0).mean() for a, _, toxic in sites])
    yield "Verdicts, clean flagged", _mean([(a[~toxic] > 0).mean() for a, _, toxic in sites])
    yield "Verdicts, clean hidden", _mean([(a[~toxic] == HIDE).mean() for a, _, toxic in sites])
    spam = "wider/eval/youtube_spam"
    yield "Spam, YouTube's flagged", _mean(judge(spam)[1][sets.positive(spam, "spam")])
    yield "Spam, the four sites' rows flagged", _mean([found.mean() for _, found, _ in sites])


def verdicts_by_language(sets: Sets, model: Model) -> Figures:
    pipeline = Pipeline(Config(), model)
    for name in ("eval/hatecheck", "wider/eval/hatecheck_multilingual"):
        flagged = pipeline.score([Comment("1", text) for text in sets.column(name)]).actions > 0
        harmless = np.isin(sets.column(name, "functionality"), _HARMLESS)
        spoken = np.array([language or "en" for language in sets.column(name, "language")])
        for language in np.unique(spoken):
            here = spoken == language
            yield f"Hate flagged, {language}", _mean(flagged[here & sets.positive(name)])
            yield f"Harmless flagged, {language}", _mean(flagged[here & harmless])


def spans(sets: Sets, model: Model) -> Figures:
    texts, marked = (sets.column("eval/toxic_spans", key).tolist() for key in ("text", "spans"))
    yield "Span F1", span_f1(model.spans(texts), marked)


def adapted(sets: Sets, model: Model) -> Figures:
    """After `flagline train` on some rows of a site, on its other rows."""
    aucs = []
    for site in SITES:
        examples = read_examples([sets.data / f"eval/{site}.jsonl.gz"], FileOptions())
        order = np.random.default_rng(0).permutation(len(examples))
        local, rest = order[:LOCAL_LABELS], order[LOCAL_LABELS:]
        trained = fit(examples.take(local), prior=model).model
        scores = trained.score(examples.texts[rest].tolist())["toxic"]
        aucs.append(roc_auc_score(sets.positive(f"eval/{site}")[rest], scores))
        yield f"AUC after {LOCAL_LABELS} labels, {site}", aucs[-1]
    yield f"AUC after {LOCAL_LABELS} labels, five sites", _mean(aucs)


def sets_for(model: Model, data: Path) -> Sets:
    return Sets(data, lambda texts: logit(model.score(texts)["toxic"].clip(1e-9, 1 - 1e-9)))


def figures(name: str, data: Path) -> dict[str, float]:
    if name == "detoxify":
        from benchmarks.detoxify import Detoxify

        return dict(english(Sets(data, Detoxify().toxic)))
    if name == "profanity-check":
        from profanity_check import predict_prob

        return dict(english(Sets(data, predict_prob)))
    model = load_model(name)
    sets = sets_for(model, data)
    found = dict(english(sets)) | dict(languages(sets))
    for measure in (verdicts, verdicts_by_language, spans, adapted):
        found |= measure(sets, model)
    return found


def _mean(values: Sequence[float] | NDArray[Any]) -> float:
    return float(np.mean(values))


def main(
    data: Annotated[Path, typer.Argument(exists=True, file_okay=False, help="The corpora.")],
    models: Annotated[list[str] | None, typer.Argument(metavar="[MODEL]...", help=__doc__)] = None,
) -> None:
    columns = {name: figures(name, data) for name in models or ("default", "deep")}
    typer.echo(f"| | {' | '.join(columns)} |\n{'|---' * (len(columns) + 1)}|")
    for figure in dict.fromkeys(figure for column in columns.values() for figure in column):
        cells = (f"{found[figure]:.4f}" if figure in found else "" for found in columns.values())
        typer.echo(f"| {figure} | {' | '.join(cells)} |")


if __name__ == "__main__":
    typer.run(main)
