"""The generator's encoding: notes in parts and bars, with every key moved to the white keys."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from replication.music.bars import Bars, Signature
from replication.music.keys import Key, find_key
from replication.music.notes import Notes
from replication.music.song import DRUMS, PEDAL, Part, Song, in_range
from replication.music.tempo import Tempi

TICKS, TRIPLET, SIXTEENTH = 24, 8, 6  # the first is a quarter note
# A part's slot is its place among the pitched parts, from the top. The others have fixed ones.
PITCHED_SLOTS = 12
DRUM_SLOT, PEDAL_SLOT, REST_SLOT = range(PITCHED_SLOTS, PITCHED_SLOTS + 3)
TICK, SLOT, PITCH, DURATION, VELOCITY = range(5)  # the columns of `Encoded.events`
# The ticks that each duration token stands for.
LENGTHS = np.r_[0:65, 66:97:2, 102:289:6, 312:649:24]
DRUM_LENGTH = 6
# A velocity token counts steps from the part's usual velocity.
VELOCITIES, USUAL_VELOCITY, VELOCITY_STEP = 32, 16, 4
MEZZO = 72
DETACHED = 0.08  # of a note's length: what a notation program takes off its end


@dataclass(frozen=True)
class Encoded:
    events: np.ndarray  # (note, 5), in order of tick, slot and pitch
    programs: dict[int, int]  # of each slot
    signatures: tuple[Signature, ...]
    tonic: int
    minor: bool

    @cached_property
    def bars(self) -> Bars:
        return Bars(self.signatures)

    @cached_property
    def first_bar(self) -> int:
        """The first whole one. A pickup comes before it."""
        start = self.events[0, TICK] / TICKS
        bar = self.bars.number(start)
        return bar + bool(start - self.bars.start(bar) >= self.bars.signature(bar).bar / 3)

    @cached_property
    def last_bar(self) -> int:
        return self.bars.number(self.events[self.events[:, SLOT] != PEDAL_SLOT, TICK][-1] / TICKS)

    def line(self, bar: int) -> int:
        """The tick at which that bar starts."""
        return round(self.bars.start(bar) * TICKS)

    def played_by(self, *slots: int) -> np.ndarray:
        column = self.events[:, SLOT]
        mask = np.isin(column, slots)
        return self.events[mask]

    def only(self, slots: Collection[int]) -> Self:
        """The pitched ones among them move up, to leave no gaps."""
        moved = np.arange(REST_SLOT)
        pitched = sorted(slot for slot in slots if slot < PITCHED_SLOTS)
        moved[pitched] = range(len(pitched))
        events = self.played_by(*slots)
        old = events[:, SLOT]
        events[:, SLOT] = moved[old]
        programs = {int(moved[slot]): self.programs[slot] for slot in slots}
        return replace(self, events=events, programs=programs)

    def transposed(self, semitones: int) -> Self:
        events = self.events.copy()
        events[:, PITCH] += semitones * (events[:, SLOT] < PITCHED_SLOTS)
        events[:, PITCH] = in_range(events[:, PITCH])
        return replace(self, events=events, tonic=(self.tonic + semitones) % 12)


def slots_of(song: Song, only: Collection[int] | None = None) -> dict[int, int]:
    """For each part that gets one. Of the pitched parts, or `only` those, the busiest do."""
    counts = np.bincount(song.notes.track, minlength=len(song.parts))
    heights = np.bincount(song.notes.track, song.notes.pitch, len(song.parts)) / counts.clip(1)
    programs = {n: part.program for n, part in enumerate(song.parts) if counts[n]}
    pitched = [n for n in programs if programs[n] < DRUMS and (only is None or n in only)]
    pitched.sort(key=lambda n: -counts[n])
    in_order = sorted(pitched[:PITCHED_SLOTS], key=lambda n: (-heights[n], n))
    fixed = {DRUMS: DRUM_SLOT, PEDAL: PEDAL_SLOT}
    slots = {n: slot for slot, n in enumerate(in_order)}
    return slots | {n: fixed[program] for n, program in programs.items() if program in fixed}


def encode(song: Song, key: Key, shift: int, slots: Mapping[int, int] | None = None) -> Encoded:
    """`shift` is the semitones that take the key's scale to the white keys."""
    slots = slots_of(song) if slots is None else slots
    notes = song.transposed(shift).notes
    notes = notes[np.isin(notes.track, list(slots))]
    slot = np.array([slots.get(n, 0) for n in range(len(song.parts))])[notes.track]
    tick, release = (
        np.floor(x * TICKS + 0.5).astype(np.int64) for x in (notes.onset, notes.release)
    )
    if song.signatures:
        release = _tidied(tick, release)
    length = np.where(slot == DRUM_SLOT, DRUM_LENGTH, (release - tick).clip(1))
    duration = np.searchsorted((LENGTHS[1:] + LENGTHS[:-1]) / 2, length)
    steps = (notes.velocity - usual_velocities(song)[notes.track]) / VELOCITY_STEP
    velocity = (np.rint(steps) + USUAL_VELOCITY).clip(0, VELOCITIES - 1)
    events = np.stack([tick, slot, notes.pitch, duration, velocity], 1).astype(np.int32)
    events = events[np.lexsort((-duration, notes.pitch, slot, tick))]
    distinct = np.append(True, np.diff(events[:, :DURATION], axis=0).any(axis=1))[: len(events)]
    programs = {slot: song.parts[part].program for part, slot in slots.items()}
    tonic = (key.tonic + shift) % 12
    return Encoded(events[distinct], programs, song.signatures, tonic, key.is_minor)


