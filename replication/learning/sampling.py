"""Continuing many windows at once, each task with its own weights."""

from collections.abc import Callable
from typing import Protocol

import torch
from torch import Tensor

from replication.learning.layers import Weights
from replication.learning.model import Decoder, Model
from replication.learning.noise import Masks


class CachingModel(Model, Protocol):
    def decoder(self, weights: Weights, capacity: int) -> Decoder: ...


@torch.inference_mode()
def continue_windows(
    model: CachingModel,
    weights: Weights,
    primes: Tensor,
    uniforms: Tensor,
    masks: Masks | None = None,
    cached: bool = True,
) -> Tensor:
    """Draws a token at temperature 1 for each of `uniforms`, (task, window, new token).

    With `masks`, dropout is on. A cache keeps each token's first masks; `cached=False` runs the
    whole prefix again with new ones for every token.
    """
    decode = model.decoder(weights, primes.shape[-1] + uniforms.shape[-1]) if cached else None

    def next_logits(tokens: Tensor, new: int) -> Tensor:
        unseen = tokens[..., -new:] if decode else tokens
        keep = masks.draw(*model.mask_shape(*unseen.shape)) if masks else None
        if decode:
            return decode(unseen, keep)
        return model.logits(weights, unseen, keep, torch.float32)[:, :, -1]

    return continued(next_logits, primes, uniforms)


def continued(
    next_logits: Callable[[Tensor, int], Tensor], primes: Tensor, uniforms: Tensor
) -> Tensor:
    """`next_logits` is given the tokens so far, and how many of them it has not yet seen."""
    primed = new = primes.shape[-1]
    tokens = torch.cat([primes.long(), torch.zeros_like(uniforms, dtype=torch.long)], dim=-1)
    for stop, uniform in enumerate(uniforms.unbind(-1), primed):
        tokens[..., stop], new = draw(next_logits(tokens[..., :stop], new), uniform), 1
    return tokens[..., primed:]


def nucleus(logits: Tensor, share: float) -> Tensor:
    """Keeps the fewest likeliest tokens that hold that share (Holtzman et al. 2020)."""
    ranked, order = logits.softmax(-1).sort(dim=-1, descending=True, stable=True)
    beyond = ranked.cumsum(-1) - ranked >= share
    return logits.masked_fill(beyond.scatter(-1, order, beyond), -torch.inf)


def draw(logits: Tensor, uniforms: Tensor) -> Tensor:
    """The token in whose share of [0, 1) each uniform number falls."""
    bounds = logits.softmax(-1).cumsum(-1)
    # Measured against the sum as it was rounded, a token of probability 0 is never drawn.
    return (bounds <= uniforms[..., None] * bounds[..., -1:]).sum(-1)
