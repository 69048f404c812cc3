"""The rows that both shipped models learn from, and how far each label is trusted."""

import gzip
import json
import re
import zlib
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import wordfreq
from numpy.typing import NDArray

from features.errors import FlaglineError
from models.labels import LABELS
from models.shipped.build import detoxify, sentences
from models.shipped.build.tables.lexicon import word_classes

TOXIC, INSULT, OBSCENE, THREAT, IDENTITY, SEVERE, SPAM, SELF_HARM = range(len(LABELS))


class Corpus(NamedTuple):
    site: str
    """Each site gets weights of its own for its habits and its labellers', which are dropped."""
    passes: float
    """How often the encoder sees a row, on average. With 0, the corpus is left for validation."""
    cost: float = 1.0
    marks: Literal["abuse", "hate"] = "abuse"
    """Where only hate is marked, a 0 can still be abusive."""
    taught: float = 0.0
    """Detoxify's share in the `toxic` label. It also gives the other five of its scores."""


CORPORA = {
    "train/wikipedia": Corpus("wikipedia", 1.3),
    "train/wikipedia_context": Corpus("wikipedia", 0),
    "train/civil_comments": Corpus("news", 1.7),
    "train/civil_comments_stripped": Corpus("news", 0),
    "train/toxic_spans": Corpus("news", 1),
    "train/goemotions": Corpus("reddit", 1, taught=0.7),
    "train/edos_sexist": Corpus("reddit", 1, cost=0.5),
    "train/davidson": Corpus("twitter", 0.35, cost=0.5),
    "train/hatexplain": Corpus("gab", 0.5, cost=0.7, taught=0.5),
    "train/identity_templates": Corpus("templates", 0.06),
    "wider/train/dynahate": Corpus("dynahate", 1, marks="hate"),
    "wider/train/measuring_hate": Corpus("social", 0.7, marks="hate"),
    "wider/train/stormfront": Corpus("stormfront", 0, marks="hate"),
    "wider/train/hatemoji": Corpus("dynahate", 0.6, cost=0.5, marks="hate"),
    "wider/train/paradetox": Corpus("paradetox", 0.7, cost=0.7),
    "wider/train/es_jigsaw": Corpus("wikipedia", 2.5),
    "wider/train/it_jigsaw": Corpus("wikipedia", 2),
    "wider/train/tr_jigsaw": Corpus("wikipedia", 1),
    "wider/train/pt_toldbr": Corpus("pt", 0.8),
    "wider/train/pt_redditbr": Corpus("pt_reddit", 0),
    "wider/train/de_germeval2018": Corpus("de", 1.5),
    "wider/train/de_gahd": Corpus("de_hate", 0.8, marks="hate"),
    "wider/train/tr_offenseval": Corpus("tr", 0.7),
    "wider/train/ar_mpold": Corpus("ar", 2.2),
    "wider/train/fr_mlma": Corpus("fr", 0.6, cost=0.5),
    "wider/train/hi_uli": Corpus("hi", 0.4, cost=0.5),
    "wider/train/ko_beep": Corpus("ko_news", 0.5, cost=0.7),
    "wider/train/ko_apeach": Corpus("ko", 0.9),
    "wider/train/ko_curse": Corpus("ko", 0.6),
    "wider/train/zh_cold": Corpus("zh", 0.15, cost=0.7),
    "wider/train/youtube_spam": Corpus("youtube", 4),
    "wider/train/sms_spam": Corpus("sms", 0.6),
    "words": Corpus("written", 0.3, taught=1.0),
    "word_lists": Corpus("written", 4, cost=0.7),
    "sentences": Corpus("written", 3),
}
CLEAN_SITES = ("wikipedia", "news", "reddit")
"""Their clean rows stand for ordinary traffic."""
REFERENCE_SITES = ("reddit", "written", "youtube", "sms")
"""These get no bias of their own in the encoder."""

_WORDS = 36_000  # of English, each a row by itself, so that rare innocent words score as such
_HELD_OUT = 16  # one row in so many
_GUESSED = 0.25  # the cost of a label that the corpus does not give
_SWEARING = ("profanity", "vulgar_insult", "sexual")
_PLACEHOLDERS = re.compile(r"@user\b|<\w+>|@url\b|\[NAME\]|\[USER\]|\[URL\]|\bRT\b|\|LBR\|")
_WORD = re.compile(r"[^\s!-/:-@\[-`{-~]+")


class Rows(NamedTuple):
    texts: NDArray[np.object_]
    labels: NDArray[np.float32]
    """As published, with a column for each of `LABELS`; NaN where there is none."""
    targets: NDArray[np.float32]
    """What a fit aims at."""
    costs: NDArray[np.float32]
    """Of each target; 0 where nothing is known."""
    corpora: NDArray[np.object_]
    sites: NDArray[np.object_]
    languages: NDArray[np.object_]
    held_out: NDArray[np.bool_]
    """The encoder never sees these rows, so they serve to choose settings and to calibrate."""

    def where(self, chosen: NDArray[Any]) -> Self:
        return type(self)(*(column[chosen] for column in self))


