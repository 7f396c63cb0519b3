"""Are Lakh test songs that are also training files easier than the rest of their genre?"""

import pandas as pd

from replication import command
from replication.claims import figures, tables
from replication.claims.outputs import Outputs
from replication.muml.names import Run
from replication.muml.windows import over_songs, read_windows

COLUMNS = ["corpus", "method", "model", "genre", "value", "ci_low", "ci_high"]
COLUMNS += ["leaked_nll", "clean_nll", "leaked_files", "clean_files", "scale", "Model"]


def run(nll: dict[str, str], out: Outputs, resamples: int) -> None:
    rows = []
    for name, windows in zip(nll, read_windows(list(nll.values())), strict=True):
        model = Run.named(name)
        # Only a genre with songs of both kinds allows the comparison.
        windows = windows[windows.groupby("task")["leaked"].transform("nunique") == 2]
        for genre, part in windows.groupby("task"):
            row = model._asdict() | {
                "genre": genre,
                "scale": out.scales[name],
                "Model": model.title,
            }
            means = {}
            # The two sets share no song, so each is resampled with a seed of its own.
            for seed, kind in enumerate(["clean", "leaked"]):
                songs = part[part["leaked"] == (kind == "leaked")]
                means[kind] = over_songs(songs["zero_shot"], songs, resamples, seed)
                row |= {
                    f"{kind}_nll": means[kind].value,
                    f"{kind}_files": songs["digest"].nunique(),
                }
            rows.append(row | (means["leaked"] - means["clean"]).row())
    frame = pd.DataFrame(rows, columns=COLUMNS)

    shown = frame[["Model"]].assign(Genre=frame["genre"])
    for kind in ("leaked", "clean"):
        pairs = zip(frame[f"{kind}_nll"], frame[f"{kind}_files"], strict=True)
        shown[f"{kind.capitalize()} (files)"] = [f"{x:.3f} ({files})" for x, files in pairs]
    shown["Leaked minus clean"] = tables.with_interval(frame) if rows else []
    nothing = "No test song is also a training file."
    tables.write(
        frame.drop(columns="Model"),
        shown,
        out,
        title="Audit 3: test songs that are also training files",
        note="Zero-shot NLL, with 95% intervals." if rows else nothing,
    )
    with figures.drawing(out, 2.8 if rows else 0.6) as figure:
        if not rows:
            figure.text(0.01, 0.5, nothing)
            return
        axes = figure.subplots()
        figures.intervals(axes, frame, "genre", "Model", "Leaked minus clean NLL (nats per token)")
        figures.shared_legend(figure, axes)


if __name__ == "__main__":
    command.main(run)
