"""Layers as functions of their weights, twice differentiable, with one set of weights per task.

Weights have a leading task axis and activations are (task, row, width). One call therefore runs a
whole batch of differently adapted models, and its gradient is already per task. The activations'
dtype is the precision of the computation; weights are cast to it as they are used.
"""

from collections.abc import Mapping

import torch
from torch import Tensor

from replication.learning.product import product

Weights = Mapping[str, Tensor]


def per_task(weights: Weights, tasks: int) -> dict[str, Tensor]:
    """The same weights for each of `tasks` tasks, without copying."""
    return {name: weight.expand(tasks, *weight.shape) for name, weight in weights.items()}


def affine(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return product(x, weight.mT.to(x.dtype)) + bias[:, None].to(x.dtype)


def linear(x: Tensor, weights: Weights, name: str) -> Tensor:
    return affine(x, weights[f"{name}.weight"], weights[f"{name}.bias"])


def layer_norm(x: Tensor, weights: Weights, name: str) -> Tensor:
    """`nn.LayerNorm`, spelt out because its own form takes one set of weights."""
    scale, shift = (weights[f"{name}.{part}"][:, None].to(x.dtype) for part in ("weight", "bias"))
    centred = x - x.mean(-1, keepdim=True)
    return centred * torch.rsqrt((centred * centred).mean(-1, keepdim=True) + 1e-5) * scale + shift


def dropout(x: Tensor, keep: Tensor | None, rate: float) -> Tensor:
    """Dropout with a mask drawn beforehand, which keeps a training step a pure function."""
    return x if keep is None else x * keep.to(x.dtype) * (1 / (1 - rate))


def one_hot(tokens: Tensor, size: int, dtype: torch.dtype) -> Tensor:
    """Looking up by product is deterministic on every device; a gather's gradient is not."""
    return (tokens[..., None] == torch.arange(size, device=tokens.device)).to(dtype)


def sinusoids(positions: Tensor, width: int) -> Tensor:
    """The position code of Vaswani et al. (2017), sines and cosines interleaved."""
    exponents = torch.arange(0, width, 2, device=positions.device, dtype=positions.dtype) / width
    angles = positions[:, None] * 10000.0**-exponents
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)


def linear_weights(sizes: Mapping[str, tuple[int, int]], seed: int) -> dict[str, Tensor]:
    """A weight and a bias, drawn as `nn.Linear` draws them, for each (inputs, outputs)."""
    rng = torch.Generator().manual_seed(seed)
    return {
        f"{name}.{part}": (2 * torch.rand(shape, generator=rng) - 1) * inputs**-0.5
        for name, (inputs, outputs) in sizes.items()
        for part, shape in (("weight", (outputs, inputs)), ("bias", (outputs,)))
    }
