"""One form for the same sound, however it was saved. Users' music is always read in this form.

The shortest common note becomes half a beat, or a third where such notes go in threes. The music
starts in its first bar, long pauses are closed, and a doubled note counts once.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from replication.music.encodings.faithful import STEPS_PER_BEAT as TICKS_PER_BEAT
from replication.music.following import steadied
from replication.music.grid import Grid, find_grid, firsts, usual_gap
from replication.music.metre import (
    Metre,
    accents,
    bar_profile,
    find_metre,
    first_downbeat,
    steps_of,
)
from replication.music.notes import SECONDS_PER_BEAT, Notes, undoubled
from replication.music.tempo import Tempi

# The finer limits are not round numbers, because a note that lay on one could fall on either side.
PAUSE_SECONDS, PAUSE_GAPS = 2.9, 6.3  # a pause is longer than both; see `usual_gap`
LONGEST_SECONDS, LONGEST_GAPS = 8, 64  # a note longer than both is cut to that length
UNHEARD = {1: 0.0163, 2: 0.0071, 3: 0.0071}  # seconds, from a step divided into so many parts
MOST_MOVED = 0.19  # of such a part
COARSEST_TICK = 0.0056  # seconds: a little over that of 96 ticks to a beat at 120 beats a minute
ROUNDING = 0.45  # not 0.5, since many times lie just halfway between two 24ths
CLEARLY = 7  # standard deviations
LONGEST_LEAD_IN = 4  # quarter notes


@dataclass(frozen=True)
class Standard:
    notes: Notes  # in 24ths of a beat, by onset and then pitch. Bars start at beat 0
    metre: Metre | None  # None where no beat was found: a beat is then half a second
    estimated: bool  # whether the beat had to be told from loose or drifting playing
    seconds_per_beat: float  # the prevailing length
    rubato: float  # the mean length of a beat, against the prevailing one
    quarter_notes: float  # how to write one beat: as the file did, if it kept to its own beats
    saved_downbeat: float  # in beats: where the file puts a bar line, or 0 if it does not say

    def regrouped(self, steps_per_beat: int) -> Self:
        """The same sound, with so many of its shortest common notes to a beat."""
        if not self.metre or self.metre.steps_per_beat == steps_per_beat:
            return self
        notes, ratio = self.notes, self.metre.steps_per_beat / steps_per_beat
        return replace(
            self,
            notes=replace(notes, onset=notes.onset * ratio, duration=notes.duration * ratio),
            metre=Metre(steps_per_beat, self.metre.bar // steps_per_beat),
            seconds_per_beat=self.seconds_per_beat / ratio,
            quarter_notes=self.quarter_notes / ratio,
            saved_downbeat=self.saved_downbeat * ratio,
        )


def standardise(notes: Notes, tempi: Tempi) -> Standard:
    """For at least one note, timed in the quarter notes of a file with these tempi."""
    notes, quarter = undoubled(notes), tempi.prevailing(notes)
    heard = tempi.heard(notes)
    written = replace(notes, onset=notes.onset * quarter, duration=notes.duration * quarter)
    timed, section, grid = _on_grid(written, heard)
    if not grid:
        clock = Grid(SECONDS_PER_BEAT, timed.onset[firsts(section)])
        placed = _closed(_placed(timed, section, clock), section, whole_steps=False)
        return Standard(_rounded(placed, 1), None, False, SECONDS_PER_BEAT, 1, 1, 0)

    placed = _closed(_tidied(_placed(timed, section, grid), grid.step), section, whole_steps=True)
    metre = find_metre(placed)
    pauses = np.diff((timed.onset / grid.step - placed.onset)[firsts(section)])
    placed, steps = _in_bars(placed, section, metre, pauses), metre.steps_per_beat
    value, saved = _note_value(grid.step, quarter, metre)
    playing = np.diff(section) == 0
    heard_span, steady_span = (float(np.diff(x) @ playing) for x in (heard.onset, timed.onset))
    downbeat = float(placed.onset[0] - notes.onset[0] / value) / steps
    return Standard(
        notes=_rounded(placed, steps),
        metre=metre,
        estimated=not (grid.exact or saved),
        seconds_per_beat=steps * (value * quarter if saved else grid.step),
        rubato=heard_span / steady_span if steady_span else 1,
        quarter_notes=steps * value,
        saved_downbeat=downbeat if saved and _has_lead_in(notes.onset[0]) else 0,
    )


def _on_grid(written: Notes, heard: Notes) -> tuple[Notes, np.ndarray, Grid | None]:
    """The notes in seconds at one tempo, their sections and their grid. With none, as heard."""
    # A file's tempo changes either bend a steady grid, or have nothing to do with its notes.
    if np.ptp(written.onset - heard.onset) > 1e-6:
        written, section = _sections(written)
        if grid := find_grid(written.onset, section):
            return written, section, grid
    heard, section = _sections(heard)
    grid = find_grid(heard.onset, section)
    steady = None if grid and grid.exact else steadied(heard, section)
    if steady and (followed := find_grid(steady.onset, section)):
        return steady, section, replace(followed, exact=False)
    return heard, section, grid


def _sections(notes: Notes) -> tuple[Notes, np.ndarray]:
    """The notes with endless ones cut, and for each the number of pauses before it."""
    gap = usual_gap(notes.onset)
    longest = max(LONGEST_SECONDS, LONGEST_GAPS * gap)
    notes = replace(notes, duration=np.minimum(notes.duration, longest))
    silence = notes.onset[1:] - np.maximum.accumulate(notes.release)[:-1]
    return notes, np.append(0, np.cumsum(silence > max(PAUSE_SECONDS, PAUSE_GAPS * gap)))


def _placed(notes: Notes, section: np.ndarray, grid: Grid) -> Notes:
    """From seconds to steps."""
    onset, release = (grid.places(x, section) for x in (notes.onset, notes.release))
    return replace(notes, onset=onset, duration=release - onset)


def _tidied(notes: Notes, step: float) -> Notes:
    """Takes out what the file's ticks added. The notes are in steps of so many seconds."""
    onset = _snapped(notes.onset, step)
    # Equal notes differ by a tick or two, and might round to different lengths. Use their mean.
    lengths, which = np.unique((notes.duration * step).round(5), return_inverse=True)
    group = np.cumsum(np.diff(lengths, prepend=lengths[0]) > COARSEST_TICK)
    spread = np.maximum.reduceat(lengths, firsts(group)) - lengths[firsts(group)]
    equal, group = ((spread > 0) & (spread < 2 * COARSEST_TICK))[group[which]], group[which]
    mean = (np.bincount(group, notes.duration) / np.bincount(group))[group]
    release = _snapped(np.where(equal, onset + mean, notes.release), step)
    return replace(notes, onset=onset, duration=release - onset)


