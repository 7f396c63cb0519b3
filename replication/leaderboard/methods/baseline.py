"""MuML's Transformer, trained on plain windows and fine-tuned on the support set by SGD."""

from typing import Any

import torch
from torch import Tensor

from replication.leaderboard.method import Method
from replication.learning.gradients import adapt
from replication.learning.layers import Weights, per_task
from replication.learning.model import window_nll
from replication.learning.sampling import continue_windows
from replication.muml.sec4_models import Transformer


class FineTuning(Method):
    """The meta-learners differ from this only in their `loss`."""

    def __init__(self, rate: float, steps: int, **size: Any) -> None:
        self.model, self.rate, self.steps = Transformer(dropout=0, **size), rate, steps

    def initial_weights(self, seed: int) -> dict[str, Tensor]:
        return self.model.initial_weights(seed)

    def adapted(self, weights: Weights, support: Tensor, second_order: bool = False) -> Weights:
        """From and to weights with a task axis."""
        steps = self.steps if support.shape[1] else 0
        return adapt(self.model, weights, support, None, self.rate, steps, self.dtype, second_order)

    def nll(self, weights: Weights, windows: Tensor) -> Tensor:
        return window_nll(self.model, weights, windows, None, self.dtype).mean()

    def loss(self, weights: Weights, support: Tensor, query: Tensor) -> Tensor:
        shared = per_task(weights, len(query))
        return (self.nll(shared, support) + self.nll(shared, query)) / 2

    def logits(self, weights: Weights, support: Tensor, query: Tensor) -> Tensor:
        adapted = self.adapted(per_task(weights, len(query)), support)
        return self.model.logits(adapted, query, None, torch.float32)

    def write(self, weights: Weights, support: Tensor, uniforms: Tensor) -> Tensor:
        """Primed with support windows, which the audit finds to carry most of the style."""
        adapted = self.adapted(per_task(weights, len(support)), support)
        primes = support[:, torch.arange(uniforms.shape[1]) % support.shape[1]]
        return continue_windows(self.model, adapted, primes, uniforms)
