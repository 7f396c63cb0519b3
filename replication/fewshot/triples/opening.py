"""The user's own music that a new piece continues: where it ends, and its beat, tempo and key."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from replication.fewshot.own_music import (
    RECENT_NOTES,
    RECENT_QUARTERS,
    a_tempo,
    ending_of,
    next_beat,
)
from replication.fewshot.triples.examples import encoded
from replication.music import keys
from replication.music.encodings.faithful import STEPS_PER_BEAT
from replication.music.encodings.triples import Triples
from replication.music.notes import Notes, concatenate, undoubled
from replication.music.pieces import Piece, Source
from replication.music.sequence import DRUM_CHANNEL, KEY_SIGNATURE, TIME_SIGNATURE, Sequence
from replication.music.tempo import Tempi

TELLING = 48  # notes, which are enough to tell a beat and a metre
SETTINGS = (0, 32, 7, 10, 91, 93)  # controllers: the bank's two, volume, pan, reverb and chorus
OFF_THE_GRID = 0.2  # of the shortest common note


@dataclass(frozen=True)
class Lead:
    """What the network reads before the new notes, and how those are timed in the file."""

    triples: Triples  # they end where the new music starts
    start: float  # in the file's quarter notes
    quarter_notes: float  # in one of the network's beats
    seconds_per_quarter: float

    def placed(self, new: Notes) -> Notes:
        beats = new.onset - self.triples[:, 2].sum() / STEPS_PER_BEAT
        # Thirds of a beat leave errors of rounding in note values that are whole.
        times = self.start + beats * self.quarter_notes, new.duration * self.quarter_notes
        onset, duration = np.round(times, 9)
        return replace(new, onset=onset, duration=duration)


@dataclass(frozen=True)
class Opening:
    piece: Piece
    notes: Notes  # the pitched ones as they were saved, in order
    tempi: Tempi
    sequence: Sequence

    @classmethod
    def read(cls, path: str | Path, least_notes: int) -> Self:
        source = Source.only(path)
        notes, tempi = source.read()
        piece = Piece.of(source, notes, tempi, least_notes)
        sequence, lead_in = source.sequence()
        notes = replace(notes, onset=notes.onset + lead_in)
        tempi = replace(tempi, starts=tempi.starts + lead_in * (tempi.starts > 0))
        return cls(piece, notes[np.lexsort((notes.pitch, notes.onset))], tempi, sequence)

    @property
    def is_telling(self) -> bool:
        return len(self.piece.notes) >= TELLING

    @property
    def steps_per_beat(self) -> int | None:
        """How many of the shortest common notes the network should take for a beat, if it shows."""
        if self._signed_beat()[1] == 1.5:
            return 3
        return self.piece.metre.steps_per_beat if self.is_telling and self.piece.metre else None

    @property
    def scales(self) -> set[int]:
        signatures = [x.data[3:4] for x in self.sequence.events(KEY_SIGNATURE)]
        sharps = int.from_bytes(signatures[-1], signed=True) if signatures else None
        return keys.scales(self.notes[-RECENT_NOTES:], sharps)

    def lead(self, steps_per_beat: int, example: Piece | None) -> Lead:
        """The new music starts on the first beat after the file's end, closing rest included."""
        piece, notes = self.piece.regrouped(steps_per_beat), self.notes
        # The tempo of the last bars, which a closing ritardando leaves be.
        quarter = self.tempi.prevailing(notes[notes.onset >= notes.onset[-1] - RECENT_QUARTERS])
        scale = piece.seconds_per_beat / self.tempi.prevailing(notes)
        # A few notes do not show their beat, so they are taken to be in the examples' note values.
        trusted = example is not None and not self.is_telling
        if trusted or self._keeps_to_its_grid(piece, scale):
            scale = example.quarter_notes if example and trusted else piece.quarter_notes
            read = undoubled(
                replace(notes, onset=notes.onset / scale, duration=notes.duration / scale)
            )
            start = self._next_beat(*self._signed_beat())
        else:
            # The file's beats are not the music's, so count from the last note in those we found.
            read = piece.notes
            start = self._next_beat(notes.onset[-1] - read.onset[-1] * scale, scale)
        # A stand-in for the first new note, which the last advance then reaches.
        onset = read.onset[-1] + max((start - notes.onset[-1]) / scale, 1 / STEPS_PER_BEAT)
        read = replace(read, duration=np.minimum(read.duration, onset - read.onset))
        joined = concatenate([read, Notes.of([127], [onset], 1)])
        return Lead(encoded(replace(piece, notes=joined))[:-1], start, scale, quarter)

    def _keeps_to_its_grid(self, piece: Piece, scale: float) -> bool:
        if not piece.metre or not math.isclose(scale, piece.quarter_notes, rel_tol=1e-3):
            return False
        steps = self.notes.onset / scale * piece.metre.steps_per_beat
        return bool(np.median(np.abs(steps - np.rint(steps))) < OFF_THE_GRID)

    def _signed_beat(self) -> tuple[float, float]:
        """Where the last time signature starts, and the length of its beat, in quarter notes."""
        signatures = [x for x in self.sequence.events(TIME_SIGNATURE) if len(x.data) > 4]
        if not signatures:
            return 0, 1
        tick, (_, _, _, count, power, *_) = signatures[-1]
        compound = count % 3 == 0 and (count > 3 or power > 2)
        return tick / self.sequence.ticks_per_quarter, (12 if compound else 4) / 2 ** min(power, 6)

    def _next_beat(self, origin: float, beat: float) -> float:
        return next_beat(*ending_of(self.sequence), origin, beat)

    def continued(self, new: Notes, lead: Lead) -> tuple[bytes, Tempi]:
        """The user's file with a track of new notes, and its tempi."""
        sequence, tempi = a_tempo(
            self._with_part(new), self.tempi, lead.start, lead.seconds_per_quarter
        )
        return bytes(sequence), tempi

    def _with_part(self, notes: Notes) -> Sequence:
        """Adds a track for the instrument that has played most.

        It gets a channel of its own, so that a pedal, bend or fade left at the end cannot reach it.
        """
        tracks = self.sequence.tracks
        busiest = max(
            (lane for lane in self.sequence.lanes() if lane.channel != DRUM_CHANNEL),
            key=lambda lane: sum(
                x.is_note and x.channel == lane.channel for x in tracks[lane.track]
            ),
        )
        program, values = self.sequence.settings(busiest)
        sequence, lane = self.sequence.with_track("Encore", program)
        if shared := [x for x in self.sequence.lanes() if x.channel == lane.channel]:
            sequence = sequence.restored(shared[0], notes.onset.min())
        else:
            sequence = sequence.with_controls(
                lane, 0, {n: values[n] for n in SETTINGS if n in values}
            )
        return sequence.with_notes(lane, notes)
