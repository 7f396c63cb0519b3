"""MAML (Finn et al. 2017): the query loss, differentiated through the adaptation."""

from torch import Tensor

from replication.leaderboard.methods.baseline import FineTuning
from replication.learning.maml import loss_on, maml_loss
from replication.learning.params import Params, per_task


class MAML(FineTuning):
    second_order = True

    def loss(self, weights: Params, support: Tensor, query: Tensor) -> Tensor:
        losses = loss_on(self.mixed, support), loss_on(self.mixed, query)
        start = per_task(weights, len(query))
        return maml_loss(*losses, start, self.inner, self.second_order).mean()
