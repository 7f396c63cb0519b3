"""Drawing few-shot tasks and plain batches from a corpus."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd

from replication.corpora.tokens import Corpus
from replication.errors import EncoreError
from replication.learning.randomness import generator


@dataclass(frozen=True)
class Episodes:
    """Where each window of each drawn task lies. Support windows come first."""

    rows: np.ndarray  # (task, window): a row of `Corpus.songs`
    offsets: np.ndarray  # (task, window): the first note


class Tasks:
    """The tasks that some songs of a corpus form. Subclasses place the windows."""

    names: list[str]

    def __init__(self, corpus: Corpus, songs: pd.DataFrame, windows: int, notes: int) -> None:
        self.corpus, self.songs, self.windows, self.notes = corpus, songs, windows, notes
        self.lengths = corpus.songs["notes"].to_numpy()

    def place(self, rng: np.random.Generator, tasks: np.ndarray) -> Episodes:
        """An episode for each index into `names`."""
        raise NotImplementedError

    def draw(self, rng: np.random.Generator, count: int) -> Episodes:
        """Episodes of `count` different tasks."""
        if count > len(self.names):
            raise EncoreError(
                f"a batch needs {count} tasks, but this split of {self.corpus.name} has only "
                f"{len(self.names)} with room for {self.windows} windows"
            )
        return self.place(rng, rng.choice(len(self.names), count, replace=False))

    def tokens(self, episodes: Episodes) -> np.ndarray:
        return self.corpus.windows(episodes.rows, episodes.offsets, self.notes)

    def split(
        self, episodes: Episodes, shots: int, least: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """The tokens of the first `shots` windows, and of the rest, which are the query.

        The support is filled up to `least` windows. That moves no other window, so that results
        for different numbers of shots are paired.
        """
        support, query = np.split(self.tokens(episodes), [shots], axis=1)
        queried = Episodes(episodes.rows[:, shots:], episodes.offsets[:, shots:])
        more = [self.tokens(self.apart_from(rng, queried)) for _ in range(least - shots)]
        return np.concatenate([support, *more], axis=1), query

    def apart_from(self, rng: np.random.Generator, query: Episodes) -> Episodes:
        """One more window of each task, which shares nothing with its query."""
        raise NotImplementedError

    def anywhere_in(self, rng: np.random.Generator, rows: np.ndarray) -> Episodes:
        """One window at a uniform place in each song."""
        last = np.maximum(self.lengths[rows] - self.notes, 0)
        return Episodes(rows, rng.integers(last, endpoint=True))

    def anywhere_among(
        self, rng: np.random.Generator, songs: pd.DataFrame, shape: tuple[int, ...]
    ) -> Episodes:
        """Windows from any of `songs`, longer songs giving more."""
        odds = songs["notes"] / songs["notes"].sum()
        return self.anywhere_in(rng, rng.choice(songs.index, shape, p=odds))


class Batches:
    """Songs joined end to end and cut into windows, in a new order each epoch."""

    def __init__(self, corpus: Corpus, songs: pd.DataFrame, notes: int, size: int, seed: int):
        joined = np.concatenate([corpus.song(row) for row in songs.index])
        self.windows = joined[: len(joined) // notes * notes].reshape(-1, 3 * notes)
        self.size, self.per_epoch = size, len(self.windows) // size
        if not self.per_epoch:
            raise EncoreError(f"{corpus.name} has too little training music for a batch of {size}")
        self.order = lru_cache(1)(
            lambda epoch: generator(seed, "epoch", epoch).permutation(len(self.windows))
        )

    def __getitem__(self, step: int) -> np.ndarray:
        epoch, batch = divmod(step, self.per_epoch)
        return self.windows[self.order(epoch)[batch * self.size : (batch + 1) * self.size]]
