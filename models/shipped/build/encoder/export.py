"""From a checkpoint to an ONNX graph in 8-bit integers, with fused attention.

Every scale is fixed here, from a sample of texts. A scale that is worked out at run time would
make a comment's scores depend on the others in its batch.
"""

from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from tokenizers import Tokenizer
from torch import nn

from models.labels import LABELS
from models.shipped.build.corpora import Rows
from models.shipped.build.encoder.batches import Batch, batches_of, draws_of
from models.shipped.build.encoder.network import HEAD_WIDTH, WIDTH, Network
from models.shipped.build.encoder.training import State

_SAMPLE = 24  # batches
_LARGEST_WEIGHT = 63  # 7 bits: with 8, sums overflow on processors that have AVX2 but no VNNI
_LARGEST_PIECE = 63
_HEADROOM = 1.1  # beyond the extremes of an average batch
_MICROSOFT = "com.microsoft"

Floats = NDArray[np.float32]


def export(state: State, rows: Rows) -> bytes:
    network, tokenizer = state.network.requires_grad_(False), Tokenizer.from_str(state.tokenizer)
    batches = batches_of(rows, draws_of(rows), tokenizer, 0)
    ranges, embeddings = _measure(network, list(islice(batches, _SAMPLE)))
    graph = _Graph(ranges)

    states = graph.embed(network)
    for layer in network.layers:
        attended = graph.linear(layer.merge, graph.attend(layer.attend, states))
        states = graph.add_and_norm(layer.first_norm, attended, states)
        wide = graph.node("Gelu", graph.linear(layer.widen, states), domain=_MICROSOFT)
        states = graph.add_and_norm(layer.second_norm, graph.linear(layer.narrow, wide), states)
    # ReduceMean and MatMul would add up in an order that depends on the number of texts.
    means = graph.node("GlobalAveragePool", graph.node("Transpose", states, perm=[0, 2, 1]))
    pooled = graph.node("Flatten", means)
    products = graph.node(
        "Mul", graph.node("Unsqueeze", pooled, np.array([1])), network.heads.weight.numpy()
    )
    sums = graph.node("ReduceSum", products, np.array([2]), keepdims=0)
    logits = graph.node("Add", sums, network.heads.bias.numpy())
    centred = graph.node("Sub", pooled, embeddings.mean(axis=0))
    return graph.serialise(logits, graph.node("Div", centred, embeddings.std(axis=0)))


def _measure(network: Network, batches: Sequence[Batch]) -> tuple[dict[nn.Module, Floats], Floats]:
    """The lowest and highest value of each input of each linear layer, and some embeddings."""
    seen: dict[nn.Module, list[torch.Tensor]] = {}

    def note(module: nn.Module, inputs: tuple[torch.Tensor]) -> None:
        seen.setdefault(module, []).append(torch.stack(inputs[0].flatten(0, 1).aminmax(dim=0)))

    for module in network.layers.modules():
        if isinstance(module, nn.Linear):
            module.register_forward_pre_hook(note)
    embeddings = torch.cat([network.embed(b.tokens, b.places, b.owners) for b in batches])
    ranges = {module: torch.stack(ends).float().mean(0).numpy() for module, ends in seen.items()}
    return ranges, embeddings.numpy()


def _round(values: Floats, largest: int, axis: int) -> tuple[NDArray[np.int8], Floats]:
    scales = np.abs(values).max(axis, keepdims=True) / largest
    return np.rint(values / scales).astype(np.int8), scales


class _Graph:
    def __init__(self, ranges: dict[nn.Module, Floats]) -> None:
        self._ranges = ranges
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def node(self, kind: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        """Inputs are arrays, or the names that earlier calls returned."""
        names = [self._constant(x) if isinstance(x, np.ndarray) else x for x in inputs]
        output = f"value{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def embed(self, network: Network) -> str:
        pieces, scales = _round(network.pieces.weight.numpy(), _LARGEST_PIECE, axis=1)
        found = self.node("Cast", self.node("Gather", pieces, "tokens"), to=TensorProto.FLOAT)
        scaled = self.node("Mul", found, self.node("Gather", scales, "tokens"))
        length = self.node("Shape", "tokens", start=1)
        places = self.node("Slice", network.places.weight.numpy(), np.array([0]), length)
        return self.add_and_norm(network.norm, scaled, places)

    def add_and_norm(self, norm: nn.LayerNorm, first: str, second: str) -> str:
        """ONNX Runtime's fused form of these two takes six times as long."""
        inputs = self.node("Add", first, second), norm.weight.numpy(), norm.bias.numpy()
        return self.node("LayerNormalization", *inputs, epsilon=norm.eps)

    def linear(self, layer: nn.Linear, values: str) -> str:
        rounded, scale, zero, weights, scales = self._quantise(layer, values)
        inputs = rounded, weights, scale, scales, zero, "", layer.bias.numpy()
        return self.node("MatMulIntegerToFloat", *inputs, domain=_MICROSOFT)

    def attend(self, layer: nn.Linear, values: str) -> str:
        rounded, scale, zero, weights, scales = self._quantise(layer, values)
        inputs = rounded, weights, layer.bias.numpy(), scale, scales, "", zero
        heads = len(scales) // (3 * HEAD_WIDTH)
        return self.node("QAttention", *inputs, num_heads=heads, domain=_MICROSOFT)

    def serialise(self, logits: str, embeddings: str) -> bytes:
        tokens = helper.make_tensor_value_info("tokens", TensorProto.INT64, ["texts", "length"])
        outputs = [
            helper.make_tensor_value_info(name, TensorProto.FLOAT, ["texts", width])
            for name, width in ((logits, len(LABELS)), (embeddings, WIDTH))
        ]
        model = helper.make_model(
            helper.make_graph(self._nodes, "encoder", [tokens], outputs, self._constants),
            opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid(_MICROSOFT, 1)],
            ir_version=8,
        )
        helper.set_model_props(model, {"heads": " ".join(LABELS)})
        return bytes(model.SerializeToString())

    def _quantise(
        self, layer: nn.Linear, values: str
    ) -> tuple[str, Floats, NDArray[np.uint8], NDArray[np.int8], Floats]:
        """Inputs with a wide range are shrunk, and their weights grow to match (SmoothQuant)."""
        ends, weights = self._ranges[layer], layer.weight.numpy().T
        shrink = np.sqrt(np.abs(ends).max(axis=0).clip(0.05) / np.abs(weights).max(axis=1))
        low, high = _HEADROOM * (ends[0] / shrink).min(), _HEADROOM * (ends[1] / shrink).max()
        scale = np.array((high - low) / 255, np.float32)
        zero = np.array(np.rint(-low / scale), np.uint8)
        rounded = self.node("QuantizeLinear", self.node("Mul", values, 1 / shrink), scale, zero)
        integers, scales = _round(weights * shrink[:, None], _LARGEST_WEIGHT, axis=0)
        return rounded, scale, zero, integers, scales[0]

    def _constant(self, array: NDArray[Any]) -> str:
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(array, name))
        return name
