"""What must hold before a claim can be judged. Each control is a difference that must be above 0.

They were fixed before any model was tested with them.
"""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from replication import command
from replication.apml import names
from replication.apml.measurements import Measurements, sign
from replication.apml.names import MAIN, NONE, OTHER
from replication.claims import tables
from replication.claims.bootstrap import Estimate
from replication.claims.outputs import Outputs

CLEARLY = 0.9  # the backbone's NLL over a trigram model's, at most
BACKBONE = "unadapted", "NLL a tenth below a trigram model's"
LIKELIHOODS = "NLL", "ACC"  # which need no judge
JUDGED = [x for x in (*names.METRICS, *names.CORRECTED.values()) if x not in LIKELIHOODS]


def own_style(metric: str) -> str:
    return f"{metric}: the style's examples against another's"


def judge_controls(metric: str) -> list[str]:
    return [f"{metric}: the style against {x}" for x in ("another style", "noise")]


def differences(found: Measurements) -> Iterator[tuple[str, str, Estimate]]:
    """The method, the control, and by how much it is met."""

    def lead(metric: str, method: str, rival: str, condition: str) -> Estimate:
        return (found.estimate(metric, method) - found.estimate(metric, rival, condition)).times(
            sign(metric)
        )

    yield (
        *BACKBONE,
        found.estimate("NLL", "trigram").times(CLEARLY) - found.estimate("NLL", "unadapted"),
    )
    for method in names.COMPARED | names.ABLATIONS | names.READINGS:
        for metric in ("NLL", "FMD", "SCC of target", "Free energy"):
            if found.rows(method)[metric].notna().all():
                yield method, own_style(metric), lead(metric, method, method, OTHER)
        yield method, "NLL: against no adaptation", lead("NLL", method, method, NONE)
    for metric in JUDGED:
        other, noise = judge_controls(metric)
        yield "real", other, lead(metric, "real", "real", OTHER)
        yield "real", noise, lead(metric, "real", "noise", MAIN)


def table(found: Measurements) -> pd.DataFrame:
    frame = pd.DataFrame(
        {"method": method, "control": name} | x.row() for method, name, x in differences(found)
    )
    return frame.assign(passed=frame["ci_low"] > 0)


def unmet(controls: pd.DataFrame, metric: str | None, methods: Iterable[str]) -> str:
    """Why a claim that compares those methods by that metric cannot be judged, or nothing."""
    needed = [(BACKBONE, "the backbone is too weak")]
    if metric in JUDGED:
        other, noise = (("real", x) for x in judge_controls(metric))
        needed += [
            (other, f"{metric} does not prefer the right style"),
            (noise, f"{metric} does not prefer music to noise"),
        ]
    for method in methods:
        if method in names.WITH_A_CORE:
            needed.append((("oracle", own_style("NLL")), "even the oracle carries no style"))
        needed.append(
            ((method, own_style("NLL")), f"{names.TITLES[method]} does not use its examples")
        )
    passed = controls.set_index(["method", "control"])["passed"]
    return "; ".join(dict.fromkeys(reason for control, reason in needed if not passed[control]))


def write(measured: list[str], out: Outputs) -> None:
    frame = table(Measurements(measured))
    shown = pd.DataFrame({"Method": frame["method"].map(names.TITLES), "Control": frame["control"]})
    shown["Lead"] = tables.with_interval(frame, "value", 4)
    shown["Passed"] = np.where(frame["passed"], "yes", "no")
    note = (
        "A control is passed if its 95% interval over the test styles lies above 0. The oracle is "
        "APML's core and guidance, trained directly on up to 64 chunks of the style."
    )
    tables.write(frame.assign(scale=out.scale), shown, out, title="Controls", note=note)


if __name__ == "__main__":
    command.main(write)
