"""Section 7.1: a task is one performance, and its windows do not overlap."""

import numpy as np
import pandas as pd

from replication.corpora.tasks import Episodes, Tasks
from replication.corpora.tokens import Corpus


class PieceTasks(Tasks):
    """Pieces too short for all the windows are left out."""

    def __init__(self, corpus: Corpus, songs: pd.DataFrame, windows: int, notes: int) -> None:
        super().__init__(corpus, songs[songs["notes"] >= windows * notes], windows, notes)
        self.names = self.songs["task"].tolist()
        self.pieces = self.songs.index.to_numpy()

    def rows(self, tasks: np.ndarray) -> np.ndarray:
        return np.repeat(self.pieces[tasks, None], self.windows, axis=1)

    def place(self, rng: np.random.Generator, tasks: np.ndarray) -> Episodes:
        # Sorted random cuts divide the spare notes into gaps between the windows.
        rows = self.rows(tasks)
        cuts = rng.integers(self.lengths[rows] - self.windows * self.notes, endpoint=True)
        offsets = np.sort(cuts, axis=1) + self.notes * np.arange(self.windows)
        return Episodes(rows, rng.permuted(offsets, axis=1))

    def apart_from(self, rng: np.random.Generator, query: Episodes) -> Episodes:
        offsets = []
        for length, taken in zip(self.lengths[query.rows[:, 0]], query.offsets, strict=True):
            starts = np.arange(length - self.notes + 1)
            offsets.append(rng.choice(starts[abs(starts - taken[:, None]).min(0) >= self.notes], 1))
        return Episodes(query.rows[:, :1], np.stack(offsets))


class OverlappingPieceTasks(PieceTasks):
    """Windows placed independently, as in the authors' last commit. Used by the audit only."""

    def place(self, rng: np.random.Generator, tasks: np.ndarray) -> Episodes:
        return self.anywhere_in(rng, self.rows(tasks))
