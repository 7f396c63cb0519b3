"""The nine style features of mgeval (Yang and Lerch 2020), for many pieces at once.

A piece with too few notes for a feature gets zeros for it.
"""

from collections.abc import Sequence

import numpy as np

from replication.music.notes import SECONDS_PER_BEAT, Notes, concatenate

Features = dict[str, np.ndarray]  # each (piece, dimension)

NAMES = {
    "PR": "pitch range",  # highest minus lowest pitch
    "PS": "average pitch shift",  # mean absolute interval between notes, in their given order
    "TP": "total used pitch",  # distinct pitches
    "PCH": "pitch class histogram",  # weighted by duration and velocity, summing to 1
    "PCTM": "pitch class transition matrix",  # counts of one note ending as another starts
    "NLH": "note length histogram",  # shares of the nearest length class
    "NLTM": "note length transition matrix",  # counts, between notes in their given order
    "NC": "note count",
    "IOI": "mean inter-onset interval",  # in seconds
}
# Whole to sixteenth, the dotted lengths, then the triplets; in 96ths of a bar of four beats.
LENGTH_CLASSES = np.array([96, 48, 24, 12, 6, 72, 36, 18, 9, 32, 16, 8])
TRANSITION_BEATS = 0.05 / SECONDS_PER_BEAT  # pretty_midi's tolerance


def features(pieces: Sequence[Notes]) -> Features:
    count = np.array([len(piece) for piece in pieces], dtype=np.int64)
    notes, piece = concatenate(list(pieces)), np.repeat(np.arange(len(pieces)), count)
    gaps, follows = np.maximum(count - 1, 1)[:, None], piece[1:] == piece[:-1]

    def tally(size: int, bins: np.ndarray | int, weights: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(piece * size + bins, weights, len(pieces) * size).reshape(-1, size)

    def to_next(values: np.ndarray) -> np.ndarray:
        """A value per pair of neighbours, as one per note; a piece's last note gets 0."""
        return np.append(values * follows, 0)[: len(notes)]

    def span(values: np.ndarray) -> np.ndarray:
        spans, starts = np.zeros((len(pieces), 1)), (np.cumsum(count) - count)[count > 0]
        spans[count > 0, 0] = np.maximum.reduceat(values, starts) - np.minimum.reduceat(
            values, starts
        )
        return spans

    durations, which = np.unique(notes.duration, return_inverse=True)
    length = np.abs(durations[:, None] * 24 - LENGTH_CLASSES).argmin(axis=1)[which]
    found = {
        "PR": span(notes.pitch),
        "PS": tally(1, 0, to_next(np.abs(np.diff(notes.pitch)))) / gaps,
        "TP": (tally(128, notes.pitch) > 0).sum(axis=1, keepdims=True),
        "PCH": shares(tally(12, notes.pitch % 12, notes.duration * notes.velocity)),
        "PCTM": _pitch_class_transitions(notes, piece, len(pieces)),
        "NLH": shares(tally(12, length)),
        "NLTM": tally(144, to_next(length[:-1] * 12 + length[1:]), to_next(follows)),
        "NC": count[:, None],
        "IOI": span(notes.onset) * SECONDS_PER_BEAT / gaps,
    }
    return {name: values.astype(np.float64) for name, values in found.items()}


def shares(counts: np.ndarray) -> np.ndarray:
    total = counts.sum(axis=-1, keepdims=True)
    return counts / np.where(total > 0, total, 1)


def _pitch_class_transitions(notes: Notes, piece: np.ndarray, pieces: int) -> np.ndarray:
    """Running counts of each class by onset give every note's successors without listing pairs."""
    apart = piece * np.ceil(notes.release.max(initial=0) + 1)
    onset, release, pitch_class = notes.onset + apart, notes.release + apart, notes.pitch % 12
    order = np.argsort(onset, kind="stable")
    first = np.searchsorted(onset[order], release - TRANSITION_BEATS, side="right")
    last = np.searchsorted(onset[order], release + TRANSITION_BEATS, side="left")
    source, by_onset = piece * 12 + pitch_class, pitch_class[order]
    matrix, seen = np.empty((pieces * 12, 12)), np.zeros(len(notes) + 1, np.int64)
    for target in range(12):
        np.cumsum(by_onset == target, out=seen[1:])
        matrix[:, target] = np.bincount(source, seen[last] - seen[first], pieces * 12)
    return matrix.reshape(pieces, 144)
