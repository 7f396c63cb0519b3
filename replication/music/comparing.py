"""`encore compare`: how alike two sets of music are, and whether they differ beyond chance."""

from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import numpy as np
from scipy.spatial.distance import cdist, pdist

from replication.errors import FileError
from replication.files import digest
from replication.music import features as mgeval
from replication.music import structure
from replication.music.densities import Densities, dealt_overlaps
from replication.music.features import Features
from replication.music.notes import SECONDS_PER_BEAT
from replication.music.pieces import Piece, read_pieces

NAMES = mgeval.NAMES | structure.NAMES
MOST_COMPARED = 2000  # pieces of a set; distances grow with the square of this
PIECES_AT_ONCE = 8
DEALS, MOST_DEALT = 400, 60  # random deals, and pieces of a set in them
LEVEL = 0.05  # the chance of calling two sets of one style different
ENOUGH = 10  # pieces of a set; with fewer, finding no difference says little
# For the features that are one number: what to say of the set with the higher mean.
HIGHER = {
    "PR": "wider",
    "PS": "larger",
    "TP": "more",
    "NC": "more",
    "IOI": "slower",
    "MO": "smoother",
    "RE": "more",
}


@dataclass(frozen=True)
class Baseline:
    """The overlap of one style with itself, in sets of the same sizes: a mean and a 95% range."""

    mean: float
    low: float
    high: float

    @classmethod
    def of(cls, overlaps: np.ndarray) -> "Baseline":
        return cls(float(overlaps.mean()), *np.quantile(overlaps, [0.025, 0.975]).tolist())


@dataclass(frozen=True)
class Comparison:
    files: tuple[int, int]  # usable ones, in each set; each tune of an ABC file counts as one
    compared: tuple[int, int]  # of those: copies count once, and a large set is sampled
    skipped: list[FileError]
    means: dict[str, tuple[float, float]]  # of the features that are one number
    densities: dict[str, Densities] = field(repr=False)
    dealt: np.ndarray = field(repr=False)  # (deal, feature): overlaps of the pieces dealt at random

    @property
    def overlap(self) -> dict[str, float]:
        return {name: found.overlap for name, found in self.densities.items()}

    @property
    def kl(self) -> dict[str, float]:
        return {name: found.kl for name, found in self.densities.items()}

    @property
    def baseline(self) -> dict[str, Baseline]:
        return dict(zip(NAMES, map(Baseline.of, self.dealt.T), strict=True))

    @property
    def mean_baseline(self) -> Baseline:
        return Baseline.of(self.dealt.mean(axis=1))

    @property
    def differences(self) -> list[str]:
        """The features that differ beyond chance, the lowest overlap first.

        A feature's shortfall from its baseline, in standard deviations, must beat the largest of
        any feature in nearly all deals. So trying many features finds no more false differences.
        """
        overlap = self.overlap
        both = np.vstack([list(overlap.values()), self.dealt])
        shortfall = (both.mean(axis=0) - both) / (both.std(axis=0) + 0.005)
        # The margin lets a deal that happens to be the real sets count against them.
        chance = (shortfall.max(axis=1)[:, None] >= shortfall[0] - 0.1).mean(axis=0)
        return sorted(
            (x for x, p in zip(NAMES, chance, strict=True) if p <= LEVEL), key=overlap.__getitem__
        )

    @property
    def verdict(self) -> str:
        """One sentence, which calls the sets A and B."""
        if not (names := self.differences):
            if min(self.compared) < ENOUGH:
                return f"There are too few files to tell A from B; give {ENOUGH} or more of each."
            return "A and B differ no more than two sets of one style do."
        *others, last = map(self._described, names[:3])
        listed = f"{', '.join(others)} and {last}" if others else last
        more = f", and in {len(names) - 3} more of the features" * (len(names) > 3)
        return f"A and B differ {'most ' * bool(more)}in {listed}{more}."

    def _described(self, name: str) -> str:
        """With the way in which the sets differ, where that is plain."""
        found = self.densities[name]
        spread_a, spread_b = (found.at @ within for within in found.within)
        a, b = self.means.get(name, (0, 0))
        if abs(a - b) > (spread_a + spread_b) / 4:
            return f"{NAMES[name]} ({HIGHER[name]} in {'A' if a > b else 'B'})"
        if abs(spread_a - spread_b) > max((spread_a + spread_b) / 4, 1e-3):
            return f"{NAMES[name]} (more varied in {'A' if spread_a > spread_b else 'B'})"
        return NAMES[name]


