"""Reading the files and folders that a user names."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from replication.errors import FileError
from replication.music.barring import barred
from replication.music.folders import ABC, MUSICXML, music_files
from replication.music.midi import read_bytes, read_song, read_timed
from replication.music.notation import abc_tunes, as_sequence, read_notation
from replication.music.notes import Notes
from replication.music.sequence import Sequence
from replication.music.song import Song
from replication.music.standard import Standard, standardise
from replication.music.tempo import Tempi

log = logging.getLogger(__name__)
LEAST_NOTES, MAX_NOTES = 8, 500_000
MAX_IN_ALL = 20_000_000  # notes, in all the examples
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
        """The pitched notes as they were saved, of which there is at least one."""
        if self.is_notation:
            song = self.song()
            return song.notes, song.tempi
        notes, tempi = read_timed(self.path)
        self._check(notes)
        return notes, tempi

    def song(self) -> Song:
        """The same with its parts, drums and signatures."""
        try:
            song = read_notation(self.path, self.abc) if self.is_notation else read_song(self.path)
        except FileError as error:
            raise FileError(str(self), error.args[1]) from error
        self._check(song.notes)
        return song

    def barred(self) -> Song:
        """The song with true bar lines. Those of a score need no checking."""
        song = self.song()
        check_length(self, len(song.struck))
        return song if self.is_notation and song.signatures else barred(song).song

    def sequence(self) -> tuple[Sequence, float]:
        """Its MIDI events, and the quarter notes of silence put before a written pickup."""
        if self.is_notation:
            return as_sequence(self.path, self.abc)
        try:
            return Sequence.parse(read_bytes(self.path)), 0
        except ValueError as error:
            raise FileError(self.path, f"damaged ({error})") from error

    def _check(self, notes: Notes) -> None:
        if not len(notes):
            raise FileError(str(self), "has no pitched notes (it is silent, or drums only)")
        if len(notes) > MAX_NOTES:
            raise FileError(str(self), f"has more than the limit of {MAX_NOTES:,} notes")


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
        check_length(source, len(music.notes), least_notes)
        return cls(**vars(music), source=source)


def read_pieces(paths: Paths, skipped: list[FileError] | None = None) -> Iterator[Piece]:
    """As `read_each`. Pieces whose beat is in doubt are logged at the end."""
    doubts: dict[str, list[str]] = defaultdict(list)
    for piece in read_each(paths, Piece.read, skipped):
        if not piece.metre or piece.estimated:
            doubts[LOOSE if piece.metre else FREE].append(str(piece.source))
        yield piece
    for message, names in doubts.items():
        more = f" and {len(names) - MOST_NAMED:,} more" if names[MOST_NAMED:] else ""
        log.warning(message, ", ".join(names[:MOST_NAMED]) + more)


def read_each[T](
    paths: Paths, reader: Callable[[Source], T], skipped: list[FileError] | None = None
) -> Iterator[T]:
    """A named piece must be usable. In a folder or a book of tunes, a bad one is logged and added
    to `skipped`."""
    for path in map(Path, [paths] if isinstance(paths, str | Path) else paths):
        if path.is_dir():
            yield from read_usable(path, music_files(path), reader, skipped)
        elif len(sources := Source.all_in(path)) > 1:
            yield from read_usable(path, [path], reader, skipped)
        else:
            yield reader(sources[0])


def within_limit[T: (Piece, Song)](examples: Iterable[tuple[Source, T]]) -> list[T]:
    found, notes = [], 0
    for source, example in examples:
        found.append(example)
        notes += len(example.notes)
        if notes > MAX_IN_ALL:
            cause = f"takes the examples past the limit of {MAX_IN_ALL:,} notes"
            raise FileError(str(source), cause)
    return found


def check_length(source: Source, count: int, least_notes: int = LEAST_NOTES) -> None:
    if count < least_notes:
        raise FileError(
            str(source), f"too short: {least_notes} notes are needed, and it has {count}"
        )


def read_usable[T](
    folder: Path,
    files: list[Path],
    reader: Callable[[Source], T],
    skipped: list[FileError] | None = None,
) -> Iterator[T]:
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
                yield reader(source)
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
