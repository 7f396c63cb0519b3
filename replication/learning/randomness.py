"""Randomness keyed on what it is for, so that no draw depends on the draws before it."""

import zlib

import numpy as np


def generator(seed: int, purpose: str, step: int = 0) -> np.random.Generator:
    return np.random.Generator(np.random.SFC64([seed, zlib.crc32(purpose.encode()), step]))


def next_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**63))