def compare(a: str | Path, b: str | Path) -> Comparison:
    """Compares the music in two folders. No piece is ever compared with itself."""
    skipped: list[FileError] = []
    (count_a, keys_a, of_a), (count_b, keys_b, of_b) = (_measure(x, skipped) for x in (a, b))
    different, sizes = keys_a[:, None] != keys_b, (len(keys_a), len(keys_b))
    densities, means = {}, {}
    for name in NAMES:
        sets = of_a[name], of_b[name]
        within = [pdist(x) for x in sets]
        densities[name] = Densities.of(within, cdist(*sets)[different], min(sizes))
        if sets[0].shape[1] == 1:
            means[name] = float(sets[0].mean()), float(sets[1].mean())
    dealt = _deal((keys_a, keys_b), (of_a, of_b))
    return Comparison((count_a, count_b), sizes, skipped, means, densities, dealt)


def _deal(keys: tuple[np.ndarray, np.ndarray], sets: tuple[Features, Features]) -> np.ndarray:
    """Overlaps, by deal and feature, with all pieces dealt at random into sets of the same sizes.

    Both sets of a deal are of one style, whatever the real ones are: this is a permutation test.
    """
    a, b = (x[:MOST_DEALT] for x in keys)
    # In the order of the keys, so that swapping the sets changes nothing.
    pooled = np.append(a, b)
    order, fewer = np.argsort(pooled), min(len(a), len(b))
    rng = np.random.default_rng(0)
    side = rng.permuted(np.tile(np.arange(len(pooled)) < fewer, (DEALS, 1)), axis=1).T.astype(
        np.int8
    )
    one, other = np.triu_indices(len(pooled), 1)
    different = pooled[order][one] != pooled[order][other]
    in_first = side[one[different]] + side[other[different]]
    kinds = np.stack([in_first == count for count in (2, 0, 1)], axis=-1).astype(np.float32)
    values = (np.concatenate([x[name][:MOST_DEALT] for x in sets])[order] for name in NAMES)
    overlaps = np.stack([dealt_overlaps(pdist(x)[different], kinds, fewer) for x in values], axis=1)
    # Large sets were dealt only in part. The shortfall from 1 shrinks with the root of their size.
    growth = (1 / len(keys[0]) + 1 / len(keys[1])) / (1 / len(a) + 1 / len(b))
    return 1 - (1 - overlaps) * np.sqrt(growth)


def _measure(folder: str | Path, skipped: list[FileError]) -> tuple[int, np.ndarray, Features]:
    """The number of files, then a key and the features of each piece to compare."""
    pieces, keys, parts = read_pieces(folder, skipped), [], []
    while batch := list(islice(pieces, PIECES_AT_ONCE)):
        parts.append(_features(batch))
        keys += [_key(piece) for piece in batch]
    # In the order of their digests, the first pieces are a fair sample that names do not change.
    distinct, rows = (x[:MOST_COMPARED] for x in np.unique(keys, return_index=True))
    if len(rows) < 2:
        raise FileError(folder, "a comparison needs a folder with at least two different pieces")
    return len(keys), distinct, {k: np.concatenate([x[k] for x in parts])[rows] for k in NAMES}


def _features(pieces: list[Piece]) -> Features:
    # With a step as an eighth note in every metre, a jig's notes have their usual length classes.
    plain = [piece.regrouped(2) for piece in pieces]
    found = mgeval.features([piece.notes for piece in plain])
    found["IOI"][:, 0] *= [x.seconds_per_beat * x.rubato / SECONDS_PER_BEAT for x in plain]
    rows = [structure.structure(piece) for piece in pieces]
    return found | {name: np.stack([row[name] for row in rows]) for name in structure.NAMES}


def _key(piece: Piece) -> str:
    notes, tempo = piece.notes, np.array(round(60 / piece.seconds_per_beat))
    columns = notes.pitch, notes.onset, notes.duration, notes.velocity, tempo
    return digest(*(np.rint(96 * column).astype(np.int32).tobytes() for column in columns))
