"""What the linear model learns beyond the corpora: the encoder's labels, and derived rows."""

import hashlib
from pathlib import Path
from random import Random

import numpy as np
import wordfreq
from scipy.special import expit

from models.deep import EncoderBlock
from models.labels import LABELS
from models.linear.weights import Columns, Weigher
from models.shipped.build import corpora
from models.shipped.build.corpora import CLEAN_SITES, INSULT, THREAT, TOXIC, Rows, joined
from models.shipped.build.sentences import word_lists
from models.shipped.build.tables.lexicon import word_classes

_SHARE = 0.5  # the encoder's, in a label that people gave too
_UNLABELLED_COST = 0.5
_NAME_CALLING_COSTS = {TOXIC: 0.1, INSULT: 0.4}
_LONGEST = 300  # characters; longer rows keep their own labels, which halves the time
_FOREIGN_WORDS = 12_000  # of each language
_ENGLISH_WORDS, _SHORT = 100_000, 4
_WINDOW, _WINDOW_STEP = 6, 3  # words
_HARD_SHARE = 0.03  # of the windows, for each score that has a cost
_WINDOW_COSTS = np.array([0.3, 0.3, 0, 2, 0.5, 0, 1, 1], np.float32)
_TEMPLATE_STEP = 25  # of the identity templates, which say the same again and again


def with_single_words(rows: Rows) -> Rows:
    """Words as rows without labels, and fewer of the templates.

    They are each language's usual words, and the short English ones of which chat is made.
    """
    languages = sorted({language for language, _ in word_lists()})
    listed = {word for words in word_lists().values() for word in words}
    foreign = {
        word: language
        for language in languages
        for word in wordfreq.top_n_list(language, _FOREIGN_WORDS)
        if word not in listed and wordfreq.zipf_frequency(word, "en") < 3
    }
    taken = {*foreign, *rows.texts[np.isin(rows.corpora, ("words", "word_lists"))]}
    short = {
        word: "en"
        for word in wordfreq.top_n_list("en", _ENGLISH_WORDS)
        if len(word) <= _SHORT and word.isascii() and word.isalpha() and word not in taken
    }
    sampled = np.arange(len(rows.texts)) % _TEMPLATE_STEP == 0
    kept = rows.where(sampled | (rows.sites != "templates"))
    return joined(kept, _unlabelled("foreign_words", foreign), _unlabelled("short_words", short))


def _unlabelled(corpus: str, languages: dict[str, str]) -> Rows:
    """`languages` has that of each text."""
    shape = len(languages), len(LABELS)
    return Rows(
        texts=np.array(list(languages), object),
        labels=np.full(shape, np.nan, np.float32),
        targets=np.zeros(shape, np.float32),
        costs=np.zeros(shape, np.float32),
        corpora=np.full(len(languages), corpus, object),
        sites=np.full(len(languages), "written", object),
        languages=np.array(list(languages.values()), object),
        held_out=np.zeros(len(languages), bool),
    )


def encoder_logits(block: EncoderBlock, rows: Rows, folder: Path) -> Columns:
    """NaN for a long row that is not held out. They take minutes, so the folder keeps them."""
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
    chance = Random(0)
    names = {
        language: words for (language, name), words in word_lists().items() if name == "insult"
    }
    names["en"] = sorted(_words_of("insult", "vulgar_insult"))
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


def with_hard_windows(rows: Rows, weigher: Weigher) -> Rows:
    """The windows of clean comments that score highest so far, as clean rows of their own.

    A comment's score starts from its worst window, which a fit on whole comments never sees alone.
    """
    clean = (rows.labels[:, TOXIC] == 0) & (rows.targets[:, TOXIC] < 0.3) & ~rows.held_out
    sources, windows = [], []
    for row in np.flatnonzero(clean & np.isin(rows.sites, CLEAN_SITES)):
        if len(words := rows.texts[row].split()) > weigher.reader.recipe.window:
            for start in range(0, len(words) - _WINDOW_STEP, _WINDOW_STEP):
                sources.append(row)
                windows.append(" ".join(words[start : start + _WINDOW]))
    logits = weigher.logits(windows)[:, _WINDOW_COSTS > 0]
    hard = (logits > np.quantile(logits, 1 - _HARD_SHARE, axis=0)).any(axis=1)
    added = rows.where(np.array(sources)[hard])
    added.texts[:], added.costs[:] = np.array(windows, object)[hard], _WINDOW_COSTS
    # Cut out of a joke or a quotation, "going to kill you" is a threat.
    harm, reader = _words_of("violence", "death"), _words_of("you", "yourself")
    for costs, found in zip(added.costs, map(corpora.words, added.texts), strict=True):
        costs[THREAT] *= harm.isdisjoint(found) or reader.isdisjoint(found)
    return joined(rows, added)


def _words_of(*classes: str) -> set[str]:
    return {word for name in classes for word in word_classes()[name]["words"].split()}
