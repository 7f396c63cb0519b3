"""Section 4: Tables 1 to 3, and what fine-tuning gains by minutes of music."""

import pandas as pd
from scipy import stats

from replication import command
from replication.claims import figures, tables
from replication.claims.outputs import Outputs
from replication.corpora.musicnet import load
from replication.files import read_table
from replication.musicnet.sec3_3_training import split

METRICS = ["average_precision", "precision", "recall"]
KEYS = ["composer", "model", "experiment"]
EXPERIMENTS = {
    "reset": "reset weights",
    "original": "original weights",
    "fine_tuned": "fine-tuned",
    "control": "control",
}
# Each gain is the first experiment's average precision minus the second's.
GAINS = {
    "gain": ("fine_tuned", "original"),
    "gain_over_control": ("fine_tuned", "control"),
    "equal_gain": ("equal_batch", "original"),
    "equal_gain_over_control": ("equal_batch", "equal_control"),
}
ENOUGH_MINUTES = 42
LEARNED = 0.1  # of its first training error, a run must have lost, or it supports no claim
Measured = dict[str, dict[str, str]]  # files by base, then by model


def table1(index: str, reported: str, out: Outputs, seed: int, audio: str, data: str) -> None:
    by_composer = split(load(index, data), seed).groupby("composer")
    frame = by_composer[["minutes", "notes"]].sum().assign(recordings=by_composer.size())
    frame["test_recordings"] = by_composer["test"].sum()
    frame = frame.join(pd.read_csv(reported, index_col="composer").add_prefix("reported_"))
    frame = frame.sort_values("recordings", ascending=False).reset_index()
    shown = pd.DataFrame({"Composer": frame["composer"]})
    for name in ("recordings", "minutes", "notes"):
        theirs = frame[f"reported_{name}"].map(lambda x: "" if pd.isna(x) else f" ({x:,.0f})")
        shown[name.capitalize()] = frame[name].map("{:,.0f}".format) + theirs
    tables.write(
        frame.assign(audio=audio, scale=out.scale),
        shown.assign(Tested=frame["test_recordings"]),
        out,
        title="Table 1: the recordings",
        note="The paper's values are in brackets.",
    )


def results(measured: Measured) -> pd.DataFrame:
    """A row per composer, model and experiment, from the first base."""
    by_base = {
        base: pd.concat(read_table(path).assign(model=int(n)) for n, path in files.items())
        for base, files in measured.items()
    }
    (base, frame), *_ = by_base.items()
    own = by_base.get("own", frame.assign(average_precision=float("nan"))).set_index(KEYS)
    seen = frame.pop("in_published_training") * (frame["experiment"] != "reset")
    frame = frame.assign(base=base, tested_in_base_training=seen * (base == "published"))
    frame["learned"] = frame["explained"] > LEARNED
    return frame.join(own["average_precision"].rename("average_precision_unseen"), on=KEYS)


def results_table(
    measured: Measured, reported: str, out: Outputs, number: int, composers: list[str], audio: str
) -> None:
    """Tables 2 and 3."""
    wanted = pd.MultiIndex.from_product([composers, range(1, 6), EXPERIMENTS], names=KEYS)
    frame = results(measured).set_index(KEYS).reindex(wanted).dropna(subset=METRICS)
    frame = frame.join(pd.read_csv(reported, index_col=KEYS).add_prefix("reported_")).reset_index()
    frame = frame.drop(columns=frame.filter(like="block")).assign(audio=audio, scale=out.scale)

    def cell(row: pd.Series) -> str:
        text = "{:.3f}, {:.2f}, {:.2f}".format(*row[METRICS])
        if row["base"] == "published" and pd.notna(row["average_precision_unseen"]):
            text += f"; unseen {row['average_precision_unseen']:.3f}"
        text += "" if row["learned"] else "; did not learn"
        paper = row["reported_average_precision"]
        return text + ("" if pd.isna(paper) else f" ({paper:.2f})")

    cells = frame.apply(cell, axis=1).set_axis(pd.MultiIndex.from_frame(frame[KEYS]))
    rows = pd.MultiIndex.from_product([composers, EXPERIMENTS], names=["Composer", "Experiment"])
    shown = cells.unstack("model").reindex(rows, columns=range(1, 6))
    shown = shown.astype(object).fillna("not run").add_prefix("Model ")
    shown = shown.reset_index().replace({"Experiment": EXPERIMENTS})
    note = (
        "Average precision, precision and recall; the paper's average precision is in brackets "
        "where it can be read. The control is the original weights after as many "
        "further steps, of as many windows, on all composers. "
    )
    if (frame["base"] == "published").any():
        note += "The published weights were trained on nearly all of these test recordings. "
        note += '"Unseen" is the average precision from a base of our own, which saw none.'
    else:
        note += "The original weights are our own, and saw no test recording."
    tables.write(frame, shown, out, title=f"Table {number}: results by composer", note=note)


