"""The methods that learn to sum the examples up in a few embeddings, which the backbone reads."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, conv2d, gelu, layer_norm

from replication.apml.learner import SHOTS, Learner, Step
from replication.apml.sec4_1_generation import AdaptedModel
from replication.learning.gradients import Gradient
from replication.learning.params import Params, with_params
from replication.learning.seeding import normal, seeded
from replication.music import remi

SYMBOLS = 8
TRAINING_QUERIES = 2  # per episode: many styles in a batch teach more than many queries
CHANNELS = (3, 16, 32, 32)
EMBEDDING_SIZE = 0.1  # of the symbols' entries at first, near that of a trained token's


class RollEncoder(nn.Module):
    """A 3 by 3 CNN, from a piano roll to meta-symbols. Its kernels are stored as matrices."""

    def __init__(self, size: int, width: int) -> None:
        super().__init__()
        for n, (inputs, outputs) in enumerate(pairwise(CHANNELS)):
            self.add_module(f"conv{n}", nn.Linear(9 * inputs, outputs))
        cells = remi.STEPS_PER_BAR * len(remi.PITCHES) // 4 ** (len(CHANNELS) - 1)
        self.features = nn.Linear(cells * CHANNELS[-1], size)
        self.symbols, self.embeddings = nn.Linear(size, SYMBOLS * size), nn.Linear(size, width)

    def forward(self, x: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        for n in range(len(CHANNELS) - 1):
            kernel = getattr(self, f"conv{n}").weight.unflatten(1, (-1, 3, 3))
            x = avg_pool2d(gelu(conv2d(x, kernel, padding=1)), 2)
        x = gelu(self.features(_normed(x.flatten(1))))
        symbols = self.symbols(_normed(x)).unflatten(1, (SYMBOLS, -1))
        return EMBEDDING_SIZE * self.embeddings(symbols), x.new_zeros(len(x))


class VariationalEncoder(nn.Module):
    def __init__(self, size: int, width: int, kl_weight: float) -> None:
        super().__init__()
        self.hidden, self.code = nn.Linear(width + 1, 2 * width), nn.Linear(2 * width, 2 * size)
        self.embeddings, self.kl_weight = nn.Linear(size, SYMBOLS * width), kl_weight

    def forward(self, summary: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        mean, log_variance = self.code(gelu(self.hidden(summary))).chunk(2, -1)
        code = mean + (log_variance / 2).exp() * noise
        divergence = (mean**2 + log_variance.exp() - 1 - log_variance).sum(-1) / 2
        symbols = self.embeddings(code).unflatten(1, (SYMBOLS, -1))
        return EMBEDDING_SIZE * symbols, self.kl_weight * divergence


@dataclass(frozen=True)
class Encoder(Learner):
    size: int  # of a meta-symbol, or of the latent code

    def summary(self, support: Tensor) -> Tensor:
        """What the encoder is given of each task's examples. Nothing in this is learnt."""
        raise NotImplementedError

    def build(self, width: int) -> nn.Module:
        """From a summary and noise to embeddings, (task, symbol, width), and a penalty in nats."""
        raise NotImplementedError

    @cached_property
    def network(self) -> nn.Module:
        with seeded(self.stage.config.seed):
            return self.build(self.stage.backbone.config.width)

    def initial_weights(self, start: Params) -> dict[str, Tensor]:
        return self.network.state_dict()

    @torch.no_grad()
    def adapt(self, weights: Params, support: Tensor) -> AdaptedModel:
        noise = normal(self.stage.random("code"), (1, self.size), support.device.type)
        prefix, _ = with_params(self.network, weights)(self.summary(support), noise)
        return AdaptedModel(self.stage.backbone, prefix=prefix)

    def gradient(self, batch: int) -> Step:
        stage = self.stage

        def loss(weights: Params, summary: Tensor, noise: Tensor, query: Tensor) -> Tensor:
            prefix, penalty = with_params(self.network, weights)(summary, noise)
            nll = stage.backbone.nll(query, stage.compute.dtype, prefix)
            return (nll + penalty / query.shape[-1]).mean()

        objective = stage.gradient(loss, TRAINING_QUERIES)

        def step(weights: Params, number: int) -> Gradient:
            rng = stage.random("tasks", number)
            chunks = stage.benchmark.training_episodes(batch, SHOTS, rng)
            noise = normal(rng, (batch, self.size), stage.compute.device)
            query = stage.tokens(chunks[:, -TRAINING_QUERIES:])
            return objective(weights, self.training_summary(chunks[:, :SHOTS]), noise, query)

        return step

    def training_summary(self, chunks: np.ndarray) -> Tensor:
        return self.summary(self.stage.tokens(chunks))


class PopMAG(Encoder):
    """A 3 by 3 CNN turns the examples' rhythm and harmony into meta-symbols."""

    def build(self, width: int) -> nn.Module:
        return RollEncoder(self.size, width)

    def summary(self, support: Tensor) -> Tensor:
        return self._rolls(support.cpu().numpy())

    def training_summary(self, chunks: np.ndarray) -> Tensor:
        return self._rolls(self.stage.benchmark.tokens(chunks))

    def _rolls(self, support: np.ndarray) -> Tensor:
        """All bars laid over each other: onsets, loudness and length, by place and pitch."""
        tasks, shots, length = support.shape
        notes = remi.decode(support.reshape(-1, length))
        place, key = notes["onset"] % remi.STEPS_PER_BAR, notes["pitch"] - remi.PITCHES[0]
        rolls = np.zeros((tasks, remi.STEPS_PER_BAR, len(remi.PITCHES), 3), np.float32)
        values = [np.ones(len(notes)), notes["velocity"] / 32 - 2, np.log2(notes["duration"] / 4)]
        np.add.at(rolls, (notes["row"] // shots, place, key), np.transpose(values))
        return self.stage.compute.tensor(np.arcsinh(rolls * SHOTS / shots).transpose(0, 3, 1, 2))


@dataclass(frozen=True)
class Groove2Groove(Encoder):
    """A VAE: the backbone encodes the examples, and decodes a latent code drawn for them."""

    kl_weight: float

    def build(self, width: int) -> nn.Module:
        return VariationalEncoder(self.size, width, self.kl_weight)

    def summary(self, support: Tensor) -> Tensor:
        return self._pooled(self.stage.features(support), support)

    def training_summary(self, chunks: np.ndarray) -> Tensor:
        return self._pooled(self.stage.cached_features(chunks), self.stage.tokens(chunks))

    def _pooled(self, features: Tensor, support: Tensor) -> Tensor:
        real = (support != remi.PAD)[..., None]
        beliefs = features[..., : -remi.VOCABULARY].float()
        return _normed((beliefs * real).sum((1, 2)) / real.sum((1, 2)))


def _normed(x: Tensor) -> Tensor:
    return layer_norm(x, x.shape[-1:])
