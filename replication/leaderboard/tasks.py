"""The leaderboard's tasks: a MAESTRO piece, or a style of a collection. Windows never overlap."""

import numpy as np
import pandas as pd

from replication.corpora.tasks import Episodes, Tasks
from replication.corpora.tokens import Corpus
from replication.errors import EncoreError
from replication.learning.randomness import generator
from replication.muml.episodes import EpisodeConfig
from replication.muml.sec7_maestro_setup import PieceTasks


class StyleTasks(Tasks):
    """Windows come from any of a style's files. Styles with too few notes are left out."""

    def __init__(self, corpus: Corpus, songs: pd.DataFrame, windows: int, notes: int) -> None:
        room = songs["notes"] // notes
        songs = songs[(room > 0) & (room.groupby(songs["task"]).transform("sum") >= windows)]
        super().__init__(corpus, songs, windows, notes)
        styles = songs.groupby("task").groups
        self.names, self.members = list(styles), [rows.to_numpy() for rows in styles.values()]

    def place(self, rng: np.random.Generator, tasks: np.ndarray) -> Episodes:
        rows, offsets = zip(*(self._place(rng, self.members[task]) for task in tasks), strict=True)
        return Episodes(np.stack(rows), np.stack(offsets))

    def apart_from(self, rng: np.random.Generator, query: Episodes) -> Episodes:
        rows, offsets = [], []
        for taken_rows, taken in zip(query.rows, query.offsets, strict=True):
            songs = self.members[self.names.index(self.songs["task"][taken_rows[0]])]
            free = np.zeros(0, bool)
            # The episode's own support windows show that there is room.
            while not free.any():
                row, offset = self._place(rng, songs)
                apart = abs(offset - taken[:, None]) >= self.notes
                free = (apart | (row != taken_rows[:, None])).all(0)
            rows.append(row[free][:1])
            offsets.append(offset[free][:1])
        return Episodes(np.stack(rows), np.stack(offsets))

    def _place(self, rng: np.random.Generator, songs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # Each song is cut into slots, from a random start among its spare notes.
        room, spare = np.divmod(self.lengths[songs], self.notes)
        ends, starts = np.cumsum(room), rng.integers(0, spare, len(songs), endpoint=True)
        slots = rng.choice(ends[-1], self.windows, replace=False)
        song = np.searchsorted(ends, slots, side="right")
        return songs[song], starts[song] + (slots - (ends - room)[song]) * self.notes


def tasks_of(corpus: Corpus, split: str, episode: EpisodeConfig) -> Tasks:
    kind = {"piece": PieceTasks, "style": StyleTasks}[episode.task]
    windows, notes = episode.support + episode.query, episode.notes
    tasks = kind(corpus, corpus.split(split), windows, notes)
    least = 2 if split == "test" else 1
    if len(tasks.names) < least:
        raise EncoreError(
            f"the {split} split of {corpus.name} needs {least} {episode.task}(s) with room for "
            f"{windows} windows of {notes} notes, and has {len(tasks.names)}. Add music, or lower "
            "episode.notes or leaderboard.style_windows"
        )
    return tasks


def episodes_of(tasks: Tasks, count: int, seed: int) -> Episodes:
    """So many episodes, shared as evenly as they can be between the tasks."""
    rng = generator(seed, "leaderboard episodes")
    return tasks.place(rng, np.resize(rng.permutation(len(tasks.names)), count))
