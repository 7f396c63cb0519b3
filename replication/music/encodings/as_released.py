"""The two encodings that MuML's authors ran. docs/encodings.md gives their rules."""

import numpy as np

from replication.errors import EncoreError
from replication.music.encodings.triples import (
    LARGEST_TOKEN,
    NO_TRIPLES,
    REST,
    Triples,
    silences,
)
from replication.music.notes import Notes

STEPS_PER_BEAT = 8
# Times are snapped to quarters or thirds of a beat, so twelfths hold them exactly.
TWELFTHS = 12
# A 16th of a beat, inclusive; the margin absorbs the rounding of ticks into beats.
CHORD_TOLERANCE = 1 / 16 + 1e-7
MAX_CLOSE_PAIRS = 20_000_000


def encode_lakh(notes: Notes) -> Triples:
    """Keeps notes whose duration snaps to 0, and turns a track's gaps into rests."""
    return _encode(notes, with_rests=True)


def encode_maestro(notes: Notes) -> Triples:
    """Drops notes whose duration snaps to 0, and their advance with them."""
    triples = _encode(notes, with_rests=False)
    return triples[triples[:, 1] > 0]


def _encode(notes: Notes, with_rests: bool) -> Triples:
    if not len(notes):
        return NO_TRIPLES
    # Laying the tracks end to end lets one pass treat each on its own.
    track_time = notes.onset + notes.track * (notes.onset.max() + 1)
    order = np.argsort(track_time, kind="stable")
    notes, release = notes[order], notes.release[order]
    first, later = _close_pairs(track_time[order])
    together = np.abs(release[first] - release[later]) <= CHORD_TOLERANCE
    leader, member = _chords(len(notes), first[together], later[together])

    last_member = member[np.searchsorted(leader, leader, side="right") - 1]
    pitch, track = notes.pitch[member], notes.track[leader]
    onset = _snap(notes.onset[leader])
    length = _snap(np.maximum(release[leader] - notes.onset[last_member], 0))
    event = leader

    if with_rests:
        one_voice = ~np.isin(track, notes.track[first[~together]])
        rest_track, rest_onset, rest_length = _rests(
            track[one_voice], onset[one_voice], length[one_voice]
        )
        pitch = np.concatenate([pitch, np.full_like(rest_track, REST)])
        track, onset = np.concatenate([track, rest_track]), np.concatenate([onset, rest_onset])
        length = np.concatenate([length, rest_length])
        event = np.concatenate([event, len(notes) + np.arange(len(rest_track))])

    merged = np.argsort(onset * (track.max() + 1) + track, kind="stable")
    advance = np.diff(onset[merged], append=onset.max())
    triples = np.stack([pitch[merged], _token(length[merged]), _token(advance)], axis=1)
    event = event[merged]
    before_last = event != event[-1]
    return triples.astype(np.uint8)[before_last]


def _close_pairs(onset: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every pair of notes (i < j) that start within the tolerance, ordered by i and then j."""
    index = np.arange(len(onset))
    partners = np.searchsorted(onset, onset + CHORD_TOLERANCE, side="right") - index - 1
    if partners.sum() > MAX_CLOSE_PAIRS:
        raise EncoreError(f"more than the limit of {MAX_CLOSE_PAIRS:,} pairs of notes coincide")
    first = np.repeat(index, partners)
    return first, first + 1 + np.arange(len(first)) - (np.cumsum(partners) - partners)[first]


def _chords(count: int, first: np.ndarray, later: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(leader, member) rows in leader order. A note leads unless an earlier leader absorbs it."""
    leads = np.ones(count, bool)
    while True:
        unabsorbed = np.ones(count, bool)
        unabsorbed[later[leads[first]]] = False
        if np.array_equal(unabsorbed, leads):
            break
        leads = unabsorbed
    absorbs = leads[first]
    leader = np.concatenate([np.flatnonzero(leads), first[absorbs]])
    member = np.concatenate([np.flatnonzero(leads), later[absorbs]])
    order = np.argsort(leader, kind="stable")
    return leader[order], member[order]


def _rests(track: np.ndarray, onset: np.ndarray, length: np.ndarray) -> tuple[np.ndarray, ...]:
    """Track, onset and length of each track's gaps, the leading one included."""
    found = [np.zeros((3, 0), np.int64)]
    for number in np.unique(track):
        here = slice(*np.searchsorted(track, [number, number + 1]))
        start, gap = silences(onset[here], onset[here] + length[here])
        found.append(np.stack([np.full_like(start, number), start, gap]))
    return tuple(np.concatenate(found, axis=1))


def _snap(beats: np.ndarray) -> np.ndarray:
    """The nearest multiple of a quarter or a third of a beat, in twelfths."""
    twelfths = beats * TWELFTHS
    quarter, third = (np.ceil(twelfths / unit - 0.5 - 1e-7) * unit for unit in (3, 4))
    nearer_third = np.abs(third - twelfths) < np.abs(quarter - twelfths) - 1e-7
    return np.where(nearer_third, third, quarter).astype(np.int64)


def _token(twelfths: np.ndarray) -> np.ndarray:
    return np.minimum(np.rint(twelfths * (STEPS_PER_BEAT / TWELFTHS)), LARGEST_TOKEN)
