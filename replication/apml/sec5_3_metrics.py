"""Appendix D.2: the metrics of written music. `notes` is a table from `remi.decode`.

Those of single rows leave out a row that has no notes, or for chords too few.
"""

import numpy as np
import pandas as pd

from replication.learning.ngrams import Trigrams
from replication.music.remi import STEPS_PER_BAR

# Krumhansl and Kessler's (1982) ratings of the degrees of the major and the minor scale.
KEY_PROFILES = np.array(
    [
        [6.35, 2.23, 3.48, 2.33, 4.38, 4.09, 2.52, 5.19, 2.39, 3.66, 2.29, 2.88],
        [6.33, 2.68, 3.52, 5.38, 2.60, 3.53, 2.54, 4.75, 3.98, 2.69, 3.34, 3.17],
    ]
)
# The root counts a little more, so that a lone note has one best chord.
TRIADS = np.array(
    [[1.2, 0, 0, 0, 1, 0, 0, 1, 0, 0, 0, 0], [1.2, 0, 0, 0.99, 0, 0, 0, 1, 0, 0, 0, 0]]
)
CHORDS, CHORD_STEPS = 24, STEPS_PER_BAR // 2
BLEU_ORDER = 4


def frechet_distance(a: np.ndarray, b: np.ndarray) -> float:
    """FMD: the squared 2-Wasserstein distance of Gaussians fitted to two sets of vectors."""
    x, y = ((z - z.mean(0)) / np.sqrt(len(z) - 1) for z in (a, b))
    # The trace of the root of the covariances' product, which stays exact when they are singular.
    shared = np.linalg.svd(x @ y.T, compute_uv=False).sum()
    return float(
        np.square(a.mean(0) - b.mean(0)).sum() + (x * x).sum() + (y * y).sum() - 2 * shared
    )


def pitch_count(notes: pd.DataFrame) -> pd.Series:
    return notes.groupby("row")["pitch"].nunique()


def rhythmic_entropy(notes: pd.DataFrame) -> pd.Series:
    """Of the durations, in bits."""
    shares = notes.groupby("row")["duration"].value_counts(normalize=True)
    return -(shares * np.log2(shares)).groupby("row").sum()


def tonal_clarity(notes: pd.DataFrame) -> pd.Series:
    """The best correlation of the time spent on each pitch class with one of the 24 keys."""
    rows, chroma = _chroma(notes["row"].to_numpy(), notes)
    return pd.Series((_standard(chroma) @ _standard(_in_all_keys(KEY_PROFILES)).T).max(1), rows)


def chords(notes: pd.DataFrame) -> pd.DataFrame:
    """The `row`, `place` and `chord` of each half bar in which notes start: the triad that holds
    most of their time. Chords 0 to 11 are major, from C, and 12 to 23 minor."""
    most = notes["onset"].to_numpy().max(initial=0) // CHORD_STEPS + 1
    spans, chroma = _chroma((most * notes["row"] + notes["onset"] // CHORD_STEPS).to_numpy(), notes)
    found = pd.DataFrame(
        {"row": spans // most, "chord": (chroma @ _in_all_keys(TRIADS).T).argmax(1)}
    )
    return found.assign(place=found.groupby("row").cumcount())


def chord_model(notes: pd.DataFrame) -> Trigrams:
    """Of the progressions in `notes`, played in all keys."""
    found = chords(notes)
    chord, places = found["chord"].to_numpy(), np.tile(found["place"], 12)
    return Trigrams(
        (chord // 12 * 12 + (chord + np.arange(12)[:, None]) % 12).ravel(), places, CHORDS
    )


def chord_nll(notes: pd.DataFrame, model: Trigrams) -> pd.Series:
    """CPS: the mean, in nats, over each row's chords but its first."""
    found = chords(notes)
    found["nll"] = model.nll(found["chord"].to_numpy(), found["place"].to_numpy())
    return found[found["place"] > 0].groupby("row")["nll"].mean()


def self_bleu(rows: np.ndarray) -> float:
    """The mean unsmoothed BLEU-4 of each row against each other one. Rows are equally long."""
    grams, precisions = np.zeros_like(rows, np.int64), []
    for order in range(BLEU_ORDER):
        grams = 256 * grams[:, : rows.shape[1] - order] + rows[:, order:]
        ranked, places = np.sort(grams), np.arange(grams.shape[1])
        # With the repeats of an n-gram numbered, the clipped matches are a product of indicators.
        first = np.maximum.accumulate(places * (ranked != np.roll(ranked, 1, 1)), axis=1)
        kinds, kind = np.unique(ranked * len(places) + places - first, return_inverse=True)
        holds = np.zeros((len(rows), len(kinds)), np.float32)
        np.put_along_axis(holds, kind.reshape(grams.shape), 1, axis=1)
        precisions.append((holds @ holds.T).astype(float) / len(places))
    bleu = np.prod(precisions, axis=0) ** (1 / BLEU_ORDER)
    return float(bleu[~np.eye(len(rows), dtype=bool)].mean())


def _chroma(groups: np.ndarray, notes: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    names, group = np.unique(groups, return_inverse=True)
    time = np.bincount(12 * group + notes["pitch"] % 12, notes["duration"], 12 * len(names))
    return names, time.reshape(-1, 12)


def _in_all_keys(profiles: np.ndarray) -> np.ndarray:
    return np.array([np.roll(profile, root) for profile in profiles for root in range(12)])


def _standard(rows: np.ndarray) -> np.ndarray:
    centred = rows - rows.mean(1, keepdims=True)
    return centred / np.linalg.norm(centred, axis=1, keepdims=True).clip(1e-12)
