"""Reptile (Nichol et al. 2018): moves the initial weights towards a task's adapted ones."""

from torch import Tensor

from replication.leaderboard.methods.baseline import FineTuning
from replication.learning.maml import loss_on, reptile_loss, sgd_steps
from replication.learning.params import Params, per_task


class Reptile(FineTuning):
    def loss(self, weights: Params, support: Tensor, query: Tensor) -> Tensor:
        """The inner loop runs on the support set, and then on the query set."""
        end = sgd_steps(loss_on(self.mixed, query), self.adapted(weights, support), self.inner)
        return reptile_loss(per_task(weights, len(query)), end).mean() / self.inner.rate
