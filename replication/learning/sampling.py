"""Continuing many windows at once, each task with its own weights."""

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
    tasks, windows, primed = primes.shape
    tokens = torch.cat([primes.long(), torch.zeros_like(uniforms, dtype=torch.long)], dim=-1)
    decode = model.decoder(weights, tokens.shape[-1]) if cached else None
    start = 0
    for stop, uniform in enumerate(uniforms.unbind(-1), primed):
        unseen = tokens[..., start:stop]
        keep = masks.draw(*model.mask_shape(tasks, windows, stop - start)) if masks else None
        if decode:
            logits, start = decode(unseen, keep), stop
        else:
            logits = model.logits(weights, unseen, keep, torch.float32)[:, :, -1]
        tokens[..., stop] = draw(logits, uniform)
    return tokens[..., primed:]


def draw(logits: Tensor, uniforms: Tensor) -> Tensor:
    """The token in whose share of [0, 1) each uniform number falls."""
    bounds = logits.softmax(-1).cumsum(-1)
    # Measured against the sum as it was rounded, a token of probability 0 is never drawn.
    return (bounds <= uniforms[..., None] * bounds[..., -1:]).sum(-1)
