"""Section 4: the LSTM and the Transformer. Both map (window, time) tokens to next-token logits."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from replication.learning.cache import KeyValueCache

VOCABULARY = 128
ROLES = 3  # a token is a pitch, a duration or an advance


class TripleModel(nn.Module):
    """Both models embed a token together with its role in its note's triple."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.token, self.role = nn.Embedding(VOCABULARY, width), nn.Embedding(ROLES, width)

    def embed(self, tokens: Tensor, positions: Tensor) -> Tensor:
        roles = (positions % ROLES).expand_as(tokens)
        return torch.cat(
            [self.token(tokens), self.role(roles)], dim=-1
        )  # (window, time, 2 * width)


class LSTM(TripleModel):
    def __init__(self, width: int, depth: int, dropout: float) -> None:
        super().__init__(width)
        self.lstm = nn.LSTM(2 * width, width, depth, batch_first=True, dropout=dropout)
        self.output = nn.Linear(width, VOCABULARY)

    def forward(self, tokens: Tensor) -> Tensor:
        positions = torch.arange(tokens.shape[1], device=tokens.device)
        states, _ = self.lstm(self.embed(tokens, positions))
        return self.output(states)


class CausalSelfAttention(nn.MultiheadAttention):
    def forward(self, x: Tensor, cache: KeyValueCache | None) -> Tensor:  # type: ignore[override]
        """With a cache, it takes a whole prime first and then one token at a time."""
        qkv = F.linear(x, self.in_proj_weight, self.in_proj_bias).chunk(3, -1)
        # Each is (window, head, time, head width).
        q, k, v = (part.unflatten(-1, (self.num_heads, -1)).transpose(1, 2) for part in qkv)
        if cache:
            k, v = cache.extend((self, "keys"), k), cache.extend((self, "values"), v)
        attended = F.scaled_dot_product_attention(q, k, v, is_causal=x.shape[1] > 1)
        return self.out_proj(attended.transpose(1, 2).flatten(2))


class Block(nn.Module):
    """As in the authors' code, it adds the positions again and has one feed-forward layer."""

    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.attention, self.attention_norm = CausalSelfAttention(width, heads), nn.LayerNorm(width)
        self.feed, self.feed_norm = nn.Linear(width, width), nn.LayerNorm(width)
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: Tensor, position_code: Tensor, cache: KeyValueCache | None) -> Tensor:
        x = self.dropout(x + position_code.to(x.dtype))
        x = self.attention_norm(x + self.dropout(self.attention(x, cache)))
        return self.feed_norm(x + self.dropout(self.feed(x).relu()))


class Transformer(TripleModel):
    def __init__(self, width: int, depth: int, dropout: float, heads: int) -> None:
        super().__init__(width)
        self.input = nn.Linear(2 * width, width)
        self.blocks = nn.ModuleList(Block(width, heads, dropout) for _ in range(depth))
        self.output = nn.Linear(width, VOCABULARY)

    def forward(self, tokens: Tensor, cache: KeyValueCache | None = None) -> Tensor:
        start = cache.length if cache else 0
        positions = torch.arange(start, start + tokens.shape[1], device=tokens.device)
        x = self.input(self.embed(tokens, positions))  # (window, time, width)
        position_code = sinusoids(positions.to(x.dtype), x.shape[-1])
        for block in self.blocks:
            x = block(x, position_code, cache)
        if cache:
            cache.length += tokens.shape[1]
        return self.output(x)


def sinusoids(positions: Tensor, width: int) -> Tensor:
    """The position code of Vaswani et al. (2017), sines and cosines interleaved."""
    exponents = torch.arange(0, width, 2, device=positions.device, dtype=positions.dtype) / width
    angles = positions[:, None] * 10000.0**-exponents
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)


ARCHITECTURES = {"lstm": LSTM, "transformer": Transformer}


def build(architecture: str, **sizes: Any) -> nn.Module:
    return ARCHITECTURES[architecture](**sizes)
