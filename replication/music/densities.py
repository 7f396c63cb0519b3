"""How far the distances within two sets of pieces overlap those between them, and how far they
would if the pieces were dealt into the two sets at random."""

from dataclasses import dataclass

import numpy as np
from scipy import fft, sparse

from replication.music.overlap import REACH

POINTS, DEALT_POINTS = 4096, 256
STRAY = 1e-6  # the share of a density that is spread evenly, which keeps the divergence finite


@dataclass(frozen=True)
class Densities:
    """Of one feature's distances between pieces, each summing to 1 over the points `at`."""

    at: np.ndarray
    within: tuple[np.ndarray, np.ndarray]
    between: np.ndarray

    @classmethod
    def of(cls, within: list[np.ndarray], between: np.ndarray, pieces: int) -> "Densities":
        samples = [*within, between]
        spread = np.sqrt(np.mean([x.var() for x in samples]))
        at = _points(np.concatenate(samples), REACH * spread * pieces**-0.2, POINTS)
        counts = np.stack([np.bincount(_nearest(x, at), minlength=POINTS) for x in samples])
        a, b, across = _smoothed(counts, pieces)
        return cls(at, (a, b), across)

    @property
    def overlap(self) -> float:
        return float(_overlap(np.stack([*self.within, self.between])))

    @property
    def kl(self) -> float:
        """KL(within || between) in nats; the mean of both."""
        a, b, q = ((1 - STRAY) * x + STRAY / POINTS for x in (*self.within, self.between))
        return max(float(np.mean([p @ np.log(p / q) for p in (a, b)])), 0.0)


def dealt_overlaps(distances: np.ndarray, kinds: np.ndarray, pieces: int) -> np.ndarray:
    """The overlap in each deal. `kinds` is (pair, deal, 3): 1 where the pair is within the one set,
    within the other, or between them."""
    at = _points(distances, 3 * distances.std() * pieces**-0.2, DEALT_POINTS)
    pairs = np.arange(len(distances))
    bins = sparse.csc_array(
        (np.ones(len(pairs), np.float32), (_nearest(distances, at), pairs)), (len(at), len(pairs))
    )
    counts = (bins @ kinds.reshape(len(pairs), -1)).T.reshape(-1, 3, len(at))
    return _overlap(_smoothed(counts, pieces))


def _points(distances: np.ndarray, margin: float, count: int) -> np.ndarray:
    # The floor gives a constant sample a density too, and hides differences of rounding.
    margin = max(margin, np.ptp(distances) / 20, 1e-3)
    return np.linspace(distances.min() - margin, distances.max() + margin, count)


def _nearest(distances: np.ndarray, at: np.ndarray) -> np.ndarray:
    return ((distances - at[0]) / (at[1] - at[0]) + 0.5).astype(np.int64)


def _smoothed(counts: np.ndarray, pieces: int) -> np.ndarray:
    """From histograms (..., 3, point) to densities. All three get the same Gaussian smoothing:
    Scott's rule, with a point for each piece."""
    size, points = counts.shape[-1], np.arange(counts.shape[-1])
    mass = counts / counts.sum(-1, keepdims=True, dtype=np.float64).clip(1)
    variance = (mass @ points**2 - (mass @ points) ** 2).mean(-1).clip(0)
    width = np.maximum(np.sqrt(variance) * pieces**-0.2, 2)[..., None, None]
    kernel = np.exp(-2 * (np.pi * width * fft.rfftfreq(size)) ** 2)
    return fft.irfft(fft.rfft(mass) * kernel, size).clip(0)


def _overlap(densities: np.ndarray) -> np.ndarray:
    """The area that a within-set density shares with the between-set one; the mean of both."""
    shared = np.minimum(densities[..., :2, :], densities[..., 2:, :])
    return shared.sum(-1).mean(-1).clip(0, 1)
