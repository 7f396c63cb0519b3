"""Ours: the generator's network, with the support windows as its context."""

import numpy as np
import torch
from torch import Tensor

from replication.fewshot.network import FIELDS, Network, Passages
from replication.fewshot.rows import transposed
from replication.fewshot.sampler import Sampler
from replication.fewshot.train import CPU_ROWS
from replication.leaderboard.method import Method
from replication.learning.params import Params, with_params
from replication.learning.sampling import sample_tokens
from replication.learning.seeding import seeded


class InContext(Method):
    cpu_tasks = CPU_ROWS

    def __init__(self, transpose: int, **size: int) -> None:
        self.network, self.size, self.transpose = Network(**size), size, transpose

    def initial_weights(self, seed: int) -> dict[str, Tensor]:
        with seeded(seed):
            return dict(Network(**self.size).state_dict())

    def augmented(self, episodes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        triples = episodes.reshape(len(episodes), -1, FIELDS)
        return transposed(triples, rng, self.transpose).reshape(episodes.shape)

    def loss(self, weights: Params, support: Tensor, query: Tensor) -> Tensor:
        """Every window is a query to those before it, so one pass trains every size of support."""
        passages = in_a_row(torch.cat([support, query], 1))
        return with_params(self.network, weights).nll(passages, self.dtype).mean()

    def logits(self, weights: Params, support: Tensor, query: Tensor) -> Tensor:
        tasks, windows, length = query.shape
        whole = torch.nn.functional.pad(query, (0, FIELDS - length % FIELDS))
        network, alone = with_params(self.network, weights), in_a_row(whole.flatten(0, 1)[:, None])
        cache = network.read(in_a_row(support), alone.first.shape[1])
        found = network(alone, cache=cache.repeated(windows))
        return found.flatten(1, 2).unflatten(0, (tasks, windows))[:, :, 1 : length + 1]

    def write(self, weights: Params, support: Tensor, uniforms: Tensor) -> Tensor:
        onset = support.new_zeros(uniforms.shape[:2]).flatten()
        network, notes = with_params(self.network, weights), uniforms.shape[-1] // FIELDS
        sampler = Sampler(network, in_a_row(support), onset, anew=True, notes=notes)

        def next_logits(tokens: Tensor) -> Tensor:
            if tokens.shape[-1]:
                sampler.append(tokens[..., -1].flatten())
            return sampler.log_probs().unflatten(0, uniforms.shape[:2])

        return sample_tokens(next_logits, uniforms[..., :0], uniforms)


def in_a_row(windows: Tensor) -> Passages:
    """From (row, window, time). Each window's onsets count from its own start."""
    triples = windows.unflatten(-1, (windows.shape[-1] // FIELDS, FIELDS))
    onsets = triples[..., 2].cumsum(-1) - triples[..., 2]
    first = torch.arange(onsets.shape[-1], device=windows.device).expand_as(onsets) == 0
    return Passages(triples.flatten(1, 2), first.flatten(1), onsets.flatten(1))
