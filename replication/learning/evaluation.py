"""Scoring query windows, with or without adaptation and dropout."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from replication.learning.compute import Compute
from replication.learning.engines import ENGINES
from replication.learning.params import Params, per_task, trainable
from replication.learning.randomness import next_seed
from replication.learning.seeding import seeded


@dataclass(frozen=True)
class Condition:
    """How a model meets a task. By default it does not adapt, and dropout is off."""

    dropout: bool = False
    rate: float = 0.0
    steps: int = 0
    support: int = 0  # windows


class Evaluator:
    def __init__(self, model: nn.Module, compute: Compute, engine: str = "fast") -> None:
        self.params, self.compute = trainable(model), compute
        self.one_task_at_a_time = engine != "fast"
        # By whether dropout is on.
        self.engines = {
            on: ENGINES[engine](copy.deepcopy(model).train(on), compute) for on in (False, True)
        }

    def adapted(self, support: Tensor, how: Condition, start: Params | None = None) -> Params:
        """Each task's parameters after adapting to (task, window, time)."""
        params = start or per_task(self.params, len(support))
        for _ in range(how.steps):
            params = self.engines[how.dropout].sgd_step(params, support[:, : how.support], how.rate)
        return params

    def score(
        self,
        support: Tensor,
        query: Tensor,
        conditions: Mapping[str, Condition],
        rng: np.random.Generator,
    ) -> dict[str, Tensor]:
        """The NLL of each query window, (task, window), under each condition."""
        size = self.engines[False].tasks_at_once(*query.shape[:2])
        scores: dict[str, list[Tensor]] = {name: [] for name in conditions}
        for some_support, some_query in zip(support.split(size), query.split(size), strict=True):
            # Conditions that differ only in their number of steps share the steps.
            trajectories: dict[Condition, list[Params]] = {}
            query_seed = next_seed(rng)
            for name, how in conditions.items():
                one_step = Condition(how.dropout, how.rate, 1, how.support)
                path = trajectories.setdefault(one_step, [per_task(self.params, size)])
                while len(path) <= how.steps:
                    with seeded(next_seed(rng)):
                        path.append(self.adapted(some_support, one_step, path[-1]))
                # All share the query's dropout masks, so that their differences are paired.
                with seeded(query_seed):
                    scores[name].append(self.engines[how.dropout].nll(path[how.steps], some_query))
        return {name: torch.cat(parts) for name, parts in scores.items()}
