"""A MIDI file as its events, so that music can be added to it and nothing else changes."""

from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple, Self

import numpy as np

from replication.music.events import (
    CONTROL,
    END_OF_TRACK,
    NOTE_OFF,
    NOTE_ON,
    SYSEX,
    timed_events,
    with_tracks,
)
from replication.music.notes import Notes

PROGRAM, DRUM_CHANNEL = 0xC0, 9
NAME, TEMPO, TIME_SIGNATURE, KEY_SIGNATURE = b"\xff\x03", b"\xff\x51", b"\xff\x58", b"\xff\x59"
SETTINGS = (0, 32, 7, 10, 91, 93)  # controllers: the bank's two, volume, pan, reverb and chorus
RESET_CONTROLLERS = 121


class Event(NamedTuple):
    tick: int
    data: bytes  # with its status byte

    @property
    def is_key(self) -> bool:
        return self.data[0] & 0xF0 in (NOTE_ON, NOTE_OFF)

    @property
    def is_note(self) -> bool:
        return self.data[0] & 0xF0 == NOTE_ON and self.data[2] > 0


@dataclass(frozen=True)
class Sequence:
    ticks_per_quarter: int
    tracks: list[list[Event]]

    @classmethod
    def parse(cls, data: bytes) -> Self:
        """Raises `ValueError` for a damaged track."""
        tracks = []

        def read(track: bytes) -> bytes:
            tracks.append([Event(*event) for event in timed_events(track)])
            return track

        with_tracks(data, read)
        return cls(int.from_bytes(data[12:14]), tracks)

    def __bytes__(self) -> bytes:
        sizes = 1, len(self.tracks), self.ticks_per_quarter  # the first is the format
        header = b"MThd\0\0\0\6" + b"".join(x.to_bytes(2) for x in sizes)
        return header + b"".join(map(_chunk, self.tracks))

    def events(self, prefix: bytes = b"") -> list[Event]:
        """Those of all tracks that start with these bytes, in order of time."""
        found = (event for event in chain(*self.tracks) if event.data.startswith(prefix))
        return sorted(found, key=lambda event: event.tick)

    def with_tempo(self, quarters: float, seconds_per_quarter: float) -> Self:
        """From that time on. Many programs read tempi from the first track only."""
        data = TEMPO + b"\3" + round(seconds_per_quarter * 1e6).to_bytes(3)
        event = Event(round(quarters * self.ticks_per_quarter), data)
        return replace(self, tracks=[[*self.tracks[0], event], *self.tracks[1:]])

    def with_part(self, notes: Notes, name: str) -> Self:
        """Adds a track for the instrument that has played most. Its notes must follow all others.

        It gets a channel of its own, so that a pedal, bend or fade left at the end cannot reach it.
        """
        voiced = [event for event in self.events() if event.data[0] < SYSEX]
        played = [x for x in voiced if x.is_note and x.data[0] & 15 != DRUM_CHANNEL]
        busiest = int(np.bincount([x.data[0] & 15 for x in played]).argmax())
        free = set(range(16)) - {x.data[0] & 15 for x in voiced} - {DRUM_CHANNEL}
        channel, ticks = min(free, default=busiest), self.ticks_per_quarter
        # As the instrument was set halfway through its notes, which is before any fade.
        middle = np.median([x.tick for x in played if x.data[0] & 15 == busiest])
        before = [x.data for x in voiced if x.data[0] & 15 == busiest and x.tick <= middle]
        values = {x[1]: x[2] for x in before if x[0] & 0xF0 == CONTROL}
        program = [0, *(x[1] for x in before if x[0] & 0xF0 == PROGRAM)][-1]
        setup = [(CONTROL, RESET_CONTROLLERS, 0)] * (not free)
        setup += [(CONTROL, number, values[number]) for number in SETTINGS if number in values]

        onsets = np.rint(notes.onset * ticks).astype(int)
        releases = np.maximum(np.rint(notes.release * ticks).astype(int), onsets + 1)
        rows = [(0 if free else onsets.min(), *x) for x in (*setup, (PROGRAM, program))]
        # Releases come first, so that one never ends a note that starts on the same tick.
        rows += [(x, NOTE_OFF, pitch, 0) for x, pitch in zip(releases, notes.pitch, strict=True)]
        rows += zip(onsets, [NOTE_ON] * len(notes), notes.pitch, notes.velocity, strict=True)
        track = [Event(0, NAME + _quantity(len(name.encode())) + name.encode())]
        track += [Event(int(x), bytes([kind + channel, *rest])) for x, kind, *rest in rows]
        return replace(self, tracks=[*self.tracks, track])


def _chunk(track: list[Event]) -> bytes:
    events = sorted((x for x in track if x.data != END_OF_TRACK), key=lambda x: x.tick)
    events.append(Event(max((x.tick for x in track), default=0), END_OF_TRACK))
    waits = np.diff([x.tick for x in events], prepend=0).tolist()
    body = b"".join(_quantity(wait) + x.data for wait, x in zip(waits, events, strict=True))
    return b"MTrk" + len(body).to_bytes(4) + body


def _quantity(value: int) -> bytes:
    """A variable-length quantity: seven bits to a byte, and the top bit on all but the last."""
    shifts = range(7 * (max(value.bit_length() - 1, 0) // 7), -1, -7)
    return bytes(value >> shift & 0x7F | 0x80 * (shift > 0) for shift in shifts)
