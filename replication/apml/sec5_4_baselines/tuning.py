"""The methods that minimise the examples' NLL: in all of the backbone, or in a prompt."""

from dataclasses import dataclass, replace

from torch import Tensor

from replication.apml.learner import SHOTS, Learner, Step
from replication.apml.sec4_1_generation import AdaptedModel
from replication.learning.gradients import Gradient
from replication.learning.maml import InnerConfig, reptile_loss, sgd_steps
from replication.learning.optimizer import adam_steps
from replication.learning.params import Params, per_task, with_params
from replication.learning.seeding import normal


@dataclass(frozen=True)
class FineTuning(Learner):
    rate: float
    steps: int

    def adapt(self, weights: Params, support: Tensor) -> AdaptedModel:
        stage, start = self.stage, (self.stage.copies(len(support)), self.rate)
        (tuned,) = adam_steps(lambda step, own: stage.nll(own, support), self.steps, start)
        return AdaptedModel(with_params(stage.backbone, tuned))


@dataclass(frozen=True)
class PromptTuning(Learner):
    rate: float
    steps: int
    prompt: int

    def adapt(self, weights: Params, support: Tensor) -> AdaptedModel:
        stage, shape = self.stage, (self.prompt, self.stage.backbone.config.width)
        start = {"prompt": 0.02 * normal(stage.random("prompt"), shape, support.device.type)}

        def loss(step: int, own: Params) -> Tensor:
            return stage.backbone.nll(support, stage.compute.dtype, own["prompt"])

        (tuned,) = adam_steps(loss, self.steps, (per_task(start, len(support)), self.rate))
        return AdaptedModel(stage.backbone, prefix=tuned["prompt"])


@dataclass(frozen=True)
class ReptileBackbone(Learner):
    """Moves the backbone's weights towards their mean after SGD on each of some styles."""

    rate: float
    steps: int

    def initial_weights(self, start: Params) -> dict[str, Tensor]:
        return self.stage.backbone.state_dict()

    def adapt(self, weights: Params, support: Tensor) -> AdaptedModel:
        return AdaptedModel(with_params(self.stage.backbone, self._adapted(weights, support)))

    def unadapted(self, weights: Params, support: Tensor) -> AdaptedModel:
        return replace(self, steps=0).adapt(weights, support)

    def gradient(self, batch: int) -> Step:
        def loss(weights: Params, support: Tensor) -> Tensor:
            return reptile_loss(
                per_task(weights, len(support)), self._adapted(weights, support)
            ).mean()

        stage, objective = self.stage, self.stage.gradient(loss, SHOTS)

        def step(weights: Params, number: int) -> Gradient:
            chunks = stage.benchmark.training_episodes(batch, SHOTS, stage.random("tasks", number))
            return objective(weights, stage.tokens(chunks[:, :SHOTS]))

        return step

    def _adapted(self, weights: Params, support: Tensor) -> Params:
        start, inner = per_task(weights, len(support)), InnerConfig(self.rate, self.steps)
        return sgd_steps(lambda own: self.stage.nll(own, support), start, inner)
