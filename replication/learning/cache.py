"""The key-value cache of every model that samples."""

from typing import Any

import numpy as np

type Array = Any  # a tensor, or an array of NumPy's


class KeyValueCache:
    """What the layers computed for earlier tokens, so that a new token costs one position.

    Tensors are (..., time, width). A model extends each entry, and then adds to `length`.
    """

    def __init__(self, capacity: int) -> None:
        self.capacity, self.length = capacity, 0
        self.entries: dict[object, Array] = {}

    def extend(self, name: object, new: Array) -> Array:
        """Stores `new` after the earlier positions, and returns all of them."""
        *rows, count, width = new.shape
        if name not in self.entries:
            shape, is_numpy = (*rows, self.capacity, width), isinstance(new, np.ndarray)
            self.entries[name] = np.empty(shape, new.dtype) if is_numpy else new.new_empty(shape)
        self.entries[name][..., self.length : self.length + count, :] = new
        return self.entries[name][..., : self.length + count, :]

    def repeated(self, copies: int, axis: int = 0) -> "KeyValueCache":
        """A cache with each row so many times over, to continue one prefix in several ways."""
        cache = KeyValueCache(self.capacity)
        cache.length = self.length
        for name, x in self.entries.items():
            repeat = x.repeat if isinstance(x, np.ndarray) else x.repeat_interleave
            cache.entries[name] = repeat(copies, axis)
        return cache
