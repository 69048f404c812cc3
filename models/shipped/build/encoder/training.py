"""Fine-tuning, in rounds. Each round draws its own rows, and ends with a checkpoint."""

import re
import time
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import logit
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn import functional

from features.encoder import END, START, WINDOW
from models.labels import LABELS
from models.shipped.build import corpora
from models.shipped.build.corpora import CORPORA, IDENTITY, INSULT, SPAM, THREAT, TOXIC, Rows
from models.shipped.build.encoder.augmentation import vary
from models.shipped.build.encoder.network import Network
from models.shipped.build.encoder.pruning import prune
from models.shipped.build.encoder.vocabulary import pruned_tokenizer

ROUNDS = 15
_ROUNDS_UNPRUNED, _ROUNDS_TO_A_PASS = 2, 10
_LINES = 12  # of `WINDOW` tokens in a batch: about 40 comments
_RATE, _PIECE_RATE, _HEAD_RATE = 1.3e-4, 6e-4, 1e-3
_WARM_UP = 0.03
_KEPT_CHANGE = {"layers": 0.7, "pieces": 0.55}
_SCORE_COSTS = torch.tensor([1, 0.5, 0.3, 0.7, 0.6, 0.15, 0.6, 0.6])
_USUAL_LENGTH = 200  # characters; a longer row costs more, so it is drawn less often
_EASY_SITES = {"wikipedia": 0.35, "tr": 0.5, "sms": 0.5, "ar": 0.7}  # share of clean rows drawn
_BIASED_SCORES = np.isin(range(len(LABELS)), (TOXIC, INSULT, IDENTITY))
_REFERENCE_SHARE = 0.2  # of toxic rows, at which a site's bias starts from 0
_LINKED = 0.2  # of the rows that are no spam
_LINK = re.compile(r"https?://\S{5,50}(?!\S)")
_PADDED = 0.12  # of the written sentences, which are set beside a harmless comment


class Batch(NamedTuple):
    tokens: Tensor
    places: Tensor
    owners: Tensor
    rows: list[int]


@dataclass
class State:
    """All that a checkpoint holds."""

    tokenizer: str
    network: Network
    start: Network
    """As it was before training."""
    biases: nn.Parameter
    """For each site and score."""
    dense: torch.optim.Optimizer
    sparse: torch.optim.Optimizer
    rounds: int = 0


def fine_tune(rows: Rows, checkpoint: Path) -> State:
    """Go on from the checkpoint if there is one. It is a pickle, so use only your own."""
    torch.manual_seed(0)
    state: State = torch.load(checkpoint, weights_only=False) if checkpoint.exists() else _new(rows)
    while state.rounds < ROUNDS:
        if state.rounds == _ROUNDS_UNPRUNED:
            prune(state.network, state.start, state.dense)
        _train_round(state, rows, partial(_schedule, state.rounds))
        state.rounds += 1
        torch.save(state, checkpoint.with_suffix(".new"))
        checkpoint.with_suffix(".new").replace(checkpoint)
    _step_back(state)
    _refit_spam_head(state, rows)
    return state


def _refit_spam_head(state: State, rows: Rows) -> None:
    """Nearly every link in the corpora is spam's, so set real links beside harmless comments."""
    chance, heads = Random(0), state.network.heads
    links = _LINK.findall(" ".join(rows.texts[np.isin(rows.sites, ("wikipedia", "news"))]))
    rows = rows.where(np.isin(rows.sites, corpora.REFERENCE_SITES))
    for row in np.flatnonzero(rows.targets[:, SPAM] == 0):
        if chance.random() < _LINKED:
            link = chance.choice(links)
            rows.texts[row] += " " + chance.choice((link, link.partition("//")[2]))
    before, others = deepcopy(heads).requires_grad_(False), np.arange(len(LABELS)) != SPAM
    state.biases = _site_biases(rows)
    state.network.requires_grad_(False)
    heads.requires_grad_(True)
    for _ in range(2):
        _train_round(state, rows, lambda part: 2 * (1 - part))
        state.rounds += 1
    heads.weight.data[others], heads.bias.data[others] = before.weight[others], before.bias[others]


def _step_back(state: State) -> None:
    """Weights part of the way from where they began do better on other sites (WiSE-FT)."""
    for name, kept in _KEPT_CHANGE.items():
        trained, start = (n.get_submodule(name).parameters() for n in (state.network, state.start))
        for weights, first in zip(trained, start, strict=True):
            weights.data = first.data.lerp(weights.data, kept)


def _new(rows: Rows) -> State:
    tokenizer, pieces = pruned_tokenizer([text[:300] for text in rows.texts[::3]])
    network, biases = Network(pieces), _site_biases(rows)
    groups = [network.layers.parameters(), [*network.heads.parameters(), biases]]
    dense = torch.optim.AdamW([{"params": g} for g in groups], betas=(0.9, 0.99), fused=True)
    sparse = torch.optim.SparseAdam(network.pieces.parameters(), eps=1e-6)
    return State(tokenizer, network, deepcopy(network), biases, dense, sparse)


