"""What the linear model learns from the encoder: softer labels, missing ones, and foreign words."""

import hashlib
from pathlib import Path
from typing import NamedTuple

import numpy as np
import wordfreq
from scipy.special import expit

from models.deep import EncoderBlock
from models.labels import LABELS
from models.linear.weights import Columns
from models.shipped.build.corpora import TOXIC, Rows
from models.shipped.build.sentences import word_lists

SHARE = 0.5
"""The encoder's share in a label that people gave too."""
MARGIN = 1.0
"""An abusive row must win by this much for each logit that the encoder gives it."""
WIDEST_MARGIN = 5.0
WRITTEN_COST, WRITTEN_MARGIN = 2.0, 2.0
_UNLABELLED_COST = 0.5
_LONGEST = 400  # characters; longer rows keep their own labels, which halves the time
_FOREIGN_WORDS = 12_000  # of each language
_TEMPLATE_STEP = 25  # of the identity templates, which say the same again and again


class Lessons(NamedTuple):
    """Each with a row for each text and a column for each score."""

    targets: Columns
    costs: Columns
    margins: Columns


def with_foreign_words(rows: Rows) -> Rows:
    """Each language's usual words as rows without labels, and fewer of the templates."""
    languages = sorted({language for language, _ in word_lists()})
    listed = {word for words in word_lists().values() for word in words}
    words = {
        word: language
        for language in languages
        for word in wordfreq.top_n_list(language, _FOREIGN_WORDS)
        if word not in listed and wordfreq.zipf_frequency(word, "en") < 3
    }
    shape = len(words), len(LABELS)
    added = Rows(
        texts=np.array(list(words), object),
        labels=np.full(shape, np.nan, np.float32),
        targets=np.zeros(shape, np.float32),
        costs=np.zeros(shape, np.float32),
        corpora=np.full(len(words), "foreign_words", object),
        sites=np.full(len(words), "written", object),
        languages=np.array(list(words.values()), object),
        held_out=np.zeros(len(words), bool),
    )
    sampled = np.arange(len(rows.texts)) % _TEMPLATE_STEP == 0
    kept = rows.where(sampled | (rows.sites != "templates"))
    return Rows(*map(np.concatenate, zip(kept, added, strict=True)))


def encoder_logits(block: EncoderBlock, rows: Rows, folder: Path) -> Columns:
    """NaN for a long row that is not held out. They take ten minutes, so the folder keeps them."""
    texts = "\n".join(rows.texts).encode(errors="replace")
    digest = hashlib.sha256(block.graph + texts).hexdigest()
    path = folder / f"logits-{digest[:12]}.npy"
    if not path.exists():
        logits = np.full(rows.labels.shape, np.nan, np.float32)
        short = np.array([len(text) <= _LONGEST for text in rows.texts])
        for chunk in np.array_split(np.flatnonzero(short | rows.held_out), 100):
            logits[chunk] = block.encoder.encode(rows.texts[chunk].tolist()).logits
        folder.mkdir(parents=True, exist_ok=True)
        np.save(path, logits)
    return np.asarray(np.load(path))


def lessons(rows: Rows, logits: Columns) -> Lessons:
    """The corpora mark "holy shit" as they mark "you are a moron". The encoder tells them apart."""
    taught = ~np.isnan(logits)
    labelled = ~np.isnan(rows.labels) & (rows.costs > 0)
    labelled[:, TOXIC] = rows.costs[:, TOXIC] > 0
    written = np.isin(rows.corpora, ("sentences", "word_lists"))[:, None]
    shares = taught * np.where(labelled, SHARE * ~written, 1)
    targets = rows.targets + shares * (expit(np.nan_to_num(logits)) - rows.targets)
    costs = np.where(taught & ~labelled, _UNLABELLED_COST, rows.costs)
    costs *= np.where(written, WRITTEN_COST, 1)
    margins = (MARGIN * np.nan_to_num(logits)).clip(WRITTEN_MARGIN * written, WIDEST_MARGIN)
    return Lessons(*(x.astype(np.float32) for x in (targets, costs, margins * (targets > 0.6))))
