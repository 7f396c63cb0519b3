"""Section 4: the LSTM and the Transformer.

Weights are named and initialised as in the `torch.nn` layers that `layers()` builds.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from replication.learning.layers import Weights, affine, dropout, linear, one_hot
from replication.learning.recurrence import lstm

VOCABULARY = 128
ROLES = 3  # pitch, duration, advance


@dataclass(frozen=True)
class TripleModel:
    """What both models share: their embeddings, output layer and initialisation."""

    width: int
    depth: int
    dropout: float

    def body(self) -> dict[str, nn.Module]:
        raise NotImplementedError

    def layers(self) -> nn.ModuleDict:
        return nn.ModuleDict(
            {
                "token": nn.Embedding(VOCABULARY, self.width),
                "role": nn.Embedding(ROLES, self.width),
                **self.body(),
                "output": nn.Linear(self.width, VOCABULARY),
            }
        )

    def initial_weights(self, seed: int) -> dict[str, Tensor]:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            return dict(self.layers().state_dict())

    def input_table(
        self, weights: Weights, matrix: Tensor, bias: Tensor, dtype: torch.dtype
    ) -> Tensor:
        """The first linear map, applied to the embedding tables instead of to every token.

        A token's input is the sum of its own row and its role's; the roles' rows come last.
        """
        for_token, for_role = matrix.chunk(2, -1)
        tokens = torch.bmm(weights["token.weight"].to(dtype), for_token.mT.to(dtype))
        return torch.cat([tokens, affine(weights["role.weight"].to(dtype), for_role, bias)], 1)


def look_up(table: Tensor, tokens: Tensor, positions: Tensor) -> Tensor:
    """Rows of `input_table` for tokens (task, a, b), as (task, a * b, width)."""
    size = VOCABULARY + ROLES
    rows = one_hot(tokens, size, table.dtype)
    rows = rows + one_hot(VOCABULARY + positions % ROLES, size, table.dtype)
    return torch.bmm(rows.flatten(1, 2), table)


@dataclass(frozen=True)
class LSTM(TripleModel):
    # A step in time is a tiny product, so it pays to run many windows together.
    cpu_windows: ClassVar[int] = 40

    def body(self) -> dict[str, nn.Module]:
        return {"lstm": nn.LSTM(2 * self.width, self.width, self.depth)}

    def mask_shape(self, tasks: int, windows: int, length: int) -> tuple[int, ...]:
        return self.depth - 1, tasks, length * windows, self.width

    def logits(
        self, weights: Weights, tokens: Tensor, keep: Tensor | None, dtype: torch.dtype
    ) -> Tensor:
        _, windows, length = tokens.shape
        for layer in range(self.depth):
            matrix = weights[f"lstm.weight_ih_l{layer}"]
            bias = weights[f"lstm.bias_ih_l{layer}"] + weights[f"lstm.bias_hh_l{layer}"]
            if layer == 0:
                positions = torch.arange(length, device=tokens.device)[:, None]
                x = look_up(self.input_table(weights, matrix, bias, dtype), tokens.mT, positions)
            else:
                x = dropout(x, None if keep is None else keep[layer - 1], self.dropout)
                x = affine(x, matrix, bias)
            x = x.unflatten(1, (length, windows))  # (task, time, window, 4 * width)
            x = lstm(x, weights[f"lstm.weight_hh_l{layer}"]).flatten(1, 2)
        return linear(x, weights, "output").unflatten(1, (length, windows)).transpose(1, 2)


def build(architecture: str, **sizes: Any) -> LSTM:
    return {"lstm": LSTM}[architecture](**sizes)
