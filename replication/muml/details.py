"""The numbers behind Tables 2 to 5, small enough to keep: by seed, by song and by task."""

from collections.abc import Iterator

import pandas as pd

from replication import command
from replication.claims.tables import inert
from replication.files import write_table
from replication.muml.names import Run
from replication.muml.samples import Samples
from replication.muml.windows import SETTINGS, read_windows
from replication.music.token_style import FEATURES

BySeed = dict[str, list[str]]
Seeds = dict[str, list[int]]
RUN = [*Run._fields, "seed"]
CELL = ["item", "corpus", "genre", "method", "model", "cell"]


def _each(files: BySeed, seeds: Seeds) -> Iterator[tuple[dict[str, object], str]]:
    for name, own in files.items():
        for seed, file in zip(seeds[name], own, strict=True):
            yield Run.named(name)._asdict() | {"seed": seed}, file


def by_song(nll: BySeed, seeds: Seeds) -> pd.DataFrame:
    """Each table's NLL is the mean of these, weighted by `windows`."""
    parts = []
    for run, file in _each(nll, seeds):
        songs = read_windows([file])[0].groupby(["task", "song", "digest", "leaked"])
        means = songs[["unigram", *SETTINGS]].mean().assign(windows=songs.size())
        parts.append(means.reset_index().assign(**run))
    return pd.concat(parts).set_index(RUN).reset_index()


def by_task(samples: BySeed, seeds: Seeds) -> pd.DataFrame:
    parts = [
        Samples.load(file).overlaps().rename_axis("task").reset_index().assign(**run)
        for run, file in _each(samples, seeds)
    ]
    return pd.concat(parts).set_index(RUN).reset_index()


def nll_cells(songs: pd.DataFrame) -> pd.DataFrame:
    totals = songs[SETTINGS].mul(songs["windows"], axis=0).join(songs[[*RUN, "windows"]])
    totals = totals.groupby(RUN, sort=False).sum()
    means = totals[SETTINGS].div(totals["windows"], axis=0).reset_index().assign(genre="")
    return _cells(means, {"lakh": "table2", "maestro": "table4"})


def overlap_cells(tasks: pd.DataFrame) -> pd.DataFrame:
    tasks = tasks.assign(genre=tasks["task"].where(tasks["corpus"] == "lakh", ""))
    means = tasks.groupby([*RUN, "genre"], sort=False)[[*FEATURES, "avg"]].mean().reset_index()
    return _cells(means, {"lakh": "table3", "maestro": "table5"})


def _cells(means: pd.DataFrame, items: dict[str, str]) -> pd.DataFrame:
    frame = means.melt([*RUN, "genre"], var_name="cell")
    return frame.assign(item=frame["corpus"].map(items))[[*CELL, "seed", "value"]]


def write(
    nll: BySeed,
    samples: BySeed,
    matched: BySeed,
    output: list[str],
    seeds: Seeds,
    scales: dict[str, dict[str, str]],
) -> None:
    """`output` is the files by seed, by song and by task. `scales` is by measure and model."""

    def labelled(frame: pd.DataFrame, measure: str) -> pd.DataFrame:
        return frame.assign(scale=frame[RUN[:3]].agg("-".join, axis=1).map(scales[measure]))

    songs, tasks = by_song(nll, seeds), by_task(samples, seeds)
    tasks["avg_matched"] = by_task(matched, seeds)["avg"]
    cells = pd.concat([labelled(nll_cells(songs), "nll"), labelled(overlap_cells(tasks), "style")])
    frames = cells.sort_values([*CELL, "seed"]), labelled(songs, "nll"), labelled(tasks, "style")
    for frame, path in zip(frames, output, strict=True):
        write_table(frame.map(inert), path)


if __name__ == "__main__":
    command.main(write)
