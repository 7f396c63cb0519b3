"""Learning curves, from finished checkpoints or from those that are still training."""

from collections import Counter
from pathlib import Path

import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes

from replication import command
from replication.claims import figures
from replication.claims.outputs import Outputs
from replication.claims.tables import inert
from replication.files import write_table
from replication.learning.headers import read_header
from replication.progress import label_of

COLUMNS = ["corpus", "run", "seed", "step", "batch_nll", "validation_nll"]


def histories(checkpoints: dict[str, str]) -> pd.DataFrame:
    """A row for each validation. `checkpoints` is by the name that its `run` is to have."""
    rows = []
    for name, path in checkpoints.items():
        header = read_header(path)
        config, history = header["config"], header["history"]
        about = {"corpus": config.get("corpus", ""), "run": name, "seed": config.get("seed")}
        rows += [about | entry for entry in history]
    return pd.DataFrame(rows, columns=COLUMNS)


def draw(axes: Axes, frame: pd.DataFrame, hue: str = "run") -> None:
    palette = sns.color_palette("colorblind", frame[hue].nunique())
    looks = {"hue": hue, "palette": palette, "units": "run", "estimator": None}
    sns.lineplot(frame, x="step", y="validation_nll", ax=axes, marker=".", mew=0, **looks)
    axes.set(xlabel="Step", ylabel="Validation NLL (nats per token)")
    sns.move_legend(axes, "upper right", title=None, fontsize=7)


def write(checkpoints: list[str], out: Outputs) -> None:
    """Files that share a label keep their digests in their names."""
    counts = Counter(map(label_of, checkpoints))
    names = [
        x if counts[x] == 1 else Path(file).name.partition(".")[0]
        for file in checkpoints
        for x in [label_of(file)]
    ]
    frame = histories(dict(zip(names, checkpoints, strict=True)))
    write_table(frame.map(inert), out.file(".csv"))
    # A model's seeds share one colour.
    corpora = frame.assign(model=frame["run"].str.replace(r"-seed\d+", "", regex=True)).groupby(
        "corpus"
    )
    with figures.drawing(out, 3.0) as figure:
        panels = figure.subplots(1, max(corpora.ngroups, 1), squeeze=False).flat
        for axes, (corpus, part) in zip(panels, corpora, strict=False):
            draw(axes, part, "model")
            axes.set_title(str(corpus))


if __name__ == "__main__":
    command.main(write)
