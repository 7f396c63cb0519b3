"""Distances in style within and between tasks, as Figures 2 to 5 show them."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import pdist, squareform

from replication.corpora.tokens import Corpus
from replication.errors import EncoreError
from replication.music.features import NAMES
from replication.music.overlap import bandwidth, density
from replication.music.token_style import style_of


@dataclass(frozen=True)
class Distances:
    """Between all items, for one feature. `members` is (task, item): who belongs together."""

    matrix: np.ndarray
    members: np.ndarray

    @classmethod
    def by_feature(
        cls, music: list[np.ndarray], items: int, corpus: Corpus
    ) -> dict[str, "Distances"]:
        """`music` is the tokens of so many items from each task, task after task."""
        if len(music) < 2 * items:
            raise EncoreError(
                f"coherence_items: under two tasks of {corpus.name} have {items} to give"
            )
        members, style = np.arange(len(music)).reshape(-1, items), style_of(music, corpus.encoding)
        return {name: cls(squareform(pdist(values)), members) for name, values in style.items()}

    def within(self) -> np.ndarray:
        """(task, ordered pair)."""
        first, second = np.nonzero(~np.eye(self.members.shape[1], dtype=bool))
        return self.matrix[self.members[:, first], self.members[:, second]]

    def between(self) -> np.ndarray:
        """(task, pair): from each task's items to those of all other tasks."""
        return np.stack([np.delete(self.matrix[own], own, axis=1).ravel() for own in self.members])

    def densities(self, at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of the distances within each task, and of those between tasks. The second is smoothed
        as the first is, since its own bandwidth would be far narrower."""
        within = self.within()
        pairs = zip(self.between(), map(bandwidth, within), strict=True)
        pooled = np.mean([density(x, at, width) for x, width in pairs], axis=0)
        return np.stack([density(own, at) for own in within]), pooled


def distance_label(feature: str) -> str:
    return f"Distance in {NAMES[feature]} ({feature})"


def shown_range(*distances: np.ndarray) -> np.ndarray:
    """Points from 0 to where all but the far tails of the distances end."""
    return np.linspace(0, max(1, *(np.quantile(x, 0.99) for x in distances)) * 1.15, 300)
