"""Which major scale some notes keep to. A minor key counts as its relative major."""

from dataclasses import replace

import numpy as np

from replication.music.notes import Notes

MAJOR = np.isin(np.arange(12), [0, 2, 4, 5, 7, 9, 11])
NEARLY, WITH_A_SIGNATURE = 0.02, 0.15  # how far below the best a scale's share of notes may be
SHIFTS = sorted(range(-6, 6), key=abs)  # semitones


def scales(notes: Notes, sharps: int | None = None) -> set[int]:
    """The tonics of the scales that fit best. `sharps`, a key signature, decides if it fits too."""
    counts = np.bincount(notes.pitch % 12, minlength=12) / len(notes)
    inside = np.array([counts @ np.roll(MAJOR, tonic) for tonic in range(12)])
    shortfall = inside.max() - inside
    # Many programs write a signature of no sharps whatever the music is.
    if sharps is not None and shortfall[7 * sharps % 12] <= (WITH_A_SIGNATURE if sharps else 0):
        return {7 * sharps % 12}
    return set(np.flatnonzero(shortfall <= NEARLY).tolist())


def shift_to(notes: Notes, tonics: set[int]) -> int:
    """The fewest semitones that take the notes to one of those scales."""
    own = scales(notes)
    return next(shift for shift in SHIFTS if any((x + shift) % 12 in tonics for x in own))


def moved_to(notes: Notes, tonics: set[int]) -> Notes:
    pitch = notes.pitch + shift_to(notes, tonics)
    return replace(notes, pitch=pitch + 12 * (pitch < 0) - 12 * (pitch > 127))
