"""Context and gradient steps together: SGD on the support set, which the network then reads too."""

from collections.abc import Callable

from torch import Tensor

from replication.leaderboard.methods.encore import InContext
from replication.learning.maml import InnerConfig, sgd_steps
from replication.learning.params import Params, map_tasks, per_task


class TunedInContext(InContext):
    def __init__(self, rate: float, steps: int, **settings: int) -> None:
        super().__init__(**settings)
        self.inner = InnerConfig(rate, steps)

    def logits(self, weights: Params, support: Tensor, query: Tensor) -> Tensor:
        return self._after_tuning(super().logits, weights, support, query)

    def write(self, weights: Params, support: Tensor, uniforms: Tensor) -> Tensor:
        return self._after_tuning(super().write, weights, support, uniforms)

    def _after_tuning(
        self, function: Callable[..., Tensor], weights: Params, support: Tensor, rest: Tensor
    ) -> Tensor:
        def task_loss(own: Params, windows: Tensor) -> Tensor:
            return self.loss(own, windows[None], windows[None, :0])

        tuned: Params = per_task(weights, len(support))
        if support.numel():
            tuned = sgd_steps(lambda own: map_tasks(task_loss, own, support), tuned, self.inner)
        return map_tasks(lambda own, a, b: function(own, a[None], b[None])[0], tuned, support, rest)
