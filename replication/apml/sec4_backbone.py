"""Section 4.1: the knowledge backbone, a Transformer with relative attention (Huang et al. 2019).

Activations are (task, row, time, width). A weight's task axis is 1 where all tasks share it.
"""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import gelu, layer_norm

from replication.learning.layers import Weights, dropout, one_hot
from replication.learning.product import product
from replication.music.remi import PAD, VOCABULARY

BLOCK = ("q", "kv", "mix", "up", "down", "distances")  # a layer's weights
QUERIES_AT_ONCE = 256
SPARE = 8  # columns that skewing needs beyond the keys': one would do, and 8 keep products aligned


class Memory:
    """What has been read, so that a new token costs one position. A first reading of a single row
    is remembered for all `rows`."""

    def __init__(self, rows: int, capacity: int) -> None:
        self.rows, self.capacity, self.length = rows, capacity, 0
        self.kept: dict[str, Tensor] = {}

    def extended(self, name: str, new: Tensor) -> Tensor:
        tasks, rows, *heads, count, width = new.shape
        if name not in self.kept:
            self.kept[name] = new.new_empty(tasks, self.rows, *heads, self.capacity, width)
        self.kept[name][..., self.length : self.length + count, :] = new
        return self.kept[name][:, :rows, ..., : self.length + count, :]


class Reading(NamedTuple):
    states: Tensor  # of the top layer
    attended: Tensor  # what the last attention layer was given
    shares: list[Tensor]  # its attention, (task, row, head, query, key), in blocks of queries


@dataclass(frozen=True)
class Backbone:
    depth: int
    width: int
    heads: int
    feed_forward: int
    reach: int  # distances from here on share one embedding
    dropout: float

    def initial_weights(self, seed: int) -> dict[str, Tensor]:
        width, inner = self.width, self.feed_forward
        shapes = {"tokens": (VOCABULARY, width), "logits": (VOCABULARY, width)}
        block = {"q": (width, width), "kv": (2 * width, width), "mix": (width, width)}
        block |= {"up": (inner, width), "down": (width, inner)}
        block |= {"distances": (self.reach, width)}
        shapes |= {f"block{n}.{k}": shape for n in range(self.depth) for k, shape in block.items()}
        rng = torch.Generator().manual_seed(seed)
        deep = 0.02 * (2 * self.depth) ** -0.5  # for what is added to the residual stream
        spreads = {name: deep if name.endswith(("mix", "down")) else 0.02 for name in shapes}
        return {name: spreads[name] * torch.randn(shapes[name], generator=rng) for name in shapes}

    def embed(self, weights: Weights, tokens: Tensor) -> Tensor:
        """From token numbers, or from shares of tokens along a last axis."""
        shares = tokens if tokens.is_floating_point() else one_hot(tokens, VOCABULARY, torch.float)
        return project(shares, weights["tokens"].mT)

    def read(
        self,
        weights: Weights,
        x: Tensor,
        dtype: torch.dtype = torch.float32,
        *,
        keep: Tensor | None = None,
        memory: Memory | None = None,
        window: int | None = None,
        blend: tuple[Tensor, float] | None = None,
    ) -> Reading:
        """`keep` is dropout's masks, (row, layer, 2, time, width). With `window`, a token attends
        to only so many. `blend` pulls the last keys and values towards those of a vector per task.
        """
        for n in range(self.depth):
            own = {name: weights[f"block{n}.{name}"] for name in BLOCK}
            keeps = (None, None) if keep is None else keep[:, n].unbind(1)
            attended = source = _normed(x, dtype)
            if blend and n == self.depth - 1:
                source = attended.lerp(blend[0][:, None, None].to(dtype), blend[1])
            query = self._by_head(project(attended, own["q"])) * (self.width // self.heads) ** -0.5
            key, value = map(self._by_head, project(source, own["kv"]).chunk(2, -1))
            if memory:
                key, value = memory.extended(f"keys{n}", key), memory.extended(f"values{n}", value)
            distances = own["distances"].unflatten(-1, (self.heads, -1)).to(dtype)
            mixed, shares = _attend(query, key, value, distances, window)
            mixed = project(mixed.transpose(2, 3).flatten(3), own["mix"])
            x = x + dropout(mixed, keeps[0], self.dropout)
            fed = project(gelu(project(_normed(x, dtype), own["up"])), own["down"])
            x = x + dropout(fed, keeps[1], self.dropout)
        states = _normed(x, dtype)
        if memory:
            memory.extended("states", states)
            memory.length += x.shape[2]
        return Reading(states, attended, shares)

    def logits(self, weights: Weights, states: Tensor) -> Tensor:
        return project(states, weights["logits"]).float()

    def nll(
        self,
        weights: Weights,
        tokens: Tensor,
        dtype: torch.dtype,
        prefix: Tensor | None = None,
        keep: Tensor | None = None,
    ) -> Tensor:
        """Per task, of all but each row's first token, after the embeddings `prefix` if any."""
        x = self.embed(weights, tokens[..., :-1])
        if prefix is not None:
            x = torch.cat([prefix[:, None].expand(-1, x.shape[1], -1, -1), x], 2)
        states = self.read(weights, x, dtype, keep=keep).states[:, :, 1 - tokens.shape[-1] :]
        return task_nll(self.logits(weights, states), tokens[..., 1:])

    def _by_head(self, x: Tensor) -> Tensor:
        return x.unflatten(-1, (self.heads, -1)).transpose(2, 3)


def beliefs(reading: Reading, memory: Memory | None = None) -> Tensor:
    """Equations 22 and 23: the top states pooled by the last attention, and then its entropy."""
    states, parts = memory.kept["states"] if memory else reading.states, []
    for shares in reading.shares:
        mean = shares.mean(2)
        entropy = torch.special.entr(mean.float()).sum(-1, keepdim=True)
        parts.append(torch.cat([mean @ states[:, :, : mean.shape[-1]], entropy], -1))
    return torch.cat(parts, 2)


def task_mean(values: Tensor, tokens: Tensor) -> Tensor:
    """Over each task's rows and times, without the padding."""
    real = tokens != PAD
    return (values * real).sum((1, 2)) / real.sum((1, 2))


def task_nll(logits: Tensor, targets: Tensor) -> Tensor:
    found = (logits.log_softmax(-1) * one_hot(targets, VOCABULARY, logits.dtype)).sum(-1)
    return task_mean(-found, targets)


def project(x: Tensor, matrix: Tensor, bias: Tensor | None = None) -> Tensor:
    """A linear map of the last axis, for a matrix per task or one for all."""
    y = product(x.reshape(len(matrix), -1, x.shape[-1]), matrix.to(x.dtype).mT)
    return (y if bias is None else y + bias[:, None]).reshape(*x.shape[:-1], -1)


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
    mixed, all_shares, stop = [], [], length - query.shape[-2]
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
        all_shares.append(scores.softmax(-1))
        mixed.append(all_shares[-1] @ value[..., start:stop, :])
    return torch.cat(mixed, -2), all_shares


def _skewed(by_distance: Tensor, keys: int) -> Tensor:
    """From a column per distance to a column per key, by reading the rows one entry shorter."""
    count, columns = by_distance.shape[-2:]
    flat = by_distance.flatten(-2).narrow(-1, count - 1, count * (columns - 1))
    return flat.unflatten(-1, (count, columns - 1))[..., :keys]
