"""Where the bar lines fall in music of a known metre whose first note is at time 0.

Each place in the bar gets a weighted sum of evidence. The weights are those of a softmax
regression, fitted on the generator's training music with its pickups moved to time 0.
"""

import numpy as np

from replication.music.bars import Signature
from replication.music.notes import Notes

STEPS = 12  # to a quarter note, which holds both sixteenths and triplets
COMPARED = 256 * STEPS  # from the start, for changes of harmony


def evidence(notes: Notes, signature: Signature) -> np.ndarray:
    """For each step of the bar, the log odds, up to a constant, that a bar line falls there."""
    bar, beat = (max(round(x * STEPS), 1) for x in (signature.bar, signature.beat))
    step, end = np.rint(notes.onset * STEPS).astype(np.int64), round(notes.release.max() * STEPS)
    places, onsets = np.arange(bar), np.unique(step)
    gaps = np.diff(onsets, append=max(end, int(onsets[-1]) + 1)).clip(max=bar)

    def share(steps: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        return np.log(profile(steps, weights, bar) + 0.02)

    def on_beats(x: np.ndarray) -> np.ndarray:
        return (np.bincount(places % beat, x) * beat / bar)[places % beat]

    long = share(onsets, (gaps > np.median(gaps)) * gaps)
    held = share(step, notes.duration.clip(0, signature.bar))
    low = share(step, (notes.pitch <= np.quantile(notes.pitch, 0.2)) * 1.0)
    return (
        share(onsets)
        + 1.6 * on_beats(long)
        + 3.6 * held
        + 0.4 * on_beats(held)
        + 0.5 * low * (len(onsets) < len(step))
        + _contrast(notes, step, bar)
        + 0.6 * _contrast(notes, step, beat)[places % beat]
        # Music ends on a beat and fills its last bar,
        + 0.2 * (places == step.max() % bar)
        + 1.1 * ((places - step.max()) % beat == 0)
        + 0.8 * (places == end % bar)
        # and a pickup is short, and often one note.
        + 2.5 * (places <= beat)
        + 1.7 * (places <= bar / 2)
        + 1.1 * (places == onsets[min(1, len(onsets) - 1)])
    )


def profile(steps: np.ndarray, weights: np.ndarray | None, bar: int) -> np.ndarray:
    """The share of the weight that falls on each step of the bar."""
    totals = np.bincount(steps % bar, weights, bar)
    return totals / max(totals.sum(), 1e-9)


def _contrast(notes: Notes, step: np.ndarray, span: int) -> np.ndarray:
    """How much more alike the pitch classes within a span are when spans start at each step."""
    notes, step = notes[step < COMPARED], step[step < COMPARED]
    weights, found = np.sqrt(notes.duration.clip(0, 4)), np.zeros(span)
    for place in range(span):
        _, cell = np.unique((step - place) // span * 12 + notes.pitch % 12, return_inverse=True)
        found[place] = np.square(np.bincount(cell, weights)).sum()
    return 10 * (found / found.max() - 1)
