"""The default model's training rows, and how far each is trusted."""

import gzip
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import wordfreq
from numpy.typing import NDArray

from features.errors import FlaglineError
from models.labels import LABELS
from models.shipped.build import sentences, teacher


class Corpus(NamedTuple):
    site: str
    """Each site gets weights of its own for its habits and its labellers', which are dropped."""
    cost: float = 1.0
    taught: float = 0.0
    """The teacher's share in the `toxic` label. It also gives the other five."""


CORPORA = {
    "wikipedia": Corpus("wikipedia"),
    "wikipedia_context": Corpus("wikipedia"),
    "civil_comments": Corpus("news"),
    "civil_comments_stripped": Corpus("news"),
    "toxic_spans": Corpus("news"),
    "goemotions": Corpus("reddit", taught=0.7),
    "edos_sexist": Corpus("reddit", cost=0.3),
    "davidson": Corpus("twitter", cost=0.5),
    "hatexplain": Corpus("gab", cost=0.7, taught=0.5),
    "identity_templates": Corpus("generated", cost=0.02),
    "words": Corpus("dictionary", taught=1.0),
    "sentences": Corpus("generated", cost=0.5),
}

_WORDS = 36_000  # of English, each a row by itself, so that rare innocent words score as such


class Rows(NamedTuple):
    texts: list[str]
    labels: NDArray[np.float32]
    """As published, a column for each of `LABELS`; NaN where there is none."""
    targets: NDArray[np.float32]
    """What the fit aims at."""
    costs: NDArray[np.float32]
    corpora: NDArray[np.str_]
    sites: NDArray[np.str_]


def read(data: Path, name: str) -> list[dict[str, Any]]:
    """The rows of a published set, such as "train/wikipedia"."""
    path = data / f"{name}.jsonl.gz"
    if not path.is_file():
        raise FlaglineError(
            f"{path} is missing; docs/model-card.md says where the data is published"
        )
    with gzip.open(path, "rt", encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def training_rows(data: Path) -> Rows:
    parts = [_corpus(data, name, corpus) for name, corpus in CORPORA.items()]
    _, *arrays = zip(*parts, strict=True)
    return Rows([text for part in parts for text in part.texts], *map(np.concatenate, arrays))


def _evaluation_texts(data: Path) -> Iterator[str]:
    for path in sorted(data.glob("eval/*.jsonl.gz")):
        for row in read(data, f"eval/{path.name.removesuffix('.jsonl.gz')}"):
            yield from (row["text"], row.get("clean_text", ""))


def _corpus(data: Path, name: str, corpus: Corpus) -> Rows:
    if name == "sentences":
        texts, labels = sentences.generate(avoid=_evaluation_texts(data))
    elif name == "words":
        common = wordfreq.top_n_list("en", _WORDS * 7 // 6)
        texts = [w for w in common if w.isascii() and w.isalpha() and len(w) > 2][:_WORDS]
        labels = np.full((len(texts), len(LABELS)), np.nan, np.float32)
    else:
        rows = read(data, f"train/{name}")
        texts = [row["text"] for row in rows]
        columns = ("label", *LABELS[1:])
        labels = np.array(
            [[row.get(column, np.nan) for column in columns] for row in rows], np.float32
        )
    targets = labels.copy()
    if corpus.taught:
        taught = teacher.scores(name, texts)
        targets = np.where(np.isnan(labels), taught, labels)
        targets[:, 0] += corpus.taught * (taught[:, 0] - targets[:, 0])
    costs = np.full(len(texts), corpus.cost, np.float32)
    return Rows(
        texts, labels, targets, costs, np.full(len(texts), name), np.full(len(texts), corpus.site)
    )
