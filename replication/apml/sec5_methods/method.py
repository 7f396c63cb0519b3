"""What all methods share, and the one interface behind which they are compared."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from replication.apml.sec4_backbone import Backbone, beliefs
from replication.apml.sec4_generation import Player
from replication.apml.sec5_tasks import QUERIES, Benchmark
from replication.learning.checkpoints import Checkpoint
from replication.learning.compute import Compute
from replication.learning.gradients import Gradient, in_parts
from replication.learning.layers import Weights, per_task
from replication.learning.noise import generator

SHOTS = 5  # in training, and wherever no other number is named
CPU_TOKENS = 4096  # at once
CACHE_BYTES = 1.2e9
Step = Callable[[Weights, int], Gradient]


@dataclass(frozen=True)
class Stage:
    """The tasks and the pre-trained backbone."""

    benchmark: Benchmark
    backbone: Backbone
    knowledge: Weights  # the backbone's, with a task axis of 1
    compute: Compute
    config: dict[str, Any]  # `seed` and `tokens_at_once`, at least

    @classmethod
    def load(
        cls, tokens: str, tasks: str, backbone: str, config: dict[str, Any], device: str
    ) -> "Stage":
        compute = Compute.start(device, **config["compute"] | {"compile": False})
        model = Checkpoint.load(backbone, compute.device)
        parts = Backbone(**model.config["backbone"]), per_task(model.weights, 1)
        return cls(Benchmark.load(tokens, tasks), *parts, compute, config)

    def random(self, purpose: str, step: int = 0) -> np.random.Generator:
        return generator(self.config["seed"], purpose, step)

    def tokens(self, chunks: np.ndarray) -> Tensor:
        return self.compute.tensor(self.benchmark.tokens(chunks)).long()

    def embed(self, tokens: Tensor) -> Tensor:
        return self.backbone.embed(self.knowledge, tokens)

    def copies(self, tasks: int) -> Weights:
        """The backbone's weights, for each task to change."""
        return {name: weight.expand(tasks, -1, -1) for name, weight in self.knowledge.items()}

    def in_parts(self, gradient: Callable[..., Gradient], chunks: int) -> Callable[..., Gradient]:
        """For a gradient whose rows have that many chunks each."""
        return in_parts(gradient, self.compute, *self._most(chunks))

    def groups(self, tasks: int) -> Iterator[slice]:
        """As many tasks at a time as suits this machine."""
        size = max(self._most(SHOTS + QUERIES)[self.compute.device != "cpu"], 1)
        return (slice(start, start + size) for start in range(0, tasks, size))

    def _most(self, chunks: int) -> tuple[int, int]:
        tokens = chunks * self.benchmark.length
        return CPU_TOKENS // tokens, self.config["tokens_at_once"] // tokens

    @torch.no_grad()
    def heard(self, tokens: Tensor) -> Tensor:
        """What the frozen backbone makes of each token: its beliefs, and then its logits."""
        reading = self.backbone.read(self.knowledge, self.embed(tokens))
        logits = self.backbone.logits(self.knowledge, reading.states)
        return torch.cat([beliefs(reading), logits], -1)

    def recalled(self, chunks: np.ndarray) -> Tensor:
        """`heard`, in half precision, from a cache. Chunks are read in fixed blocks, so that what
        the cache happens to hold changes no rounding."""
        size, block = self._cache
        found = torch.stack([block(n // size)[n % size] for n in chunks.ravel().tolist()])
        return found.unflatten(0, chunks.shape)

    @cached_property
    def _cache(self) -> tuple[int, Callable[[int], tuple[Tensor, ...]]]:
        numbers, length = np.arange(len(self.benchmark.chunks)), self.benchmark.length
        size = max(CPU_TOKENS // length, 1)
        token_bytes = 2 * (self.backbone.width + 1 + self.knowledge["logits"].shape[1])

        @lru_cache(int(CACHE_BYTES / (size * length * token_bytes)))
        def block(n: int) -> tuple[Tensor, ...]:
            tokens = self.tokens(numbers[None, n * size : (n + 1) * size])
            return self.heard(tokens)[0].half().unbind()

        return size, block


@dataclass(frozen=True)
class Method:
    """A way to take on a style. Subclasses add their settings as fields."""

    stage: Stage

    def adapt(self, weights: Weights, support: Tensor) -> Player:
        """From the method's own weights, if it has any, and examples (task, shot, time)."""
        raise NotImplementedError

    def initial_weights(self, start: Weights) -> dict[str, Tensor]:
        """For a method that trains. `start` is the weights of the method that it builds on."""
        raise NotImplementedError

    def gradient(self, batch: int) -> Step:
        raise NotImplementedError

    def player(self, **changes: Any) -> Player:
        return replace(Player(self.stage.backbone, self.stage.knowledge), **changes)

    def validation_nll(self, weights: Weights) -> float:
        stage, found = self.stage, []
        styles = stage.benchmark.names("validation")
        support, query = map(stage.tokens, stage.benchmark.trial(styles, stage.config["seed"]))
        for group in stage.groups(len(styles)):
            found.append(self.adapt(weights, support[group, :SHOTS]).score(query[group])[0])
        return torch.cat(found).mean().item()
