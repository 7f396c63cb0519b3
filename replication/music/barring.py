"""Gives a song true bar lines: the file's own where its notes bear them out, or else found ones."""

from dataclasses import dataclass, replace

import numpy as np

from replication.music.bars import COMMON_TIME, Signature
from replication.music.downbeats import STEPS, evidence, profile
from replication.music.notes import SECONDS_PER_BEAT, Notes
from replication.music.song import DRUMS, Part, Song
from replication.music.standard import Standard, standardise
from replication.music.tempo import Tempi

ON_THE_GRID = 0.3  # the least strength of a pulse of the file's own beats; see music/grid.py
STEADY, LATE = 0.6, 0.08  # a pulse so strong may lie so many quarter notes off the file's
TELLING = 24  # chords, which are enough to doubt what a file says
# Log odds for a file's own bar lines: any file's, and one's that a sequencer made.
TRUSTED, SEQUENCED = 0.5, 4
OTHER_METRE = 2  # times as clearly as 4/4, a metre in threes must show in a file that says 4/4


@dataclass(frozen=True)
class Barred:
    song: Song
    # Matching times in the file and in `song`, between which the one runs in step with the other.
    saved: np.ndarray
    placed: np.ndarray

    def in_file(self, times: np.ndarray) -> np.ndarray:
        return _along(times, self.placed, self.saved)

    def in_song(self, times: np.ndarray) -> np.ndarray:
        return _along(times, self.saved, self.placed)


def barred(song: Song, trust: float = TRUSTED) -> Barred:
    """Music with no beat gets no signature, and is timed by the clock at 120 beats a minute."""
    notes, ends = song.struck, np.array([0.0, 1])
    telling = len(np.unique(notes.onset)) >= TELLING
    if not telling or _keeps_to_its_grid(notes):
        signatures = _confirmed(song, trust) if telling else song.signatures or (COMMON_TIME,)
        return Barred(replace(song, signatures=signatures), ends, ends)
    # The standard form drops and moves notes, so each carries its place here as its track.
    found = standardise(replace(notes, track=np.arange(len(notes))), song.tempi)
    if not found.metre:
        return by_the_clock(song)
    saved, first = np.unique(notes.onset[found.notes.track], return_index=True)
    signature, scale = signature_of(found)
    placed, distinct = np.unique(np.maximum.accumulate(found.notes.onset[first]), return_index=True)
    tempi = Tempi.steady(found.seconds_per_beat / scale)
    moved = _moved(replace(song, tempi=tempi), saved[distinct], placed * scale)
    signatures = (_from_its_downbeat(moved.song.struck, signature),)
    return replace(moved, song=replace(moved.song, signatures=signatures))


def by_the_clock(song: Song) -> Barred:
    saved = np.unique(np.append(song.tempi.starts, song.tempi.starts[-1] + 1000))
    placed = song.tempi.seconds(saved) / SECONDS_PER_BEAT
    return _moved(replace(song, signatures=(), tempi=Tempi.steady()), saved, placed)


def plain_song(found: Standard) -> Song:
    """The standard form as one part, with no dynamics, so that only its sound counts."""
    (signature, scale), notes = signature_of(found), found.notes
    notes = Notes.of(notes.pitch, notes.onset * scale, notes.duration * scale)
    return Song(notes, (Part(0),), (signature,) if found.metre else (), Tempi.steady())


def signature_of(found: Standard) -> tuple[Signature, float]:
    """For music in the standard form, with eighths as its steps. Also the length of its beat."""
    if found.metre and found.metre.steps_per_beat == 3:
        return Signature(0, found.metre.bar, 8), 1.5
    return Signature(0, found.metre.beats_per_bar if found.metre else 4, 4), 1


def _moved(song: Song, saved: np.ndarray, placed: np.ndarray) -> Barred:
    times = (_along(x, saved, placed) for x in (song.notes.onset, song.notes.release))
    return Barred(song.retimed(*times), saved, placed)


def _along(times: np.ndarray, old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Interpolates, and beyond either end goes on at the usual pace."""
    pace = np.median(np.diff(new) / np.diff(old))
    return np.interp(times, old, new) + pace * (times - np.clip(times, old[0], old[-1]))


def _keeps_to_its_grid(notes: Notes) -> bool:
    onsets = np.unique(notes.onset)
    pulse = {parts: np.exp(2j * np.pi * parts * onsets).mean() for parts in (1, 2, 3, 4, 6, 8)}
    # Eighths that are all late by the same time may fit a finer grid, but are on no beat.
    is_late = pulse[3].real < STEADY and any(
        abs(pulse[parts]) > STEADY and abs(np.angle(pulse[parts])) > 2 * np.pi * parts * LATE
        for parts in (2, 4)
    )
    strength = max(x.real for x in pulse.values())
    return bool(strength > max(ON_THE_GRID, 2.5 / np.sqrt(len(onsets))) and not is_late)


def _confirmed(song: Song, trust: float) -> tuple[Signature, ...]:
    """Many programs write 4/4 whatever the music is, and start a pickup on the bar line."""
    if song.signatures[1:] or (song.signatures and song.signatures[0].start):
        return song.signatures
    signature, notes = song.signature, song.struck
    if signature == COMMON_TIME:
        signature = _found_instead(song) or signature
    if notes.onset.min() > 1 / STEPS:  # an opening rest was put there on purpose
        return (signature,)
    odds = evidence(notes, signature)
    sequenced = (song.programs >= DRUMS).any() or len(set(song.tempi.seconds_per_beat[1:])) > 1
    odds[0] += trust + SEQUENCED * sequenced
    pickup = int(odds.argmax()) / STEPS
    return (signature._replace(start=pickup and pickup - signature.bar),)


def _from_its_downbeat(notes: Notes, signature: Signature) -> Signature:
    """The standard form finds beats well, but often starts its bars on the wrong one."""
    first = notes.onset.min()
    odds = evidence(replace(notes, onset=notes.onset - first), signature)
    beats = np.arange(0, signature.bar, signature.beat)
    line = float(beats[odds[np.rint((beats - first) * STEPS).astype(int) % len(odds)].argmax()])
    return signature._replace(start=line and line - signature.bar)


def _found_instead(song: Song) -> Signature | None:
    """A metre in threes, if the standard form finds one and it fits far better than 4/4."""
    step, weights = np.rint(song.struck.onset * STEPS).astype(np.int64), song.struck.duration

    def contrast(quarters: float) -> float:
        steps = round(quarters * STEPS)
        return float(np.var(steps * profile(step, weights.clip(0.125, 4), steps)))

    plain = contrast(0.5)  # which any metre explains
    if song.signatures and contrast(6) - plain < OTHER_METRE * (contrast(4) - plain):
        return None
    found = standardise(song.struck, song.tempi)
    if not found.metre or found.metre.bar % 3:
        return None
    value = found.quarter_notes / found.metre.steps_per_beat
    if value not in (0.25, 0.5, 1):
        return None  # triplets, which 4/4 holds as they are
    signature = signature_of(found)[0]
    return signature._replace(unit=round(signature.unit / 2 / value))
