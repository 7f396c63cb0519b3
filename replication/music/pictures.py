"""The pictures that the commands draw."""

import os
from dataclasses import replace
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from replication.files import atomic
from replication.music.bars import Bars
from replication.music.comparing import NAMES, Comparison
from replication.music.notes import Notes
from replication.music.song import DRUMS, PEDAL, Song

BLUE, ORANGE, GREY, BLACK = "#0173b2", "#de8f05", "#8c8c8c", "#000000"
PARTS = (
    BLUE,
    ORANGE,
    "#029e73",
    "#d55e00",
    "#cc78bc",
    "#56b4e9",
    "#ca9161",
    "#332288",
    "#b5b800",
    "#882255",
    "#fbafe4",
    "#117733",
)
AROUND = 32  # quarter notes of the user's music that are shown on each side of the new
LONGEST_NAME = 30  # letters of a part's name, which files often use for credits


def song_roll(song: Song, given: int, path: str | Path) -> None:
    """A colour for each part, and drums in a strip below. The first `given` notes are grey, and
    only those near the others are shown."""
    notes, drums = song.notes, song.programs == DRUMS
    # A drum's length means nothing, and is often too short to see.
    notes = replace(notes, duration=np.where(drums, 0.2, notes.duration), pitch=notes.pitch.copy())
    kit, notes.pitch[drums] = np.unique(notes.pitch[drums], return_inverse=True)  # a row for each
    new = np.arange(len(notes)) >= given
    start, end = 0.0, float(song.struck.release.max())
    if given and new.any():
        start = max(notes.onset[new].min() - AROUND, start)
        end = min(notes.release[new].max() + AROUND, end)
    seen = (start <= notes.release) & (notes.onset <= end)
    width = np.clip(max(seen.sum() / 60, (end - start) / 8), 9, 40)
    figure = Figure(figsize=(float(width), 4.5 + drums.any()), layout="constrained")
    pitched, drums = seen & (song.programs < DRUMS), seen & drums
    strips = [x for x in (pitched, drums) if x.any()]
    rows = figure.subplots(
        len(strips), sharex=True, squeeze=False, height_ratios=[4, 1][: len(strips)]
    )[:, 0]
    playing = [n for n in np.unique(notes.track[new]) if song.parts[n].program != PEDAL]
    palette = dict(zip(playing, cycle(PARTS)))
    palette |= {n: BLACK for n in playing if song.parts[n].program == DRUMS}
    colours = np.where(new, [palette.get(n, GREY) for n in notes.track], GREY)
    for axes, shown in zip(rows, strips, strict=True):
        draw_notes(axes, notes[shown], colours[shown])
        axes.set(xlim=(start, end), xlabel="")
        if shown is drums:
            axes.set(yticks=[], ylabel="Drums", ylim=(-1, len(kit)))
    rows[-1].set_xlabel("Beat")
    if song.signatures:
        _draw_bars(list(rows), song.bars, start, end)
    labels = [("Your file", GREY)] * bool(given) + [
        (song.parts[n].name, palette[n]) for n in playing
    ]
    if handles := [Patch(color=x, label=name[:LONGEST_NAME]) for name, x in labels if name]:
        inches = 0.8 + 0.09 * max(len(str(x.get_label())) for x in handles)  # of one column
        _draw_legend(figure, handles=handles, ncols=int(width / inches), frameon=False)
    _save(figure, path)


def _draw_legend(figure: Figure, **options: Any) -> None:
    for text in figure.legend(loc="outside upper center", **options).get_texts():
        text.set_parse_math(False)  # the name of a part or a folder may hold dollar signs


def draw_notes(axes: Axes, notes: Notes, colours: Any) -> None:
    low, high = notes.pitch - 0.45, notes.pitch + 0.45
    corners = [(notes.onset, low), (notes.release, low), (notes.release, high), (notes.onset, high)]
    boxes = list(np.transpose(corners, (2, 0, 1)))
    axes.add_collection(PolyCollection(boxes, facecolors=colours, edgecolors="white", lw=0.2))
    axes.set_yticks(range(0, 128, 12), [f"C{octave}" for octave in range(-1, 10)])
    axes.set(xlabel="Beat", xlim=(0, notes.release.max()), ylim=(low.min() - 6, high.max() + 6))
    axes.grid(axis="y", color="0.9")
    axes.set_axisbelow(True)


def _draw_bars(rows: list[Axes], bars: Bars, start: float, end: float) -> None:
    count = bars.number(bars.next_line(end))
    first = bars.number(bars.next_line(start))
    numbers = range(first, count, max((count - first) // 40, 1))
    for axes in rows:
        axes.grid(axis="x", color="0.8")
    labels = [str(n + (bars.start(0) >= 0)) for n in numbers]
    rows[-1].set_xticks([bars.start(n) for n in numbers], labels)
    rows[-1].set(xlabel="Bar", xlim=(start, bars.start(count)))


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
    _draw_legend(figure, handles=axes.lines, labels=labels, ncols=3)
    figure.supxlabel(comparison.verdict, fontsize=11, wrap=True)
    _save(figure, path)


def _save(figure: Figure, path: str | Path) -> None:
    with atomic(path) as scratch:
        figure.savefig(scratch, dpi=120)
