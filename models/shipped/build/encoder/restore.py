"""From an exported graph back to a network, so that training can go on from a shipped model."""

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnx import numpy_helper
from torch import nn

from models.shipped.build.encoder.network import Network

Floats = NDArray[np.float32]


def restore(graph: bytes) -> Network:
    """The weights come back as `export` rounded them."""
    parsed = onnx.load_from_string(graph).graph
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in parsed.initializer}
    makers = {node.output[0]: node for node in parsed.node}

    def nodes(*kinds: str) -> list[onnx.NodeProto]:
        return [node for node in parsed.node if node.op_type in kinds]

    def given(node: onnx.NodeProto, *places: int) -> list[Floats]:
        return [constants[node.input[place]] for place in places]

    [pieces], [scales] = (given(node, 0) for node in nodes("Gather"))
    network = Network(list(range(len(pieces))))
    network.pieces.weight.data = torch.tensor(pieces * scales)

    linears = [m for m in network.layers.modules() if isinstance(m, nn.Linear)]
    for layer, node in zip(linears, nodes("QAttention", "MatMulIntegerToFloat"), strict=True):
        places = (1, 4, 2) if node.op_type == "QAttention" else (1, 3, 6)
        integers, scales, bias = given(node, *places)
        [stretch] = given(makers[makers[node.input[0]].input[0]], 1)
        _assign(layer, (integers * scales * stretch[:, None]).T, bias)

    norms = [m for m in network.modules() if isinstance(m, nn.LayerNorm)]
    for norm, node in zip(norms, nodes("LayerNormalization"), strict=True):
        _assign(norm, *given(node, 1, 2))
    _assign(network.heads, *given(nodes("Mul")[-1], 1), *given(nodes("Add")[-1], 1))
    return network


def _assign(module: nn.Module, weight: Floats, bias: Floats) -> None:
    module.weight.data = torch.tensor(np.ascontiguousarray(weight))
    module.bias.data = torch.tensor(bias)
