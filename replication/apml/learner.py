"""What all methods share, and the one interface behind which they are compared."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from replication.apml.sec4_1_backbone import Backbone, BackboneConfig, beliefs
from replication.apml.sec4_1_generation import AdaptedModel
from replication.apml.sec5_2_tasks import QUERIES, Benchmark
from replication.learning.checkpoints import Checkpoint
from replication.learning.compute import Compute, ComputeConfig, Runtime
from replication.learning.gradients import Gradient, chunked_gradient
from replication.learning.params import Params, per_task, with_params
from replication.learning.randomness import generator
from replication.music.remi import VOCABULARY

SHOTS = 5  # in training, and wherever no other number is named
CPU_TOKENS = 4096  # at once
CACHE_BYTES = 1.2e9
Step = Callable[[Params, int], Gradient]


@dataclass(frozen=True)
class StageFiles:
    tokens: str
    tasks: str
    backbone: str


@dataclass(frozen=True)
class WritingConfig:
    samples: int  # for each task
    length: int
    top_p: float


@dataclass(frozen=True, kw_only=True)
class StageConfig:
    seed: int
    compute: ComputeConfig
    tokens_at_once: int  # on a GPU


@dataclass(frozen=True)
class Stage:
    """What every method is given: the tasks and the frozen, pre-trained backbone."""

    benchmark: Benchmark
    backbone: Backbone
    compute: Compute
    config: StageConfig

    @classmethod
    def load(cls, files: StageFiles, config: StageConfig, runtime: Runtime) -> "Stage":
        compute = Compute.start(runtime, replace(config.compute, compile=False))
        trained = Checkpoint.load(files.backbone, compute.device)
        backbone = Backbone(BackboneConfig(**trained.config["backbone"]))
        backbone.load_state_dict(trained.weights, assign=True)
        frozen = backbone.eval().requires_grad_(False)
        return cls(Benchmark.load(files.tokens, files.tasks), frozen, compute, config)

    def random(self, purpose: str, step: int = 0) -> np.random.Generator:
        return generator(self.config.seed, purpose, step)

    def tokens(self, chunks: np.ndarray) -> Tensor:
        return self.compute.tensor(self.benchmark.tokens(chunks)).long()

    def copies(self, tasks: int) -> Params:
        """The backbone's parameters, for each task to change."""
        return per_task(self.backbone.state_dict(), tasks)

    def nll(self, params: Params, tokens: Tensor) -> Tensor:
        """Each task's loss under its own backbone."""
        return with_params(self.backbone, params).nll(tokens, self.compute.dtype)

    def gradient(self, loss: Callable[..., Tensor], chunks: int) -> Callable[..., Gradient]:
        """For a loss whose rows have that many chunks each."""
        return chunked_gradient(loss, self.compute, *self._most(chunks))

    def groups(self, tasks: int) -> Iterator[slice]:
        """As many tasks at a time as suits this machine."""
        size = max(self._most(SHOTS + QUERIES)[self.compute.device != "cpu"], 1)
        return (slice(start, start + size) for start in range(0, tasks, size))

    def _most(self, chunks: int) -> tuple[int, int]:
        tokens = chunks * self.benchmark.length
        return CPU_TOKENS // tokens, self.config.tokens_at_once // tokens

    @torch.no_grad()
    def features(self, tokens: Tensor) -> Tensor:
        """What the frozen backbone makes of each token: its beliefs, and then its logits."""
        output = self.backbone(self.backbone.embed(tokens))
        return torch.cat([beliefs(output), self.backbone.predict(output.states)], -1)

    def cached_features(self, chunks: np.ndarray) -> Tensor:
        """`features`, in half precision. They are computed in fixed blocks of chunks, so that the
        state of the cache changes no rounding."""
        size, block = self._cache
        found = torch.stack([block(n // size)[n % size] for n in chunks.ravel().tolist()])
        return found.unflatten(0, chunks.shape)

    @cached_property
    def _cache(self) -> tuple[int, Callable[[int], tuple[Tensor, ...]]]:
        numbers, length = np.arange(len(self.benchmark.chunks)), self.benchmark.length
        size = max(CPU_TOKENS // length, 1)
        token_bytes = 2 * (self.backbone.config.width + 1 + VOCABULARY)

        @lru_cache(int(CACHE_BYTES / (size * length * token_bytes)))
        def block(n: int) -> tuple[Tensor, ...]:
            tokens = self.tokens(numbers[None, n * size : (n + 1) * size])
            return self.features(tokens)[0].half().unbind()

        return size, block


@dataclass(frozen=True)
class Learner:
    """A way to take on a style. Subclasses add their settings as fields."""

    stage: Stage
    # The settings that are chosen on the validation styles, in turn, where a method has them.
    tuned: ClassVar[tuple[str, ...]] = ("rate",)

    @property
    def shots(self) -> int:
        """How many examples it gets, where no other number is named."""
        return SHOTS

    def unadapted(self, weights: Params, support: Tensor) -> AdaptedModel:
        """What the method knows before it meets the examples, of which it takes only the count."""
        return AdaptedModel(self.stage.backbone)

    def adapt(self, weights: Params, support: Tensor) -> AdaptedModel:
        """From the method's own weights, if it has any, and examples (task, shot, time)."""
        raise NotImplementedError

    def initial_weights(self, start: Params) -> dict[str, Tensor]:
        """For a method that trains. `start` is the weights of the method that it builds on."""
        raise NotImplementedError

    def gradient(self, batch: int) -> Step:
        raise NotImplementedError

    def validation_nll(self, weights: Params) -> float:
        stage, found = self.stage, []
        styles = stage.benchmark.names("validation")
        support, query = map(
            stage.tokens, stage.benchmark.trial(styles, stage.config.seed, self.shots)
        )
        for group in stage.groups(len(styles)):
            found.append(self.adapt(weights, support[group]).score(query[group])[0])
        return torch.cat(found).mean().item()
