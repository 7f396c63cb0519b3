"""Does adaptation hurt, or is it the dropout that the "standard" setting leaves on?"""

import pandas as pd

from replication import command
from replication.claims import figures, tables
from replication.claims.outputs import Outputs
from replication.muml.names import Run, corpus_title
from replication.muml.windows import over_songs, read_windows

EFFECTS = {
    "dropout and step": ("standard", "zero_shot"),
    "dropout alone": ("dropout_only", "zero_shot"),
    "step, dropout on": ("standard", "dropout_only"),
    "step, dropout off": ("adapted_only", "zero_shot"),
}


def run(crossed: dict[str, str], out: Outputs, resamples: int) -> None:
    rows = []
    for name, path in crossed.items():
        model, (windows,) = Run.named(name), read_windows([path])
        title = f"{corpus_title(model.corpus, out.scales[name])}, {model.title}"
        for effect, (after, before) in EFFECTS.items():
            change = over_songs(windows[after] - windows[before], windows, resamples)
            levels = {"nll_before": windows[before].mean(), "nll_after": windows[after].mean()}
            about = {"scale": out.scales[name], "Model": title}
            rows.append(model._asdict() | {"effect": effect} | change.row() | levels | about)
    frame = pd.DataFrame(rows)

    cells = frame.assign(cell=tables.with_interval(frame, digits=4))
    shown = cells.pivot_table("cell", "Model", "effect", aggfunc="first", sort=False).reset_index()
    tables.write(
        frame.drop(columns="Model"),
        shown,
        out,
        title="Audit 1: dropout crossed with adaptation",
        note="Change in NLL, with 95% intervals; positive is worse. The first column is the "
        "paper's standard minus zero-shot, and is the sum of the next two.",
    )
    with figures.drawing(out, 3.3) as figure:
        axes = figure.subplots()
        figures.intervals(axes, frame, "Model", "effect", "Change in NLL (nats per token)")
        figures.shared_legend(figure, axes)


if __name__ == "__main__":
    command.main(run)
