"""Lets a long measurement carry on where an interrupted one stopped."""

import time
from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import torch

from replication.files import resume_path
from replication.learning.checkpoints import Checkpoint
from replication.learning.fast.workers import Workers
from replication.progress import Progress, label_of

SAVE_EVERY_SECONDS = 30


class Resumable:
    """Keeps each finished item of a job beside its `output`, until the `with` block completes.

    The job must go through the same items in the same order each time.
    """

    def __init__(self, output: str | Path, workers: int = 1) -> None:
        self.path, self.label = resume_path(output), label_of(output)
        self.state = Checkpoint.load(self.path) if self.path.exists() else Checkpoint({}, {})
        self.workers, self.passed, self.saved = workers, 0, time.monotonic()
        self.began = self.saved - self.state.config.get("seconds", 0)

    @property
    def seconds(self) -> float:
        """Spent so far, including before any interruption."""
        return time.monotonic() - self.began

    def __enter__(self) -> "Resumable":
        return self

    def __exit__(self, error: type | None, *details: object) -> None:
        if not error:
            self.path.unlink(missing_ok=True)
        elif self.state.step:
            self.state.save(self.path)

    def map(self, item: Callable[[int], Mapping[str, Any]], count: int) -> dict[str, np.ndarray]:
        """The arrays or tensors that `item` gives for 0 to `count`, concatenated by name."""
        first, state = self.passed, self.state
        done = min(state.step - first, count)
        workers = Workers(lambda n: {k: _array(x) for k, x in item(n).items()}, self.workers)
        with closing(workers):
            for _, found in zip(
                Progress(self.label, count, done), workers.map(range(done, count)), strict=False
            ):
                state.weights |= {f"{state.step}/{k}": torch.tensor(x) for k, x in found.items()}
                state.step, state.config = state.step + 1, {"seconds": self.seconds}
                if time.monotonic() - self.saved > SAVE_EVERY_SECONDS:
                    state.save(self.path)
                    self.saved = time.monotonic()
        self.passed += count
        parts: dict[str, list[np.ndarray]] = {}
        for key, tensor in state.weights.items():
            place, name = key.split("/", 1)
            if first <= int(place) < self.passed:
                parts.setdefault(name, []).append(tensor.numpy())
        return {name: np.concatenate(arrays) for name, arrays in parts.items()}


def _array(values: Any) -> np.ndarray:
    return values.numpy(force=True) if isinstance(values, torch.Tensor) else np.asarray(values)