def _snapped(places: np.ndarray, step: float) -> np.ndarray:
    """Moves a time onto a step, or a half or third of one, if nobody could hear the difference."""
    for parts, seconds in UNHEARD.items():
        nearest = np.rint(places * parts) / parts
        near = np.abs(places - nearest) < min(seconds / step, MOST_MOVED / parts)
        places = np.where(near, nearest, places)
    return places


def _closed(notes: Notes, section: np.ndarray, whole_steps: bool) -> Notes:
    """The first section starts at once, and each other as the one before it ends."""
    first = firsts(section)
    start, stop = notes.onset[first], np.maximum.reduceat(notes.release, first)
    cuts = np.append(start[0], start[1:] - stop[:-1])
    if whole_steps:
        # No two sections may start on one step.
        cuts = np.minimum(steps_of(cuts), np.diff(steps_of(start), prepend=-1) - 1)
    return replace(notes, onset=notes.onset - np.cumsum(cuts)[section])


def _in_bars(notes: Notes, section: np.ndarray, metre: Metre, pauses: np.ndarray) -> Notes:
    """Delays the music so that bars start at step 0. `pauses` are the steps cut from each pause.

    After a pause, a rest of under a bar is put back if the accents then clearly fall where the
    earlier ones did. Half the evidence is enough for the rest that the players may have counted.
    """
    accent, starts = accents(notes), steps_of(notes.onset[firsts(section)])
    rests = np.arange(metre.bar)
    counted = np.abs((np.append(0, pauses)[:, None] - rests + 0.5) % metre.bar - 0.5) < MOST_MOVED
    costs = np.where(counted, CLEARLY / 2, CLEARLY) * (rests > 0)
    total, delays = np.zeros(metre.bar), [0]
    for start, cost, part in zip(starts, costs, np.split(accent, starts[1:]), strict=True):
        moved = bar_profile(part, metre)[(rests - rests[:, None] - start - delays[-1]) % metre.bar]
        chance = np.linalg.norm(total) * np.sqrt(len(part) / metre.bar) * part.std()
        rest = int((moved @ total - cost * chance).round(6).argmax())
        total += moved[rest]
        delays.append(delays[-1] + rest)
    if delays[-1]:
        notes = replace(notes, onset=notes.onset + np.array(delays[1:])[section])
        accent = accents(notes)
    lead_in = -first_downbeat(bar_profile(accent, metre), metre) % metre.bar
    # A first note that is a little early needs a bar to be early in.
    lead_in += metre.bar * (notes.onset[0] + lead_in < -0.03)
    return replace(notes, onset=notes.onset + lead_in)


def _rounded(notes: Notes, steps_per_beat: int) -> Notes:
    onset, release = (
        np.floor(x * (TICKS_PER_BEAT / steps_per_beat) + ROUNDING)
        for x in (notes.onset, notes.release)
    )
    duration = np.maximum(release - onset, 1)
    return undoubled(
        replace(notes, onset=onset / TICKS_PER_BEAT, duration=duration / TICKS_PER_BEAT)
    )


def _note_value(step: float, quarter: float, metre: Metre) -> tuple[float, bool]:
    """The quarter notes in a step of so many seconds, and whether the file itself writes it so."""
    triplet = [1 / 3] if metre.steps_per_beat == 3 else []
    dotted = [3] if step > quarter else []
    for kind in (1, *triplet, *dotted):
        value = kind * 2.0 ** round(np.log2(step / quarter / kind))
        if abs(value * quarter / step - 1) < 1e-3:
            return value, True
    # Otherwise it is the plain note value that gives the tempo nearest to 120.
    return 2.0 ** round(np.log2(step / SECONDS_PER_BEAT)), False


def _has_lead_in(saved: float) -> bool:
    """Whether a file's opening silence places the music in its bar: it is short and on the grid."""
    return 0 < saved <= LONGEST_LEAD_IN and any(
        abs(saved * parts - round(saved * parts)) < 0.01 for parts in (3, 4)
    )
