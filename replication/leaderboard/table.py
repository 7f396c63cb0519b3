"""From each method's summary to the leaderboard, and to its gain by the number of shots."""

from typing import Any

import numpy as np
import pandas as pd

from replication import command
from replication.claims import bootstrap, figures, tables
from replication.claims.outputs import Outputs
from replication.files import load_arrays
from replication.leaderboard.summary import LEAST_COPY

Summary = dict[str, np.ndarray]
# Each is a column: that method's NLL minus the row's.
BELOW = {"below_no_adaptation": "no_adaptation", "below_muml": "muml_maml"}
AS_THEY_ARE = ["copied", "real_copied", "parameters", "training_windows", "train_s", "device"]
AS_THEY_ARE += ["on_edge", "corpus", "commit"]


def write(summaries: dict[str, str], out: Outputs, resamples: int, support: int, task: str) -> None:
    found = {name: load_arrays(path) for name, path in summaries.items()}
    references = {column: found[name] for column, name in BELOW.items() if name in found}
    frame = pd.DataFrame(
        {"method": name}
        | likelihood(own, references, resamples)
        | _named("overlap", bootstrap.mean(own["overlap"], resamples, own["written_titles"]))
        | {key: own[key].item() for key in AS_THEY_ARE}
        | {"chosen": str(own["choice"])}
        for name, own in found.items()
    ).sort_values("nll", ignore_index=True)

    def interval(name: str) -> pd.Series:
        bounds = {f"{name}_{end}": end for end in ("ci_low", "ci_high")}
        return tables.with_interval(frame.rename(columns=bounds), name)

    shown = pd.DataFrame(
        {
            "Method": frame["method"],
            "NLL": interval("nll"),
            "No support": frame["zero_shot_nll"].map(tables.number),
            "Other support": frame["other_nll"].map(tables.number),
            "Gain": interval("gain"),
            "Overlap": interval("overlap"),
            "Copied": frame["copied"].map("{:.1%}".format),
            "Chosen": frame["chosen"] + np.where(frame["on_edge"], " (on the grid's edge)", ""),
            "Parameters": frame["parameters"].map("{:,}".format),
            "Windows": frame["training_windows"].map("{:,}".format),
        }
    )
    first, by_commit = next(iter(found.values())), frame.groupby("commit", sort=False)["method"]
    made = "; ".join(f"{commit} for {', '.join(names)}" for commit, names in by_commit)
    note = (
        f"Nats per token on {first['own'].size:,} query windows of {first['corpus']}'s test "
        f"split, with {support} support windows that never overlap them, dropout off, "
        "one seed. Intervals are 95%, over works. The gain is against the better of no support "
        f"and another {task}'s. Overlap is that of Table 5, of windows written from "
        f"the support set alone. Copied is the share of their notes in a run of {LEAST_COPY} or "
        "more with the intervals of a support window; real windows have "
        f"{first['real_copied'].item():.1%}. Windows are those of training. The code is {made}."
    )
    tables.write(frame, shown, out, title="Leaderboard", note=note)

    labels = {"nll": "NLL (nats per token)", "gain": "Gain from the support", "overlap": "Overlap"}
    with figures.drawing(out, 0.9 + 0.25 * len(frame)) as figure:
        for axes, name in zip(figure.subplots(1, 3, sharey=True), labels, strict=True):
            columns = {name: "value", f"{name}_ci_low": "ci_low", f"{name}_ci_high": "ci_high"}
            null = 0 if name == "gain" else None
            figures.intervals(
                axes, frame.rename(columns=columns), "method", "corpus", labels[name], null
            )


def by_shots(summaries: dict[str, str], out: Outputs, resamples: int) -> None:
    rows: list[dict[str, Any]] = []
    for name, path in summaries.items():
        own = load_arrays(path)
        for shots, nll, choice in zip(
            own["shots"], own["by_shots"], own["choice_by_shots"], strict=True
        ):
            gain = bootstrap.mean((own["none"] - nll).ravel(), resamples, own["titles"].ravel())
            about = {"method": name, "support": int(shots), "nll": nll.mean()}
            rows.append(about | gain.row("gain") | {"chosen": str(choice)})
    frame = pd.DataFrame(rows)
    cells = frame.assign(cell=tables.with_interval(frame, "gain"))
    shown = cells.pivot(index="method", columns="support", values="cell").loc[[*summaries]]
    shown = shown.rename(columns=str).rename_axis(index="Method", columns=None).reset_index()
    note = (
        "Nats per token below the same method's NLL with no support, on the same query windows. "
        "Intervals are 95%, over works."
    )
    tables.write(frame, shown, out, title="Gain by the number of support windows", note=note)

    with figures.drawing(out, 3.4) as figure:
        axes = figure.subplots()
        for number, (method, own_rows) in enumerate(frame.groupby("method", sort=False)):
            colour, x = figures.COLOURS[number % len(figures.COLOURS)], own_rows["support"]
            marker = "osD^vXP<>"[number % 9]
            axes.plot(x, own_rows["gain"], color=colour, marker=marker, ms=4, label=method)
            axes.vlines(x, own_rows["ci_low"], own_rows["ci_high"], color=colour, linewidth=0.8)
        axes.set(xlabel="Support windows", ylabel="Gain over no support (nats per token)")
        axes.set_xticks(sorted(set(frame["support"])))
        figure.legend(loc="outside right center")


def likelihood(found: Summary, references: dict[str, Summary], resamples: int) -> dict[str, float]:
    """All resamples are of the same works, so every difference is paired."""

    def mean(nll: np.ndarray) -> bootstrap.Estimate:
        return bootstrap.mean(nll.ravel(), resamples, found["titles"].ravel())

    own, none, other = (mean(found[name]) for name in ("own", "none", "other"))
    better = bootstrap.Estimate(
        min(none.value, other.value), np.minimum(none.resampled, other.resampled)
    )
    row = _named("nll", own) | {"zero_shot_nll": none.value, "other_nll": other.value}
    row |= _named("gain", better - own)
    for column, reference in references.items():
        row |= _named(column, mean(reference["own"]) - own)
    return row


def _named(name: str, estimate: bootstrap.Estimate) -> dict[str, float]:
    row = estimate.row(name)
    return {key if key == name else f"{name}_{key}": value for key, value in row.items()}


if __name__ == "__main__":
    command.main(write, by_shots)
