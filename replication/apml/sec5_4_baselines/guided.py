"""The methods that guide the backbone as APML does, but adapt by the NLL."""

from dataclasses import replace

import torch
from torch import Tensor

from replication.apml.learner import SHOTS
from replication.apml.sec4_1_core import Core
from replication.apml.sec4_1_generation import AdaptedModel
from replication.apml.sec4_3_meta_learning import APML
from replication.learning.fast.linear import linear
from replication.learning.optimizer import adam_steps
from replication.learning.params import Params, per_task, with_params
from replication.music.remi import VOCABULARY

ORACLE_SHOTS = 64


class MAMLMusic(APML):
    """Both loops minimise the NLL. By the paper's words this is also Table 2's NLL objective."""

    def inner_loss(self, core: Core, features: Tensor, tokens: Tensor, noise: Tensor) -> Tensor:
        push, _ = self.guide(core, features[..., :-VOCABULARY], None)
        return self.guided_nll(push, features, tokens)

    outer_loss = inner_loss


class SecondOrderMAMLMusic(MAMLMusic):
    second_order = True


class Oracle(MAMLMusic):
    """A positive control: the core and its guidance are trained directly on much of a style."""

    def adapted(self, weights: Params, support: Tensor) -> Core:
        features = self.stage.features(support)

        def loss(step: int, params: Params) -> Tensor:
            order = self.stage.random("oracle", step).permutation(support.shape[1])
            rows = self.stage.compute.tensor(order[:SHOTS])
            batch = features[:, rows], support[:, rows], support  # the last stands for unused noise
            return self.on(self.inner_loss, *batch)(params)

        (params,) = adam_steps(loss, self.steps, (per_task(weights, len(support)), self.rate))
        return with_params(self.untrained, params)

    @property
    def shots(self) -> int:
        return ORACLE_SHOTS


class WithoutCore(MAMLMusic):
    """Table 6's meta-learned adapter: the context vector itself is projected on to the logits."""

    def initial_weights(self, start: Params) -> dict[str, Tensor]:
        adapter = {name: weight for name, weight in start.items() if name.startswith("adapter")}
        return adapter | {"guidance": torch.zeros(VOCABULARY, self.core.context)}

    def adapt(self, weights: Params, support: Tensor) -> AdaptedModel:
        return replace(super().adapt(weights, support), energy=None)

    def guide(self, core: Core, beliefs: Tensor, last: Tensor | None) -> tuple[Tensor, Tensor]:
        contexts = core.adapter(beliefs)
        return linear(contexts, core.guidance), contexts[:, :, -1]
