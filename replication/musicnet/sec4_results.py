"""Section 4: Tables 1 to 3, and what fine-tuning gains by minutes of music."""

import pandas as pd
from matplotlib.ticker import LogLocator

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
    return frame.join(own["average_precision"].rename("average_precision_unseen"), on=KEYS)


def results_table(
    measured: Measured, reported: str, out: Outputs, number: int, composers: list[str], audio: str
) -> None:
    """Tables 2 and 3."""
    wanted = pd.MultiIndex.from_product([composers, range(1, 6), EXPERIMENTS], names=KEYS)
    frame = results(measured).set_index(KEYS).reindex(wanted).dropna(subset=METRICS)
    frame = frame.join(pd.read_csv(reported, index_col=KEYS).add_prefix("reported_")).reset_index()
    frame = frame.assign(audio=audio, scale=out.scale)

    def cell(row: pd.Series) -> str:
        text = "{:.3f}, {:.2f}, {:.2f}".format(*row[METRICS])
        if row["base"] == "published" and pd.notna(row["average_precision_unseen"]):
            text += f"; unseen {row['average_precision_unseen']:.3f}"
        paper = row["reported_average_precision"]
        return text + ("" if pd.isna(paper) else f" ({paper:.2f})")

    cells = frame.apply(cell, axis=1).set_axis(pd.MultiIndex.from_frame(frame[KEYS]))
    rows = pd.MultiIndex.from_product([composers, EXPERIMENTS], names=["Composer", "Experiment"])
    shown = cells.unstack("model").reindex(rows, columns=range(1, 6))
    shown = shown.astype(object).fillna("not run").add_prefix("Model ")
    shown = shown.reset_index().replace({"Experiment": EXPERIMENTS})
    note = (
        "Average precision, precision and recall; the paper's average precision is in brackets "
        "where it can be read. The control is the original weights after as many further steps on "
        "all composers. "
    )
    if (frame["base"] == "published").any():
        note += "The published weights were trained on nearly all of these test recordings. "
        note += '"Unseen" is the average precision from a base of our own, which saw none.'
    else:
        note += "The original weights are our own, and saw no test recording."
    tables.write(frame, shown, out, title=f"Table {number}: results by composer", note=note)


def gains_of(frame: pd.DataFrame, minutes: pd.Series) -> pd.DataFrame:
    """Differences in average precision, for each composer and model."""
    wide = frame.pivot(index=KEYS[:2], columns="experiment", values="average_precision")
    wide = wide.reindex(columns=list(EXPERIMENTS))
    found = pd.DataFrame({"gain": wide["fine_tuned"] - wide["original"]})
    found["gain_over_control"] = wide["fine_tuned"] - wide["control"]
    found["lead_over_reset"] = wide[["original", "fine_tuned"]].min(axis=1) - wide["reset"]
    return found.reset_index().join(minutes, on="composer")


def gains(measured: Measured, table1: str, out: Outputs, audio: str) -> None:
    frame = gains_of(results(measured), pd.read_csv(table1, index_col="composer")["minutes"])
    frame = frame.sort_values(["minutes", "model"]).assign(audio=audio, scale=out.scale)
    text = frame["gain"].map("{:+z.3f}".format) + frame["gain_over_control"].map(
        " ({:+z.3f})".format
    )
    shown = frame.assign(text=text, Minutes=frame["minutes"].map("{:.0f}".format))
    shown = shown.pivot_table("text", ["composer", "Minutes"], "model", "first", sort=False)
    tables.write(
        frame,
        shown.add_prefix("Model ").reset_index().rename(columns={"composer": "Composer"}),
        out,
        title="What fine-tuning gains",
        note="Average precision after fine-tuning, minus that of the original weights, and in "
        "brackets minus that of the control.",
    )
    labels = {"gain": "over the original weights", "gain_over_control": "over the control"}
    with figures.drawing(out, 3) as figure:
        panels = figure.subplots(1, 2, sharey=True)
        for axes, column in zip(panels, labels, strict=True):
            axes.axhline(0, color="0.6", linewidth=0.8)
            axes.axvline(42, color="0.6", linewidth=0.8, linestyle=":", label="42 minutes")
            for model, own in frame.groupby("model"):
                look = {"color": figures.COLOURS[model - 1], "marker": "osD^v"[model - 1], "ms": 4}
                axes.plot(own["minutes"], own[column], lw=0.6, label=f"Model {model}", **look)
            axes.set(xscale="log", xlabel="Minutes of the composer's music", title=labels[column])
            axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
            axes.xaxis.set_major_formatter("{x:g}")
            axes.minorticks_off()
        panels[0].set_ylabel("Gain in average precision")
        figures.shared_legend(figure, axes)


if __name__ == "__main__":
    command.main(table1, results_table, gains)
