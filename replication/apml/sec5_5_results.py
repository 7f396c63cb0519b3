"""Sections 5.5, 5.6 and 5.8, and appendix H: Tables 1, 2, 3 and 6, and the noise test."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from scipy.stats import ttest_rel

from replication import command
from replication.apml import names
from replication.apml.measurements import Measurements
from replication.apml.names import MAIN, METRICS, NOISY, TITLES
from replication.claims import tables
from replication.claims.outputs import Outputs

SIGNIFICANT = 0.01
CORE_METRICS = ["NLL", "FMD", "FEDR"]
DIGITS = {"PC": 1, "FEDR": 4, "CAV": 2, "CAV by quarters": 2}
NOTE = (
    "Mean ± standard deviation over seeds, each a mean over the test styles. † differs from APML "
    f"in a paired t-test over seeds, p < {SIGNIFICANT}."
)


def paired_p(a: pd.Series, b: pd.Series) -> float:
    """NaN where there is one seed, or no difference at all."""
    with warnings.catch_warnings(action="ignore"):
        return float(ttest_rel(a, b).pvalue)


def summary(
    found: Measurements, reported: pd.DataFrame, method: str, condition: str, metrics: list[str]
) -> dict[str, object]:
    row: dict[str, object] = {"method": method, "condition": condition}
    theirs = reported[(reported["method"] == method) & (reported["condition"] == condition)]
    for metric in metrics:
        runs, apml = (found.by_seed(metric, x, condition) for x in (method, "apml"))
        row |= {metric: runs.mean(), f"{metric}_std": runs.std()}
        row[f"{metric}_p"] = paired_p(runs, apml)
        row[f"{metric}_reported"] = theirs["value"][theirs["metric"] == metric].mean()
    return row | {"seeds": len(runs)}


def comparison(measured: list[str], reported: str, out: Outputs, item: str) -> None:
    """One of `TABLES`."""
    found, theirs = Measurements(measured), pd.read_csv(reported).query("item == @item")
    layout = TABLES[item]
    rows = product(layout.methods, layout.conditions)
    frame = pd.DataFrame(summary(found, theirs, *row, layout.metrics) for row in rows)
    shown = pd.DataFrame({"Method": frame["method"].map(TITLES)})
    if frame["condition"].nunique() > 1:
        shown["Examples"] = frame["condition"]
    for metric in layout.metrics:
        as_text = partial(tables.number, digits=DIGITS.get(metric, 3))
        spread = (" ± " + frame[f"{metric}_std"].map(as_text)).replace(" ± n/a", "")
        marks = np.where(frame[f"{metric}_p"] < SIGNIFICANT, "†", "")
        shown[metric] = frame[metric].map(as_text) + spread + marks
    frame = frame.dropna(axis=1, how="all").assign(scale=out.scale)
    note = f"{NOTE} {layout.note}".strip()
    tables.write(frame, shown, out, title=layout.title, note=note)


@dataclass(frozen=True)
class Layout:
    title: str
    methods: Iterable[str]
    metrics: list[str]
    note: str = ""
    conditions: Iterable[str] = (MAIN,)


TABLES = {
    "table1": Layout(
        "Table 1: five-shot style transfer",
        names.COMPARED | names.REFERENCES,
        METRICS,
        "Lower is better for NLL, FMD, CPS and Self-BLEU. Our FMD is not on the paper's scale. "
        "The last two rows are our own; real music is ten chunks of the style.",
    ),
    "corrected": Layout(
        "Beside Table 1: three metrics as the text describes them",
        names.COMPARED | names.REFERENCES,
        [x for pair in names.CORRECTED.items() for x in pair],
        "SCC is the classifier's confidence in any style, CPS an NLL that the paper marks as "
        "better when higher, and CAV the difference of two single tokens.",
    ),
    "table2": Layout(
        "Table 2: free energy against NLL as the objective",
        ["maml_music", "apml"],
        CORE_METRICS,
        "The paper defines MAML-Music and APML with the NLL objective alike, so they are one run.",
    ),
    "table3": Layout(
        "Table 3: by the number of examples",
        names.IN_TABLE3,
        ["FMD", "SCC", "SCC of target", "FEDR", "NLL"],
        conditions=[f"{shots}-shot" for shots in names.SHOTS],
    ),
    "readings": Layout(
        "Other readings of the paper",
        ["apml", "maml_music", *names.READINGS, "unadapted"],
        ["NLL", "FMD", "SCC of target"],
        "The oracle has up to 64 examples, where the others have 5.",
    ),
    "table6": Layout("Table 6: without each component", [*names.ABLATIONS, "apml"], CORE_METRICS),
}


def noise(measured: list[str], out: Outputs) -> None:
    found, rows = Measurements(measured), []
    plain = found.estimate("NLL", "unadapted")
    for method in names.COMPARED:
        clean, noisy = (found.estimate("NLL", method, x) for x in (MAIN, NOISY))
        gain = dict(
            zip(
                ("gain", "gain_ci_low", "gain_ci_high"), (plain - clean).row().values(), strict=True
            )
        )
        rows.append({"method": method} | gain | (noisy - clean).row("rise"))
    frame = pd.DataFrame(rows).assign(scale=out.scale)
    shown = pd.DataFrame({"Method": frame["method"].map(TITLES)})
    shown["Rise in NLL"] = tables.with_interval(frame, "rise", 4)
    shown["Gain over no adaptation"] = tables.with_interval(frame, "gain", 4, "gain_")
    note = (
        "With some of the examples' notes moved at random, and 95% intervals over styles. A method "
        "that takes little from its examples has little to lose."
    )
    tables.write(frame, shown, out, title="Noise test", note=note)


if __name__ == "__main__":
    command.main(comparison, noise)
