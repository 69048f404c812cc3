"""What the linear model learns from the encoder: softer labels, missing ones, and foreign words."""

import hashlib
from pathlib import Path
from random import Random

import numpy as np
import wordfreq
from scipy.special import expit

from models.deep import EncoderBlock
from models.labels import LABELS
from models.linear.weights import Columns
from models.shipped.build.corpora import INSULT, TOXIC, Rows, joined
from models.shipped.build.sentences import word_lists
from models.shipped.build.tables.lexicon import word_classes

_SHARE = 0.5  # the encoder's, in a label that people gave too
_UNLABELLED_COST = 0.5
_NAME_CALLING_COSTS = {TOXIC: 0.1, INSULT: 0.4}
_LONGEST = 400  # characters; longer rows keep their own labels, which halves the time
_FOREIGN_WORDS = 12_000  # of each language
_TEMPLATE_STEP = 25  # of the identity templates, which say the same again and again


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
    return joined(kept, added)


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


def taught(rows: Rows, logits: Columns) -> Rows:
    known = ~np.isnan(logits)
    labelled = ~np.isnan(rows.labels) & (rows.costs > 0)
    labelled[:, TOXIC] = rows.costs[:, TOXIC] > 0
    shares = known * np.where(labelled, _SHARE, 1)
    shares[labelled & np.isin(rows.corpora, ("sentences", "word_lists"))[:, None]] = 0
    shares[rows.corpora == "goemotions", TOXIC] = 0  # Detoxify's, a second opinion
    targets = rows.targets + shares * (expit(np.nan_to_num(logits)) - rows.targets)
    costs = np.where(known & ~labelled, _UNLABELLED_COST, rows.costs)
    return rows._replace(targets=targets.astype(np.float32), costs=costs.astype(np.float32))


def with_name_calling(rows: Rows) -> Rows:
    """Harmless sentences with a listed insult put in, since the corpora use only a few of those."""
    classes, chance = word_classes(), Random(0)
    names = {
        language: words for (language, name), words in word_lists().items() if name == "insult"
    }
    names["en"] = [
        w for name in ("insult", "vulgar_insult") for w in classes[name]["words"].split()
    ]
    harmless = (rows.labels[:, TOXIC] == 0) & (rows.targets[:, TOXIC] < 0.01) & ~rows.held_out
    sampled = (rows.corpora == "goemotions") & (np.arange(len(harmless)) % 8 == 0)
    foreign = (rows.corpora == "sentences") & (rows.languages != "en")
    added = rows.where(harmless & (sampled | foreign))
    for row, (text, language) in enumerate(zip(added.texts, added.languages, strict=True)):
        words = text.split()
        words.insert(chance.randint(0, len(words)), chance.choice(names[language]))
        added.texts[row] = " ".join(words)
    added.corpora[:], added.costs[:] = "sentences", 0
    for column, cost in _NAME_CALLING_COSTS.items():
        added.labels[:, column] = added.targets[:, column] = 1
        added.costs[:, column] = cost
    return joined(rows, added)
