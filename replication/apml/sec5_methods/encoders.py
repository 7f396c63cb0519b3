"""The methods that learn to sum the examples up in a few embeddings, which the backbone reads."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, conv2d, gelu, layer_norm, linear

from replication.apml.sec4_generation import Player
from replication.apml.sec5_methods.method import SHOTS, Method, Step
from replication.learning.gradients import Gradient, gradient_of
from replication.learning.layers import Weights, linear_weights
from replication.learning.noise import normal
from replication.music import remi

SYMBOLS = 8
TRAINING_QUERIES = 2  # per episode: many styles in a batch teach more than many queries
CHANNELS = (3, 16, 32, 32)
EMBEDDING_SIZE = 0.1  # of the symbols' entries at first, near that of a trained token's


@dataclass(frozen=True)
class Encoder(Method):
    size: int  # of a meta-symbol, or of the latent code

    def summary(self, support: Tensor) -> Tensor:
        """What the encoder is given of each task's examples. Nothing in this is learnt."""
        raise NotImplementedError

    def encoded(self, weights: Weights, summary: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """The embeddings, (task, symbol, width), and a penalty in nats per row."""
        raise NotImplementedError

    @torch.no_grad()
    def adapt(self, weights: Weights, support: Tensor) -> Player:
        noise = normal(self.stage.random("code"), (1, self.size), support.device.type)
        return self.player(prefix=self.encoded(weights, self.summary(support), noise)[0])

    def gradient(self, batch: int) -> Step:
        stage = self.stage

        def loss(weights: Weights, summary: Tensor, noise: Tensor, query: Tensor) -> Tensor:
            prefix, penalty = self.encoded(weights, summary, noise)
            nll = stage.backbone.nll(stage.knowledge, query, stage.compute.dtype, prefix)
            return (nll + penalty / query.shape[-1]).mean()

        objective = stage.in_parts(partial(gradient_of, loss), TRAINING_QUERIES)

        def step(weights: Weights, number: int) -> Gradient:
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

    def initial_weights(self, start: Weights) -> dict[str, Tensor]:
        sizes = {f"conv{n}": (9 * CHANNELS[n], CHANNELS[n + 1]) for n in range(len(CHANNELS) - 1)}
        cells = remi.STEPS_PER_BAR * len(remi.PITCHES) // 4 ** len(sizes)
        sizes["features"] = cells * CHANNELS[-1], self.size
        sizes["symbols"] = self.size, SYMBOLS * self.size
        sizes["embeddings"] = self.size, self.stage.backbone.width
        return linear_weights(sizes, self.stage.config["seed"])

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

    def encoded(self, weights: Weights, summary: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        x = summary
        for n in range(len(CHANNELS) - 1):
            kernel = weights[f"conv{n}.weight"].unflatten(1, (-1, 3, 3))
            x = avg_pool2d(gelu(conv2d(x, kernel, padding=1)), 2)
        x = gelu(_linear(_normed(x.flatten(1)), weights, "features"))
        symbols = _linear(_normed(x), weights, "symbols").unflatten(1, (SYMBOLS, -1))
        return EMBEDDING_SIZE * _linear(symbols, weights, "embeddings"), x.new_zeros(len(x))


@dataclass(frozen=True)
class Groove2Groove(Encoder):
    """A VAE: the backbone encodes the examples, and decodes a latent code drawn for them."""

    kl_weight: float

    def initial_weights(self, start: Weights) -> dict[str, Tensor]:
        width = self.stage.backbone.width
        sizes = {"hidden": (width + 1, 2 * width), "code": (2 * width, 2 * self.size)}
        sizes["embeddings"] = self.size, SYMBOLS * width
        return linear_weights(sizes, self.stage.config["seed"])

    def summary(self, support: Tensor) -> Tensor:
        return self._pooled(self.stage.heard(support), support)

    def training_summary(self, chunks: np.ndarray) -> Tensor:
        return self._pooled(self.stage.recalled(chunks), self.stage.tokens(chunks))

    def _pooled(self, heard: Tensor, support: Tensor) -> Tensor:
        real = (support != remi.PAD)[..., None]
        beliefs = heard[..., : -remi.VOCABULARY].float()
        return _normed((beliefs * real).sum((1, 2)) / real.sum((1, 2)))

    def encoded(self, weights: Weights, summary: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        hidden = gelu(_linear(summary, weights, "hidden"))
        mean, log_variance = _linear(hidden, weights, "code").chunk(2, -1)
        code = mean + (log_variance / 2).exp() * noise
        divergence = (mean**2 + log_variance.exp() - 1 - log_variance).sum(-1) / 2
        symbols = _linear(code, weights, "embeddings").unflatten(1, (SYMBOLS, -1))
        return EMBEDDING_SIZE * symbols, self.kl_weight * divergence


def _linear(x: Tensor, weights: Weights, name: str) -> Tensor:
    return linear(x, weights[f"{name}.weight"], weights[f"{name}.bias"])


def _normed(x: Tensor) -> Tensor:
    return layer_norm(x, x.shape[-1:])
