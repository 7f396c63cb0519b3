"""Pieces with a style named by their metadata, from each source of APML's benchmark.

docs/data.md gives the credit, licence and address of each.
"""

import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from replication.corpora import bundled, lakh, maestro
from replication.corpora.layouts import STYLES
from replication.corpora.style_sources import opened, weimar_table
from replication.errors import FileError
from replication.music.folders import midi_files
from replication.music.midi import read_programs, read_timed
from replication.music.notes import SECONDS_PER_BEAT, Notes


@dataclass(frozen=True)
class Played:
    notes: Notes
    seconds: float
    programs: frozenset[int] = frozenset({0})  # General MIDI's, of its pitched tracks


@dataclass(frozen=True)
class Styled:
    family: str  # the kind of style
    style: str
    title: str
    work: str  # shared by the versions that the metadata knows to be of one piece
    read: Callable[[], Played]
    most_notes: float = np.inf  # if known without reading it


def from_lakh(data: str, sources: dict[str, str]) -> Iterator[Styled]:
    """Each song under its majority genre alone."""
    folder = Path(data, lakh.FOLDER)
    lakh.LAKH.obtain(data, sources["lakh"])
    for song in lakh.index(folder).query("variable == 'most'").itertuples():
        yield Styled("genre", song.task, song.song, song.song, partial(_midi, folder / song.file))


def from_maestro(data: str, sources: dict[str, str]) -> Iterator[Styled]:
    """An arrangement counts for the first composer named."""
    for song in maestro.MAESTRO.obtain(data, sources["maestro"]).itertuples():
        composer = re.split(r" /|:", song.title)[0].split()[-1]
        read = partial(_midi, Path(data, maestro.FOLDER, song.file))
        yield Styled("composer", _plain(composer), song.title, song.title, read)


def from_giantmidi(data: str, sources: dict[str, str]) -> Iterator[Styled]:
    yield from _pianos(
        data, sources, "giantmidi_sample", lambda file: re.split("[_,]", file.stem)[0]
    )


def from_piano_midi_de(data: str, sources: dict[str, str]) -> Iterator[Styled]:
    yield from _pianos(data, sources, "piano_midi_de", lambda file: file.parent.name)


def from_weimar(data: str, sources: dict[str, str]) -> Iterator[Styled]:
    """Solos on one tune count as performances of one piece."""
    with opened("wjazzd", data, sources) as folder:
        solos, notes, beats = (weimar_table(folder, name) for name in ("solos", "notes", "beats"))
    by_solo = [dict(iter(table.groupby("melid"))) for table in (notes.dropna(), beats)]
    for solo in solos.itertuples():
        if any(solo.melid not in table for table in by_solo):
            raise FileError(folder, f"solo {solo.melid} has no notes or no beats")
        tune = re.sub(r"\(.*|\W", "", solo.title.lower())
        read = partial(_solo, *(table[solo.melid] for table in by_solo))
        yield Styled("jazz performer", solo.performer, solo.title, f"jazz {tune}", read)


def from_essen(data: str, sources: dict[str, str]) -> Iterator[Styled]:
    """Tunes whose numbers differ only in a final letter are variants of one."""
    for tune in bundled.abc_tunes("essenFolksong/*.abc"):
        fields = {key: text.strip() for key, text in re.findall(r"^(\w):(.*)", tune, re.M)[::-1]}
        title, number = fields.get("T", ""), re.match(r"[A-Z]+\d+", fields.get("N", ""))
        letters = len(re.findall("[A-Ga-g]", re.sub(r"(?m)^\w:.*", "", tune)))
        work, read = f"essen {number[0] if number else title}", partial(_abc, tune)
        yield Styled("folk region", region(fields.get("O", "")), title, work, read, letters)


def from_index(index: str, name: str) -> Iterator[Styled]:
    """A corpus that was exported from music21."""
    for song in pd.read_csv(index).itertuples():
        read = partial(_midi, Path(index).with_name(song.file))
        yield Styled(name, f"{song.task} ({name})", song.song, f"{name} {song.song}", read)


SOURCES = {
    "lakh": from_lakh,
    "maestro": from_maestro,
    "giantmidi": from_giantmidi,
    "piano_midi_de": from_piano_midi_de,
    "weimar": from_weimar,
    "essen": from_essen,
}


def region(origin: str) -> str:
    """The country in an Essen `O:` line, or the province within Germany or China."""
    places = [re.sub(r"\(.*?\)|[;/].*|\?", "", place).strip() for place in origin.split(",")]
    places = [x for x in places if re.search("[A-Z]", x) and not re.search("(?i)europa|asien", x)]
    country, province, *_ = *places, "", ""
    if country == "China" and province:
        # A direction may come before it, and a county after.
        return re.findall(r"[A-Z]\w*", province)[0]
    return province if country == "Deutschland" and province else country or "unknown"


def _midi(path: Path) -> Played:
    notes, tempi = read_timed(path)
    seconds = tempi.seconds_between(0, notes.release.max(initial=0))
    return Played(notes, seconds, read_programs(path))


def _abc(tune: str) -> Played:
    notes = bundled.notes_of_abc(tune)
    return Played(notes, SECONDS_PER_BEAT * notes.release.max())


def _solo(notes: pd.DataFrame, beats: pd.DataFrame) -> Played:
    """From seconds to the tapped beats, counted so that bars start on multiples of four."""
    counted = np.arange(len(beats)) + (beats["beat"].iloc[0] - 1)
    onset, release = (
        np.interp(seconds, beats["onset"], counted)
        for seconds in (notes["onset"], notes["onset"] + notes["duration"])
    )
    seconds = float(np.ptp(notes["onset"]))
    return Played(Notes.of(notes["pitch"], onset, release - onset), seconds)


def _plain(name: str) -> str:
    return unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()


def _pianos(
    data: str, sources: dict[str, str], name: str, composer: Callable[[Path], str]
) -> Iterator[Styled]:
    with opened(name, data, sources) as folder:
        files = midi_files(folder)
        if not files:
            raise FileError(Path(data, STYLES, name), "holds no MIDI files")
        for file in files:
            work = f"{name} {file.relative_to(folder)}"
            yield Styled("composer", _plain(composer(file)), file.stem, work, partial(_midi, file))
