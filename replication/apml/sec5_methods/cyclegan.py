"""CycleGAN-Music: for each task, two copies of the backbone translate to and from its style.

The other domain is the training styles. A generator reads a source and rewrites each token, from
its own prediction and a bias towards the source's token. Without a source, the generator of the
style is an ordinary model of the next token, and that is what is tested.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import leaky_relu, pad

from replication.apml.sec4_backbone import project, task_nll
from replication.apml.sec4_generation import Player
from replication.apml.sec5_methods.method import Method
from replication.learning.layers import Weights, linear_weights, one_hot, per_task
from replication.learning.optimizer import fitted
from replication.learning.sampling import draw
from replication.music.remi import PAD, VOCABULARY

COPY_BIAS = 4.0  # nats
KERNEL, STRIDES, CHANNELS = 4, (2, 2, 2, 1, 1), (32, 32, 32, 32, 1)  # a patch is 70 tokens
CRITIC_RATE = 2e-3


@dataclass(frozen=True)
class CycleGAN(Method):
    rate: float
    steps: int
    cycle_weight: float

    def adapt(self, weights: Weights, support: Tensor) -> Player:
        stage, (tasks, shots, length) = self.stage, support.shape

        def loss(step: int, to: Weights, back: Weights, *critics: Weights) -> Tensor:
            rng = stage.random("cyclegan", step)
            chunks = stage.benchmark.training_episodes(shots, 1, rng)[:, 0]
            other = stage.tokens(chunks).expand(tasks, -1, -1)
            dice = stage.compute.tensor(rng.random((2, 1, shots, length - 1), np.float32))
            one_way = self.losses(to, back, critics[0], other, support, dice[0])
            return one_way + self.losses(back, to, critics[1], support, other, dice[1])

        generator = stage.copies(tasks), self.rate
        critic = per_task(self.initial_critic(), tasks), CRITIC_RATE
        return self.player(
            weights=fitted(loss, self.steps, generator, generator, critic, critic)[0]
        )

    def initial_critic(self) -> Weights:
        inputs = zip((VOCABULARY, *CHANNELS), CHANNELS, strict=False)
        sizes = {f"layer{n}": (KERNEL * before, after) for n, (before, after) in enumerate(inputs)}
        weights = linear_weights(sizes, self.stage.config["seed"])
        return {name: weight.to(self.stage.compute.device) for name, weight in weights.items()}

    def losses(
        self,
        there: Weights,
        back: Weights,
        critic: Weights,
        source: Tensor,
        real: Tensor,
        dice: Tensor,
    ) -> Tensor:
        """The sum of the generators' and the critic's, each of which reaches only its own."""
        given = one_hot(source, VOCABULARY, torch.float32)
        logits = self._rewritten(there, given)
        shares = logits.softmax(-1)
        drawn = one_hot(draw(logits.detach(), dice), VOCABULARY, torch.float32)
        # The critic sees whole tokens, and the gradient passes straight through to their shares.
        fake = torch.cat([given[:, :, :1], drawn + shares - shares.detach()], 2)
        fake = torch.where(source[..., None] == PAD, given, fake)
        cycle = task_nll(self._rewritten(back, fake), source[..., 1:])
        fooled = _error({name: weight.detach() for name, weight in critic.items()}, fake, 1)
        judged = _error(critic, one_hot(real, VOCABULARY, torch.float32), 1)
        return fooled + self.cycle_weight * cycle + (judged + _error(critic, fake.detach(), 0)) / 2

    def _rewritten(self, weights: Weights, source: Tensor) -> Tensor:
        backbone = self.stage.backbone
        x = backbone.embed(weights, source[:, :, :-1])
        states = backbone.read(weights, x, self.stage.compute.dtype).states
        return backbone.logits(weights, states) + COPY_BIAS * source[:, :, 1:]


def patch_scores(critic: Weights, x: Tensor) -> Tensor:
    """PatchGAN along time: (task, row, patch)."""
    for n, stride in enumerate(STRIDES):
        patches = pad(leaky_relu(x, 0.2), (0, 0, 1, 1)).unfold(2, KERNEL, stride).flatten(3)
        x = project(patches, critic[f"layer{n}.weight"], critic[f"layer{n}.bias"])
    return x[..., 0]


def _error(critic: Weights, tokens: Tensor, truth: int) -> Tensor:
    return (patch_scores(critic, tokens) - truth).square().mean((1, 2))
