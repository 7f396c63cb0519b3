"""Section 4: the LSTM and the Transformer.

Weights are named and initialised as in the `torch.nn` layers that `layers()` builds.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from replication.learning.attention import KeyValueCache, causal_attention
from replication.learning.layers import (
    Weights,
    affine,
    dropout,
    layer_norm,
    linear,
    one_hot,
    sinusoids,
)
from replication.learning.model import Decoder
from replication.learning.product import product
from replication.learning.recurrence import lstm

VOCABULARY = 128
ROLES = 3  # pitch, duration, advance
Attend = Callable[[Tensor, Tensor, Tensor], Tensor]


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
        tokens = product(weights["token.weight"].to(dtype), for_token.mT.to(dtype))
        return torch.cat([tokens, affine(weights["role.weight"].to(dtype), for_role, bias)], 1)


def look_up(table: Tensor, tokens: Tensor, positions: Tensor) -> Tensor:
    """Rows of `input_table` for tokens (task, a, b), as (task, a * b, width)."""
    size = VOCABULARY + ROLES
    rows = one_hot(tokens, size, table.dtype)
    rows = rows + one_hot(VOCABULARY + positions % ROLES, size, table.dtype)
    return product(rows.flatten(1, 2), table)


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


@dataclass(frozen=True)
class Transformer(TripleModel):
    """As released, each block adds the positions again and has a one-layer feed-forward part."""

    heads: int
    # More than this and the attention scores fall out of the processor's cache.
    cpu_windows: ClassVar[int] = 8

    def body(self) -> dict[str, nn.Module]:
        def block() -> nn.Module:
            parts = {
                "attention": nn.MultiheadAttention(self.width, self.heads, batch_first=True),
                "attention_norm": nn.LayerNorm(self.width),
                "feed": nn.Linear(self.width, self.width),
                "feed_norm": nn.LayerNorm(self.width),
            }
            return nn.ModuleDict(parts)

        return {
            "input": nn.Linear(2 * self.width, self.width),
            "blocks": nn.ModuleList(block() for _ in range(self.depth)),
        }

    def mask_shape(self, tasks: int, windows: int, length: int) -> tuple[int, ...]:
        return self.depth, 3, tasks, windows * length, self.width

    def logits(
        self, weights: Weights, tokens: Tensor, keep: Tensor | None, dtype: torch.dtype
    ) -> Tensor:
        table = self._table(weights, dtype)
        attend: list[Attend] = [causal_attention] * self.depth
        if dtype == torch.bfloat16:
            attend[0] = partial(causal_attention, exact=self._first_scorers(weights, tokens, keep))
        return self._run(weights, table, tokens, keep, attend, 0)

    @torch.no_grad()
    def _first_scorers(self, weights: Weights, tokens: Tensor, keep: Tensor | None) -> Tensor:
        """The first block's queries and keys in float32.

        Nothing normalises that block's input, and at the paper's rate on Lakh its scores reach tens
        of thousands. In bfloat16 they then tie, and the gradient of the false ties ruins training.
        """
        table = self._table(weights)
        x, code = self._embedded(weights, table, tokens, 0)
        x = dropout(x + code, None if keep is None else keep[0, 0], self.dropout)
        return self._heads(x, weights, "blocks.0", tokens.shape[-1], parts=2)

    def _table(self, weights: Weights, dtype: torch.dtype | None = None) -> Tensor:
        matrix = weights["input.weight"]
        return self.input_table(weights, matrix, weights["input.bias"], dtype or matrix.dtype)

    def _embedded(
        self, weights: Weights, table: Tensor, tokens: Tensor, start: int
    ) -> tuple[Tensor, Tensor]:
        """The input, (task, window * time, width), and the position code for its rows."""
        _, windows, length = tokens.shape
        positions = torch.arange(start, start + length, device=tokens.device)
        code = sinusoids(positions.to(weights["token.weight"].dtype), self.width)
        return look_up(table, tokens, positions), code.to(table.dtype).repeat(windows, 1)

    def _heads(self, x: Tensor, weights: Weights, name: str, length: int, parts: int = 3) -> Tensor:
        """Queries, keys and values, as (part, task * window * head, time, head width)."""
        in_proj = [weights[f"{name}.attention.in_proj_{kind}"] for kind in ("weight", "bias")]
        heads = affine(x, *(w if parts == 3 else w[:, : parts * self.width] for w in in_proj))
        heads = heads.view(-1, length, parts, self.heads, self.width // self.heads)
        return heads.permute(2, 0, 3, 1, 4).flatten(1, 2)

    def decoder(self, weights: Weights, capacity: int) -> Decoder:
        """Gives the logits after a prime, then after each further token, up to `capacity`."""
        table = self._table(weights)
        caches = [KeyValueCache(capacity) for _ in range(self.depth)]
        attend = [cache.attend for cache in caches]
        return lambda tokens, keep: self._run(
            weights, table, tokens, keep, attend, caches[0].length
        )[:, :, -1]

    def _run(
        self,
        weights: Weights,
        table: Tensor,
        tokens: Tensor,
        keep: Tensor | None,
        attend: Sequence[Attend],
        start: int,
    ) -> Tensor:
        _, windows, length = tokens.shape
        x, code = self._embedded(weights, table, tokens, start)
        for layer in range(self.depth):
            name = f"blocks.{layer}"
            keeps = [None] * 3 if keep is None else keep[layer]
            x = dropout(x + code, keeps[0], self.dropout)

            mixed = attend[layer](*self._heads(x, weights, name, length))
            mixed = mixed.unflatten(0, (-1, self.heads)).transpose(1, 2).reshape(x.shape)
            attended = linear(mixed, weights, f"{name}.attention.out_proj")
            x = x + dropout(attended, keeps[1], self.dropout)
            x = layer_norm(x, weights, f"{name}.attention_norm")

            x = x + dropout(linear(x, weights, f"{name}.feed").relu(), keeps[2], self.dropout)
            x = layer_norm(x, weights, f"{name}.feed_norm")
        return linear(x, weights, "output").unflatten(1, (windows, length))


def build(architecture: str, **sizes: Any) -> LSTM | Transformer:
    return {"lstm": LSTM, "transformer": Transformer}[architecture](**sizes)
