"""From each window's NLL to Tables 2 and 4, and to the paired differences between their cells."""

from collections.abc import Iterator

import pandas as pd

from replication.claims import bootstrap, tables
from replication.claims.tables import number, with_interval
from replication.errors import FileError
from replication.learning.headers import read_header
from replication.muml.names import TITLES, Run, weakest

SETTINGS = ["standard", "zero_shot"]
WINDOW = ["batch", "task", "digest", "offset"]


def read_windows(files: list[str]) -> list[pd.DataFrame]:
    """Measurements that are to be paired, row for row."""
    frames = [pd.read_csv(file, dtype={"digest": str}) for file in files]
    for file, frame in zip(files, frames, strict=True):
        if not frame[WINDOW].equals(frames[0][WINDOW]):
            raise FileError(file, f"was measured on other test windows than {files[0]}")
    return frames


def over_songs(
    values: pd.Series, windows: pd.DataFrame, resamples: int, seed: int = 0
) -> bootstrap.Estimate:
    """Resamples whole files. Genres are given, not sampled, so songs are resampled within them."""
    tasks_are_genres = windows["task"].nunique() < windows["song"].nunique()
    strata = windows["task"] if tasks_are_genres else None
    return bootstrap.mean(values, resamples, windows["digest"], strata, seed)


def _seed_mean(seeds: list[pd.DataFrame], setting: str) -> pd.Series:
    return pd.concat([frame[setting] for frame in seeds], axis=1).mean(axis=1)


def nll_table(
    title: str,
    nll: dict[str, list[str]],
    checkpoints: dict[str, list[str]],
    crossed: dict[str, str],
    reported: str,
    table: str,
    readable: str,
    *,
    scales: dict[str, str],
    resamples: int,
) -> None:
    rows = []
    for name, files in nll.items():
        run, seeds, control = Run.named(name), read_windows(files), pd.read_csv(crossed[name])
        windows, headers = seeds[0], [read_header(path) for path in checkpoints[name]]
        devices = sorted({stretch["device"] for header in headers for stretch in header["runs"]})
        step_alone = (control["adapted_only"] - control["zero_shot"]).mean()
        for setting in SETTINGS:
            values = _seed_mean(seeds, setting)
            by_batch = [frame.groupby("batch")[setting].mean() for frame in seeds]
            unleaked = values[~windows["leaked"]].groupby(windows["task"]).mean()
            rows.append(
                {"method": run.method, "model": run.architecture, "setting": setting}
                | over_songs(values, windows, resamples).row("nll")
                | {
                    "std": sum(batches.std() for batches in by_batch) / len(seeds),
                    "nll_dropout_off": _seed_mean(seeds, "zero_shot").mean()
                    + (step_alone if setting == "standard" else 0),
                    "nll_unleaked": unleaked.mean() if windows["leaked"].any() else values.mean(),
                    "unigram_nll": windows["unigram"].mean(),
                    "steps": headers[0]["step"],
                    "seeds": len(seeds),
                    "test_batches": len(by_batch[0]),
                    "device": "+".join(devices),
                    "scale": scales[name],
                }
            )
    paper = pd.read_csv(reported).rename(columns={"nll": "reported", "std": "reported_std"})
    frame = pd.DataFrame(rows).merge(paper, how="left")
    first = ["method", "model", "setting", "nll", "std", "ci_low", "ci_high", *paper.columns[3:]]
    frame = frame[first + [column for column in frame if column not in first]]

    shown = frame[["method", "model", "setting"]].map(TITLES.get).rename(columns=str.capitalize)
    shown["NLL"] = frame["nll"].map(number) + " ± " + frame["std"].map(number)
    shown["Paper"] = frame["reported"].map("{:.2f} ± ".format) + frame["reported_std"].map(number)
    shown["Dropout off"] = frame["nll_dropout_off"].map(number)
    note = (
        "Nats per token, ± the standard deviation over test batches. As in the authors' code, "
        '"standard" adapts and leaves dropout on, and "zero-shot" does neither. "Dropout off" '
        "corrects that: zero-shot plus the step's own effect, measured on the audit's tasks."
    )
    if windows["leaked"].any():
        shown["No leak"] = frame["nll_unleaked"].map(number)
        note += ' "No leak" scores only songs that are not also training files.'
    note += f" A unigram model scores {frame['unigram_nll'].iloc[0]:.3f}."
    shown["Steps"] = frame["steps"].map("{:,}".format)
    tables.write(frame, shown, table, readable, title=title, note=note, scales=scales)


Cell = tuple[Run, str]


def _contrasts(runs: list[Run]) -> Iterator[tuple[str, Cell, Cell]]:
    for run in runs:
        yield f"standard minus zero-shot, {run.title}", (run, "standard"), (run, "zero_shot")
    for run in (run for run in runs if run.method == "maml"):
        for setting in SETTINGS:
            name = f"MAML minus baseline, {TITLES[run.architecture]}, {TITLES[setting]}"
            yield name, (run, setting), (run._replace(method="baseline"), setting)


def differences(
    nll: dict[str, list[str]],
    reported: dict[str, str],
    table: str,
    readable: str,
    *,
    scales: dict[str, str],
    resamples: int,
) -> None:
    rows = []
    for experiment, path in reported.items():
        paper = pd.read_csv(path, index_col=["method", "model", "setting"])["nll"]
        runs = [run for run in map(Run.named, nll) if run.experiment == experiment]
        frames = iter(read_windows([file for run in runs for file in nll[str(run)]]))
        seeds = {run: [next(frames) for _ in nll[str(run)]] for run in runs}
        for name, *cells in _contrasts(runs):
            ours = [_seed_mean(seeds[run], setting) for run, setting in cells]
            theirs = [paper[run.method, run.architecture, setting] for run, setting in cells]
            rows.append(
                {"corpus": experiment, "difference": name}
                | over_songs(ours[0] - ours[1], seeds[runs[0]][0], resamples).row()
                | {"reported": theirs[0] - theirs[1]}
                | {"scale": weakest(*(scales[str(run)] for run, _ in cells))}
            )
    frame = pd.DataFrame(rows)
    shown = {
        "Data": frame["corpus"].map(TITLES),
        "Difference": frame["difference"],
        "Ours [95% interval]": with_interval(frame),
        "Paper": frame["reported"].map("{:z.2f}".format),
    }
    tables.write(
        frame,
        pd.DataFrame(shown),
        table,
        readable,
        title="Paired differences in Tables 2 and 4",
        note="Nats per token, on the same windows. Intervals resample test songs; they do not "
        "cover the variation between training seeds.",
        scales=scales,
    )
