"""Scoring query windows, with or without adaptation and dropout."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from replication.learning.compute import Compute
from replication.learning.gradients import adapt, draw_keep
from replication.learning.kernels import Kernel
from replication.learning.layers import Weights, per_task
from replication.learning.model import Model, window_nll
from replication.learning.noise import Masks


@dataclass(frozen=True)
class Condition:
    """How a model meets a task. By default: as it is, with dropout off."""

    dropout: bool = False
    rate: float = 0.0
    steps: int = 0
    support: int = 0


class Evaluator:
    """Scores, and the weights that give them, are float32.

    Only the support set's gradient uses `compute.dtype`. Its rounding is a hundredth of a step
    that itself moves NLL very little.
    """

    def __init__(self, model: Model, weights: Weights, compute: Compute) -> None:
        self.model, self.weights, self.compute = model, weights, compute
        self._step = Kernel(partial(adapt, model, steps=1, dtype=compute.dtype), compute)
        self._nll = Kernel(partial(window_nll, model, dtype=torch.float32), compute)

    def adapted(self, support: Tensor, condition: Condition, masks: Masks | None) -> Weights:
        """Each task's weights after adapting to (task, window, time)."""
        weights: Weights = per_task(self.weights, len(support))
        for _ in range(condition.steps):
            weights = self._stepped(weights, support, condition, masks)
        return weights

    def score(
        self, support: Tensor, query: Tensor, conditions: Mapping[str, Condition], masks: Masks
    ) -> dict[str, Tensor]:
        """The NLL of each query window, (task, window), under each condition."""
        size = self.compute.at_once(len(query), self.model.cpu_windows // query.shape[1])
        parts = [
            self._score(some_support, some_query, conditions, masks)
            for some_support, some_query in zip(support.split(size), query.split(size), strict=True)
        ]
        return {name: torch.cat([part[name] for part in parts]) for name in conditions}

    def _score(
        self, support: Tensor, query: Tensor, conditions: Mapping[str, Condition], masks: Masks
    ) -> dict[str, Tensor]:
        # Conditions share the query's masks, so that their differences are paired, and those
        # that differ only in their number of steps share the steps.
        any_dropout = any(condition.dropout for condition in conditions.values())
        keep = draw_keep(self.model, masks if any_dropout else None, query)
        paths: dict[tuple, list[Weights]] = {}
        scores = {}
        for name, condition in conditions.items():
            key = condition.dropout, condition.rate, condition.support
            path = paths.setdefault(key, [per_task(self.weights, len(query))])
            while len(path) <= condition.steps:
                path.append(self._stepped(path[-1], support, condition, masks))
            scores[name] = self._nll(
                path[condition.steps], query, keep if condition.dropout else None
            )
        return scores

    def _stepped(
        self, weights: Weights, support: Tensor, condition: Condition, masks: Masks | None
    ) -> Weights:
        support = support[:, : condition.support]
        keeps = draw_keep(self.model, masks if condition.dropout else None, support, 1)
        rate = torch.full((), condition.rate, device=support.device)
        return self._step(weights, support, keeps, rate)
