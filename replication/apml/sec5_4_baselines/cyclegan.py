"""CycleGAN-Music: for each task, two copies of the backbone translate to and from its style.

The other domain is the training styles. A generator reads a source and rewrites each token, from
its own prediction and a bias towards the source's token. Without a source, the generator of the
style is an ordinary model of the next token, and that is what is tested.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu, pad

from replication.apml.learner import Learner
from replication.apml.sec4_1_backbone import task_nll
from replication.apml.sec4_1_generation import AdaptedModel
from replication.learning.fast.linear import Linear
from replication.learning.optimizer import adam_steps
from replication.learning.params import Params, one_hot, per_task, with_params
from replication.learning.sampling import draw
from replication.learning.seeding import seeded
from replication.music.remi import PAD, VOCABULARY

COPY_BIAS = 4.0  # nats
KERNEL, STRIDES, CHANNELS = 4, (2, 2, 2, 1, 1), (32, 32, 32, 32, 1)  # a patch is 70 tokens
CRITIC_RATE = 2e-3


class Critic(nn.ModuleList):
    """PatchGAN along time, from (task, row, time, token) to (task, row, patch)."""

    def __init__(self) -> None:
        sizes = zip((VOCABULARY, *CHANNELS), CHANNELS, strict=False)
        super().__init__(Linear(KERNEL * inputs, outputs) for inputs, outputs in sizes)

    def forward(self, x: Tensor) -> Tensor:
        for layer, stride in zip(self, STRIDES, strict=True):
            x = layer(pad(leaky_relu(x, 0.2), (0, 0, 1, 1)).unfold(2, KERNEL, stride).flatten(3))
        return x[..., 0]


@dataclass(frozen=True)
class CycleGAN(Learner):
    rate: float
    steps: int
    cycle_weight: float

    def adapt(self, weights: Params, support: Tensor) -> AdaptedModel:
        stage, (tasks, shots, length) = self.stage, support.shape

        def loss(step: int, to: Params, back: Params, *critics: Params) -> Tensor:
            rng = stage.random("cyclegan", step)
            chunks = stage.benchmark.training_episodes(shots, 1, rng)[:, 0]
            other = stage.tokens(chunks).expand(tasks, -1, -1)
            uniforms = stage.compute.tensor(rng.random((2, 1, shots, length - 1), np.float32))
            one_way = self.losses(to, back, critics[0], other, support, uniforms[0])
            return one_way + self.losses(back, to, critics[1], support, other, uniforms[1])

        generator = stage.copies(tasks), self.rate
        critic = per_task(self.critic.state_dict(), tasks), CRITIC_RATE
        tuned = adam_steps(loss, self.steps, generator, generator, critic, critic)[0]
        return AdaptedModel(with_params(stage.backbone, tuned))

    @cached_property
    def critic(self) -> Critic:
        with seeded(self.stage.config.seed):
            return Critic().to(self.stage.compute.device)

    def losses(
        self,
        there: Params,
        back: Params,
        critic: Params,
        source: Tensor,
        real: Tensor,
        uniforms: Tensor,
    ) -> Tensor:
        """The sum of the generators' and the critic's, each of which reaches only its own."""
        given = one_hot(source, VOCABULARY, torch.float32)
        logits = self._rewritten(there, given)
        probabilities = logits.softmax(-1)
        drawn = one_hot(draw(logits.detach(), uniforms), VOCABULARY, torch.float32)
        # The critic sees whole tokens, with a straight-through gradient.
        fake = torch.cat([given[:, :, :1], drawn + probabilities - probabilities.detach()], 2)
        fake = torch.where(source[..., None] == PAD, given, fake)
        cycle = task_nll(self._rewritten(back, fake), source[..., 1:])
        fooled = self._error({name: weight.detach() for name, weight in critic.items()}, fake, 1)
        judged = self._error(critic, one_hot(real, VOCABULARY, torch.float32), 1)
        return (
            fooled
            + self.cycle_weight * cycle
            + (judged + self._error(critic, fake.detach(), 0)) / 2
        )

    def _rewritten(self, weights: Params, source: Tensor) -> Tensor:
        backbone = with_params(self.stage.backbone, weights)
        states = backbone(backbone.embed(source[:, :, :-1]), self.stage.compute.dtype).states
        return backbone.predict(states) + COPY_BIAS * source[:, :, 1:]

    def _error(self, critic: Params, tokens: Tensor, truth: int) -> Tensor:
        return (with_params(self.critic, critic)(tokens) - truth).square().mean((1, 2))
