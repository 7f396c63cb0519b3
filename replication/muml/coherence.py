"""Is music within a task more alike than music of different tasks? Figures 3 and 5."""

from dataclasses import dataclass

import numpy as np
import seaborn as sns
from scipy.spatial.distance import pdist, squareform

from replication.claims import figures
from replication.corpora.tokens import Corpus
from replication.errors import EncoreError
from replication.learning.noise import generator
from replication.muml.names import PLOTTED
from replication.muml.sec7_maestro_setup import PieceTasks
from replication.muml.style import distance_label, shown_range, style_of
from replication.music.features import Features
from replication.music.overlap import bandwidth, density


def draw(tokens: str, items: int, notes: int | None, seed: int) -> Features:
    """Features of `items` things from each task, task after task.

    They are whole songs of every genre or, given `notes`, separate windows of each test piece.
    """
    corpus, rng = Corpus.load(tokens), generator(seed, "coherence")
    if notes is None:
        genres = corpus.songs[corpus.songs["notes"] > 0].groupby("task").groups.values()
        rows = [rng.choice(songs, items, replace=False) for songs in genres if len(songs) >= items]
        music = [corpus.song(row) for genre in rows for row in genre]
    else:
        pieces = PieceTasks(corpus, corpus.split("test"), items, notes)
        windows = pieces.tokens(pieces.place(rng, np.arange(len(pieces.names))))
        music = list(windows.reshape(-1, 3 * notes))
    if len(music) < 2 * items:
        raise EncoreError(f"coherence_items: under two tasks of {corpus.name} have {items} to give")
    return style_of(music, corpus.encoding)


@dataclass(frozen=True)
class Distances:
    """Between all items, for one feature. `members` is (task, item): who belongs together."""

    matrix: np.ndarray
    members: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, items: int) -> "Distances":
        return cls(squareform(pdist(values)), np.arange(len(values)).reshape(-1, items))

    def within(self) -> np.ndarray:
        """(task, ordered pair)."""
        first, second = np.nonzero(~np.eye(self.members.shape[1], dtype=bool))
        return self.matrix[self.members[:, first], self.members[:, second]]

    def between(self) -> np.ndarray:
        """(task, pair): from each task's items to those of all other tasks."""
        return np.stack([np.delete(self.matrix[own], own, axis=1).ravel() for own in self.members])


def figure(
    task: str,
    tokens: str,
    png: str,
    pdf: str,
    *,
    items: int,
    notes: int | None,
    seed: int,
    scale: str,
) -> None:
    style = draw(tokens, items, notes, seed)
    with figures.drawing(png, pdf, 2.8, {task: scale}) as canvas:
        for axes, feature in zip(canvas.subplots(1, 2), PLOTTED, strict=True):
            distances = Distances.of(style[feature], items)
            within, between = distances.within(), distances.between()
            at = shown_range(between)
            each = np.stack([density(own, at) for own in within])
            # Smoothed as the curves it is compared with: its own bandwidth would be far narrower.
            widths = map(bandwidth, within)
            pooled = np.mean([density(x, at, w) for x, w in zip(between, widths, strict=True)], 0)
            grey = axes.plot(
                at, each.T, color="0.5", lw=0.5, alpha=max(0.15, min(6 / len(each), 0.6))
            )
            grey[0].set_label(f"within one {task}")
            mean = each.mean(axis=0)
            common = {"x": at, "ax": axes, "legend": False, "lw": 1.8}
            sns.lineplot(y=mean, color="tab:red", label=f"within a {task}, mean", **common)
            sns.lineplot(y=pooled, color=figures.BLUE, ls="--", label=f"between {task}s", **common)
            top = min(each.max(), 2.5 * max(mean.max(), pooled.max())) * 1.05
            axes.set(xlabel=distance_label(feature), ylabel="Density", xlim=(0, at[-1]))
            axes.set_ylim(0, top or None)
        figures.shared_legend(canvas, axes)
