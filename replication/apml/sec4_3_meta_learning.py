"""Section 4.3, phases 2 and 3: APML, whose core guides the frozen backbone's logits.

It works on the backbone's features: at each token, its beliefs and then its logits.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import ClassVar

import torch
from torch import Tensor

from replication.apml.learner import SHOTS, Learner, Step
from replication.apml.sec4_1_backbone import task_mean, task_nll
from replication.apml.sec4_1_core import Core, CoreConfig
from replication.apml.sec4_1_generation import AdaptedModel
from replication.apml.sec4_2_free_energy import collapse
from replication.apml.sec5_2_tasks import QUERIES
from replication.learning.gradients import Gradient
from replication.learning.maml import InnerConfig, Loss, maml_loss, sgd_steps
from replication.learning.params import Params, per_task, with_params
from replication.learning.seeding import normal, seeded
from replication.music.remi import PAD, VOCABULARY


@dataclass(frozen=True)
class APML(Learner):
    """Phase 3: first-order MAML of the core, on free energy."""

    rate: float
    steps: int
    strength: float  # of the guidance
    core: CoreConfig
    second_order: ClassVar[bool] = False

    @cached_property
    def untrained(self) -> Core:
        with seeded(self.stage.config.seed):
            return Core(self.core, self.stage.backbone.config.width, self.second_order)

    def initial_weights(self, start: Params) -> dict[str, Tensor]:
        return dict(start or self.untrained.state_dict())

    def guide(self, core: Core, beliefs: Tensor, last: Tensor | None) -> tuple[Tensor, Tensor]:
        with torch.no_grad():  # phase 3 does not train the adapter
            contexts = core.adapter(beliefs)
        states = core(contexts, last)
        return core.push(states), states[:, :, :, -1]

    def free_energy(self, core: Core, features: Tensor, noise: Tensor) -> tuple[Tensor, ...]:
        """The core's states, and the inaccuracy and complexity of each token but the first."""
        with torch.no_grad():
            contexts = core.adapter(features[..., :-VOCABULARY])
        states = core(contexts)
        return states, *core.free_energy(contexts, states, noise)

    def guided_nll(self, push: Tensor, features: Tensor, tokens: Tensor) -> Tensor:
        logits = features[..., -VOCABULARY:] + self.strength * push
        return task_nll(logits[:, :, :-1], tokens[..., 1:])

    def inner_loss(self, core: Core, features: Tensor, tokens: Tensor, noise: Tensor) -> Tensor:
        _, inaccuracy, complexity = self.free_energy(core, features, noise)
        return task_mean(inaccuracy + complexity, tokens[..., 1:])

    def outer_loss(self, core: Core, features: Tensor, tokens: Tensor, noise: Tensor) -> Tensor:
        """Free energy has no gradient for the guidance's projection, which would fall behind as
        the core changes. So the projection, and nothing else, is trained on the NLL."""
        states, inaccuracy, complexity = self.free_energy(core, features, noise)
        nll = self.guided_nll(core.push(states.detach()), features, tokens)
        return task_mean(inaccuracy + complexity, tokens[..., 1:]) + nll

    def on(self, loss: Callable[..., Tensor], *batch: Tensor) -> Loss:
        """One of the two losses above, as a function of the core's parameters."""
        return lambda params: loss(with_params(self.untrained, params), *batch)

    def meta_loss(self, weights: Params, *episodes: Tensor) -> Tensor:
        support = self.on(self.inner_loss, *(x[:, :SHOTS] for x in episodes))
        query = self.on(self.outer_loss, *(x[:, SHOTS:] for x in episodes))
        start, inner = per_task(weights, len(episodes[0])), InnerConfig(self.rate, self.steps)
        return maml_loss(support, query, start, inner, self.second_order).mean()

    def noise(self, tokens: Tensor, purpose: str) -> Tensor:
        """The same for every task, so that their grouping changes no result."""
        shape = self.core.noise_shape(1, *tokens.shape[1:])
        return normal(self.stage.random(purpose), shape, tokens.device.type)

    def adapted(self, weights: Params, support: Tensor) -> Core:
        loss = self.on(
            self.inner_loss, self.stage.features(support), support, self.noise(support, "adapting")
        )
        params = sgd_steps(
            loss, per_task(weights, len(support)), InnerConfig(self.rate, self.steps)
        )
        return with_params(self.untrained, params)

    def adapt(self, weights: Params, support: Tensor) -> AdaptedModel:
        core = self.adapted(weights, support)
        guide, energy = partial(self.guide, core), partial(self.energy, core)
        return AdaptedModel(self.stage.backbone, guide=guide, strength=self.strength, energy=energy)

    def unadapted(self, weights: Params, support: Tensor) -> AdaptedModel:
        return replace(self, steps=0).adapt(weights, support)

    @torch.no_grad()
    def energy(self, core: Core, tokens: Tensor) -> Tensor:
        """Each task's mean free energy."""
        batch = self.stage.features(tokens), tokens, self.noise(tokens, "listening")
        return APML.inner_loss(self, core, *batch)

    def gradient(self, batch: int) -> Step:
        stage, objective = self.stage, self.stage.gradient(self.meta_loss, SHOTS + QUERIES)

        def step(weights: Params, number: int) -> Gradient:
            rng = stage.random("tasks", number)
            chunks = stage.benchmark.training_episodes(batch, SHOTS, rng)
            tokens = stage.tokens(chunks)
            noise = normal(rng, self.core.noise_shape(*tokens.shape), stage.compute.device)
            return objective(weights, stage.cached_features(chunks), tokens, noise)

        return step


class SecondOrderAPML(APML):
    """The text has phase 3 backpropagate through the inner loop, before it says first order."""

    second_order = True


@dataclass(frozen=True)
class WithoutMetaLearning(APML):
    """Phase 2 alone: the adapter and core learn from mixed styles, and are then fine-tuned."""

    free_energy_weight: float

    def loss(self, weights: Params, *rows: Tensor) -> Tensor:
        """Equation 9, and a penalty on constant context vectors."""
        core = with_params(self.untrained, per_task(weights, 1))
        features, tokens, noise = (x[None] for x in rows)
        contexts = core.adapter(features[..., :-VOCABULARY])
        # The core also runs on a detached copy, and free energy is taken from that. Any gradient of
        # free energy that reached the adapter would make its output constant.
        detached = contexts.detach()
        detached_states, states = core(torch.cat([detached, contexts], 1)).chunk(2, 2)
        inaccuracy, complexity = core.free_energy(detached, detached_states, noise)
        energy = task_mean(inaccuracy + complexity, tokens[..., 1:])
        nll = self.guided_nll(core.push(states), features, tokens)
        return (nll + self.free_energy_weight * energy)[0] + collapse(contexts, tokens != PAD)

    def gradient(self, batch: int) -> Step:
        stage, objective = self.stage, self.stage.gradient(self.loss, 1)

        def step(weights: Params, number: int) -> Gradient:
            rng = stage.random("mixed styles", number)
            chunks = stage.benchmark.training_episodes(batch, 1, rng)[:, 0]
            tokens = stage.tokens(chunks)
            noise = normal(rng, self.core.noise_shape(1, *tokens.shape), stage.compute.device)
            return objective(weights, stage.cached_features(chunks), tokens, noise[0])

        return step
