"""Fine-tuning, in rounds. Each round draws its own rows, and ends with a checkpoint."""

import time
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from scipy.special import logit
from tokenizers import Tokenizer
from torch import nn
from torch.nn import functional

from models.deep import EncoderBlock
from models.labels import LABELS
from models.shipped.build import corpora
from models.shipped.build.corpora import IDENTITY, INSULT, TOXIC, Rows
from models.shipped.build.encoder.batches import (
    LINES,
    Draws,
    batches_of,
    draws_of,
    with_harmless_links,
)
from models.shipped.build.encoder.network import Network
from models.shipped.build.encoder.pruning import prune
from models.shipped.build.encoder.restore import restore
from models.shipped.build.encoder.vocabulary import pruned_tokenizer

ROUNDS = 15
_ROUNDS_UNPRUNED = 2
_RATE, _PIECE_RATE, _HEAD_RATE = 1.3e-4, 6e-4, 1e-3
_WARM_UP = 0.03
_KEPT_CHANGE = {"layers": 0.7, "pieces": 0.55}
_REFRESH_ROUNDS = 4
_REFRESH_DRAWS = (2.5, 0.5)  # times the usual, of written sentences and of all other rows
_KEPT_REFRESH = {"layers": 0.7, "pieces": 0.7}
_SCORE_COSTS = torch.tensor([1, 0.5, 0.3, 0.7, 0.6, 0.15, 0.6, 0.6])
_BIASED_SCORES = np.isin(range(len(LABELS)), (TOXIC, INSULT, IDENTITY))
_REFERENCE_SHARE = 0.2  # of toxic rows, at which a site's bias starts from 0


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
    rows = with_harmless_links(rows)
    state = _resume(checkpoint) or _new(rows)
    while state.rounds < ROUNDS:
        if state.rounds == _ROUNDS_UNPRUNED:
            prune(state.network, state.start, state.dense)
        _train_round(state, rows, draws_of(rows), partial(_schedule, state.rounds, ROUNDS))
        _save(state, checkpoint)
    _step_back(state, _KEPT_CHANGE)
    return state


def refresh(rows: Rows, checkpoint: Path, block: EncoderBlock) -> State:
    """Teach a finished encoder new written sentences, in a quarter of the time of `fine_tune`."""
    torch.manual_seed(0)
    rows = with_harmless_links(rows)
    state = _resume(checkpoint) or _state(block.tokenizer.decode(), restore(block.graph), rows)
    often = draws_of(rows) * np.where(rows.corpora == "sentences", *_REFRESH_DRAWS)
    while state.rounds < _REFRESH_ROUNDS:
        _train_round(state, rows, often, partial(_schedule, state.rounds, _REFRESH_ROUNDS))
        _save(state, checkpoint)
    _step_back(state, _KEPT_REFRESH)
    return state


def _resume(checkpoint: Path) -> State | None:
    return torch.load(checkpoint, weights_only=False) if checkpoint.exists() else None


def _save(state: State, checkpoint: Path) -> None:
    torch.save(state, checkpoint.with_suffix(".new"))
    checkpoint.with_suffix(".new").replace(checkpoint)


def _step_back(state: State, kept_change: dict[str, float]) -> None:
    """Weights part of the way from where they began do better on other sites (WiSE-FT)."""
    for name, kept in kept_change.items():
        trained, start = (n.get_submodule(name).parameters() for n in (state.network, state.start))
        for weights, first in zip(trained, start, strict=True):
            weights.data = first.data.lerp(weights.data, kept)


def _new(rows: Rows) -> State:
    tokenizer, pieces = pruned_tokenizer([text[:300] for text in rows.texts[::3]])
    return _state(tokenizer, Network(pieces), rows)


def _state(tokenizer: str, network: Network, rows: Rows) -> State:
    biases = _site_biases(rows)
    groups = [network.layers.parameters(), [*network.heads.parameters(), biases]]
    dense = torch.optim.AdamW([{"params": g} for g in groups], betas=(0.9, 0.99), fused=True)
    sparse = torch.optim.SparseAdam(network.pieces.parameters(), eps=1e-6)
    return State(tokenizer, network, deepcopy(network), biases, dense, sparse)


def _schedule(done: int, rounds: int, part: float) -> float:
    progress = (done + part) / rounds
    return min(progress / _WARM_UP, 1, 1.3 * (1 - progress))


def _train_round(
    state: State, rows: Rows, often: Draws, schedule: Callable[[float], float]
) -> None:
    """`schedule` gives the share of the full learning rates for each part of the round."""
    names, sites = np.unique(rows.sites, return_inverse=True)
    has_bias = torch.tensor(np.outer(~np.isin(names, corpora.REFERENCE_SITES), _BIASED_SCORES))
    targets, costs = torch.tensor(rows.targets), torch.tensor(rows.costs) * _SCORE_COSTS
    groups = [*state.dense.param_groups, *state.sparse.param_groups]
    batches = list(batches_of(rows, often, Tokenizer.from_str(state.tokenizer), state.rounds))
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
        (loss / (3 * LINES)).backward()
        nn.utils.clip_grad_norm_(state.network.layers.parameters(), 2, foreach=True)
        for optimiser in (state.dense, state.sparse):
            optimiser.step()
            optimiser.zero_grad()
        losses.append(loss.item() / len(batch.rows))
        if step % 100 == 20:
            print(
                f"{time.strftime('%X')} round {state.rounds + 1}, loss {np.mean(losses[-100:]):.3f}"
            )
    state.rounds += 1


def _site_biases(rows: Rows) -> nn.Parameter:
    """A bias takes up how much abuse a site's sample holds, which its style must not signal."""
    sites = np.unique(rows.sites, return_inverse=True)[1]
    weights = draws_of(rows) * rows.costs[:, TOXIC]
    shares = np.bincount(sites, weights * rows.targets[:, TOXIC]) / np.bincount(sites, weights)
    biases = 0.6 * (logit(shares.clip(0.01)) - logit(_REFERENCE_SHARE))
    return nn.Parameter(torch.tensor(np.outer(biases, _BIASED_SCORES), dtype=torch.float32))
