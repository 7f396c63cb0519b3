"""MuML's Transformer, trained on plain windows and fine-tuned on the support set by SGD."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call

from replication.leaderboard.method import Method
from replication.learning.fast.layers import accelerated
from replication.learning.maml import InnerConfig, loss_on, sgd_steps
from replication.learning.params import Params, map_tasks, per_task
from replication.learning.sampling import continue_windows
from replication.learning.seeding import seeded
from replication.muml.sec4_models import Transformer


class FineTuning(Method):
    """The meta-learners differ from this only in their `loss`."""

    def __init__(self, rate: float, steps: int, **size: Any) -> None:
        self.inner, self.size = InnerConfig(rate, steps), size | {"dropout": 0}
        plain = Transformer(**self.size)
        self.model, self.in_bfloat16 = accelerated(plain), accelerated(plain, torch.bfloat16)

    @property
    def mixed(self) -> nn.Module:
        """The model in the precision of gradients."""
        return self.in_bfloat16 if self.dtype == torch.bfloat16 else self.model

    def initial_weights(self, seed: int) -> dict[str, Tensor]:
        with seeded(seed):
            return dict(Transformer(**self.size).state_dict())

    def adapted(self, weights: Params, support: Tensor) -> Params:
        start = per_task(weights, len(support))
        return (
            sgd_steps(loss_on(self.mixed, support), start, self.inner) if support.numel() else start
        )

    def loss(self, weights: Params, support: Tensor, query: Tensor) -> Tensor:
        start = per_task(weights, len(query))
        return (loss_on(self.mixed, support)(start) + loss_on(self.mixed, query)(start)).mean() / 2

    def logits(self, weights: Params, support: Tensor, query: Tensor) -> Tensor:
        return map_tasks(
            partial(functional_call, self.model), self.adapted(weights, support), query
        )

    def write(self, weights: Params, support: Tensor, uniforms: Tensor) -> Tensor:
        """Primed with support windows, which the audit finds to carry most of the style."""
        primes = support[:, torch.arange(uniforms.shape[1]) % support.shape[1]]
        return continue_windows(self.model, self.adapted(weights, support), primes, uniforms)
