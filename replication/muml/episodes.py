"""Chooses between the tasks of section 5.1 and those of section 7.1."""

from dataclasses import dataclass

import pandas as pd

from replication.corpora.tasks import Tasks
from replication.corpora.tokens import Corpus
from replication.muml.sec5_lakh_setup import GenreTasks
from replication.muml.sec7_maestro_setup import OverlappingPieceTasks, PieceTasks

TASKS = {"genre": GenreTasks, "piece": PieceTasks, "overlapping": OverlappingPieceTasks}


@dataclass(frozen=True)
class EpisodeConfig:
    task: str
    support: int  # windows
    query: int
    notes: int  # in a window

    def tasks(self, corpus: Corpus, songs: pd.DataFrame) -> Tasks:
        return TASKS[self.task](corpus, songs, self.support + self.query, self.notes)
