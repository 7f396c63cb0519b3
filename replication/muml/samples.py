"""A file of samples, and their style overlap with its references."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from replication.errors import EncoreError
from replication.files import load_arrays
from replication.music.overlap import style_overlap
from replication.music.token_style import style_of


@dataclass(frozen=True)
class Samples:
    """What `sec6_2_sampling` saves. Windows are (task, sample, token)."""

    encoding: str
    tasks: np.ndarray
    titles: np.ndarray
    references: np.ndarray
    primes: np.ndarray
    continuations: np.ndarray
    same_task: np.ndarray
    any_task: np.ndarray

    @classmethod
    def load(cls, path: str) -> "Samples":
        arrays = load_arrays(path)
        return cls(str(arrays.pop("encoding")), **arrays)

    def titled(self, text: str) -> int:
        """The first task with `text` in its title."""
        for number, title in enumerate(self.titles):
            if text in title:
                return number
        raise EncoreError(f"figure_task: no test task has {text!r} in its title")

    def overlaps(self, windows: np.ndarray | None = None) -> pd.DataFrame:
        """Of the continuations, or of other windows: a row per task and a column per feature."""
        pairs = zip(
            self.continuations if windows is None else windows, self.references, strict=True
        )
        rows = [style_overlap(*(style_of(x, self.encoding) for x in pair)) for pair in pairs]
        frame = pd.DataFrame(rows, index=self.tasks)
        return frame.assign(avg=frame.mean(axis=1))