def in_white_keys(song: Song) -> Encoded:
    key = find_key(song.pitched, song.sharps)
    return encode(song, key, key.shift_to(Key()))


def decode(events: np.ndarray, shift: int, velocities: Mapping[int, float]) -> Notes:
    """Moves pitched notes by `shift` semitones. A note's track is its slot, for which `velocities`
    gives the usual one. A key is let go before it is struck again."""
    events = events.reshape(-1, 5).astype(np.int64)
    tick, slot, pitch, duration, velocity = events[np.lexsort(events.T[[TICK, PITCH, SLOT]])].T
    again = (np.diff(slot, append=-1) == 0) & (np.diff(pitch, append=-1) == 0)
    length, room = LENGTHS[duration], np.diff(tick, append=0)
    length = np.where(again & (room < length), room, length)
    usual = np.array([velocities.get(n, 0) for n in range(REST_SLOT)])[slot]
    velocity = np.rint(usual + VELOCITY_STEP * (velocity - USUAL_VELOCITY)).clip(1, 127)
    pitch = in_range(pitch + shift * (slot < PITCHED_SLOTS))
    notes = Notes.of(pitch, tick / TICKS, length / TICKS, velocity, slot)
    return notes[np.lexsort((pitch, slot, tick))]


def as_song(song: Encoded, sharps: int = 0) -> Song:
    """In the key with that signature. Its tempo and loudness are not kept."""
    notes = decode(song.events, Key().shift_to(Key(sharps)), dict.fromkeys(song.programs, MEZZO))
    slots = sorted(song.programs)
    parts = tuple(Part(song.programs[slot]) for slot in slots)
    notes = replace(notes, track=np.searchsorted(slots, notes.track))
    return Song(notes, parts, song.signatures, Tempi.steady(), sharps)


def usual_velocities(song: Song) -> np.ndarray:
    """Each part's median."""
    velocities = (song.notes.velocity[song.notes.track == n] for n in range(len(song.parts)))
    return np.array([np.sort(x)[len(x) // 2] if len(x) else 0 for x in velocities])


def _tidied(tick: np.ndarray, release: np.ndarray) -> np.ndarray:
    """A note that ends just before a beat or a sixteenth, or a tick after one, ends on it."""
    exact = (release % SIXTEENTH == 0) | (release % TRIPLET == 0)
    reach = np.maximum(DETACHED * (release - tick), 1)
    early = [-release % step for step in (TICKS, SIXTEENTH)]
    choices = [exact, early[0] <= reach, release % SIXTEENTH == 1, early[1] <= reach]
    return release + np.select(choices, [0, early[0], -1, early[1]])
