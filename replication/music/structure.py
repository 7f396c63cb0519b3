"""Four style features for what mgeval's nine miss: melody, metre, harmony and repetition.

Each takes one piece in standard form, and gives zeros where it has too few notes.
"""

import numpy as np

from replication.music.duplicates import run_hashes
from replication.music.features import shares
from replication.music.grid import starts_chord
from replication.music.metre import DUPLE
from replication.music.standard import Standard

NAMES = {"MO": "melodic order", "BP": "position in the bar", "HA": "harmony", "RE": "repetition"}
NEAR_STEP = 0.2  # of a step
EVEN_WEIGHT = 0.02  # of a note of one step, against one of two or more
# Bar lines and metre are told less surely than beats are, so their shares count half.
CERTAINTY = np.array([0.5, 0.5, 1, 1, 0.5])
RUN = 5  # notes


def structure(piece: Standard) -> dict[str, np.ndarray]:
    first = np.flatnonzero(starts_chord(piece.notes.onset * piece.seconds_per_beat))
    melody = np.maximum.reduceat(piece.notes.pitch, first)
    return {
        "MO": np.array([melodic_order(melody)]),
        "BP": bar_positions(piece, piece.notes.onset[first]),
        "HA": harmony(piece),
        "RE": np.array([repetition(melody)]),
    }


def melodic_order(melody: np.ndarray) -> float:
    """1 less the mean squared interval of the top line, as a share of that in a random order.

    It is near 1 for a line that moves by step, and 0 for shuffled notes (von Neumann's ratio).
    """
    if not np.ptp(melody):
        return 0.0
    return float(1 - np.mean(np.diff(melody) ** 2) / (2 * melody.var(ddof=1)))


def bar_positions(piece: Standard, onsets: np.ndarray) -> np.ndarray:
    """Shares of the long notes that start a bar, half a bar, a beat and a step; then the share of
    all notes on a third of a beat.

    Even notes fill every step wherever they start, so they count only a little in the first four.
    """
    metre = piece.metre or DUPLE
    place = (onsets - piece.saved_downbeat) * metre.steps_per_beat
    step = np.rint(place)
    half = metre.bar if metre.beats_per_bar % 2 else metre.bar // 2
    levels = np.array([metre.bar, half, metre.steps_per_beat, 1])[:, None]
    on = (step % levels == 0) & (np.abs(place - step) < NEAR_STEP)
    weight = shares((np.diff(place, append=np.inf) - 1).clip(0, 1) + EVEN_WEIGHT)
    thirds = np.mean(on[3] & ~on[2]) * (metre.steps_per_beat == 3)
    return np.append(on @ weight, thirds) * CERTAINTY


def harmony(piece: Standard) -> np.ndarray:
    """Shares of the six interval classes among the pitch classes that sound within one beat."""
    notes = piece.notes
    first = np.floor(notes.onset + 0.1).astype(np.int64)
    after = np.maximum(np.ceil(notes.release - 0.1).astype(np.int64), first + 1)
    starts, stops = (
        np.bincount(12 * beat + notes.pitch % 12, minlength=12 * (after.max() + 1))
        for beat in (first, after)
    )
    sounds = (np.cumsum((starts - stops).reshape(-1, 12), axis=0) > 0).astype(np.float32)
    low, high = np.triu_indices(12, 1)
    together = (sounds.T @ sounds)[low, high]
    return shares(np.bincount(np.minimum(high - low, 12 - high + low) - 1, together))


def repetition(melody: np.ndarray) -> float:
    """The share of the top line's runs of `RUN` notes that have come before, in any key."""
    runs = np.sort(run_hashes(melody, RUN))
    return float(np.sum(runs[1:] == runs[:-1]) / len(runs))