def gains_of(frame: pd.DataFrame, minutes: pd.Series) -> pd.DataFrame:
    """Differences in average precision between runs that learned.

    A `margin` is half a 95% interval, from the differences in each block of the test music.
    """
    frame = frame.set_index(KEYS)
    learned = frame.get("learned", pd.Series(True, frame.index))  # the paper does not say
    names = list({x for pair in GAINS.values() for x in pair} | set(EXPERIMENTS))

    def wide(column: str) -> pd.DataFrame:
        return frame[column].where(learned).unstack("experiment").reindex(columns=names)

    whole, blocks = wide("average_precision"), [*map(wide, frame.filter(like="block"))]
    found = pd.DataFrame(index=whole.index)
    for name, (first, second) in GAINS.items():
        found[name] = whole[first] - whole[second]
        if blocks:
            each = pd.concat([x[first] - x[second] for x in blocks], axis=1)
            found[f"{name}_margin"] = stats.t.ppf(0.975, each.count(axis=1) - 1) * each.sem(axis=1)
    found["lead_over_reset"] = (
        whole[["original", "fine_tuned"]].min(axis=1, skipna=False) - whole["reset"]
    )
    return found.reset_index().join(minutes, on="composer")


def gains(measured: Measured, table1: str, out: Outputs, audio: str) -> None:
    frame = gains_of(results(measured), pd.read_csv(table1, index_col="composer")["minutes"])
    frame = frame.sort_values(["minutes", "model"]).assign(audio=audio, scale=out.scale)
    shown = frame[["composer", "model"]].rename(columns=str.capitalize)
    shown.insert(1, "Minutes", frame["minutes"].map("{:.0f}".format))
    titles = ["Over the original", "Over the control"]
    titles += [f"{x}, equal batches" for x in titles]
    for name, title in zip(GAINS, titles, strict=True):
        text = frame[name].map("{:+z.3f}".format) + frame[f"{name}_margin"].map(" ± {:.3f}".format)
        shown[title] = text.where(frame[name].notna(), "did not learn")
    note = (
        "Average precision after fine-tuning, minus that of the original weights or the control, "
        "with 95% intervals over stretches of the test music. In the paper, a composer with more "
        "recordings has a larger batch; the last two columns give all the same."
    )
    tables.write(frame, shown, out, title="What fine-tuning gains", note=note)
    _draw(frame, dict(zip(GAINS, titles, strict=True)), out)


def _draw(frame: pd.DataFrame, titles: dict[str, str], out: Outputs) -> None:
    """A row for each composer, in order of their minutes of music."""
    minutes = frame.groupby("composer", sort=False)["minutes"].first()
    row = frame["composer"].map({name: n for n, name in enumerate(minutes.index)})
    row = row + 0.13 * (frame["model"] - frame["model"].mean())
    with figures.drawing(out, 2.4 + 0.5 * len(minutes)) as figure:
        panels = figure.subplots(2, 2, sharex=True, sharey=True).ravel()
        for axes, (name, title) in zip(panels, titles.items(), strict=True):
            axes.axvline(0, color="0.6", linewidth=0.8)
            axes.axhline(
                (minutes < ENOUGH_MINUTES).sum() - 0.5,
                color="0.6",
                linewidth=0.8,
                linestyle=":",
                label=f"{ENOUGH_MINUTES} minutes",
            )
            for model, own in frame.groupby("model"):
                look = {"color": figures.COLOURS[model - 1], "fmt": "osD^v"[model - 1], "ms": 3}
                axes.errorbar(
                    own[name],
                    row[own.index],
                    xerr=own[f"{name}_margin"],
                    lw=0.7,
                    label=f"Model {model}",
                    **look,
                )
            axes.set_title(title)
        panels[0].set_yticks(
            range(len(minutes)), [f"{x} ({n:.0f} min)" for x, n in minutes.items()]
        )
        for axes in panels[2:]:
            axes.set_xlabel("Gain in average precision")
        figures.shared_legend(figure, axes)


if __name__ == "__main__":
    command.main(table1, results_table, gains)
