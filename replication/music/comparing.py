"""`encore compare`: how alike two sets of music are, by mgeval's nine features."""

from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import numpy as np
from scipy.spatial.distance import cdist

from replication.errors import FileError
from replication.files import digest
from replication.music.features import NAMES, Features, features
from replication.music.notes import SECONDS_PER_BEAT
from replication.music.overlap import REACH, density
from replication.music.pieces import Piece, read_pieces

MOST_COMPARED = 2000  # pieces of a set; distances grow with the square of this
PIECES_AT_ONCE = 8
POINTS = 4096
STRAY = 1e-6  # the share of a density that is spread evenly, which keeps the divergence finite


@dataclass(frozen=True)
class Densities:
    """Of one feature's distances between pieces, each summing to 1 over the points `at`."""

    at: np.ndarray
    within: tuple[np.ndarray, np.ndarray]
    between: np.ndarray

    @classmethod
    def of(cls, within: list[np.ndarray], between: np.ndarray, pieces: int) -> "Densities":
        """All three get the same smoothing: Scott's rule, with a point for each piece."""
        samples = [*within, between]
        low, high = min(x.min() for x in samples), max(x.max() for x in samples)
        # The floor gives a constant sample a density too, and hides differences of rounding.
        spread = np.sqrt(np.mean([x.var() for x in samples]))
        width = max(spread * pieces**-0.2, (high - low) / (POINTS / 4), 1e-6)
        at = np.linspace(low - REACH * width, high + REACH * width, POINTS)
        a, b, across = (y / y.sum() for y in (density(x, at, width) for x in samples))
        return cls(at, (a, b), across)

    @property
    def overlap(self) -> float:
        """The area that a within-set density shares with the between-set one; the mean of both."""
        return min(float(np.mean([np.minimum(x, self.between).sum() for x in self.within])), 1.0)

    @property
    def kl(self) -> float:
        """KL(within || between) in nats; the mean of both."""
        a, b, q = ((1 - STRAY) * x + STRAY / POINTS for x in (*self.within, self.between))
        return max(float(np.mean([p @ np.log(p / q) for p in (a, b)])), 0.0)


@dataclass(frozen=True)
class Comparison:
    files: tuple[int, int]  # usable ones, in each set
    compared: tuple[int, int]  # of those: copies count once, and a large set is sampled
    skipped: list[FileError]
    means: dict[str, tuple[float, float]]  # of the features that are one number
    densities: dict[str, Densities] = field(repr=False)

    @property
    def overlap(self) -> dict[str, float]:
        return {name: found.overlap for name, found in self.densities.items()}

    @property
    def kl(self) -> dict[str, float]:
        return {name: found.kl for name, found in self.densities.items()}


def compare(a: str | Path, b: str | Path) -> Comparison:
    """Compares the MIDI files in two folders. No piece is ever compared with itself."""
    skipped: list[FileError] = []
    (count_a, keys_a, of_a), (count_b, keys_b, of_b) = (_measure(x, skipped) for x in (a, b))
    different = keys_a[:, None] != keys_b
    pairs = [np.triu(np.ones((len(keys),) * 2, bool), 1) for keys in (keys_a, keys_b)]
    densities, means = {}, {}
    for name in NAMES:
        sets = of_a[name], of_b[name]
        within = [cdist(x, x)[upper] for x, upper in zip(sets, pairs, strict=True)]
        densities[name] = Densities.of(within, cdist(*sets)[different], min(map(len, sets)))
        if sets[0].shape[1] == 1:
            means[name] = float(sets[0].mean()), float(sets[1].mean())
    return Comparison((count_a, count_b), (len(keys_a), len(keys_b)), skipped, means, densities)


def _measure(folder: str | Path, skipped: list[FileError]) -> tuple[int, np.ndarray, Features]:
    """The number of files, then a key and the features of each piece to compare."""
    pieces, keys, parts = read_pieces(folder, skipped), [], []
    while batch := list(islice(pieces, PIECES_AT_ONCE)):
        parts.append(features([piece.notes for piece in batch]))
        parts[-1]["IOI"][:, 0] *= [_mean_beat(piece) / SECONDS_PER_BEAT for piece in batch]
        keys += [_key(piece) for piece in batch]
    # In the order of their digests, the first pieces are a fair sample that names do not change.
    distinct, rows = (x[:MOST_COMPARED] for x in np.unique(keys, return_index=True))
    if len(rows) < 2:
        raise FileError(folder, "a comparison needs a folder with at least two different pieces")
    return len(keys), distinct, {k: np.concatenate([x[k] for x in parts])[rows] for k in NAMES}


def _mean_beat(piece: Piece) -> float:
    start, stop = piece.notes.onset[[0, -1]]
    return piece.tempi.seconds_between(start, stop) / (stop - start) if stop > start else 0.0


def _key(piece: Piece) -> str:
    notes = piece.notes
    columns = notes.pitch, notes.onset, notes.duration, notes.velocity, np.array(_mean_beat(piece))
    return digest(*(column.astype(np.float32).tobytes() for column in columns))
