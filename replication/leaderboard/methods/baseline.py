"""Trained on plain windows, and fine-tuned on the support set by SGD."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call

from replication.fewshot.torch_arrays import torch_network
from replication.leaderboard.method import Transposing
from replication.leaderboard.networks import WindowNetwork, new_windows, window_model
from replication.learning.maml import InnerConfig, loss_on, sgd_steps
from replication.learning.params import Params, map_tasks, per_task
from replication.learning.sampling import continue_windows
from replication.learning.seeding import seeded


class FineTuning(Transposing):
    """The meta-learners differ from this only in their `loss`."""

    def __init__(
        self, rate: float, steps: int, network: str = "muml", transpose: int = 0, **size: Any
    ) -> None:
        self.inner, self.transpose = InnerConfig(rate, steps), transpose
        self.new_model = partial(window_model, network, size)
        self.model, self.in_bfloat16 = map(self.new_model, (torch.float32, torch.bfloat16))

    @property
    def mixed(self) -> nn.Module:
        """The model in the precision of gradients."""
        return self.in_bfloat16 if self.dtype == torch.bfloat16 else self.model

    def initial_weights(self, seed: int) -> dict[str, Tensor]:
        with seeded(seed):
            return dict(self.new_model(torch.float32).state_dict())

    def adapted(self, weights: Params, support: Tensor) -> Params:
        start = per_task(weights, len(support))
        return (
            sgd_steps(loss_on(self.mixed, support), start, self.inner) if support.numel() else start
        )

    def loss(self, weights: Params, support: Tensor, query: Tensor) -> Tensor:
        windows = torch.cat([support, query], 1).flatten(0, 1)
        return loss_on(self.mixed, windows[None])(per_task(weights, 1)).mean()

    def logits(self, weights: Params, support: Tensor, query: Tensor) -> Tensor:
        return map_tasks(
            partial(functional_call, self.model), self.adapted(weights, support), query
        )

    def write(self, weights: Params, support: Tensor, uniforms: Tensor) -> Tensor:
        adapted = self.adapted(weights, support)
        if isinstance(self.model, WindowNetwork):
            write = partial(_new_windows, self.model)
            return map_tasks(write, adapted, support[:, :0], uniforms)
        # MuML's network cannot open a window, so it continues those of the support set.
        primes = support[:, torch.arange(uniforms.shape[1]) % support.shape[1]]
        return continue_windows(self.model, adapted, primes, uniforms)


def _new_windows(
    model: WindowNetwork, weights: Params, context: Tensor, uniforms: Tensor
) -> Tensor:
    return new_windows(torch_network(model.size, weights), context[None], uniforms[None])[0]
