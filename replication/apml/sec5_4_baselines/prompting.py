"""The methods that train nothing: the frozen backbone reads the examples."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import pad

from replication.apml.learner import Learner
from replication.apml.sec4_1_generation import AdaptedModel
from replication.learning.params import Params
from replication.music.remi import EOS, PAD


class Unadapted(Learner):
    """Ignores the examples. The paper has no such row, which shows what adapting is worth."""

    def adapt(self, weights: Params, support: Tensor) -> AdaptedModel:
        return AdaptedModel(self.stage.backbone)


@dataclass(frozen=True)
class MusicTransformer(Learner):
    """Continues the examples, joined end to end."""

    window: int

    def adapt(self, weights: Params, support: Tensor) -> AdaptedModel:
        # Nothing further back can reach the first new token.
        prefix = _joined(support, self.stage.backbone.config.depth * self.window)
        return AdaptedModel(
            self.stage.backbone, prefix=self.stage.backbone.embed(prefix), window=self.window
        )


@dataclass(frozen=True)
class InContext(Learner):
    """Reads the examples with an EOS after each. They share the prompt's length equally."""

    prompt: int

    def adapt(self, weights: Params, support: Tensor) -> AdaptedModel:
        examples = support[..., : max(self.prompt // support.shape[1] - 1, 1)]
        prefix = _joined(pad(examples, (0, 1), value=EOS), self.prompt)
        return AdaptedModel(self.stage.backbone, prefix=self.stage.backbone.embed(prefix))


@dataclass(frozen=True)
class Stylus(Learner):
    """Pulls the last layer's keys and values towards those of the examples' mean embedding."""

    strength: float

    @torch.no_grad()
    def adapt(self, weights: Params, support: Tensor) -> AdaptedModel:
        output = self.stage.backbone(self.stage.backbone.embed(support))
        real = (support != PAD)[..., None]
        style = (output.attended * real).sum((1, 2)) / real.sum((1, 2))
        return AdaptedModel(self.stage.backbone, blend=(style, self.strength))


def _joined(rows: Tensor, most: int) -> Tensor:
    """The last tokens of each task's rows, without their padding, and equally many for each."""
    real = [task[task != PAD] for task in rows]
    count = min(most, *map(len, real))
    return torch.stack([task[-count:] for task in real])
