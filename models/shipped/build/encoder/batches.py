"""Which rows the encoder sees in a round, and their tokens packed into batches."""

import re
from collections.abc import Iterator
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from tokenizers import Tokenizer
from torch import Tensor

from features.encoder import END, START, WINDOW
from models.shipped.build import corpora
from models.shipped.build.corpora import CORPORA, SPAM, THREAT, TOXIC, Rows
from models.shipped.build.encoder.augmentation import vary

_ROUNDS_TO_A_PASS = 10
LINES = 12  # of `WINDOW` tokens in a batch: about 40 comments
_USUAL_LENGTH = 200  # characters; a longer row costs more, so it is drawn less often
_EASY_SITES = {"wikipedia": 0.35, "tr": 0.5, "sms": 0.5, "ar": 0.7}  # share of clean rows drawn
_LINKED = 0.04  # of the rows that are no spam
_LINK = re.compile(r"https?://\S{5,50}(?!\S)")
_PADDED = 0.12  # of the written sentences, which are set beside a harmless comment

Draws = NDArray[np.float64]


class Batch(NamedTuple):
    tokens: Tensor
    places: Tensor
    owners: Tensor
    rows: list[int]


def with_harmless_links(rows: Rows) -> Rows:
    """Nearly every link in the corpora is spam's, so set real links beside harmless comments."""
    chance, texts = Random(0), rows.texts.copy()
    links = _LINK.findall(" ".join(texts[np.isin(rows.sites, ("wikipedia", "news"))]))
    usual = np.isin(rows.corpora, ("goemotions", "sentences"))
    for row in np.flatnonzero(usual & (rows.targets[:, SPAM] == 0)):
        if chance.random() < _LINKED:
            link = chance.choice(links)
            texts[row] += " " + chance.choice((link, link.partition("//")[2]))
    return rows._replace(texts=texts)


def draws_of(rows: Rows) -> Draws:
    """How often each row is seen in `_ROUNDS_TO_A_PASS` rounds."""
    passes = {Path(name).name: corpus.passes for name, corpus in CORPORA.items()}
    draws = np.array([passes[name] for name in rows.corpora], float)
    draws /= np.maximum(1, np.array([len(text) for text in rows.texts]) / _USUAL_LENGTH)
    clean = ~rows.targets.any(axis=1)
    for site, share in _EASY_SITES.items():
        draws[clean & (rows.sites == site)] *= share
    draws[(rows.labels[:, THREAT] == 1) & (rows.sites != "written")] *= 3
    return draws


def batches_of(rows: Rows, often: Draws, tokenizer: Tokenizer, number: int) -> Iterator[Batch]:
    """A row's draws are spread evenly over the rounds."""
    chance, draws = Random(number), often / _ROUNDS_TO_A_PASS
    phases = np.random.default_rng(0).random(len(draws))
    counts = np.floor(phases + draws * (number + 1)) - np.floor(phases + draws * number)
    drawn = np.repeat(np.arange(len(draws)), counts.astype(int)).tolist()
    chance.shuffle(drawn)
    harmless = rows.texts[(rows.corpora == "goemotions") & (rows.targets[:, TOXIC] < 0.01)]
    lines: list[list[tuple[int, list[int]]]] = [[] for _ in range(LINES)]
    free, waiting = [WINDOW] * LINES, []
    while drawn:
        row = drawn.pop()
        text = vary(rows.texts[row], corpora.rude_words(rows.languages[row]), chance)
        if rows.corpora[row] == "sentences" and chance.random() < _PADDED:
            text = " ".join(chance.sample([text, *chance.choices(harmless, k=2)], 3))
        tokens = [START, *tokenizer.encode(text[:1000]).ids[: WINDOW - 2], END]
        line = next((line for line in range(LINES) if free[line] >= len(tokens)), None)
        if line is not None:
            lines[line].append((row, tokens))
            free[line] -= len(tokens)
        else:
            waiting.append(row)
        if len(waiting) == LINES // 2:
            yield _pack(lines)
            drawn += waiting
            lines, free, waiting = [[] for _ in range(LINES)], [WINDOW] * LINES, []


def _pack(lines: list[list[tuple[int, list[int]]]]) -> Batch:
    tokens, places, owners = np.zeros((3, len(lines), WINDOW), np.int64)
    owners[:] = -1
    rows: list[int] = []
    for line, texts in enumerate(lines):
        end = 0
        for row, text in texts:
            start, end = end, end + len(text)
            tokens[line, start:end], places[line, start:end] = text, range(len(text))
            owners[line, start:end] = len(rows)
            rows.append(row)
    return Batch(torch.tensor(tokens), torch.tensor(places), torch.tensor(owners), rows)
