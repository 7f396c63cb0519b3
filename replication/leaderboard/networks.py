"""The two networks that methods adapt, each as a plain model of windows of tokens."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from replication.errors import EncoreError
from replication.fewshot.network import Network, Size
from replication.fewshot.torch_arrays import initial_weights, torch_network
from replication.fewshot.triples.sampler import FIELDS, TripleRows, TripleSampler
from replication.learning.fast.layers import accelerated
from replication.learning.sampling import sample_tokens
from replication.muml.sec4_models import Transformer


class WindowNetwork(nn.Module):
    """Our network with no context: (window, time) tokens to next-token logits."""

    def __init__(self, dtype: torch.dtype, heads: int, depth: int) -> None:
        super().__init__()
        self.size, self.dtype = Size(heads, depth), dtype
        # A module for each level of a dotted name, so that the parameters keep those names.
        for name, weight in initial_weights(self.size).items():
            *path, last = name.split(".")
            owner: nn.Module = self
            for level in path:
                if not hasattr(owner, level):
                    owner.add_module(level, nn.Module())
                owner = owner.get_submodule(level)
            owner.register_parameter(last, nn.Parameter(weight))

    def forward(self, tokens: Tensor) -> Tensor:
        network = torch_network(self.size, dict(self.named_parameters()), self.dtype)
        return after_each(network(each_alone(tokens).passages(network.ops)), tokens)


def window_model(network: str, size: dict[str, Any], dtype: torch.dtype) -> nn.Module:
    """With no dropout, and with its products in `dtype`."""
    if network == "muml":
        return accelerated(Transformer(**size, dropout=0), dtype)
    if network == "encore":
        return WindowNetwork(dtype, **size)
    raise EncoreError(f"a method's network is muml or encore, not {network}")


def in_a_row(windows: Tensor) -> TripleRows:
    """From (row, window, time). Each window's onsets count from its own start."""
    triples = windows.unflatten(-1, (windows.shape[-1] // FIELDS, FIELDS))
    onsets = triples[..., 2].cumsum(-1) - triples[..., 2]
    first = torch.arange(onsets.shape[-1], device=windows.device).expand_as(onsets) == 0
    return TripleRows(triples.flatten(1, 2), first.flatten(1), onsets.flatten(1))


def each_alone(tokens: Tensor) -> TripleRows:
    """A row for each of (window, time), padded to the end of the note that holds its next token."""
    return in_a_row(F.pad(tokens, (0, FIELDS - tokens.shape[-1] % FIELDS))[:, None])


def after_each(fields: list[Tensor], tokens: Tensor) -> Tensor:
    """From the network's log probabilities to those of the token after each of `tokens`."""
    return torch.stack(fields, 2).flatten(1, 2)[:, 1 : tokens.shape[-1] + 1]


def new_windows(network: Network, context: Tensor, uniforms: Tensor) -> Tensor:
    """A token for each of (task, window, time), after reading each task's `context` windows."""
    onset = context.new_zeros(uniforms.shape[:2]).flatten()
    notes = uniforms.shape[-1] // FIELDS
    sampler = TripleSampler(network, in_a_row(context), onset, anew=True, notes=notes)

    def next_logits(tokens: Tensor) -> Tensor:
        if tokens.shape[-1]:
            sampler.append(tokens[..., -1].flatten())
        return sampler.log_probs().unflatten(0, uniforms.shape[:2])

    return sample_tokens(next_logits, uniforms[..., :0], uniforms)
