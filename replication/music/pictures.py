"""The pictures that the commands draw."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from replication.files import atomic
from replication.music.comparing import Comparison
from replication.music.features import NAMES
from replication.music.notes import Notes

BLUE, ORANGE, GREY = "#0173b2", "#de8f05", "0.55"


def piano_roll(notes: Notes, given: int, path: str | Path) -> None:
    """The first `given` notes, an opening, are grey."""
    figure = Figure(figsize=(float(np.clip(len(notes) / 40, 9, 40)), 4), layout="constrained")
    draw_notes(figure.subplots(), notes, given)
    _save(figure, path)


def draw_notes(axes: Axes, notes: Notes, given: int) -> None:
    low, high = notes.pitch - 0.45, notes.pitch + 0.45
    corners = [(notes.onset, low), (notes.release, low), (notes.release, high), (notes.onset, high)]
    colours = np.where(np.arange(len(notes)) < given, GREY, BLUE)
    boxes = list(np.transpose(corners, (2, 0, 1)))
    axes.add_collection(PolyCollection(boxes, facecolors=colours, edgecolors="white", lw=0.3))
    axes.set_yticks(range(0, 128, 12), [f"C{octave}" for octave in range(-1, 10)])
    axes.set(xlabel="Beat", xlim=(0, notes.release.max()), ylim=(low.min() - 6, high.max() + 6))
    axes.grid(axis="y", color="0.9")
    axes.set_axisbelow(True)


def distance_curves(comparison: Comparison, names: list[str], path: str | Path) -> None:
    figure = Figure(figsize=(10, 7.5), layout="constrained")
    looks = [(BLUE, "-"), (ORANGE, "-."), ("0.15", ":")]
    for axes, name in zip(figure.subplots(3, 3).flat, NAMES, strict=True):
        found = comparison.densities[name]
        curves = [*found.within, found.between]
        for curve, (colour, dashes) in zip(curves, looks, strict=True):
            axes.plot(found.at, curve, color=colour, ls=dashes)
        end = max(found.at[np.searchsorted(np.cumsum(curve), 0.99)] for curve in curves)
        axes.set(xlim=(0, end), ylim=(0, None), yticks=[], xlabel="Distance between two pieces")
        axes.set_title(f"{NAMES[name].capitalize()}: overlap {found.overlap:.2f}", fontsize=10)
    labels = [*(f"within {name}" for name in names), "between them"]
    for text in figure.legend(axes.lines, labels, loc="outside upper center", ncols=3).get_texts():
        text.set_parse_math(False)  # a folder's name may hold dollar signs
    _save(figure, path)


def _save(figure: Figure, path: str | Path) -> None:
    with atomic(path) as scratch:
        figure.savefig(scratch, dpi=120)
