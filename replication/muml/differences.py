"""The paired differences between the cells of Tables 2 and 4, which carry their findings."""

import math
from collections.abc import Iterator

import pandas as pd

from replication import command
from replication.claims import tables
from replication.claims.outputs import Outputs, weakest
from replication.claims.tables import with_interval
from replication.muml.names import TITLES, Run
from replication.muml.windows import SETTINGS, over_songs, read_windows, seed_mean

Cell = tuple[Run, str]


def _contrasts(runs: list[Run]) -> Iterator[tuple[str, Cell, Cell]]:
    for run in runs:
        yield f"standard minus zero-shot, {run.title}", (run, "standard"), (run, "zero_shot")
    for run in (run for run in runs if run.method == "maml"):
        for setting in SETTINGS:
            name = f"MAML minus baseline, {TITLES[run.model]}, {TITLES[setting]}"
            yield name, (run, setting), (run._replace(method="baseline"), setting)


def _seed_spread(seeds: dict[Run, list[pd.DataFrame]], *cells: Cell) -> dict[str, float]:
    """Of the difference from one seed. Two models' seeds are independent, so variances add."""
    a, b = (pd.Series([x[setting].mean() for x in seeds[run]]) for run, setting in cells)
    spread = (a - b).std() if cells[0][0] == cells[1][0] else math.hypot(a.std(), b.std())
    return {"seed_sd": spread, "seeds": min(len(a), len(b))}


def differences(
    nll: dict[str, list[str]], reported: dict[str, str], out: Outputs, resamples: int
) -> None:
    rows = []
    for corpus, path in reported.items():
        paper = pd.read_csv(path, index_col=["method", "model", "setting"])["nll"]
        runs = [run for run in map(Run.named, nll) if run.corpus == corpus]
        frames = iter(read_windows([file for run in runs for file in nll[str(run)]]))
        seeds = {run: [next(frames) for _ in nll[str(run)]] for run in runs}
        for name, *cells in _contrasts(runs):
            ours = [seed_mean(seeds[run], setting) for run, setting in cells]
            theirs = [
                paper.get((run.method, run.model, setting), math.nan) for run, setting in cells
            ]
            rows.append(
                {"corpus": corpus, "difference": name}
                | over_songs(ours[0] - ours[1], seeds[runs[0]][0], resamples).row()
                | {"reported": theirs[0] - theirs[1]}
                | _seed_spread(seeds, *cells)
                | {"scale": weakest(*(out.scales[str(run)] for run, _ in cells))}
            )
    frame = pd.DataFrame(rows)
    shown = {
        "Data": frame["corpus"].map(TITLES),
        "Difference": frame["difference"],
        "Ours [95% interval]": with_interval(frame),
        "Paper": frame["reported"].map("{:z.2f}".format, na_action="ignore"),
    }
    if frame["seeds"].max() > 1:
        shown["SD over seeds"] = frame["seed_sd"].map(tables.number)
    tables.write(
        frame,
        pd.DataFrame(shown),
        out,
        title="Paired differences in Tables 2 and 4",
        note="Nats per token, on the same windows. Intervals resample test songs; they do not "
        "cover the variation between training seeds.",
    )


if __name__ == "__main__":
    command.main(differences)
