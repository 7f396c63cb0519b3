"""mgeval's features and overlap as one would write them with pretty_midi and SciPy."""

from itertools import pairwise

import numpy as np
import pretty_midi
from scipy import integrate, stats

from replication.music.notes import Notes

LENGTHS = [96, 48, 24, 12, 6, 72, 36, 18, 9, 32, 16, 8]
FRAMES_PER_SECOND = 96  # mgeval has 100, which rounds our grid's lengths


def as_midi(notes: Notes) -> pretty_midi.PrettyMIDI:
    midi, piano = pretty_midi.PrettyMIDI(), pretty_midi.Instrument(0)
    columns = notes.velocity, notes.pitch, notes.onset / 2, notes.release / 2
    piano.notes = [
        pretty_midi.Note(*row) for row in zip(*(c.tolist() for c in columns), strict=True)
    ]
    midi.instruments.append(piano)
    return midi


def features(midi: pretty_midi.PrettyMIDI) -> dict[str, np.ndarray]:
    notes = midi.instruments[0].notes
    weight = midi.instruments[0].get_piano_roll(FRAMES_PER_SECOND).sum(axis=1)
    used = np.flatnonzero(weight)
    classes = np.array([weight[first::12].sum() for first in range(12)])
    lengths = [int(np.argmin([abs(n.duration * 48 - x) for x in LENGTHS])) for n in notes]
    transitions = np.zeros((12, 12))
    for before, after in pairwise(lengths):
        transitions[before, after] += 1
    found = {
        "PR": used.max() - used.min(),
        "PS": np.mean([abs(a.pitch - b.pitch) for a, b in pairwise(notes)]),
        "TP": len(used),
        "PCH": classes / classes.sum(),
        "PCTM": midi.get_pitch_class_transition_matrix(),
        "NLH": np.bincount(lengths, minlength=12) / len(notes),
        "NLTM": transitions,
        "NC": len(notes),
        "IOI": np.diff(midi.get_onsets()).mean(),
    }
    return {name: np.ravel(value).astype(float) for name, value in found.items()}


def overlap(a: np.ndarray, b: np.ndarray) -> float:
    first, second = stats.gaussian_kde(a), stats.gaussian_kde(b)
    low, high = min(a.min(), b.min()), max(a.max(), b.max())
    return integrate.quad(lambda x: min(first(x)[0], second(x)[0]), low, high, full_output=1)[0]


def style_overlap(
    samples: list[pretty_midi.PrettyMIDI], references: list[pretty_midi.PrettyMIDI]
) -> dict[str, float]:
    drawn, real = ([features(midi) for midi in pieces] for pieces in (samples, references))
    overlaps = {}
    for name in real[0]:
        if name == "NC":  # windows of one length have nearly one count, and the KDE would fail
            continue
        ours, theirs = (np.stack([piece[name] for piece in side]) for side in (drawn, real))
        inter = [np.linalg.norm(theirs - piece, axis=1) for piece in ours]
        intra = [np.linalg.norm(np.delete(theirs, i, 0) - x, axis=1) for i, x in enumerate(theirs)]
        overlaps[name] = overlap(np.concatenate(inter), np.concatenate(intra))
    return overlaps
