"""Randomness keyed on what it is for, so that no draw depends on the draws before it."""

import math
import zlib

import numpy as np
import torch
from torch import Tensor


def generator(seed: int, purpose: str, step: int = 0) -> np.random.Generator:
    return np.random.Generator(np.random.SFC64([seed, zlib.crc32(purpose.encode()), step]))


def normal(source: np.random.Generator, shape: tuple[int, ...], device: str) -> Tensor:
    if device == "cpu":
        return torch.from_numpy(source.standard_normal(shape, np.float32))
    return torch.randn(shape, generator=_seeded(source, device), device=device)


def _seeded(source: np.random.Generator, device: str) -> torch.Generator:
    return torch.Generator(device).manual_seed(int(source.integers(2**63)))


class Masks:
    """A stream of dropout masks: 1 keeps an activation and 0 drops it."""

    def __init__(self, source: np.random.Generator, rate: float, device: str) -> None:
        self.source, self.rate = source, rate
        self.on_gpu = None if device == "cpu" else _seeded(source, device)

    def draw(self, *shape: int) -> Tensor:
        if self.on_gpu is not None:
            keep = torch.empty(shape, dtype=torch.uint8, device=self.on_gpu.device)
            return keep.bernoulli_(1 - self.rate, generator=self.on_gpu)
        # Four decisions from each 64-bit word; the rate is exact to 1 part in 65,536.
        count = math.prod(shape)
        words = self.source.bit_generator.random_raw(-(-count // 4))
        kept = words.view(np.uint16)[:count] >= round(self.rate * 2**16)
        return torch.from_numpy(kept.view(np.uint8).reshape(shape))
