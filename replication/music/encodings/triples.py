"""What every pitch-duration-advance encoding shares."""

import numpy as np
from numpy.typing import NDArray

from replication.music.notes import Notes

Triples = NDArray[np.uint8]  # (notes, 3)
REST = 0
LARGEST_TOKEN = 127
MAX_TRIPLES = 20_000_000
NO_TRIPLES: Triples = np.zeros((0, 3), np.uint8)


def to_notes(triples: NDArray[np.int64], steps_per_beat: int) -> Notes:
    """The notes that sound, in token order: no rests, and nothing of duration 0."""
    pitch, duration, advance = triples.T
    onset = np.cumsum(advance) - advance
    sounds = (pitch != REST) & (duration > 0)
    return Notes.of(
        pitch[sounds], onset[sounds] / steps_per_beat, duration[sounds] / steps_per_beat
    )


def silences(
    onset: NDArray[np.int64], release: NDArray[np.int64]
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Start and length of each gap in which nothing sounds, for notes sorted by onset."""
    quiet_from = np.concatenate([[0], np.maximum.accumulate(release)])[:-1]
    gap = onset > quiet_from
    return quiet_from[gap], (onset - quiet_from)[gap]
