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

    def overlaps_without_each(self, groups: int) -> np.ndarray:
        """(group, task, column of `overlaps`), less each group of samples and references."""
        rows, found = np.arange(self.references.shape[1]), []
        kept = [np.delete(rows, out) for out in np.array_split(rows, min(groups, len(rows)))]
        for windows in zip(self.continuations, self.references, strict=True):
            styles = [style_of(x, self.encoding) for x in windows]
            some = ([{k: x[own] for k, x in style.items()} for style in styles] for own in kept)
            found.append([list(style_overlap(*pair).values()) for pair in some])
        cells = np.swapaxes(found, 0, 1)
        return np.concatenate([cells, cells.mean(-1, keepdims=True)], -1)
