"""Our network, with the support windows as its context."""

import torch
from torch import Tensor

from replication.fewshot.network import Size
from replication.fewshot.torch_arrays import initial_weights, mean_nll, torch_network
from replication.leaderboard.method import Transposing
from replication.leaderboard.networks import after_each, each_alone, in_a_row, new_windows
from replication.learning.params import Params
from replication.learning.seeding import seeded


class InContext(Transposing):
    cpu_tasks = 2  # more fall out of the processor's cache

    def __init__(self, heads: int, depth: int, transpose: int = 0) -> None:
        self.size, self.transpose = Size(heads, depth), transpose

    def initial_weights(self, seed: int) -> dict[str, Tensor]:
        with seeded(seed):
            return initial_weights(self.size)

    def loss(self, weights: Params, support: Tensor, query: Tensor) -> Tensor:
        """Every window is a query to those before it, so one pass trains every size of support."""
        network = torch_network(self.size, weights, self.dtype)
        return mean_nll(network, in_a_row(torch.cat([support, query], 1)).passages(network.ops))

    def logits(self, weights: Params, support: Tensor, query: Tensor) -> Tensor:
        network, alone = torch_network(self.size, weights), each_alone(query.flatten(0, 1))
        cache = network.read(in_a_row(support).passages(network.ops), alone.first.shape[1])
        fields = network(alone.passages(network.ops), cache.repeated(query.shape[1]))
        return after_each(fields, query).unflatten(0, query.shape[:2])

    def write(self, weights: Params, support: Tensor, uniforms: Tensor) -> Tensor:
        return new_windows(torch_network(self.size, weights), support, uniforms)
