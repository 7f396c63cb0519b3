"""MAML (Finn et al. 2017): the query loss, differentiated through the adaptation."""

from torch import Tensor

from replication.leaderboard.methods.baseline import FineTuning
from replication.learning.layers import Weights, per_task


class MAML(FineTuning):
    def loss(self, weights: Weights, support: Tensor, query: Tensor) -> Tensor:
        start = per_task(weights, len(query))
        return self.nll(self.adapted(start, support, second_order=True), query)
