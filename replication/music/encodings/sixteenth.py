"""The encoding as section 3.3 of MuML describes it: a grid of sixteenth notes.

The text does not say what happens past the largest token. Here a longer wait continues in further
rests, and a longer note in ties: triples (0, extra duration, 0) straight after it. A real rest
always advances, so the two cannot be confused.
"""

import numpy as np

from replication.errors import EncoreError
from replication.music.encodings.triples import (
    LARGEST_TOKEN,
    MAX_TRIPLES,
    NO_TRIPLES,
    REST,
    Triples,
    silences,
    to_notes,
)
from replication.music.notes import Notes

STEPS_PER_BEAT = 4


def encode(notes: Notes) -> Triples:
    """Chords run upwards, and a note lasts at least one step. MIDI pitch 0 has no token."""
    notes = notes[notes.pitch != REST]
    if not len(notes):
        return NO_TRIPLES
    onset = np.floor(notes.onset * STEPS_PER_BEAT + 0.5).astype(np.int64)
    length = np.maximum(np.floor(notes.duration * STEPS_PER_BEAT + 0.5).astype(np.int64), 1)
    order = np.lexsort((length, notes.pitch, onset))
    pitch, onset, length = notes.pitch[order], onset[order], length[order]

    rest_onset, rest_length = silences(onset, onset + length)
    at = np.searchsorted(onset, rest_onset)
    pitch, onset = np.insert(pitch, at, REST), np.insert(onset, at, rest_onset)
    length = np.insert(length, at, rest_length)
    advance = np.diff(onset, append=(onset + length).max())
    return _split_long_values(pitch, length, advance).astype(np.uint8)


def _split_long_values(pitch: np.ndarray, length: np.ndarray, advance: np.ndarray) -> np.ndarray:
    """Turns each event into its own triple, then its ties, then the rests that finish its wait."""
    ties = np.where(pitch == REST, 0, (length - 1) // LARGEST_TOKEN)
    # A tied note leaves all of its wait to the rests, so that its ties come straight after it.
    own_advance = np.where(ties > 0, 0, np.minimum(advance, LARGEST_TOKEN))
    rests = -((own_advance - advance) // LARGEST_TOKEN)
    count = 1 + ties + rests
    if count.sum() > MAX_TRIPLES:
        raise EncoreError(f"needs more than the limit of {MAX_TRIPLES:,} triples")

    event = np.repeat(np.arange(len(pitch)), count)
    nth = np.arange(len(event)) - (np.cumsum(count) - count)[event]
    nth_rest = nth - ties[event] - 1
    held = length[event] - nth * LARGEST_TOKEN
    wait = (advance - own_advance)[event] - nth_rest * LARGEST_TOKEN
    columns = [
        np.where(nth == 0, pitch[event], REST),
        np.where(nth_rest < 0, held, wait),
        np.where(nth == 0, own_advance[event], np.where(nth_rest < 0, 0, wait)),
    ]
    return np.minimum(np.stack(columns, axis=1), LARGEST_TOKEN)


def decode(triples: Triples) -> Notes:
    events = triples.astype(np.int64)
    pitch, length, advance = events.T
    follows_full_length = np.concatenate([[False], length == LARGEST_TOKEN])[:-1]
    is_tie = (pitch == REST) & (advance == 0) & follows_full_length
    tied_to = np.maximum.accumulate(np.where(is_tie, 0, np.arange(len(events))))
    np.add.at(length, tied_to[is_tie], length[is_tie])
    return to_notes(events, STEPS_PER_BEAT)
