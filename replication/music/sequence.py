"""A MIDI file as its events, so that music can be added to it and nothing else changes."""

from collections import defaultdict, deque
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

PROGRAM, BEND, DRUM_CHANNEL = 0xC0, 0xE0, 9
NAME, TEMPO, TIME_SIGNATURE, KEY_SIGNATURE = b"\xff\x03", b"\xff\x51", b"\xff\x58", b"\xff\x59"
VOLUME, EXPRESSION, SUSTAIN = 7, 11, 64  # controllers


class Lane(NamedTuple):
    """Where one part's notes lie."""

    track: int
    channel: int


class Event(NamedTuple):
    tick: int
    data: bytes  # with its status byte

    @property
    def channel(self) -> int:
        """-1 for an event that has none."""
        return self.data[0] & 15 if self.data[0] < SYSEX else -1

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
        data = meta(TEMPO, round(seconds_per_quarter * 1e6).to_bytes(3))
        event = Event(round(quarters * self.ticks_per_quarter), data)
        return replace(self, tracks=[[*self.tracks[0], event], *self.tracks[1:]])

    def lanes(self) -> list[Lane]:
        """Those that have notes."""
        found = (
            Lane(n, x.channel) for n, track in enumerate(self.tracks) for x in track if x.is_note
        )
        return list(dict.fromkeys(found))

    def name(self, lane: Lane) -> str:
        names = (x.data for x in self.tracks[lane.track] if x.data.startswith(NAME))
        text = meta_contents(next(names, meta(NAME, b""))).decode(errors="replace")
        return " ".join(text.replace("\0", " ").split())

    def by_lane(self) -> Self:
        """The same music with a track for each lane, which is named by its place in `lanes`."""
        events = self.events()
        shared = [x for x in events if x.data[:2] in (TEMPO, TIME_SIGNATURE, KEY_SIGNATURE)]
        tracks = [shared]
        for number, lane in enumerate(self.lanes()):
            own = [x for x in self.tracks[lane.track] if x.channel == lane.channel]
            own = [x for x in own if x.data[0] & 0xF0 != PROGRAM]
            program = bytes([PROGRAM + lane.channel, self.settings(lane)[0]])
            tracks.append([Event(0, meta(NAME, b"%d" % number)), Event(0, program), *own])
        return replace(self, tracks=tracks)

    def settings(self, lane: Lane) -> tuple[int, dict[int, int]]:
        """The lane's program and controllers halfway through its notes, before any fade."""
        own = [x for x in self.tracks[lane.track] if x.channel == lane.channel]
        middle = np.median([x.tick for x in own if x.is_note])
        before = [x.data for x in self._on(lane.channel) if x.tick <= middle]
        # Some programs put different instruments on one channel, so the track's own come last.
        programs = [
            x[1]
            for x in before + [x.data for x in own if x.tick <= middle]
            if x[0] & 0xF0 == PROGRAM
        ]
        return [0, *programs][-1], {x[1]: x[2] for x in before if x[0] & 0xF0 == CONTROL}

    def with_track(self, name: str, program: int, drums: bool = False) -> tuple[Self, Lane]:
        """On a channel of its own. If none is free, it shares the nearest instrument's."""
        free = set(range(16)) - {x.channel for x in chain(*self.tracks)} - {DRUM_CHANNEL}
        track = [Event(0, meta(NAME, name.encode()))]
        if drums:
            channel = DRUM_CHANNEL
        elif free:
            track.append(Event(0, bytes([PROGRAM + (channel := min(free)), program])))
        else:
            pitched = [x for x in self.lanes() if x.channel != DRUM_CHANNEL] or [Lane(0, 0)]
            channel = min(pitched, key=lambda x: abs(self.settings(x)[0] - program)).channel
        return replace(self, tracks=[*self.tracks, track]), Lane(len(self.tracks), channel)

    def with_controls(self, lane: Lane, tick: int, values: dict[int, int]) -> Self:
        events = [Event(tick, bytes([CONTROL + lane.channel, *x])) for x in values.items()]
        return self._with(lane, [*self.tracks[lane.track], *events])

    def restored(self, lane: Lane, quarters: float) -> Self:
        """Undoes, from that time on, a fade, a bend or a pedal that the lane was left with."""
        tick, events = round(quarters * self.ticks_per_quarter), self._on(lane.channel)
        usual = {VOLUME: 100, EXPRESSION: 127} | self.settings(lane)[1] | {SUSTAIN: 0}
        left = {x.data[1]: x.data[2] for x in events if x.data[0] & 0xF0 == CONTROL}
        changed = {
            n: usual[n] for n in (VOLUME, EXPRESSION, SUSTAIN) if left.get(n, usual[n]) != usual[n]
        }
        level = bytes([BEND + lane.channel, 0, 64])
        bends = [x.data for x in events if x.data[0] & 0xF0 == BEND][-1:]
        track = self.tracks[lane.track] + [Event(tick, level) for x in bends if x != level]
        return self._with(lane, track).with_controls(lane, tick, changed)

    def with_notes(self, lane: Lane, notes: Notes, pedal: bool = False) -> Self:
        """Or with presses of the sustain pedal, at those notes' times."""
        onsets = np.rint(notes.onset * self.ticks_per_quarter).astype(int)
        releases = np.maximum(
            np.rint(notes.release * self.ticks_per_quarter).astype(int), onsets + 1
        )
        on, off = (CONTROL, CONTROL) if pedal else (NOTE_ON, NOTE_OFF)
        keys = [SUSTAIN] * len(notes) if pedal else notes.pitch.tolist()
        depths = [127] * len(notes) if pedal else notes.velocity.tolist()
        downs = zip(onsets.tolist(), keys, depths, strict=True)
        ups = zip(releases.tolist(), keys, strict=True)
        # Releases come first, so that one never ends a note that starts on the same tick.
        track = [Event(tick, bytes([off + lane.channel, key, 0])) for tick, key in ups]
        track += self.tracks[lane.track]
        track += [Event(tick, bytes([on + lane.channel, *rest])) for tick, *rest in downs]
        return self._with(lane, track)

    def without_notes(self, lane: Lane, start: float, stop: float) -> Self:
        """Without those that start from one time until the other, in quarter notes."""
        kept, held = [], defaultdict[int, deque[bool]](deque)
        for event in self.tracks[lane.track]:
            goes = False
            if event.is_note and event.channel == lane.channel:
                goes = start <= event.tick / self.ticks_per_quarter < stop
                held[event.data[1]].append(goes)
            elif event.is_key and event.channel == lane.channel and held[event.data[1]]:
                goes = held[event.data[1]].popleft()
            kept += [event] * (not goes)
        return self._with(lane, kept)

    def lasting(self, quarters: float) -> Self:
        """At least so long, so that a closing rest is part of the file."""
        end = Event(round(quarters * self.ticks_per_quarter), END_OF_TRACK)
        return replace(self, tracks=[[*track, end] for track in self.tracks])

    def _on(self, channel: int) -> list[Event]:
        """The channel's events other than keys, in order of time."""
        found = (x for x in chain(*self.tracks) if x.channel == channel and not x.is_key)
        return sorted(found, key=lambda event: event.tick)

    def _with(self, lane: Lane, track: list[Event]) -> Self:
        return replace(
            self, tracks=[track if n == lane.track else x for n, x in enumerate(self.tracks)]
        )


def meta(kind: bytes, contents: bytes) -> bytes:
    return kind + _quantity(len(contents)) + contents


def meta_contents(data: bytes) -> bytes:
    return data[next(n for n in range(2, len(data)) if data[n] < 0x80) + 1 :]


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
