"""One of Tables 2 to 5 under each combination of some settings."""

import math
from typing import Any

import pandas as pd
import seaborn as sns

from replication import command
from replication.claims import figures, tables
from replication.claims.outputs import Outputs
from replication.muml import details
from replication.muml.names import TITLES
from replication.muml.windows import SETTINGS


def write(
    measured: dict[str, details.BySeed],
    out: Outputs,
    points: dict[str, dict[str, Any]],
    labels: dict[str, dict[str, str]],
    seeds: details.Seeds,
    measure: str,
) -> None:
    """`measured`, `points` and `labels` are by point: its files, settings and scales."""
    swept, parts = list(next(iter(points.values()))), []
    for point, files in measured.items():
        if measure == "nll":
            cells = details.nll_cells(details.by_song(files, seeds))
        else:
            cells = details.overlap_cells(details.by_task(files, seeds))
        values = {k: x if isinstance(x, int | float) else str(x) for k, x in points[point].items()}
        runs = cells[["corpus", "method", "model"]].agg("-".join, axis=1)
        parts.append(cells.assign(**values, scale=runs.map(labels[point])))
    frame = pd.concat(parts).set_index(swept).reset_index()

    main = frame[frame["cell"].isin([*SETTINGS, "avg"])]
    names = main[["genre", "method", "model"]].map(TITLES.__getitem__).agg(" ".join, axis=1)
    main = main.assign(Model=names.str.strip(), Cell=main["cell"].map(TITLES))
    means = main.pivot_table("value", [*swept, "Model"], "Cell", sort=False)
    label = "NLL (nats per token)" if measure == "nll" else "Mean style overlap"
    tables.write(
        frame,
        means.map(lambda x: tables.number(x, 4)).reset_index(),
        out,
        title=f"A sweep over {', '.join(swept)}",
        note=f"{label}, as a mean over seeds. The CSV has each seed and cell, with its scale.",
    )
    _draw(main, swept, label, out)


def _draw(frame: pd.DataFrame, swept: list[str], label: str, out: Outputs) -> None:
    """The first setting runs along the axis, and each combination of the others has a panel."""
    first, *others = swept
    titles = frame.apply(lambda row: ", ".join(f"{k} = {row[k]}" for k in others), axis=1)
    panels = frame.astype({first: str}).groupby(titles, sort=False)
    columns = min(panels.ngroups, 3)
    rows = math.ceil(panels.ngroups / columns)
    with figures.drawing(out, 0.8 + 2.2 * rows) as figure:
        grid = figure.subplots(rows, columns, sharey=True, squeeze=False).ravel()
        palette = sns.color_palette("colorblind", frame["Model"].nunique())
        looks = {"hue": "Model", "style": "Cell", "palette": palette, "markers": True}
        for axes, (title, part) in zip(grid, panels, strict=False):
            # The band runs from the lowest seed to the highest.
            sns.lineplot(part, x=first, y="value", ax=axes, errorbar=("pi", 100), **looks)
            axes.set(title=title, ylabel=label)
            axes.get_legend().remove()
        for axes in grid[panels.ngroups :]:
            axes.remove()
        figures.shared_legend(figure, grid[0])


if __name__ == "__main__":
    command.main(write)
