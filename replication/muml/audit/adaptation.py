"""How much can a tuned inner loop gain, and does MAML gain more from it than the baseline?"""

import pandas as pd

from replication import command
from replication.claims import figures, tables
from replication.claims.outputs import Outputs, weakest
from replication.muml.names import METHODS, TITLES, Run, corpus_title
from replication.muml.windows import over_songs, read_windows

CONTRAST = "maml minus baseline"


def run(tuned: dict[str, str], out: Outputs, resamples: int) -> None:
    rows = []
    for maml in (model for model in map(Run.named, tuned) if model.method == "maml"):
        names = [str(maml._replace(method=method)) for method in METHODS]
        both = read_windows([tuned[name] for name in names])
        for (kind, support), places in both[0].groupby(["windows", "support"], sort=False):
            title = f"{corpus_title(maml.corpus, out.scales[names[0]])}, {TITLES[maml.model]}"
            title += ", overlapping" if kind == "overlapping" else ""
            case = maml._asdict() | {"windows": kind, "support": support, "Case": title}
            gains = []
            for method, name, frame in zip(METHODS, names, both, strict=True):
                part = frame.loc[places.index]
                gains.append(over_songs(part["zero_shot"] - part["nll"], part, resamples))
                chosen = {"rate": part["rate"].iloc[0], "steps": part["steps"].iloc[0]}
                about = {"method": method, "nll": part["nll"].mean(), "scale": out.scales[name]}
                rows.append(case | gains[-1].row() | chosen | about)
            about = {"method": CONTRAST, "scale": weakest(*(out.scales[name] for name in names))}
            rows.append(case | (gains[0] - gains[1]).row() | about)
    frame = pd.DataFrame(rows)

    choice = [
        "" if pd.isna(rate) else f", {steps:.0f} at {rate:g}"
        for rate, steps in zip(frame["rate"], frame["steps"], strict=True)
    ]
    labelled = frame.assign(
        cell=tables.with_interval(frame) + choice,
        method=frame["method"].str.replace("maml", "MAML"),
        Support=frame["support"],
    )
    shown = labelled.pivot_table("cell", ["Case", "Support"], "method", aggfunc="first", sort=False)
    tables.write(
        frame.drop(columns="Case"),
        shown.reset_index(),
        out,
        title="Audit 2: the gain from a tuned inner loop",
        note="Fall in test NLL from zero-shot, dropout off, with 95% intervals; then the number of "
        "steps and their size, chosen on validation songs that are not also training files. "
        "Support is a number of windows. Overlapping windows may share notes with the query.",
    )
    cases = labelled[frame["method"] != CONTRAST].groupby("Case", sort=False)
    with figures.drawing(out, 3.8) as figure:
        for axes, (title, part) in zip(figure.subplots(2, 2, sharex=True).flat, cases, strict=True):
            figures.intervals(axes, part, "Support", "method", "Gain (nats per token)")
            axes.set(title=title, ylabel="Support windows")
            axes.label_outer()
        figures.shared_legend(figure, axes)


if __name__ == "__main__":
    command.main(run)
