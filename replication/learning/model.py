"""What training and evaluation need from a model."""

from collections.abc import Callable
from typing import Protocol

import torch
from torch import Tensor

from replication.learning.layers import Weights, one_hot

# From the next tokens (task, window, time) and their dropout masks to the logits that follow them.
Decoder = Callable[[Tensor, Tensor | None], Tensor]


class Model(Protocol):
    """An architecture. It holds no weights: they are an argument, with a leading task axis."""

    @property
    def dropout(self) -> float: ...

    @property
    def cpu_windows(self) -> int:
        """How many windows to run at once on a CPU."""
        ...

    def initial_weights(self, seed: int) -> dict[str, Tensor]: ...

    def mask_shape(self, tasks: int, windows: int, length: int) -> tuple[int, ...]:
        """The shape of `keep` for tokens of this shape."""
        ...

    def logits(
        self, weights: Weights, tokens: Tensor, keep: Tensor | None, dtype: torch.dtype
    ) -> Tensor:
        """(task, window, time) to (task, window, time, vocabulary). No `keep`, no dropout."""
        ...


def window_nll(
    model: Model, weights: Weights, windows: Tensor, keep: Tensor | None, dtype: torch.dtype
) -> Tensor:
    """Nats per token, (task, window), of all but each window's first token."""
    logits = model.logits(weights, windows[..., :-1], keep, dtype)
    logits = logits.to(torch.promote_types(dtype, torch.float32))
    targets = one_hot(windows[..., 1:], logits.shape[-1], logits.dtype)
    return -(logits.log_softmax(-1) * targets).sum(-1).mean(-1)
