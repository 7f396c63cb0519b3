"""What the generator learns from and is tested on. docs/generator.md gives each source's licence.

Users' styles will be new to it, so whole styles are held out: Chopin's mazurkas, Ryan's collection
of dance tunes, and the Lakh genres that MuML holds out.
"""

import logging
import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from replication import command
from replication.corpora import bundled, lakh, maestro
from replication.corpora.layouts import STYLES
from replication.corpora.published import DataPlace
from replication.corpora.songbook import Songbook
from replication.corpora.style_sources import opened
from replication.errors import FileError
from replication.files import digest
from replication.music.barring import barred, by_the_clock, plain_song
from replication.music.duplicates import Phrases
from replication.music.encodings.parts import (
    PITCH,
    PITCHED_SLOTS,
    SLOT,
    TICK,
    Encoded,
    in_white_keys,
)
from replication.music.folders import midi_files
from replication.music.midi import read_song
from replication.music.notation import read_notation
from replication.music.song import Song
from replication.music.standard import standardise

log = logging.getLogger(__package__)
LEAST_NOTES = 24
MAZURKAS = re.compile(r"mazurka|chpn_op(7|33)_", re.IGNORECASE)
# A training piece is a variant of a held-out one if their top lines share this much of their runs.
RUN, SHARED = 10, 0.15
FAMILIES = {
    "lakh": "songs",
    "maestro": "piano",
    "piano": "piano",
    "chorales": "chorales",
    "dances": "folk",
    "essen": "folk",
}
# The share of each source that is also kept in the plain form.
PLAIN = {"lakh": 0.3, "maestro": 0.15, "piano": 1, "chorales": 1, "dances": 0.5, "essen": 0.2}


class Entry(NamedTuple):
    style: str
    split: str
    title: str  # the same for the versions of one work
    read: Callable[[], Song]


def from_lakh(place: DataPlace) -> Iterator[Entry]:
    lakh.LAKH.obtain(place.data, place.sources["lakh"])
    songs = lakh.index(Path(place.data, lakh.FOLDER)).query("variable == 'most'")
    with opened("lakh_with_drums", place.data, place.sources) as folder:
        files = {file.name.partition("-")[0]: file for file in midi_files(folder)}
        if missing := sorted(set(songs["song"]) - set(files)):
            raise FileError(Path(place.data, STYLES, "lakh_with_drums"), f"lacks {missing[0]}")
        for song in songs.itertuples():
            split, file = song.split.replace("unused", "train"), files[song.song]
            yield Entry(song.task, split, digest(file.read_bytes()), partial(_midi, file))


def from_maestro(place: DataPlace) -> Iterator[Entry]:
    for song in maestro.MAESTRO.obtain(place.data, place.sources["maestro"]).itertuples():
        split = "test" if MAZURKAS.search(song.title) else song.split
        read = partial(_performance, Path(place.data, maestro.FOLDER, song.file))
        yield Entry(song.title.partition(":")[0], split, song.title, read)


def from_piano_midi_de(place: DataPlace) -> Iterator[Entry]:
    with opened("piano_midi_de", place.data, place.sources) as folder:
        for file in midi_files(folder):
            if MAZURKAS.search(file.stem):
                yield Entry("mazurka", "test", file.stem, partial(_midi, file))
            else:
                yield Entry(file.parent.name, _split(file.stem), file.stem, partial(_midi, file))


def from_chorales(place: DataPlace) -> Iterator[Entry]:
    for file in bundled.files("bach/bwv*.mxl"):
        yield Entry("chorale", _split(file.stem, 0.1), file.stem, partial(read_notation, file))


def from_dances(place: DataPlace) -> Iterator[Entry]:
    for book in ("oneills1850", "airdsAirs", "miscFolk"):
        for title, tune, read in _tunes(f"{book}/*.abc"):
            yield Entry(f"{book} {_field('M', tune)}", _split(title), title, read)
    for title, tune, read in _tunes("ryansMammoth/*.abc"):
        yield Entry(_field("R", tune).lower(), "test", title, read)


