"""The first layers of the base encoder with a head for each score, for training."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import AutoModel

from features.encoder import WINDOW
from models.labels import LABELS
from models.shipped.build.encoder.vocabulary import BASE, REVISION

LAYERS = 6
"""Of twelve. A probe on the sixth tells abuse as well as one on the last."""
WIDTH, HEAD_WIDTH = 384, 32
_HAS_BFLOAT16 = torch.cpu.get_capabilities().get("avx512_bf16", False)


class Layer(nn.Module):  # type: ignore[misc]
    def __init__(self, base: nn.Module) -> None:
        super().__init__()
        parts = [base.get_submodule(f"attention.self.{name}") for name in ("query", "key", "value")]
        self.attend = nn.Linear(WIDTH, 3 * WIDTH)
        self.attend.load_state_dict(
            {key: torch.cat([p.state_dict()[key] for p in parts]) for key in ("weight", "bias")}
        )
        self.merge = base.get_submodule("attention.output.dense")
        self.first_norm = base.get_submodule("attention.output.LayerNorm")
        self.widen = base.get_submodule("intermediate.dense")
        self.narrow = base.get_submodule("output.dense")
        self.second_norm = base.get_submodule("output.LayerNorm")

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        split = self.attend(states).unflatten(-1, (3, -1, HEAD_WIDTH))
        query, key, value = split.permute(2, 0, 3, 1, 4)
        attention = (query @ key.mT * HEAD_WIDTH**-0.5 + mask).softmax(-1)
        states = self.first_norm(
            states + self.merge((attention @ value).transpose(1, 2).flatten(2))
        )
        return self.second_norm(states + self.narrow(functional.gelu(self.widen(states))))


class Network(nn.Module):  # type: ignore[misc]
    def __init__(self, pieces: list[int]) -> None:
        super().__init__()
        base = AutoModel.from_pretrained(BASE, revision=REVISION)
        first = base.embeddings
        self.pieces = nn.Embedding.from_pretrained(
            first.word_embeddings.weight[pieces].detach(), freeze=False, sparse=True
        )
        places = first.position_embeddings.weight[:WINDOW] + first.token_type_embeddings.weight[0]
        self.places = nn.Embedding.from_pretrained(places.detach())
        self.norm = first.LayerNorm
        self.layers = nn.ModuleList(Layer(layer) for layer in base.encoder.layer[:LAYERS])
        self.heads = nn.Linear(WIDTH, len(LABELS))
        nn.init.constant_(self.heads.bias, -3)
        self.heads.bias.data[0] = -1

    def forward(self, tokens: Tensor, places: Tensor, owners: Tensor) -> Tensor:
        return self.heads(self.embed(tokens, places, owners))

    def embed(self, tokens: Tensor, places: Tensor, owners: Tensor) -> Tensor:
        """Each line of `tokens` holds several texts; `owners` numbers them, with -1 for padding."""
        states = self.norm(self.pieces(tokens) + self.places(places))
        mask = torch.where(owners[:, None, :, None] == owners[:, None, None, :], 0, -1e4)
        with torch.autocast("cpu", torch.bfloat16, enabled=_HAS_BFLOAT16):
            for layer in self.layers:
                states = layer(states, mask)
        members = (torch.arange(int(owners.max()) + 1)[:, None] == owners.flatten()).float()
        return members @ states.flatten(0, 1).float() / members.sum(1, keepdim=True)
