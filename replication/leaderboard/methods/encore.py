"""Ours: the generator's network, with the support windows as its context."""

import numpy as np
import torch
from torch import Tensor

from replication.fewshot.network import FIELDS, Network, Passages, token_nll
from replication.fewshot.rows import transposed
from replication.fewshot.train import CPU_ROWS
from replication.fewshot.writer import Writer
from replication.leaderboard.method import Method
from replication.learning.layers import Weights
from replication.learning.sampling import draw


class InContext(Method):
    cpu_tasks = CPU_ROWS

    def __init__(self, transpose: int, **size: int) -> None:
        self.network, self.transpose = Network(**size), transpose

    def initial_weights(self, seed: int) -> dict[str, Tensor]:
        return self.network.initial_weights(seed)

    def augmented(self, episodes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        triples = episodes.reshape(len(episodes), -1, FIELDS)
        return transposed(triples, rng, self.transpose).reshape(episodes.shape)

    def loss(self, weights: Weights, support: Tensor, query: Tensor) -> Tensor:
        """Every window is a query to those before it, so one pass trains every size of support."""
        passages = in_a_row(torch.cat([support, query], 1))
        found = self.network.log_probabilities(weights, passages, self.dtype)
        return token_nll(found, passages.triples).mean()

    def logits(self, weights: Weights, support: Tensor, query: Tensor) -> Tensor:
        tasks, windows, length = query.shape
        whole = torch.nn.functional.pad(query, (0, FIELDS - length % FIELDS))
        memory = self.network.read(weights, in_a_row(support), windows)
        alone = in_a_row(whole.flatten(0, 1)[:, None])
        found = self.network.log_probabilities(weights, alone, memory=memory)
        return found.flatten(1, 2).unflatten(0, (tasks, windows))[:, :, 1 : length + 1]

    def write(self, weights: Weights, support: Tensor, uniforms: Tensor) -> Tensor:
        onset = support.new_zeros(uniforms.shape[:2]).flatten()
        writer = Writer(self.network, weights, in_a_row(support), onset, anew=True)
        dice = iter(uniforms.flatten(0, 1).unbind(-1))
        notes = [
            writer.write(lambda field, found, note: draw(found, next(dice)))
            for _ in range(uniforms.shape[-1] // FIELDS)
        ]
        return torch.cat(notes, 1).view(uniforms.shape)


def in_a_row(windows: Tensor) -> Passages:
    """From (row, window, time). Each window's onsets count from its own start."""
    triples = windows.unflatten(-1, (windows.shape[-1] // FIELDS, FIELDS))
    onsets = triples[..., 2].cumsum(-1) - triples[..., 2]
    first = torch.arange(onsets.shape[-1], device=windows.device).expand_as(onsets) == 0
    return Passages(triples.flatten(1, 2), first.flatten(1), onsets.flatten(1))
