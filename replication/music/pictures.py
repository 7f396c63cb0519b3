"""The pictures that the commands draw."""

import os
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from replication.files import atomic
from replication.music.comparing import NAMES, Comparison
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
    figure = Figure(figsize=(12, 9.5), layout="constrained")
    looks, baseline = [(BLUE, "-"), (ORANGE, "-."), ("0.15", ":")], comparison.baseline
    for number, name in enumerate(NAMES, 1):
        axes, found = figure.add_subplot(4, 4, number), comparison.densities[name]
        curves = [*found.within, found.between]
        for curve, (colour, dashes) in zip(curves, looks, strict=True):
            axes.plot(found.at, curve, color=colour, ls=dashes)
        end = max(found.at[np.searchsorted(np.cumsum(curve), 0.99)] for curve in curves)
        axes.set(xlim=(0, end), ylim=(0, None), yticks=[], xlabel="Distance between two pieces")
        axes.locator_params(axis="x", nbins=4)
        same = f"one style {baseline[name].low:.2f} to {baseline[name].high:.2f}"
        title = f"{NAMES[name].capitalize()}\noverlap {found.overlap:.2f}; {same}"
        axes.set_title(title, fontsize=10)
    # No font can draw the stand-ins that Python uses for a name's bytes that are not UTF-8.
    names = [os.fsencode(name).decode(errors="replace") for name in names]
    labels = [*(f"within {side}: {x}" for side, x in zip("AB", names, strict=True)), "between them"]
    legend = figure.legend(axes.lines, labels, loc="outside upper center", ncols=3)
    for text in legend.get_texts():
        text.set_parse_math(False)  # a folder's name may hold dollar signs
    figure.supxlabel(comparison.verdict, fontsize=11, wrap=True)
    _save(figure, path)


def _save(figure: Figure, path: str | Path) -> None:
    with atomic(path) as scratch:
        figure.savefig(scratch, dpi=120)
