"""Section 4.1: the knowledge backbone, a Transformer with relative attention (Huang et al. 2019).

Activations are (task, row, time, width). Parameters that a task has adapted have a task axis first.
"""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, layer_norm

from replication.learning.cache import KeyValueCache
from replication.learning.fast.linear import linear
from replication.learning.maml import token_nll
from replication.learning.params import one_hot
from replication.music.remi import PAD, VOCABULARY

QUERIES_AT_ONCE = 256
SPARE = 8  # columns that skewing needs beyond the keys': one would do, and 8 keep products aligned


@dataclass(frozen=True)
class BackboneConfig:
    depth: int
    width: int
    heads: int
    feed_forward: int
    reach: int  # distances from here on share one embedding
    dropout: float


class Output(NamedTuple):
    states: Tensor  # of the top layer
    attended: Tensor  # the input of the last attention layer
    attention: list[Tensor]  # its weights, (task, row, head, query, key), in blocks of queries


def _normal(rows: int, columns: int, deviation: float = 0.02) -> nn.Parameter:
    return nn.Parameter(deviation * torch.randn(rows, columns))


class Block(nn.Module):
    def __init__(self, config: BackboneConfig) -> None:
        super().__init__()
        width, inner, self.heads = config.width, config.feed_forward, config.heads
        small = 0.02 * (2 * config.depth) ** -0.5  # for what is added to the residual stream
        self.q, self.kv = _normal(width, width), _normal(2 * width, width)
        self.mix = _normal(width, width, small)
        self.up, self.down = _normal(inner, width), _normal(width, inner, small)
        self.distances, self.dropout = _normal(config.reach, width), nn.Dropout(config.dropout)

    def forward(
        self,
        x: Tensor,
        dtype: torch.dtype,
        cache: KeyValueCache | None,
        window: int | None,
        blend: tuple[Tensor, float] | None,
    ) -> Output:
        attended = source = _normed(x, dtype)
        if blend:
            source = attended.lerp(blend[0][:, None, None].to(dtype), blend[1])
        parts = linear(attended, self.q), *linear(source, self.kv).chunk(2, -1)
        query, key, value = (y.unflatten(-1, (self.heads, -1)).transpose(2, 3) for y in parts)
        if cache:
            key, value = cache.extend((self, "keys"), key), cache.extend((self, "values"), value)
        distances = self.distances.view(-1, self.distances.shape[-2], self.heads, key.shape[-1])
        mixed, attention = _attend(
            query * key.shape[-1] ** -0.5, key, value, distances.to(dtype), window
        )
        x = x + self.dropout(linear(mixed.transpose(2, 3).flatten(3), self.mix))
        x = x + self.dropout(linear(gelu(linear(_normed(x, dtype), self.up)), self.down))
        return Output(x, attended, attention)


class Backbone(nn.Module):
    def __init__(self, config: BackboneConfig) -> None:
        super().__init__()
        self.config = config
        self.tokens, self.logits = (_normal(VOCABULARY, config.width) for _ in range(2))
        for number in range(config.depth):
            self.add_module(f"block{number}", Block(config))

    def embed(self, tokens: Tensor) -> Tensor:
        """From token numbers, or from distributions over tokens along a last axis."""
        soft = tokens if tokens.is_floating_point() else one_hot(tokens, VOCABULARY, torch.float)
        return linear(soft, self.tokens.mT)

    def forward(
        self,
        x: Tensor,
        dtype: torch.dtype = torch.float32,
        cache: KeyValueCache | None = None,
        window: int | None = None,
        blend: tuple[Tensor, float] | None = None,
    ) -> Output:
        """From embeddings. With `window`, a token attends to only so many. `blend` pulls the last
        layer's keys and values towards those of one vector for each task."""
        for number, block in enumerate(self.children(), 1):
            x, *last = block(
                x, dtype, cache, window, blend if number == self.config.depth else None
            )
        states = _normed(x, dtype)
        if cache:
            cache.extend("states", states)
            cache.length += x.shape[2]
        return Output(states, *last)

    def predict(self, states: Tensor) -> Tensor:
        return linear(states, self.logits).float()

    def nll(self, tokens: Tensor, dtype: torch.dtype, prefix: Tensor | None = None) -> Tensor:
        """Per task, of all but each row's first token, after the embeddings `prefix` if any."""
        x = self.embed(tokens[..., :-1])
        if prefix is not None:
            x = torch.cat([prefix[:, None].expand(-1, x.shape[1], -1, -1), x], 2)
        states = self(x, dtype).states[:, :, 1 - tokens.shape[-1] :]
        return task_nll(self.predict(states), tokens[..., 1:])


def beliefs(output: Output, cache: KeyValueCache | None = None) -> Tensor:
    """Equations 22 and 23: the top states pooled by the last attention, and then its entropy."""
    states, parts = cache.entries["states"] if cache else output.states, []
    for weights in output.attention:
        mean = weights.mean(2)
        entropy = torch.special.entr(mean.float()).sum(-1, keepdim=True)
        parts.append(torch.cat([mean @ states[:, :, : mean.shape[-1]], entropy], -1))
    return torch.cat(parts, 2)


def task_mean(values: Tensor, tokens: Tensor) -> Tensor:
    """Over each task's rows and times, without the padding."""
    real = tokens != PAD
    return (values * real).sum((1, 2)) / real.sum((1, 2))


def task_nll(logits: Tensor, targets: Tensor) -> Tensor:
    return task_mean(token_nll(logits.log_softmax(-1), targets), targets)


def _normed(x: Tensor, dtype: torch.dtype) -> Tensor:
    """With no scale or shift of its own: a linear map follows."""
    return layer_norm(x, x.shape[-1:]).to(dtype)


def _attend(
    query: Tensor, key: Tensor, value: Tensor, distances: Tensor, window: int | None
) -> tuple[Tensor, list[Tensor]]:
    """Causal attention of the last positions, in blocks, which skips most of the future."""
    length, device = key.shape[-2], key.device
    far_to_near = torch.arange(length - 1, -SPARE - 1, -1, device=device)
    distances = distances.index_select(1, far_to_near.clamp(0, distances.shape[1] - 1))
    mixed, attention, stop = [], [], length - query.shape[-2]
    for block in query.split(QUERIES_AT_ONCE, -2):
        count = block.shape[-2]
        start, stop = max(stop + 1 - window, 0) if window else 0, stop + count
        keys = stop - start
        by_distance = torch.einsum("trhqd,tkhd->trhqk", block, distances[:, -keys - SPARE :])
        scores = block @ key[..., start:stop, :].mT + _skewed(by_distance, keys)
        if count > 1:
            ages = torch.arange(keys - count, keys, device=device)[:, None]
            ages = ages - torch.arange(keys, device=device)
            scores = scores.masked_fill((ages < 0) | (ages >= (window or keys)), -torch.inf)
        attention.append(scores.softmax(-1))
        mixed.append(attention[-1] @ value[..., start:stop, :])
    return torch.cat(mixed, -2), attention


def _skewed(by_distance: Tensor, keys: int) -> Tensor:
    """From a column per distance to a column per key, by reading the rows one entry shorter."""
    count, columns = by_distance.shape[-2:]
    flat = by_distance.flatten(-2).narrow(-1, count - 1, count * (columns - 1))
    return flat.unflatten(-1, (count, columns - 1))[..., :keys]
