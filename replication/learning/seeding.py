"""Gives PyTorch's random numbers the keys of `randomness`."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from replication.learning.randomness import next_seed


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seeds PyTorch's generators, which initialisation and dropout use, and then restores them."""
    gpus = [torch.cuda.current_device()] if torch.cuda.is_initialized() else []
    with torch.random.fork_rng(gpus):
        torch.default_generator.manual_seed(seed)
        if gpus:
            torch.cuda.manual_seed(seed)
        yield


def normal(rng: np.random.Generator, shape: tuple[int, ...], device: str) -> Tensor:
    if device == "cpu":
        return torch.from_numpy(rng.standard_normal(shape, np.float32))
    with seeded(next_seed(rng)):
        return torch.randn(shape, device=device)
