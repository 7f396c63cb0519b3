"""The models, MAML and sampling as one would write them with `torch.nn` and `higher`.

These are the benchmarks' baselines and the tests' references. They share nothing with Encore's
versions but the weights.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import higher
import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode

from replication.learning.layers import Weights
from replication.muml.sec4_models import LSTM, Transformer


class Stock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.token, self.role = nn.Embedding(128, width), nn.Embedding(3, width)
        self.output = nn.Linear(width, 128)

    def embed(self, tokens: Tensor) -> Tensor:
        roles = torch.arange(tokens.shape[1], device=tokens.device).expand_as(tokens) % 3
        return torch.cat([self.token(tokens), self.role(roles)], dim=-1)


class StockLSTM(Stock):
    def __init__(self, width: int, depth: int, dropout: float) -> None:
        super().__init__(width)
        self.lstm = nn.LSTM(2 * width, width, depth, dropout=dropout, batch_first=True)
        self.masks: Tensor | None = None

    def forward(self, tokens: Tensor) -> Tensor:
        x = self.embed(tokens)
        if self.masks is None:
            return self.output(self.lstm(x)[0])
        # nn.LSTM draws its own masks, so given ones go between calls of its single layers.
        zero = x.new_zeros(1, len(x), self.lstm.hidden_size)
        for layer, weights in enumerate(self.lstm.all_weights):
            x = x * self.masks[layer - 1] if layer else x
            x = torch.lstm(x, (zero, zero), list(weights), True, 1, 0.0, True, False, True)[0]
        return self.output(x)


class Block(nn.Module):
    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.attention = nn.MultiheadAttention(width, heads, batch_first=True)
        self.attention_norm, self.feed_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.feed = nn.Linear(width, width)
        self.drops = nn.ModuleList(nn.Dropout(dropout) for _ in range(3))

    def forward(self, x: Tensor, positions: Tensor, future: Tensor) -> Tensor:
        x = self.drops[0](x + positions)
        attended, _ = self.attention(x, x, x, attn_mask=future, need_weights=False, is_causal=True)
        x = self.attention_norm(x + self.drops[1](attended))
        return self.feed_norm(x + self.drops[2](self.feed(x).relu()))


class StockTransformer(Stock):
    positions: Tensor

    def __init__(self, width: int, depth: int, dropout: float, heads: int) -> None:
        super().__init__(width)
        self.input = nn.Linear(2 * width, width)
        self.blocks = nn.ModuleList(Block(width, heads, dropout) for _ in range(depth))
        rates = torch.exp(torch.arange(0, width, 2).double() * -math.log(10000) / width)
        angles = torch.arange(512)[:, None] * rates
        positions = torch.empty(512, width, dtype=torch.float64)
        positions[:, 0::2], positions[:, 1::2] = angles.sin(), angles.cos()
        self.register_buffer("positions", positions, persistent=False)

    def forward(self, tokens: Tensor) -> Tensor:
        length = tokens.shape[1]
        future = torch.ones(length, length, dtype=torch.bool, device=tokens.device).triu(1)
        x = self.input(self.embed(tokens))
        for block in self.blocks:
            x = block(x, self.positions[:length], future)
        return self.output(x)


def stock(model: LSTM | Transformer, weights: Weights) -> nn.Module:
    module = (StockLSTM if isinstance(model, LSTM) else StockTransformer)(**vars(model))
    module.to(weights["token.weight"]).load_state_dict(weights)
    return module


def loss(module: Any, windows: Tensor) -> Tensor:
    windows = windows.long()
    return nn.functional.cross_entropy(module(windows[:, :-1]).mT, windows[:, 1:])


@contextmanager
def twice_differentiable() -> Iterator[None]:
    with sdpa_kernel(SDPBackend.MATH), torch.backends.cudnn.flags(enabled=False):
        yield


def maml_backward(
    module: nn.Module, episodes: Tensor, support: int, rate: float, steps: int = 1
) -> list[float]:
    """Adds each task's meta-gradient to the module's gradients, and returns the query losses."""
    inner, losses = torch.optim.SGD(module.parameters(), lr=rate), []
    with twice_differentiable():
        for task in episodes:
            with higher.innerloop_ctx(module, inner, copy_initial_weights=False) as (fast, sgd):
                for _ in range(steps):
                    sgd.step(loss(fast, task[:support]))
                query_loss = loss(fast, task[support:])
                query_loss.backward()
                losses.append(query_loss.item())
    return losses


class _SpeltOutLayerNorm(TorchFunctionMode):
    """Under `vmap`, the built-in layer norm's second derivative disagrees with `higher`'s."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is not nn.functional.layer_norm:
            return func(*args, **kwargs or {})
        variance, mean = torch.var_mean(args[0], -1, correction=0, keepdim=True)
        normal = (args[0] - mean) * torch.rsqrt(variance + kwargs["eps"])
        return normal * kwargs["weight"] + kwargs["bias"]


def maml_by_vmap(module: nn.Module, episodes: Tensor, support: int, rate: float) -> None:
    """The same meta-gradient with `torch.func`, all tasks at once. Not for `nn.LSTM`."""

    def loss_at(weights: Weights, windows: Tensor) -> Tensor:
        return loss(lambda x: torch.func.functional_call(module, dict(weights), x), windows)

    def query_loss(weights: Weights, task: Tensor) -> Tensor:
        slopes = torch.func.grad(loss_at)(weights, task[:support])
        return loss_at({k: weights[k] - rate * slopes[k] for k in weights}, task[support:])

    with twice_differentiable(), _SpeltOutLayerNorm():
        over_tasks = torch.func.vmap(query_loss, in_dims=(None, 0), randomness="different")
        over_tasks(dict(module.named_parameters()), episodes).sum().backward()


@torch.no_grad()
def continue_uncached(module: nn.Module, primes: Tensor, uniforms: Tensor) -> Tensor:
    """Runs the whole prefix for every token. `uniforms` (window, new token) decide the draws."""
    tokens = primes.long()
    for uniform in uniforms.T:
        below = module(tokens)[:, -1].softmax(-1).cumsum(-1) < uniform[:, None]
        tokens = torch.cat([tokens, below.sum(-1, keepdim=True).clamp(max=127)], dim=1)
    return tokens[:, primes.shape[1] :]
