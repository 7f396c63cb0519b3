"""APML and the methods that share its architecture. All guide the frozen backbone's logits.

They work on what the backbone has `heard`: at each token, its beliefs and then its logits.
"""

from dataclasses import dataclass
from functools import cached_property, partial

import torch
from torch import Tensor

from replication.apml.sec4_backbone import project, task_mean, task_nll
from replication.apml.sec4_core import Core, collapse
from replication.apml.sec4_generation import Player
from replication.apml.sec5_methods.method import SHOTS, Method, Step
from replication.apml.sec5_tasks import QUERIES
from replication.learning.gradients import Gradient, descend, gradient_of
from replication.learning.layers import Weights, per_task
from replication.learning.noise import normal
from replication.music.remi import PAD, VOCABULARY


@dataclass(frozen=True)
class APML(Method):
    """Phase 3: first-order MAML of the core, on free energy."""

    rate: float
    steps: int
    strength: float  # of the guidance
    core: dict[str, int]

    @cached_property
    def model(self) -> Core:
        return Core(**self.core)

    def initial_weights(self, start: Weights) -> dict[str, Tensor]:
        return dict(start)

    def guide(
        self, weights: Weights, beliefs: Tensor, last: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        states = self.model.states(weights, self.contexts(weights, beliefs), last)
        return self.model.guidance(weights, states), states[:, :, :, -1]

    def contexts(self, weights: Weights, beliefs: Tensor) -> Tensor:
        with torch.no_grad():  # phase 3 leaves the adapter be
            return self.model.contexts(weights, beliefs)

    def listen(
        self, weights: Weights, heard: Tensor, noise: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The core's states, and the inaccuracy and complexity of each token but the first."""
        contexts = self.contexts(weights, heard[..., :-VOCABULARY])
        states = self.model.states(weights, contexts)
        return states, *self.model.free_energy(weights, contexts, states, noise)

    def guided_nll(self, push: Tensor, heard: Tensor, tokens: Tensor) -> Tensor:
        logits = heard[..., -VOCABULARY:] + self.strength * push
        return task_nll(logits[:, :, :-1], tokens[..., 1:])

    def inner_loss(self, weights: Weights, heard: Tensor, tokens: Tensor, noise: Tensor) -> Tensor:
        _, inaccuracy, complexity = self.listen(weights, heard, noise)
        return task_mean(inaccuracy + complexity, tokens[..., 1:])

    def outer_loss(self, weights: Weights, heard: Tensor, tokens: Tensor, noise: Tensor) -> Tensor:
        """Free energy never reaches the guidance's projection, which would go stale as the core
        moves. So the projection, and nothing else, follows the NLL."""
        states, inaccuracy, complexity = self.listen(weights, heard, noise)
        nll = self.guided_nll(self.model.guidance(weights, states.detach()), heard, tokens)
        return task_mean(inaccuracy + complexity, tokens[..., 1:]) + nll

    def inner_loop(self, weights: Weights, heard: Tensor, tokens: Tensor, noise: Tensor) -> Weights:
        def loss(own: Weights, step: int) -> Tensor:
            return self.inner_loss(own, heard, tokens, noise)

        return descend(loss, per_task(weights, len(tokens)), self.rate, self.steps)

    def noise(self, tokens: Tensor, purpose: str) -> Tensor:
        """The same for every task, so that their grouping changes no result."""
        shape = self.model.noise_shape(1, *tokens.shape[1:])
        return normal(self.stage.random(purpose), shape, tokens.device.type)

    def adapted(self, weights: Weights, support: Tensor) -> Weights:
        heard = self.stage.heard(support)
        return self.inner_loop(weights, heard, support, self.noise(support, "adapting"))

    def adapt(self, weights: Weights, support: Tensor) -> Player:
        guide = partial(self.guide, self.adapted(weights, support))
        return self.player(guide=guide, strength=self.strength)

    def meta_gradient(self, weights: Weights, *episodes: Tensor) -> Gradient:
        adapted = self.inner_loop(weights, *(x[:, :SHOTS] for x in episodes))
        queries = (x[:, SHOTS:] for x in episodes)
        loss, slopes = gradient_of(lambda own: self.outer_loss(own, *queries).mean(), adapted)
        return loss, [slope.sum(0) for slope in slopes]

    def gradient(self, batch: int) -> Step:
        stage = self.stage
        objective = stage.in_parts(self.meta_gradient, SHOTS + QUERIES)

        def step(weights: Weights, number: int) -> Gradient:
            rng = stage.random("tasks", number)
            chunks = stage.benchmark.training_episodes(batch, SHOTS, rng)
            tokens = stage.tokens(chunks)
            noise = normal(rng, self.model.noise_shape(*tokens.shape), stage.compute.device)
            return objective(weights, stage.recalled(chunks), tokens, noise)

        return step


@dataclass(frozen=True)
class WithoutMetaLearning(APML):
    """Phase 2 alone: the adapter and core learn from mixed styles, and are then fine-tuned."""

    free_energy_weight: float

    def initial_weights(self, start: Weights) -> dict[str, Tensor]:
        return self.model.initial_weights(self.stage.config["seed"], self.stage.backbone.width)

    def loss(self, weights: Weights, *rows: Tensor) -> Tensor:
        """Equation 9, and the guard against constant context vectors."""
        weights, (heard, tokens, noise) = per_task(weights, 1), (x[None] for x in rows)
        contexts = self.model.contexts(weights, heard[..., :-VOCABULARY])
        # The core reads them twice, so that free energy has no way back to the adapter. Even as the
        # core's inputs alone, it would make them constant.
        cut_off = contexts.detach()
        heeded, states = self.model.states(weights, torch.cat([cut_off, contexts], 1)).chunk(2, 2)
        inaccuracy, complexity = self.model.free_energy(weights, cut_off, heeded, noise)
        energy = task_mean(inaccuracy + complexity, tokens[..., 1:])
        nll = self.guided_nll(self.model.guidance(weights, states), heard, tokens)
        return (nll + self.free_energy_weight * energy)[0] + collapse(contexts, tokens != PAD)

    def gradient(self, batch: int) -> Step:
        stage = self.stage
        objective = stage.in_parts(partial(gradient_of, self.loss), 1)

        def step(weights: Weights, number: int) -> Gradient:
            rng = stage.random("mixed styles", number)
            chunks = stage.benchmark.training_episodes(batch, 1, rng)[:, 0]
            tokens = stage.tokens(chunks)
            noise = normal(rng, self.model.noise_shape(1, *tokens.shape), stage.compute.device)
            return objective(weights, stage.recalled(chunks), tokens, noise[0])

        return step


class MAMLMusic(APML):
    """Both loops descend the NLL. By the paper's words this is also Table 2's NLL objective."""

    def inner_loss(self, weights: Weights, heard: Tensor, tokens: Tensor, noise: Tensor) -> Tensor:
        push, _ = self.guide(weights, heard[..., :-VOCABULARY], None)
        return self.guided_nll(push, heard, tokens)

    outer_loss = inner_loss


class WithoutCore(MAMLMusic):
    """Table 6's meta-learned adapter: the context vector itself is projected on to the logits."""

    def initial_weights(self, start: Weights) -> dict[str, Tensor]:
        adapter = {name: weight for name, weight in start.items() if name.startswith("adapter")}
        return adapter | {"guidance": torch.zeros(VOCABULARY, self.model.context)}

    def guide(
        self, weights: Weights, beliefs: Tensor, last: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        contexts = self.model.contexts(weights, beliefs)
        return project(contexts, weights["guidance"]), contexts[:, :, -1]
