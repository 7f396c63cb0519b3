"""From samples to style overlap: Tables 3 and 5, and Figures 2 and 4."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import seaborn as sns

from replication.claims import figures, tables
from replication.errors import EncoreError
from replication.files import load_arrays
from replication.muml.names import FEATURES, PLOTTED, TITLES, Run
from replication.music.encodings import ENCODINGS
from replication.music.features import NAMES, Features, features
from replication.music.notes import Notes
from replication.music.overlap import density, inter_distances, intra_distances, style_overlap


def decoded(tokens: np.ndarray, encoding: str) -> Notes:
    return ENCODINGS[encoding].decode(tokens.reshape(-1, 3))


def style_of(pieces: np.ndarray | list[np.ndarray], encoding: str) -> Features:
    found = features([decoded(tokens, encoding) for tokens in pieces])
    return {name: found[name] for name in FEATURES}


@dataclass(frozen=True)
class Samples:
    """What `sample.sample` saved. Windows are (task, sample, token)."""

    encoding: str
    tasks: np.ndarray
    titles: np.ndarray
    references: np.ndarray
    primes: np.ndarray
    continuations: np.ndarray
    same_task: np.ndarray
    any_task: np.ndarray

    @classmethod
    def load(cls, path: str) -> "Samples":
        arrays = load_arrays(path)
        return cls(str(arrays.pop("encoding")), **arrays)

    def titled(self, text: str) -> int:
        """The first task with `text` in its title."""
        for number, title in enumerate(self.titles):
            if text in title:
                return number
        raise EncoreError(f"figure_task: no test task has {text!r} in its title")

    def overlaps(self, windows: np.ndarray | None = None) -> pd.DataFrame:
        """Of the continuations, or of other windows: a row per task and a column per feature."""
        pairs = zip(
            self.continuations if windows is None else windows, self.references, strict=True
        )
        rows = [style_overlap(*(style_of(x, self.encoding) for x in pair)) for pair in pairs]
        frame = pd.DataFrame(rows, index=self.tasks)
        return frame.assign(avg=frame.mean(axis=1))


def overlap_table(
    title: str,
    by_genre: bool,
    samples: dict[str, list[str]],
    matched: dict[str, list[str]],
    reported: str,
    table: str,
    readable: str,
    *,
    scales: dict[str, str],
    steps: dict[str, int],
) -> None:
    def over_seeds(files: list[str]) -> pd.DataFrame:
        seeds = pd.concat([Samples.load(file).overlaps() for file in files])
        return seeds.groupby(level=0).mean() if by_genre else seeds.mean().to_frame().T

    keys = ["genre", "method"] if by_genre else ["method"]
    frame = pd.concat(
        over_seeds(files).assign(
            method=Run.named(name).method,
            avg_matched=over_seeds(matched[name])["avg"],
            steps=steps[name],
            seeds=len(files),
            scale=scales[name],
        )
        for name, files in samples.items()
    )
    frame = frame.rename_axis("genre").sort_index(kind="stable").reset_index()
    paper = pd.read_csv(reported, index_col=keys)
    frame = frame.join(paper["avg"].rename("reported_avg"), on=keys)
    frame = frame[
        [*keys, *FEATURES, "avg", "reported_avg", "avg_matched", "steps", "seeds", "scale"]
    ]

    shown = frame[keys].assign(method=frame["method"].map(TITLES)).rename(columns=str.capitalize)
    theirs = frame[keys].join(paper, on=keys)
    for name in paper:
        shown[name] = frame[name].map(tables.number) + theirs[name].map(
            lambda value: "" if pd.isna(value) else f" ({value:.3f})"
        )
    shown["avg, matched"] = frame["avg_matched"].map(tables.number)
    note = (
        "Overlap of sample-to-reference with reference-to-reference distances; the paper's values "
        "are in brackets. As in the authors' samplers, MAML adapts, keeps dropout on and is primed "
        "with the references, while the baseline does none of these and is primed with "
        + ("other windows of the genre. " if by_genre else "windows of any test piece. ")
        + '"Matched" corrects that: both adapt and are primed with the references, dropout off.'
    )
    tables.write(frame, shown, table, readable, title=title, note=note, scales=scales)


def distance_label(feature: str) -> str:
    return f"Distance in {NAMES[feature]} ({feature})"


def shown_range(*distances: np.ndarray) -> np.ndarray:
    """Points from 0 to where all but the far tails of the distances end."""
    return np.linspace(0, max(1, *(np.quantile(x, 0.99) for x in distances)) * 1.15, 300)


def sample_figure(
    samples: dict[str, str], png: str, pdf: str, *, task: str, scales: dict[str, str]
) -> None:
    styles = {}
    for name, path in samples.items():
        found = Samples.load(path)
        number = found.titled(task)
        title = TITLES[Run.named(name).method]
        styles[f"{title} to reference"] = style_of(found.continuations[number], found.encoding)
    reference = style_of(found.references[number], found.encoding)

    with figures.drawing(png, pdf, 2.8, scales) as figure:
        for axes, feature in zip(figure.subplots(1, 2), PLOTTED, strict=True):
            curves = {k: inter_distances(x[feature], reference[feature]) for k, x in styles.items()}
            curves["within reference"] = intra_distances(reference[feature])
            at = shown_range(*curves.values())
            looks = zip((figures.BLUE, figures.ORANGE, "0.2"), ("-", "-.", ":"), strict=True)
            for (label, distances), (colour, dashes) in zip(curves.items(), looks, strict=True):
                y = density(distances, at)
                sns.lineplot(x=at, y=y, ax=axes, label=label, color=colour, ls=dashes, legend=False)
            axes.set(xlabel=distance_label(feature), ylabel="Density", xlim=(0, at[-1]))
            axes.set_ylim(bottom=0)
        figures.shared_legend(figure, axes, str(found.titles[number]))
