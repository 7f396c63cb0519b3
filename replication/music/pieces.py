"""Reading the files and folders that a user names."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from replication.errors import FileError
from replication.music.folders import midi_files
from replication.music.midi import read_timed
from replication.music.notes import Notes
from replication.music.tempo import Tempi

log = logging.getLogger(__name__)
LEAST_NOTES, MAX_NOTES = 8, 500_000
Paths = str | Path | Iterable[str | Path]


@dataclass(frozen=True)
class Piece:
    """Its notes are in order of onset and then pitch, whatever tracks they were on."""

    path: Path
    notes: Notes
    tempi: Tempi

    @classmethod
    def read(cls, path: str | Path, least_notes: int = LEAST_NOTES) -> "Piece":
        path = Path(path)
        notes, tempi = read_timed(path)
        if not len(notes):
            raise FileError(path, "has no pitched notes (it is silent, or drums only)")
        if len(notes) < least_notes:
            raise FileError(
                path, f"too short: {least_notes} notes are needed, and it has {len(notes)}"
            )
        if len(notes) > MAX_NOTES:
            raise FileError(path, f"has more than the limit of {MAX_NOTES:,} notes")
        return cls(path, notes[np.lexsort((notes.duration, notes.pitch, notes.onset))], tempi)

    @property
    def seconds_per_beat(self) -> float:
        return self.tempi.prevailing(self.notes)


def read_pieces(paths: Paths, skipped: list[FileError] | None = None) -> Iterator[Piece]:
    """A named file must be usable. In a folder, a bad one is logged and added to `skipped`."""
    for path in map(Path, [paths] if isinstance(paths, str | Path) else paths):
        if path.is_dir():
            yield from read_usable(path, midi_files(path), skipped)
        else:
            yield Piece.read(path)


def read_usable(
    folder: Path, files: list[Path], skipped: list[FileError] | None = None
) -> Iterator[Piece]:
    failed = 0
    for file in files:
        try:
            yield Piece.read(file)
        except FileError as error:
            log.warning("skipped %s", error)
            failed += 1
            if skipped is not None:
                skipped.append(error)
    if failed == len(files):
        raise FileError(folder, f"has no {'usable ' if files else ''}MIDI files")
    if failed:
        log.warning("skipped %d of the %d MIDI files in %s", failed, len(files), folder)
