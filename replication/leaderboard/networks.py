"""The two networks that methods adapt, each as a plain model of windows of tokens."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from replication.errors import EncoreError
from replication.fewshot.network import FIELDS, Network, Passages
from replication.fewshot.sampler import Sampler
from replication.learning.fast.layers import accelerated
from replication.learning.sampling import sample_tokens
from replication.muml.sec4_models import Transformer


class WindowNetwork(Network):
    """Our network with no context: (window, time) tokens to next-token logits."""

    def __init__(self, dtype: torch.dtype, **size: int) -> None:
        super().__init__(**size)
        self.dtype = dtype

    def forward(self, tokens: Tensor) -> Tensor:  # type: ignore[override]
        return after_each(super().forward(each_alone(tokens), self.dtype), tokens)


def window_model(network: str, size: dict[str, Any], dtype: torch.dtype) -> nn.Module:
    """With no dropout, and with its products in `dtype`."""
    if network == "muml":
        return accelerated(Transformer(**size, dropout=0), dtype)
    if network == "encore":
        return WindowNetwork(dtype, **size)
    raise EncoreError(f"a method's network is muml or encore, not {network}")


def in_a_row(windows: Tensor) -> Passages:
    """From (row, window, time). Each window's onsets count from its own start."""
    triples = windows.unflatten(-1, (windows.shape[-1] // FIELDS, FIELDS))
    onsets = triples[..., 2].cumsum(-1) - triples[..., 2]
    first = torch.arange(onsets.shape[-1], device=windows.device).expand_as(onsets) == 0
    return Passages(triples.flatten(1, 2), first.flatten(1), onsets.flatten(1))


def each_alone(tokens: Tensor) -> Passages:
    """A row for each of (window, time), padded to the end of the note that holds its next token."""
    return in_a_row(F.pad(tokens, (0, FIELDS - tokens.shape[-1] % FIELDS))[:, None])


def after_each(log_probs: Tensor, tokens: Tensor) -> Tensor:
    """From the network's (row, note, field, token) to those of the token after each of `tokens`."""
    return log_probs.flatten(1, 2)[:, 1 : tokens.shape[-1] + 1]


def new_windows(network: Network, context: Tensor, uniforms: Tensor) -> Tensor:
    """A token for each of (task, window, time), after reading each task's `context` windows."""
    onset = context.new_zeros(uniforms.shape[:2]).flatten()
    notes = uniforms.shape[-1] // FIELDS
    sampler = Sampler(network, in_a_row(context), onset, anew=True, notes=notes)

    def next_logits(tokens: Tensor) -> Tensor:
        if tokens.shape[-1]:
            sampler.append(tokens[..., -1].flatten())
        return sampler.log_probs().unflatten(0, uniforms.shape[:2])

    return sample_tokens(next_logits, uniforms[..., :0], uniforms)
