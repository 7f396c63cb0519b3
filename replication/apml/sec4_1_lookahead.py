"""Section 4.1, equation 5: guidance by the core's surprise at where each token would lead.

Each candidate costs a step of the backbone, so only the few likeliest tokens are tried.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from replication.apml.sec4_1_backbone import beliefs
from replication.apml.sec4_1_core import Core
from replication.apml.sec4_1_generation import AdaptedModel
from replication.apml.sec4_3_meta_learning import APML
from replication.learning.cache import KeyValueCache
from replication.learning.compute import Compute
from replication.learning.params import Params


@dataclass(frozen=True, kw_only=True)
class LookingAhead(AdaptedModel):
    core: Core
    candidates: int

    def reader(
        self, rows: int, length: int, compute: Compute | None = None
    ) -> Callable[[Tensor], Tensor]:
        cache, last = KeyValueCache(length + 1), None

        def step(token: Tensor) -> tuple[Tensor, Tensor]:
            output = self.backbone(self.backbone.embed(token), cache=cache)
            return self.backbone.predict(output.states), self.core.adapter(beliefs(output, cache))

        def guided(token: Tensor) -> Tensor:
            nonlocal last
            logits, context = step(token)
            states = self.core(context, last)
            prior, last, costs = self.core.mixture("prior", states), states[:, :, :, -1], []
            best, tried = logits.topk(self.candidates)
            for candidate in tried.unbind(-1):
                costs.append(-prior.log_density(step(candidate)[1][..., None, :]))
                cache.length -= 1
            # Tokens that were not tried keep their logits, so costs count from the expected one.
            cost = torch.cat(costs, -1)
            cost = cost - (best.softmax(-1) * cost).sum(-1, keepdim=True)
            return logits.scatter_add(-1, tried, -self.strength * cost)

        return lambda tokens: torch.cat([guided(token) for token in tokens.split(1, -1)], 2)


@dataclass(frozen=True)
class Equation5(APML):
    """APML's own weights and adaptation, with this guidance in place of equation 24's."""

    beta: float
    candidates: int
    tuned = ("beta", "rate")

    def adapt(self, weights: Params, support: Tensor) -> AdaptedModel:
        core = self.adapted(weights, support)
        return LookingAhead(
            self.stage.backbone, strength=self.beta, core=core, candidates=self.candidates
        )
