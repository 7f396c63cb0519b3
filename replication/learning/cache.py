"""The key-value cache of every model that samples."""

from torch import Tensor


class KeyValueCache:
    """What the layers computed for earlier tokens, so that a new token costs one position.

    Tensors are (..., time, width). A model extends each entry, and then adds to `length`.
    """

    def __init__(self, capacity: int) -> None:
        self.capacity, self.length = capacity, 0
        self.entries: dict[object, Tensor] = {}

    def extend(self, name: object, new: Tensor) -> Tensor:
        """Stores `new` after the earlier positions, and returns all of them."""
        *rows, count, width = new.shape
        if name not in self.entries:
            self.entries[name] = new.new_empty(*rows, self.capacity, width)
        self.entries[name][..., self.length : self.length + count, :] = new
        return self.entries[name][..., : self.length + count, :]

    def repeated(self, copies: int, axis: int = 0) -> "KeyValueCache":
        """A cache with each row so many times over, to continue one prefix in several ways."""
        cache = KeyValueCache(self.capacity)
        cache.length = self.length
        cache.entries = {k: x.repeat_interleave(copies, axis) for k, x in self.entries.items()}
        return cache
