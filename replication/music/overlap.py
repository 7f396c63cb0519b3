"""Distances between pieces' features, their densities, and how much two densities overlap."""

import numpy as np
from scipy.spatial.distance import cdist, pdist

from replication.errors import EncoreError
from replication.music.features import Features

REACH = 5  # bandwidths, beyond which a Gaussian is taken to be 0
POINTS_PER_BANDWIDTH = 10
MOST_POINTS = 2**18


def intra_distances(values: np.ndarray) -> np.ndarray:
    """Each piece to every other one. As in mgeval, every pair therefore counts twice."""
    return np.tile(pdist(values), 2)


def inter_distances(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    return cdist(values, others).ravel()


def bandwidth(sample: np.ndarray) -> float:
    """Scott's rule. 0 for a sample that is constant but for rounding."""
    if np.ptp(sample) <= 1e-9 * max(np.abs(sample).max(), 1):
        return 0.0
    return float(sample.std(ddof=1) * len(sample) ** -0.2)


def density(sample: np.ndarray, at: np.ndarray, width: float | None = None) -> np.ndarray:
    """The Gaussian kernel density estimate at the points `at`, and 0 for a constant sample.

    The sample is shared linearly between the points of a fine grid and smoothed there, which is
    linear in its size and within 0.1% of the peak of the exact estimate.
    """
    width = bandwidth(sample) if width is None else width
    if not width:
        return np.zeros(len(at))
    step, reach = width / POINTS_PER_BANDWIDTH, REACH * POINTS_PER_BANDWIDTH
    place = (sample - sample.min()) / step
    below = place.astype(np.int64)
    above = np.bincount(below, place - below)
    mass = np.append(np.bincount(below) - above, 0) + np.append(0, above)
    kernel = np.exp(-0.5 * (np.arange(-reach, reach + 1) / POINTS_PER_BANDWIDTH) ** 2)
    smooth = np.convolve(mass, kernel) / (len(sample) * width * np.sqrt(2 * np.pi))
    return np.interp(at, sample.min() + (np.arange(len(smooth)) - reach) * step, smooth, 0, 0)


def overlap(a: np.ndarray, b: np.ndarray) -> float:
    """The area under the smaller of two samples' densities, as mgeval takes it.

    The area runs only from the least to the greatest value, so a sample scores under 1 against
    itself. A constant sample is a point: it scores 1 against the same point and 0 otherwise.
    """
    widths = bandwidth(a), bandwidth(b)
    if not all(widths):
        return float(not any(widths) and np.isclose(a[0], b[0]))
    # Outside either density's reach, the smaller one is 0.
    ends = [(x.min() - REACH * w, x.max() + REACH * w) for x, w in zip((a, b), widths, strict=True)]
    low = max(min(a.min(), b.min()), ends[0][0], ends[1][0])
    high = min(max(a.max(), b.max()), ends[0][1], ends[1][1])
    if high <= low:
        return 0.0
    points = min(int((high - low) / min(widths) * POINTS_PER_BANDWIDTH) + 64, MOST_POINTS)
    at = np.linspace(low, high, points)
    smaller = np.minimum(density(a, at), density(b, at))
    return min(float((smaller[1:] + smaller[:-1]).sum() / 2 * (at[1] - at[0])), 1.0)


def style_overlap(samples: Features, references: Features) -> dict[str, float]:
    """By feature: distances from samples to references, against those among the references."""
    if any(len(references[name]) < 2 or not len(samples[name]) for name in samples):
        raise EncoreError("style overlap needs at least one sample and two references")
    return {
        name: overlap(inter_distances(values, references[name]), intra_distances(references[name]))
        for name, values in samples.items()
    }
