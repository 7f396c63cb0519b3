"""Section 4.1 and Algorithm 2: scoring and guided sampling, which all methods share."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from replication.apml.sec4_1_backbone import Backbone, beliefs, task_mean, task_nll
from replication.learning.cache import KeyValueCache
from replication.learning.compute import Compute
from replication.learning.fast.tracing import Kernel
from replication.learning.sampling import nucleus, sample_tokens
from replication.music.remi import BAR

# From the backbone's beliefs and its own last state, to a push on each logit and its next state.
Guide = Callable[[Tensor, Tensor | None], tuple[Tensor, Tensor]]


@dataclass(frozen=True)
class AdaptedModel:
    """The backbone, adapted to one style for each task. It works in float32."""

    backbone: Backbone
    prefix: Tensor | None = None  # embeddings that are read first, (task, time, width)
    window: int | None = None
    blend: tuple[Tensor, float] | None = None
    guide: Guide | None = None
    strength: float = 0
    energy: Callable[[Tensor], Tensor] | None = None  # from tokens to free energy, by task

    def reader(
        self, rows: int, length: int, compute: Compute | None = None
    ) -> Callable[[Tensor], Tensor]:
        """A function from the next tokens of (task, row) to the logits that follow each of them.

        With `compute`, the guide is prepared for many calls of one shape.
        """
        cache = KeyValueCache(length + (0 if self.prefix is None else self.prefix.shape[1]))
        guide = Kernel(self.guide, compute) if self.guide and compute else self.guide
        state = None
        if self.prefix is not None:
            self.backbone(self.prefix[:, None], cache=cache, window=self.window)
            cache = cache.repeated(rows, axis=1)

        def read(tokens: Tensor) -> Tensor:
            nonlocal state
            x = self.backbone.embed(tokens)
            output = self.backbone(x, cache=cache, window=self.window, blend=self.blend)
            logits = self.backbone.predict(output.states)
            if not guide:
                return logits
            push, state = guide(beliefs(output, cache), state)
            return logits.add(push, alpha=self.strength)

        return read

    @torch.no_grad()
    def logits(self, tokens: Tensor) -> Tensor:
        return self.reader(*tokens.shape[1:])(tokens)

    def score(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """Equations 32 and 33, per task: the NLL and accuracy of all but each row's first token."""
        logits, targets = self.logits(tokens[..., :-1]), tokens[..., 1:]
        return task_nll(logits, targets), task_mean(logits.argmax(-1) == targets, targets)

    @torch.no_grad()
    def write(self, primes: Tensor, uniforms: Tensor, top_p: float, compute: Compute) -> Tensor:
        """The primes, and one more token for each of `uniforms`, (task, row, new token)."""
        read = self.reader(primes.shape[1], primes.shape[2] + uniforms.shape[2], compute)

        def next_logits(tokens: Tensor) -> Tensor:
            logits = read(tokens if tokens.shape == primes.shape else tokens[..., -1:])[:, :, -1]
            logits[..., :BAR] = -torch.inf  # a piece neither ends nor is padded halfway
            return nucleus(logits, top_p)

        return torch.cat([primes, sample_tokens(next_logits, primes, uniforms)], -1)
