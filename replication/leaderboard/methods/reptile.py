"""Reptile (Nichol et al. 2018): moves the initial weights towards a task's adapted ones."""

import torch
from torch import Tensor

from replication.leaderboard.methods.baseline import FineTuning
from replication.learning.layers import Weights, per_task


class Reptile(FineTuning):
    def loss(self, weights: Weights, support: Tensor, query: Tensor) -> Tensor:
        """Not an NLL: its gradient is the start minus the end of SGD on the support, then query."""
        start = per_task(weights, len(query))
        end = self.adapted(self.adapted(start, support), query)
        distances = [(start[name] - end[name]).square().sum() for name in start]
        return torch.stack(distances).sum() / (2 * self.rate * len(query))
