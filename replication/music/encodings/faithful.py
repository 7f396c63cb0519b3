"""Every note, on a grid that holds both 32nd notes and triplets. The generator's encoding.

A note always has a duration, so a triple of duration 0 is free to carry what does not fit in a
token: `TIE` holds the note before for another four beats, and `(0, 0, steps)` waits.
"""

import numpy as np

from replication.errors import EncoreError
from replication.music.encodings.triples import LARGEST_TOKEN, MAX_TRIPLES, NO_TRIPLES, Triples
from replication.music.notes import Notes

STEPS_PER_BEAT = 24
BAR = 4 * STEPS_PER_BEAT
TIE, WAIT = (0, 0, 0), (0, 0, BAR)


def encode(notes: Notes) -> Triples:
    """Chords run upwards, a note lasts at least one step, and the last advance ends the sound."""
    if not len(notes):
        return NO_TRIPLES
    onset = np.floor(notes.onset * STEPS_PER_BEAT + 0.5).astype(np.int64)
    length = np.maximum(np.floor(notes.duration * STEPS_PER_BEAT + 0.5).astype(np.int64), 1)
    order = np.lexsort((length, notes.pitch, onset))
    # The silence before the first note is an event of no length.
    pitch, onset, length = (np.append(0, x[order]) for x in (notes.pitch, onset, length))
    advance = np.diff(onset, append=(onset + length).max())

    ties, waits = (np.maximum(-((LARGEST_TOKEN - x) // BAR), 0) for x in (length, advance))
    count = 1 + ties + waits
    if count.sum() > MAX_TRIPLES:
        raise EncoreError(f"needs more than the limit of {MAX_TRIPLES:,} triples")
    starts = np.cumsum(count) - count
    triples = np.zeros((count.sum(), 3), np.uint8)
    triples[:, 2] = BAR * (np.arange(len(triples)) > np.repeat(starts + ties, count))
    triples[starts] = np.stack([pitch, length - BAR * ties, advance - BAR * waits], axis=1)
    return triples if advance[0] else triples[1:]


def decode(triples: Triples) -> Notes:
    pitch, length, advance = triples.astype(np.int64).T
    onset, is_note = np.cumsum(advance) - advance, length > 0
    # Place 0 collects any ties that come before the first note.
    ties = np.bincount(np.cumsum(is_note), ~is_note & (advance == 0), 1)[1:]
    length = length[is_note] + BAR * ties
    return Notes.of(pitch[is_note], onset[is_note] / STEPS_PER_BEAT, length / STEPS_PER_BEAT)
