"""Reading the files and folders that a user names."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from replication.errors import FileError
from replication.music.folders import ABC, MUSICXML, music_files
from replication.music.midi import read_timed
from replication.music.notation import abc_tunes, read_notation
from replication.music.notes import Notes
from replication.music.standard import Standard, standardise
from replication.music.tempo import Tempi

log = logging.getLogger(__name__)
LEAST_NOTES, MAX_NOTES = 8, 500_000
FREE = "cannot tell the beat of %s; such music is read by the clock, as if played freely"
LOOSE = "the timing of %s is loose or drifts, so the beat was estimated"
MOST_NAMED = 3  # pieces, in one such message
Paths = str | Path | Iterable[str | Path]


@dataclass(frozen=True)
class Source:
    """A file, or one tune of an ABC file."""

    path: Path
    tune: int | None = None  # counted from 1, in a file of several
    abc: str | None = None

    @classmethod
    def all_in(cls, path: Path) -> list["Source"]:
        if path.suffix.lower() != ABC:
            return [cls(path)]
        tunes = abc_tunes(path)
        return [cls(path, n if tunes[1:] else None, text) for n, text in enumerate(tunes, 1)]

    @classmethod
    def only(cls, path: str | Path) -> "Source":
        first, *more = cls.all_in(Path(path))
        if more:
            raise FileError(path, f"holds {len(more) + 1} tunes, where one is needed")
        return first

    def __str__(self) -> str:
        return titled(self.path, self.tune)

    @property
    def is_notation(self) -> bool:
        return self.abc is not None or self.path.suffix.lower() in MUSICXML

    def read(self) -> tuple[Notes, Tempi]:
        """The notes as they were saved, of which there is at least one."""
        try:
            if self.is_notation:
                notes, tempi = read_notation(self.path, self.abc)
            else:
                notes, tempi = read_timed(self.path)
        except FileError as error:
            raise FileError(str(self), error.args[1]) from error
        if not len(notes):
            raise FileError(str(self), "has no pitched notes (it is silent, or drums only)")
        if len(notes) > MAX_NOTES:
            raise FileError(str(self), f"has more than the limit of {MAX_NOTES:,} notes")
        return notes, tempi


def titled(path: Path, tune: int | None) -> str:
    return f"{path}, tune {tune}" if tune else str(path)


@dataclass(frozen=True)
class Piece(Standard):
    source: Source

    @classmethod
    def read(cls, source: Source, least_notes: int = LEAST_NOTES) -> "Piece":
        return cls.of(source, *source.read(), least_notes)

    @classmethod
    def of(cls, source: Source, notes: Notes, tempi: Tempi, least_notes: int) -> "Piece":
        music = standardise(notes, tempi)
        if (count := len(music.notes)) < least_notes:
            cause = f"too short: {least_notes} notes are needed, and it has {count}"
            raise FileError(str(source), cause)
        return cls(**vars(music), source=source)


def read_pieces(paths: Paths, skipped: list[FileError] | None = None) -> Iterator[Piece]:
    """A named piece must be usable. In a folder or a book of tunes, a bad one is logged and added
    to `skipped`. Pieces whose beat is in doubt are logged at the end."""
    doubts: dict[str, list[str]] = defaultdict(list)
    for path in map(Path, [paths] if isinstance(paths, str | Path) else paths):
        pieces: Iterable[Piece]
        if path.is_dir():
            pieces = read_usable(path, music_files(path), skipped)
        elif len(sources := Source.all_in(path)) > 1:
            pieces = read_usable(path, [path], skipped)
        else:
            pieces = [Piece.read(sources[0])]
        for piece in pieces:
            if not piece.metre or piece.estimated:
                doubts[LOOSE if piece.metre else FREE].append(str(piece.source))
            yield piece
    for message, names in doubts.items():
        more = f" and {len(names) - MOST_NAMED:,} more" if names[MOST_NAMED:] else ""
        log.warning(message, ", ".join(names[:MOST_NAMED]) + more)


def read_usable(
    folder: Path, files: list[Path], skipped: list[FileError] | None = None
) -> Iterator[Piece]:
    failures, read = [], 0

    def skip(error: FileError) -> None:
        log.warning("skipped %s", error)
        failures.append(FileError(*error.args))  # without the traceback, which holds the file

    for file in files:
        try:
            sources = Source.all_in(file)
        except FileError as error:
            skip(error)
            continue
        for source in sources:
            try:
                yield Piece.read(source)
                read += 1
            except FileError as error:
                skip(error)
    if skipped is not None:
        skipped += failures
    if not read:
        raise FileError(folder, f"has no {'usable ' if files else ''}MIDI files, MusicXML or ABC")
    if failures:
        log.warning(
            "skipped %d of the %d pieces in %s", len(failures), len(failures) + read, folder
        )