def from_essen(place: DataPlace) -> Iterator[Entry]:
    for file in bundled.files("essenFolksong/*.abc"):
        for title, tune, read in _tunes(f"essenFolksong/{file.name}"):
            style = f"{file.stem.rstrip('0123456789')} {_field('M', tune)}"
            yield Entry(style, _split(title), title, read)


SOURCES = {
    "lakh": from_lakh,
    "maestro": from_maestro,
    "piano": from_piano_midi_de,
    "chorales": from_chorales,
    "dances": from_dances,
    "essen": from_essen,
}


def read(output: str, source: str, place: DataPlace) -> None:
    """Encodes one source, and a share of it also in the plain form that `encore score` reads."""
    found = []
    for number, entry in enumerate(SOURCES[source](place)):
        try:
            song = entry.read()
        except FileError as error:
            log.debug("skipped %s: %s", entry.title, error)
            continue
        if len(song.pitched) < LEAST_NOTES or not (song.signatures or source == "maestro"):
            continue
        row = {"source": source, "style": entry.style, "split": entry.split, "title": entry.title}
        found.append((row | {"plain": False}, in_white_keys(song)))
        if entry.split == "test" or _lot(f"plain {number}") < PLAIN[source]:
            plain = plain_song(standardise(song.pitched, song.tempi))
            found.append((row | {"plain": True}, in_white_keys(plain)))
    Songbook.of(found).save(output)


def join(output: str, sources: list[str]) -> None:
    """Leaves out second copies, and every training piece that is a variant of a held-out one."""
    books = [Songbook.load(path) for path in sources]
    songs = [(row, book.song(n)) for book in books for n, row in enumerate(book.rows)]
    barred_works = {_work(row) for row, _ in songs if row["split"] != "train"}
    for family in set(FAMILIES.values()):
        alike = [x for x in songs if FAMILIES[x[0]["source"]] == family and not x[0]["plain"]]
        if held_out := [_top_line(song) for row, song in alike if row["split"] != "train"]:
            phrases = Phrases(held_out, RUN)
            barred_works |= {
                _work(row) for row, song in alike if phrases.copies(_top_line(song), SHARED).any()
            }
    kept = {
        (row["split"], digest(song.events.tobytes())): (row, song)
        for row, song in songs
        if row["split"] != "train" or _work(row) not in barred_works
    }
    book = Songbook.of(kept.values())
    counts = book.songs.query("not plain")
    log.info("%s", pd.crosstab(counts["source"], counts["split"]))
    book.save(output)


def _top_line(song: Encoded) -> np.ndarray:
    """The highest pitch at each onset of the top part, without repeated notes."""
    events = song.events[song.events[:, SLOT] < PITCHED_SLOTS]
    events = events[events[:, SLOT] == 0] if len(song.programs) <= 5 else events
    starts = np.flatnonzero(np.diff(events[:, TICK], prepend=-(2**30)))
    top = np.maximum.reduceat(events[:, PITCH], starts)
    return top[np.diff(top, prepend=-1) != 0]


def _work(row: dict[str, Any]) -> tuple[str, str]:
    return row["source"], row["title"]


def _midi(path: Path) -> Song:
    return barred(read_song(path)).song


def _performance(path: Path) -> Song:
    return by_the_clock(read_song(path)).song


def _tunes(pattern: str) -> Iterator[tuple[str, str, Callable[[], Song]]]:
    for tune in bundled.abc_tunes(pattern):
        title = re.sub(r"\bthe\b|[^a-z]", "", _field("T", tune).lower()) or digest(tune.encode())
        yield title, tune, partial(read_notation, Path(pattern), tune)


def _field(letter: str, tune: str) -> str:
    return "".join(re.findall(rf"^{letter}:(.*)", tune, re.MULTILINE)[:1]).strip()


def _split(title: str, test: float = 0.0) -> str:
    lot = _lot(title)
    return "test" if lot < test else "validation" if lot > 0.96 else "train"


def _lot(text: str) -> float:
    return int(digest(text.encode()), 16) / 2**64


if __name__ == "__main__":
    command.main(read, join)
