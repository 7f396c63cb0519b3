"""The methods that descend the examples' NLL: in all of the backbone, or in a prompt."""

from dataclasses import dataclass

from torch import Tensor

from replication.apml.sec4_generation import Player
from replication.apml.sec5_methods.method import SHOTS, Method, Step
from replication.learning.gradients import Gradient, descend
from replication.learning.layers import Weights, per_task
from replication.learning.noise import normal
from replication.learning.optimizer import fitted


@dataclass(frozen=True)
class FineTuning(Method):
    rate: float
    steps: int

    def adapt(self, weights: Weights, support: Tensor) -> Player:
        stage = self.stage

        def loss(step: int, own: Weights) -> Tensor:
            return stage.backbone.nll(own, support, stage.compute.dtype)

        (tuned,) = fitted(loss, self.steps, (stage.copies(len(support)), self.rate))
        return self.player(weights=tuned)


@dataclass(frozen=True)
class PromptTuning(Method):
    rate: float
    steps: int
    prompt: int

    def adapt(self, weights: Weights, support: Tensor) -> Player:
        stage = self.stage
        start = 0.02 * normal(
            stage.random("prompt"), (self.prompt, stage.backbone.width), support.device.type
        )

        def loss(step: int, own: Weights) -> Tensor:
            return stage.backbone.nll(stage.knowledge, support, stage.compute.dtype, own["prompt"])

        (tuned,) = fitted(loss, self.steps, (per_task({"prompt": start}, len(support)), self.rate))
        return self.player(prefix=tuned["prompt"])


@dataclass(frozen=True)
class Reptile(Method):
    """Moves the backbone's weights towards their mean after SGD on each of some styles."""

    rate: float
    steps: int

    def initial_weights(self, start: Weights) -> dict[str, Tensor]:
        return {name: weight[0] for name, weight in self.stage.knowledge.items()}

    def adapt(self, weights: Weights, support: Tensor) -> Player:
        return self.player(weights=self._adapted(weights, support))

    def gradient(self, batch: int) -> Step:
        stage = self.stage

        def towards(weights: Weights, support: Tensor) -> Gradient:
            adapted = self._adapted(weights, support)
            loss = stage.backbone.nll(adapted, support, stage.compute.dtype).mean()
            return loss, [weights[name] - adapted[name].mean(0) for name in weights]

        objective = stage.in_parts(towards, SHOTS)

        def step(weights: Weights, number: int) -> Gradient:
            chunks = stage.benchmark.training_episodes(batch, SHOTS, stage.random("tasks", number))
            return objective(weights, stage.tokens(chunks[:, :SHOTS]))

        return step

    def _adapted(self, weights: Weights, support: Tensor) -> Weights:
        def loss(own: Weights, step: int) -> Tensor:
            return self.stage.backbone.nll(own, support, self.stage.compute.dtype)

        return descend(loss, per_task(weights, len(support)), self.rate, self.steps)
