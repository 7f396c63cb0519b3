"""Does adaptation hurt, or is it the dropout that the "standard" setting leaves on?"""

import pandas as pd

from replication.claims import figures, tables
from replication.muml.likelihood import over_songs, read_windows
from replication.muml.names import Run, corpus_title

EFFECTS = {
    "dropout and step": ("standard", "zero_shot"),
    "dropout alone": ("dropout_only", "zero_shot"),
    "step, dropout on": ("standard", "dropout_only"),
    "step, dropout off": ("adapted_only", "zero_shot"),
}


def run(
    crossed: dict[str, str],
    table: str,
    readable: str,
    png: str,
    pdf: str,
    *,
    scales: dict[str, str],
    resamples: int,
) -> None:
    rows = []
    for name, path in crossed.items():
        model, (windows,) = Run.named(name), read_windows([path])
        title = f"{corpus_title(model.experiment, scales[name])}, {model.title}"
        for effect, (after, before) in EFFECTS.items():
            change = over_songs(windows[after] - windows[before], windows, resamples)
            levels = {"nll_before": windows[before].mean(), "nll_after": windows[after].mean()}
            about = {"scale": scales[name], "Model": title}
            rows.append(model.columns | {"effect": effect} | change.row() | levels | about)
    frame = pd.DataFrame(rows)

    cells = frame.assign(cell=tables.with_interval(frame, digits=4))
    shown = cells.pivot_table("cell", "Model", "effect", aggfunc="first", sort=False).reset_index()
    tables.write(
        frame.drop(columns="Model"),
        shown,
        table,
        readable,
        title="Audit 1: dropout crossed with adaptation",
        note="Change in NLL, with 95% intervals; positive is worse. The first column is the "
        "paper's standard minus zero-shot, and is the sum of the next two.",
        scales=scales,
    )
    with figures.drawing(png, pdf, 3.3, scales) as figure:
        axes = figure.subplots()
        figures.intervals(axes, frame, "Model", "effect", "Change in NLL (nats per token)")
        figures.shared_legend(figure, axes)
