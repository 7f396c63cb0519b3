"""The user's own file, to which music is added. It is kept as its events, so that none changes."""

import math
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from replication.errors import EncoreError, FileError
from replication.music.barring import Barred, barred
from replication.music.events import END_OF_TRACK
from replication.music.midi import read_song
from replication.music.pieces import Source, check_length
from replication.music.sequence import Lane, Sequence
from replication.music.song import PEDAL, Song, named
from replication.music.tempo import Tempi

RECENT_NOTES, RECENT_QUARTERS = 200, 32  # from which the key and the tempo at the end are told
LONGEST_REST = 16  # quarter notes: a longer silence at the end of a file is only padding
OVERHANG = 0.13  # of a beat, by which the end may lie past the beat on which the new music starts
TRUSTED = 3  # log odds for the bar lines of a file that the user works on


@dataclass(frozen=True)
class OwnMusic:
    path: Path
    sequence: Sequence
    lanes: dict[int, Lane]  # of each part but the pedal
    saved: Song  # in the file's own time
    barred: Barred
    has_pickup: bool  # which a score counts as bar 0

    @classmethod
    def read(cls, path: str | Path, least_notes: int) -> Self:
        source = Source.only(path)
        if not source.is_notation:
            source.song()  # for its checks, which name the cause
        sequence, lead_in = source.sequence()
        song, lanes = read_song(path, bytes(sequence.by_lane())), sequence.lanes()
        check_length(source, len(song.notes) and len(song.struck), least_notes)
        own = {n: lanes[int(x.name)] for n, x in enumerate(song.parts) if x.program != PEDAL}
        parts = [
            x._replace(name=sequence.name(own[n]) if n in own else "")
            for n, x in enumerate(song.parts)
        ]
        song = replace(song, parts=tuple(named(parts)))
        found = barred(song, math.inf if source.is_notation else TRUSTED)
        return cls(source.path, sequence, own, song, found, bool(lead_in or song.bars.start(0)))

    @property
    def song(self) -> Song:
        return self.barred.song

    def next_beat(self) -> float:
        """In `song`: the first beat after the file's end, closing rest included."""
        struck, end = self.barred.in_song(np.array(ending_of(self.sequence)))
        bar = self.song.bars.number(end)
        return next_beat(struck, end, self.song.bars.start(bar), self.song.bars.signature(bar).beat)

    def closing_tempo(self) -> float:
        """The seconds in a quarter note of the last bars, which a closing ritardando leaves be."""
        notes = self.saved.struck
        return self.saved.tempi.prevailing(
            notes[notes.onset >= notes.onset.max() - RECENT_QUARTERS]
        )

    def span(self, text: str | None) -> tuple[float, float]:
        """From bars such as 5-8 to the file's quarter notes. With none, it is the whole file."""
        bars = self.saved.bars
        count = bars.number(bars.next_line(self.saved.struck.release.max())) - self.has_pickup
        if text is None:
            return 0, bars.start(count + self.has_pickup)
        found = re.fullmatch(r"\s*(\d{1,9})\s*(?:[-\u2013]\s*(\d{1,9})\s*)?", text)
        if not found:
            raise EncoreError(f"span must be a bar or some bars, like 5 or 5-8, not {text!r}")
        first, last = int(found[1]), int(found[2] or found[1])
        if not 1 <= first <= last <= count:
            raise FileError(self.path, f"has bars 1 to {count}, so the span cannot be {text}")
        return bars.start(first - 1 + self.has_pickup), bars.start(last + self.has_pickup)

    def parts(self, name: str | None) -> list[int]:
        """The one of that name or number, or with none, all."""
        names = {n: self.saved.parts[n].name for n in self.lanes}
        if name is None:
            return list(names)
        wanted = " ".join(name.casefold().split())
        found = [n for n, own in names.items() if own.casefold() == wanted]
        found = found or [n for n in names if str(n + 1) == wanted]
        if not found:
            listed = ", ".join(f"{n + 1} ({own})" for n, own in names.items())
            raise FileError(self.path, f"has no part {name!r}; its parts are {listed}")
        return found


def ending_of(sequence: Sequence) -> tuple[float, float]:
    """In quarter notes: when the last note starts, and when the music ends."""
    events, ticks = sequence.events(), sequence.ticks_per_quarter
    last = max(x.tick for x in events if x.data != END_OF_TRACK) / ticks
    struck, end = max(x.tick for x in events if x.is_note) / ticks, events[-1].tick / ticks
    return struck, end if end - last <= LONGEST_REST else last


def next_beat(struck: float, end: float, origin: float, beat: float) -> float:
    beats = max((end - origin) / beat - OVERHANG, (struck - origin) / beat + OVERHANG)
    return origin + math.ceil(beats) * beat


def a_tempo(
    sequence: Sequence, tempi: Tempi, start: float, seconds_per_quarter: float
) -> tuple[Sequence, Tempi]:
    """With that tempo from `start` on, or from the file's last change if that is later."""
    if tempi.seconds_per_beat[-1] == seconds_per_quarter:
        return sequence, tempi
    since = max(start, tempi.starts[-1])
    return sequence.with_tempo(since, seconds_per_quarter), Tempi(
        np.append(tempi.starts, since), np.append(tempi.seconds_per_beat, seconds_per_quarter)
    )
