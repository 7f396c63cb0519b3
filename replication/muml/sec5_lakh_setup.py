"""Section 5.1: a task is a genre, and each of its windows comes from a different song."""

import numpy as np
import pandas as pd

from replication.corpora.tasks import Episodes, Tasks
from replication.corpora.tokens import Corpus


class GenreTasks(Tasks):
    def __init__(self, corpus: Corpus, songs: pd.DataFrame, windows: int, notes: int) -> None:
        songs = songs[songs.groupby("task")["song"].transform("size") >= windows]
        super().__init__(corpus, songs, windows, notes)
        genres = dict(list(songs.groupby("task")))
        self.names = [str(name) for name in genres]
        self.members = [genre.index.to_numpy() for genre in genres.values()]

    def place(self, rng: np.random.Generator, tasks: np.ndarray) -> Episodes:
        rows = [rng.choice(self.members[task], self.windows, replace=False) for task in tasks]
        return self.anywhere_in(rng, np.stack(rows))

    def apart_from(self, rng: np.random.Generator, query: Episodes) -> Episodes:
        genres = (self.members[self.names.index(x)] for x in self.songs["task"][query.rows[:, 0]])
        rows = [rng.choice(np.setdiff1d(*pair), 1) for pair in zip(genres, query.rows, strict=True)]
        return self.anywhere_in(rng, np.stack(rows))
