"""The few operations of the network that NumPy and PyTorch spell differently.

The network trains on PyTorch's tensors. It writes and scores on NumPy's arrays, because importing
PyTorch takes longer than writing a short piece, and each of its small operations takes longer too.
"""

from typing import Any

import numpy as np

from replication.learning.cache import Array

EPSILON = 1e-6


class Operations:
    """NumPy's, all in float32. `torch_arrays.py` has PyTorch's."""

    xp: Any = np

    def lowered(self, x: Array) -> Array:
        """In the precision of products."""
        return x.astype(np.float32, copy=False)

    def float32(self, x: Array) -> Array:
        return x.astype(np.float32, copy=False)

    def linear(self, x: Array, weight: Array) -> Array:
        return (x.reshape(-1, x.shape[-1]) @ weight.T).reshape(*x.shape[:-1], -1)

    def rms_norm(self, x: Array) -> Array:
        return x / np.sqrt(np.vecdot(x, x)[..., None] / x.shape[-1] + EPSILON)

    def softmax(self, x: Array) -> Array:
        weights = np.exp(x - x.max(-1, keepdims=True))
        return weights / weights.sum(-1, keepdims=True)

    def embedding(self, rows: Array, table: Array) -> Array:
        return table[rows]

    def gather(self, x: Array, places: Array) -> Array:
        """Along the last axis."""
        return np.take_along_axis(x, places, -1)


NUMPY = Operations()
