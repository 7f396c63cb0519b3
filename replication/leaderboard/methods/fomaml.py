"""First-order MAML: the query's gradient at the adapted weights, applied to the initial ones."""

from torch import Tensor

from replication.leaderboard.methods.baseline import FineTuning
from replication.learning.layers import Weights, per_task


class FirstOrderMAML(FineTuning):
    def loss(self, weights: Weights, support: Tensor, query: Tensor) -> Tensor:
        start = per_task(weights, len(query))
        end = self.adapted(start, support)
        return self.nll({name: end[name] + (w - w.detach()) for name, w in start.items()}, query)