def _schedule(rounds: int, part: float) -> float:
    progress = (rounds + part) / ROUNDS
    return min(progress / _WARM_UP, 1, 1.3 * (1 - progress))


def _train_round(state: State, rows: Rows, schedule: Callable[[float], float]) -> None:
    """`schedule` gives the share of the full learning rates for each part of the round."""
    names, sites = np.unique(rows.sites, return_inverse=True)
    has_bias = torch.tensor(np.outer(~np.isin(names, corpora.REFERENCE_SITES), _BIASED_SCORES))
    targets, costs = torch.tensor(rows.targets), torch.tensor(rows.costs) * _SCORE_COSTS
    groups = [*state.dense.param_groups, *state.sparse.param_groups]
    batches = list(batches_of(rows, Tokenizer.from_str(state.tokenizer), state.rounds))
    losses = []
    for step, batch in enumerate(batches):
        for group, rate in zip(groups, (_RATE, _HEAD_RATE, _PIECE_RATE), strict=True):
            group["lr"] = rate * schedule((step + 1) / len(batches))
        logits = state.network(batch.tokens, batch.places, batch.owners)
        loss = functional.binary_cross_entropy_with_logits(
            logits + (state.biases * has_bias)[sites[batch.rows]],
            targets[batch.rows],
            costs[batch.rows],
            reduction="sum",
        )
        (loss / (3 * _LINES)).backward()
        nn.utils.clip_grad_norm_(state.network.layers.parameters(), 2, foreach=True)
        for optimiser in (state.dense, state.sparse):
            optimiser.step()
            optimiser.zero_grad()
        losses.append(loss.item() / len(batch.rows))
        if step % 100 == 20:
            print(
                f"{time.strftime('%X')} round {state.rounds + 1}, loss {np.mean(losses[-100:]):.3f}"
            )


def _site_biases(rows: Rows) -> nn.Parameter:
    """A bias takes up how much abuse a site's sample holds, which its style must not signal."""
    sites = np.unique(rows.sites, return_inverse=True)[1]
    weights = _draws(rows) * rows.costs[:, TOXIC]
    shares = np.bincount(sites, weights * rows.targets[:, TOXIC]) / np.bincount(sites, weights)
    biases = 0.6 * (logit(shares.clip(0.01)) - logit(_REFERENCE_SHARE))
    return nn.Parameter(torch.tensor(np.outer(biases, _BIASED_SCORES), dtype=torch.float32))


def _draws(rows: Rows) -> NDArray[np.float64]:
    """How often each row is seen in `_ROUNDS_TO_A_PASS` rounds."""
    passes = {Path(name).name: corpus.passes for name, corpus in CORPORA.items()}
    draws = np.array([passes[name] for name in rows.corpora], float)
    draws /= np.maximum(1, np.array([len(text) for text in rows.texts]) / _USUAL_LENGTH)
    clean = ~rows.targets.any(axis=1)
    for site, share in _EASY_SITES.items():
        draws[clean & (rows.sites == site)] *= share
    draws[(rows.labels[:, THREAT] == 1) & (rows.sites != "written")] *= 3
    return draws


def batches_of(rows: Rows, tokenizer: Tokenizer, number: int) -> Iterator[Batch]:
    """A row's draws are spread evenly over the rounds."""
    chance, draws = Random(number), _draws(rows) / _ROUNDS_TO_A_PASS
    phases = np.random.default_rng(0).random(len(draws))
    counts = np.floor(phases + draws * (number + 1)) - np.floor(phases + draws * number)
    drawn = np.repeat(np.arange(len(draws)), counts.astype(int)).tolist()
    chance.shuffle(drawn)
    harmless = rows.texts[(rows.corpora == "goemotions") & (rows.targets[:, TOXIC] < 0.01)]
    lines: list[list[tuple[int, list[int]]]] = [[] for _ in range(_LINES)]
    free, waiting = [WINDOW] * _LINES, []
    while drawn:
        row = drawn.pop()
        text = vary(rows.texts[row], corpora.rude_words(rows.languages[row]), chance)
        if rows.corpora[row] == "sentences" and chance.random() < _PADDED:
            text = " ".join(chance.sample([text, *chance.choices(harmless, k=2)], 3))
        tokens = [START, *tokenizer.encode(text[:1000]).ids[: WINDOW - 2], END]
        line = next((line for line in range(_LINES) if free[line] >= len(tokens)), None)
        if line is not None:
            lines[line].append((row, tokens))
            free[line] -= len(tokens)
        else:
            waiting.append(row)
        if len(waiting) == _LINES // 2:
            yield _pack(lines)
            drawn += waiting
            lines, free, waiting = [[] for _ in range(_LINES)], [WINDOW] * _LINES, []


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
