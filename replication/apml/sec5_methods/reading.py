"""The methods that train nothing: the frozen backbone reads the examples."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import pad

from replication.apml.sec4_generation import Player
from replication.apml.sec5_methods.method import Method
from replication.learning.layers import Weights
from replication.music.remi import EOS, PAD


class Unadapted(Method):
    """Ignores the examples. The paper has no such row, which shows what adapting is worth."""

    def adapt(self, weights: Weights, support: Tensor) -> Player:
        return self.player()


@dataclass(frozen=True)
class MusicTransformer(Method):
    """Continues the examples, joined end to end."""

    window: int

    def adapt(self, weights: Weights, support: Tensor) -> Player:
        # Nothing further back can reach the first new token.
        prefix = _joined(support, self.stage.backbone.depth * self.window)
        return self.player(prefix=self.stage.embed(prefix), window=self.window)


@dataclass(frozen=True)
class InContext(Method):
    """Reads the examples with an EOS after each. They share the prompt's length equally."""

    prompt: int

    def adapt(self, weights: Weights, support: Tensor) -> Player:
        examples = support[..., : max(self.prompt // support.shape[1] - 1, 1)]
        prefix = _joined(pad(examples, (0, 1), value=EOS), self.prompt)
        return self.player(prefix=self.stage.embed(prefix))


@dataclass(frozen=True)
class Stylus(Method):
    """Pulls the last layer's keys and values towards those of the examples' mean embedding."""

    strength: float

    @torch.no_grad()
    def adapt(self, weights: Weights, support: Tensor) -> Player:
        reading = self.stage.backbone.read(self.stage.knowledge, self.stage.embed(support))
        real = (support != PAD)[..., None]
        style = (reading.attended * real).sum((1, 2)) / real.sum((1, 2))
        return self.player(blend=(style, self.strength))


def _joined(rows: Tensor, most: int) -> Tensor:
    """The last tokens of each task's rows, without their padding, and equally many for each."""
    real = [task[task != PAD] for task in rows]
    count = min(most, *map(len, real))
    return torch.stack([task[-count:] for task in real])
