"""Dropping the neurons and attention heads that matter least, early enough to recover from it."""

import torch
from torch import Tensor, nn

from models.shipped.build.encoder.network import HEAD_WIDTH, Network

_KEPT_NEURONS, _KEPT_HEADS = 0.5, 0.62  # shares of the whole network's
_BLOCK = 64  # a layer keeps a multiple of this many neurons, which suits the matrix kernels


def prune(network: Network, start: Network, adam: torch.optim.Optimizer) -> None:
    """`start` loses the same parts as `network`, which `adam` has been training."""
    twins = dict(zip(network.parameters(), start.parameters(), strict=True))

    def importance(layer: nn.Linear) -> Tensor:
        """Of each input: its squared weights times their squared gradients, which Adam keeps."""
        return (layer.weight.detach() ** 2 * adam.state[layer.weight]["exp_avg_sq"]).sum(0)

    def cut(parameter: nn.Parameter, axis: int, kept: Tensor) -> None:
        state = adam.state[parameter]
        for tensor in (parameter, twins[parameter], state["exp_avg"], state["exp_avg_sq"]):
            tensor.data = tensor.data.index_select(axis, kept)

    neurons = torch.stack([importance(layer.narrow) for layer in network.layers])
    heads = torch.stack([importance(layer.merge) for layer in network.layers])
    heads = heads.unflatten(1, (-1, HEAD_WIDTH)).sum(2)
    kept = zip(_best(neurons, _KEPT_NEURONS, _BLOCK), _best(heads, _KEPT_HEADS, 1), strict=True)
    for layer, (kept_neurons, kept_heads) in zip(network.layers, kept, strict=True):
        columns = (kept_heads[:, None] * HEAD_WIDTH + torch.arange(HEAD_WIDTH)).flatten()
        thrice = torch.cat([columns + part * layer.merge.weight.shape[1] for part in range(3)])
        for first, outputs, second, inputs in (
            (layer.widen, kept_neurons, layer.narrow, kept_neurons),
            (layer.attend, thrice, layer.merge, columns),
        ):
            cut(first.weight, 0, outputs)
            cut(first.bias, 0, outputs)
            cut(second.weight, 1, inputs)


def _best(importances: Tensor, share: float, block: int) -> list[Tensor]:
    """Each layer's places that rank among the best `share` of all, and at least a third."""
    counts = (importances > importances.quantile(1 - share)).sum(1)
    counts = (counts.clamp(min=importances.shape[1] // 3) / block).round().int() * block
    return [row.topk(count).indices for row, count in zip(importances, counts, strict=True)]
