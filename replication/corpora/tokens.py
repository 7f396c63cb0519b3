"""A whole encoded data set in one file: its triples, and a table of its songs."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from replication.files import digest, load_described, save_described
from replication.music.encodings.triples import NO_TRIPLES, Triples
from replication.music.notes import Notes

FORMAT = 1
DESCRIPTION = ["song", "task", "split", "title", "digest"]


@dataclass(frozen=True)
class Corpus:
    """`songs` has a row for each song in each task it belongs to.

    Its columns are `song`, `task`, `split`, `title`, `digest` (of the source file), and `start`
    and `notes`, which locate the song in `triples`. `source_notes` and `source_beats` (to the last
    onset) describe the file before encoding.
    """

    name: str
    encoding: str
    songs: pd.DataFrame
    triples: Triples

    @classmethod
    def of(
        cls,
        name: str,
        encoding: str,
        songs: pd.DataFrame,
        encoded: Iterable[tuple[str, Notes, Triples]],
    ) -> "Corpus":
        """`encoded` gives the notes and the triples for each distinct `digest` of `songs`."""
        parts, extents, start = [NO_TRIPLES], {}, 0
        for key, notes, triples in encoded:
            parts.append(triples)
            extents[key] = start, len(triples), len(notes), notes.onset.max(initial=0)
            start += len(triples)
        columns = ["start", "notes", "source_notes", "source_beats"]
        located = pd.DataFrame.from_dict(extents, orient="index", columns=columns)
        songs = songs[DESCRIPTION].join(located, on="digest").reset_index(drop=True)
        return cls(name, encoding, songs, np.concatenate(parts))

    @cached_property
    def digest(self) -> str:
        songs = json.dumps(self.songs[[*DESCRIPTION, "start", "notes"]].to_dict("list")).encode()
        return digest(self.encoding.encode(), songs, self.triples.tobytes())

    def is_training_file(self, songs: pd.DataFrame) -> pd.Series:
        """Which rows are, byte for byte, a file of the training split."""
        return songs["digest"].isin(self.split("train")["digest"])

    def split(self, name: str) -> pd.DataFrame:
        return self.songs[self.songs["split"] == name]

    def song(self, row: int) -> Triples:
        starts, notes = self._extents
        return self.triples[starts[row] : starts[row] + notes[row]]

    def windows(self, rows: np.ndarray, offsets: np.ndarray, notes: int) -> np.ndarray:
        """The tokens of `notes` notes from each offset into each song, padded with 0."""
        starts, lengths = self._extents
        within = offsets[..., None] + np.arange(notes)
        triples = self.triples.take(starts[rows][..., None] + within, axis=0, mode="clip")
        triples[within >= lengths[rows][..., None]] = 0
        return triples.reshape(*rows.shape, 3 * notes)

    @cached_property
    def _extents(self) -> tuple[np.ndarray, np.ndarray]:
        return self.songs["start"].to_numpy(), self.songs["notes"].to_numpy()

    def save(self, path: str | Path) -> None:
        header = {"name": self.name, "encoding": self.encoding, "songs": self.songs.to_dict("list")}
        save_described(path, FORMAT, header, triples=self.triples)

    @classmethod
    def load(cls, path: str | Path) -> "Corpus":
        header, arrays = load_described(path, FORMAT)
        songs = pd.DataFrame(header["songs"])
        return cls(header["name"], header["encoding"], songs, arrays["triples"])
