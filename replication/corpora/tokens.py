"""A whole encoded data set in one file: its triples, and a table of its songs."""

import json
import zipfile
import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from replication.errors import FileError
from replication.files import atomic, digest
from replication.music.encodings.triples import NO_TRIPLES, Triples

FORMAT = 1


@dataclass(frozen=True)
class Corpus:
    """`songs` has a row for each song in each task it belongs to.

    Its columns are `song`, `task`, `split`, `title`, `digest` (of the source file), and `start`
    and `notes`, which locate the song in `triples`.
    """

    name: str
    encoding: str
    songs: pd.DataFrame
    triples: Triples

    @classmethod
    def assemble(
        cls, name: str, encoding: str, songs: pd.DataFrame, encoded: dict[str, Triples]
    ) -> "Corpus":
        """`encoded` maps file digests to triples, so identical files are stored once."""
        notes = pd.Series({key: len(triples) for key, triples in encoded.items()})
        songs = songs[["song", "task", "split", "title", "digest"]].reset_index(drop=True)
        songs["start"] = songs["digest"].map(notes.cumsum() - notes)
        songs["notes"] = songs["digest"].map(notes)
        return cls(name, encoding, songs, np.concatenate([NO_TRIPLES, *encoded.values()]))

    @cached_property
    def digest(self) -> str:
        songs = json.dumps(self.songs.to_dict("list")).encode()
        return digest(self.encoding.encode(), songs, self.triples.tobytes())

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
        header = {"format": FORMAT, "name": self.name, "encoding": self.encoding}
        text = json.dumps({**header, "songs": self.songs.to_dict("list")})
        with atomic(path) as scratch, scratch.open("wb") as file:
            np.savez_compressed(
                file, header=np.frombuffer(text.encode(), np.uint8), triples=self.triples
            )

    @classmethod
    def load(cls, path: str | Path) -> "Corpus":
        try:
            with open(path, "rb") as file, np.load(file, allow_pickle=False) as arrays:
                header, triples = json.loads(arrays["header"].tobytes()), arrays["triples"]
        except (OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile, zlib.error) as error:
            cause = f"not a readable token file ({error}); delete it to encode the data again"
            raise FileError(path, cause) from error
        if header["format"] != FORMAT:
            raise FileError(path, f"token format {header['format']} needs a newer Encore")
        return cls(header["name"], header["encoding"], pd.DataFrame(header["songs"]), triples)