def joined(*parts: Rows) -> Rows:
    return Rows._make(map(np.concatenate, zip(*parts, strict=True)))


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
    """All corpora, without any comment that an evaluation set happens to hold too."""
    parts = [_corpus(data, name, corpus) for name, corpus in CORPORA.items()]
    rows = joined(*parts)
    evaluated = {
        words(row.get(column, ""))
        for path in data.glob("**/eval/*.jsonl.gz")
        for row in read(path.parent, path.name.removesuffix(".jsonl.gz"))
        for column in ("text", "clean_text")
    }
    return rows.where(np.array([len(w) < 2 or w not in evaluated for w in map(words, rows.texts)]))


def words(text: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(text.lower()))


@cache
def rude_words(language: str, only_swearing: bool = False) -> frozenset[str]:
    if language != "en":
        names = ("profanity",) if only_swearing else ("profanity", "insult", "slur")
        lists = sentences.word_lists()
        return frozenset(word for name in names for word in lists.get((language, name), ()))
    return frozenset(
        word
        for name, entry in word_classes().items()
        if (name in _SWEARING if only_swearing else entry.get("role") == "bad")
        for word in entry["words"].split()
    )


def _source(data: Path, name: str) -> Iterable[dict[str, Any]]:
    if name == "sentences":
        return sentences.sentence_rows()
    if name == "word_lists":
        return sentences.word_rows()
    if name == "words":
        common = wordfreq.top_n_list("en", _WORDS * 7 // 6)
        return [{"text": w} for w in common if w.isascii() and w.isalpha() and len(w) > 2][:_WORDS]
    return read(data, name)


def _corpus(data: Path, name: str, corpus: Corpus) -> Rows:
    rows = list(_source(data, name))
    texts = [row["text"] for row in rows]
    languages = [row.get("language", "en") for row in rows]
    labels = np.array([[row.get(key) for key in ("label", *LABELS[1:])] for row in rows], "f4")
    targets = labels.copy()
    if corpus.taught:
        taught, known = detoxify.scores(Path(name).name, texts), targets[:, :SPAM]
        known[:] = np.where(np.isnan(known), taught, known)
        targets[:, TOXIC] += corpus.taught * (taught[:, TOXIC] - targets[:, TOXIC])
    if name.endswith("toldbr"):  # its authors count one vote of three as toxic
        targets = np.sqrt(targets)
    rude, swearing = np.array(
        [
            [not rude_words(language, only).isdisjoint(found) for only in (False, True)]
            for found, language in zip(map(words, texts), languages, strict=True)
        ]
    ).T
    costs = _complete(targets, corpus, rude, swearing)
    groups = [zlib.crc32(row.get("group", row["text"]).encode(errors="replace")) for row in rows]
    return Rows(
        np.array([_without_corpus_marks(name, text) for text in texts], object),
        labels,
        targets,
        costs * corpus.cost,
        np.full(len(rows), Path(name).name, object),
        np.full(len(rows), corpus.site, object),
        np.array(languages, object),
        (np.array(groups) % _HELD_OUT == 0) & (name != "word_lists") | (corpus.passes == 0),
    )


def _complete(
    targets: NDArray[np.float32],
    corpus: Corpus,
    rude: NDArray[np.bool_],
    swearing: NDArray[np.bool_],
) -> NDArray[np.float32]:
    """Guess the missing targets in place, and give the cost of every target."""
    toxic = np.nan_to_num(targets[:, TOXIC])
    if corpus.marks == "hate":
        targets[rude & (toxic < 0.5), TOXIC] = np.nan
    guesses = np.zeros_like(targets)
    guesses[:, INSULT] = np.where(rude & np.isnan(targets[:, TOXIC]), np.nan, 0.7 * toxic)
    guesses[:, OBSCENE] = np.where(swearing, 0.8, np.where(rude, np.nan, 0))
    guesses[:, [THREAT, IDENTITY, SEVERE]] = np.where(toxic > 0.3, np.nan, 0)[:, None]
    if corpus.marks == "abuse":  # few of its abusive rows are threats
        guesses[:, THREAT] = 0.03 * toxic
    guessed = np.isnan(targets)
    guesses[:, TOXIC] = np.nan if corpus.marks == "hate" else 0
    targets[guessed] = guesses[guessed]
    costs = np.where(guessed, _GUESSED, 1) * ~np.isnan(targets)
    np.nan_to_num(targets, copy=False)
    return np.asarray(costs, np.float32)


def _without_corpus_marks(name: str, text: str) -> str:
    if name.endswith("paradetox"):  # its two classes differ in case and punctuation
        return " ".join(re.findall(r"[\w']+", re.sub(r" ?' ", "'", text.lower())))
    return " ".join(_PLACEHOLDERS.sub(" ", text).split())
