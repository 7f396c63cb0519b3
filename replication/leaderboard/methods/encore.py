"""Our network, with the support windows as its context."""

import torch
from torch import Tensor

from replication.fewshot.network import Network
from replication.fewshot.train import CPU_ROWS
from replication.leaderboard.method import Transposing
from replication.leaderboard.networks import after_each, each_alone, in_a_row, new_windows
from replication.learning.params import Params, with_params
from replication.learning.seeding import seeded


class InContext(Transposing):
    cpu_tasks = CPU_ROWS

    def __init__(self, transpose: int = 0, **size: int) -> None:
        self.network, self.size, self.transpose = Network(**size), size, transpose

    def initial_weights(self, seed: int) -> dict[str, Tensor]:
        with seeded(seed):
            return dict(Network(**self.size).state_dict())

    def loss(self, weights: Params, support: Tensor, query: Tensor) -> Tensor:
        """Every window is a query to those before it, so one pass trains every size of support."""
        passages = in_a_row(torch.cat([support, query], 1))
        return with_params(self.network, weights).nll(passages, self.dtype).mean()

    def logits(self, weights: Params, support: Tensor, query: Tensor) -> Tensor:
        network, alone = with_params(self.network, weights), each_alone(query.flatten(0, 1))
        cache = network.read(in_a_row(support), alone.first.shape[1]).repeated(query.shape[1])
        return after_each(network(alone, cache=cache), query).unflatten(0, query.shape[:2])

    def write(self, weights: Params, support: Tensor, uniforms: Tensor) -> Tensor:
        return new_windows(with_params(self.network, weights), support, uniforms)
