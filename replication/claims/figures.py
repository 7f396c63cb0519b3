"""The look that all figures share, and the plot that all intervals share."""

import textwrap
from collections.abc import Iterator
from contextlib import contextmanager

import matplotlib as mpl
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from replication.claims.outputs import Outputs
from replication.files import atomic

PAGE_WIDTH = 7.0  # inches
BLUE, ORANGE, GREEN, RED, *_ = COLOURS = sns.color_palette("colorblind")
STYLE = {
    **sns.axes_style("ticks"),
    **sns.plotting_context("paper"),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "text.parse_math": False,  # titles come from the data
}


@contextmanager
def drawing(out: Outputs, height: float) -> Iterator[Figure]:
    """A page-wide figure, saved at the end with a footnote for any reduced scale."""
    with mpl.rc_context(STYLE):
        figure = Figure(figsize=(PAGE_WIDTH, height), layout="constrained")
        yield figure
        if lines := out.caveats:
            note = textwrap.fill("Scale: " + ". ".join(lines) + ".", 140)
            figure.text(0.01, -0.01, note, va="top", fontsize=7, color="0.3")
        for file in (x for x in out.output if x.endswith((".png", ".pdf"))):
            metadata = {"CreationDate": None} if file.endswith(".pdf") else {}
            with atomic(file) as scratch:
                figure.savefig(scratch, dpi=200, bbox_inches="tight", metadata=metadata)


def shared_legend(figure: Figure, axes: Axes, title: str | None = None) -> None:
    handles, labels = axes.get_legend_handles_labels()
    figure.legend(
        handles, labels, loc="outside upper center", ncols=min(len(labels), 6), title=title
    )


def intervals(
    axes: Axes,
    frame: pd.DataFrame,
    rows: str,
    hue: str,
    label: str,
    null: float | None = 0,
    dodge: bool = True,
) -> None:
    """Each `value` as a point on its row, with a line from `ci_low` to `ci_high`."""
    names, groups = list(dict.fromkeys(frame[rows])), frame.groupby(hue, sort=False)
    shifts = (np.arange(groups.ngroups) - (groups.ngroups - 1) / 2) * 0.6 / groups.ngroups * dodge
    for (name, group), shift, colour, marker in zip(
        groups, shifts, COLOURS, "osD^vX", strict=False
    ):
        y = group[rows].map(names.index) + shift
        axes.hlines(y, group["ci_low"], group["ci_high"], color=colour)
        axes.plot(group["value"], y, marker, color=colour, markersize=4, label=name)
    if null is not None:
        axes.axvline(null, color="0.6", linewidth=0.8, zorder=0)
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel=label, ylim=(len(names) - 0.5, -0.5))
