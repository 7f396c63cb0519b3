"""The paper's claims that survive a change of scale: which of two results is the better.

The ranges were fixed before any model was tested, and must never be changed to suit a result.
Each rule is applied to our measurements and, where the paper tabulates them, to its own.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from replication import command
from replication.apml import controls, names
from replication.apml.measurements import RESAMPLES, Measurements, sign
from replication.apml.names import MAIN, NOISY
from replication.apml.sec5_3_free_energy import falls
from replication.apml.sec5_5_trials import Trial
from replication.claims import bootstrap
from replication.claims.bootstrap import Estimate
from replication.claims.outputs import Outputs
from replication.claims.verdicts import Claim, judge, write_verdicts

ABOVE_ZERO = 1e-9
LIKE_RANKS = 0.5  # Spearman's correlation
Lookup = Callable[..., Estimate]  # from a metric, a method and a condition
Rule = Callable[[Lookup], Estimate]
# The paper's columns, read as its text describes them.
AS_DESCRIBED = {"SCC": "SCC of target", "CPS": "Chord probability"}


def combined(function: Callable[[np.ndarray], np.ndarray], parts: list[Estimate]) -> Estimate:
    """`function` reduces the first axis of (part, resample)."""
    found = function(np.array([[part.value, *part.resampled] for part in parts]))
    return Estimate(float(found[0]), found[1:])


def lead(metric: str, first: str, rivals: list[str], condition: str, look: Lookup) -> Estimate:
    """Over the best of the rivals."""
    parts = [look(metric, method, condition) for method in (first, *rivals)]
    return combined(lambda x: (sign(metric) * (x[0] - x[1:])).min(0), parts)


def change(metric: str, before: str, after: str, look: Lookup) -> Estimate:
    """APML's improvement from one condition to another."""
    parts = [look(metric, "apml", condition) for condition in (before, after)]
    return combined(lambda x: sign(metric) * (x[1] - x[0]), parts)


def robustness(look: Lookup) -> Estimate:
    rises = [look("NLL", x, NOISY) - look("NLL", x, MAIN) for x in ("apml", *names.BASELINES)]
    return combined(lambda x: x[1:].mean(0) - x[0], rises)


def agreement(metric: str, reported: Lookup, look: Lookup) -> Estimate:
    theirs = rankdata([reported(metric, method, MAIN).value for method in names.COMPARED])
    parts = [look(metric, method, MAIN) for method in names.COMPARED]
    return combined(lambda x: np.corrcoef(theirs, rankdata(x, axis=0).T)[0, 1:], parts)


class Comparison(NamedTuple):
    item: str
    claim: str
    rule: Rule  # what is above 0 if it holds
    metric: str
    methods: list[str]  # whose controls it needs


def rules(strength: float) -> Iterator[Comparison]:
    for metric in (AS_DESCRIBED.get(x, x) for x in names.METRICS):
        first = "fine_tuning" if metric in ("NLL", "ACC") else "apml"
        rule = partial(lead, metric, first, [x for x in names.COMPARED if x != first], MAIN)
        yield Comparison(
            "table1", f"{names.TITLES[first]} is best in {metric}", rule, metric, [first]
        )
    rule = partial(lead, "NLL", "apml", [x for x in names.BASELINES if x != "fine_tuning"], MAIN)
    yield Comparison("table1", "APML beats all but fine-tuning in NLL", rule, "NLL", ["apml"])
    for item, rival, claim in (
        ("table2", "maml_music", "Free energy beats NLL as the objective"),
        ("table6", "without_core", "The core helps"),
        ("table6", "without_meta_learning", "Meta-learning helps"),
    ):
        for metric in ("NLL", "FMD", "FEDR"):
            rule = partial(lead, metric, "apml", [rival], MAIN)
            yield Comparison(item, f"{claim}, in {metric}", rule, metric, ["apml"])
    for metric in ("FMD", "SCC of target", "FEDR"):
        rule = partial(lead, metric, "apml", names.IN_TABLE3[:-1], "1-shot")
        yield Comparison(
            "table3", f"APML is best from one example, in {metric}", rule, metric, ["apml"]
        )
    rule = partial(change, "FMD", "1-shot", "10-shot")
    yield Comparison("table3", "APML's FMD falls with more examples", rule, "FMD", ["apml"])
    claim = "Noise hurts APML less than the average baseline"
    yield Comparison("prose", claim, robustness, "NLL", ["apml"])
    for metric in ("FMD", "FEDR"):
        rule = partial(change, metric, names.at_strength(0), names.at_strength(strength))
        yield Comparison("prose", f"Guidance improves {metric}", rule, metric, ["apml"])


def paper(reported: pd.DataFrame, item: str) -> Lookup:
    values = reported[reported["item"] == item].set_index(["metric", "method", "condition"])[
        "value"
    ]
    columns = {ours: theirs for theirs, ours in AS_DESCRIBED.items()}

    def look(metric: str, method: str, condition: str) -> Estimate:
        value = values.get((columns.get(metric, metric), method, condition), math.nan)
        return Estimate(value, np.array([value]))

    return look


def mean_falls(energies: list[str], metric: str) -> dict[str, Estimate]:
    """Of music, monotony and noise. Rows of the last two are resampled like the styles."""
    seeds = [Trial.load(path).arrays for path in energies]
    curves = {x: np.mean([seed[x].sum(1) for seed in seeds], 0) for x in names.SOUNDS}
    return {x: bootstrap.mean(falls(curves[x])[metric], RESAMPLES) for x in curves}


def claims(
    found: Measurements, energies: list[str], reported: pd.DataFrame, strength: float, scale: str
) -> list[Claim]:
    def claim(
        item: str, text: str, theirs: float, ours: Estimate, unmet: str, low: float = ABOVE_ZERO
    ) -> Claim:
        value, ci_low, ci_high = ours.row().values()
        return Claim(item, text, theirs, low, math.inf, value, scale, ci_low, ci_high, unmet=unmet)

    needs = partial(controls.unmet, controls.table(found))
    made = [
        claim(
            item,
            text,
            rule(paper(reported, item)).value,
            rule(found.estimate),
            needs(metric, methods),
        )
        for item, text, rule, metric, methods in rules(strength)
    ]
    for metric in ("NLL", "FMD", "SCC of target"):
        ranks, text = (
            agreement(metric, paper(reported, "table1"), found.estimate),
            f"The methods rank alike in {metric}",
        )
        made.append(claim("table1", text, 1, ranks, needs(metric, ["apml"]), LIKE_RANKS))
    for metric in ("FEDR", "CAV by quarters"):
        fall = mean_falls(energies, metric)
        for other in ("monotony", "noise"):
            text = f"Free energy falls in music, and more than in {other}, by {metric}"
            least = combined(lambda x: x.min(0), [fall["music"], fall["music"] - fall[other]])
            made.append(claim("figure1", text, math.nan, least, needs(None, [])))
    lyrics = "Lyrics raise APML's SCC more than the baselines'"
    return [
        *made,
        Claim("prose", lyrics, 0.11, ABOVE_ZERO, math.inf, math.nan, scale, attempted=False),
    ]


def write(
    measured: list[str], energies: list[str], reported: str, out: Outputs, strength: float
) -> None:
    made = claims(Measurements(measured), energies, pd.read_csv(reported), strength, out.scale)
    write_verdicts(judge("apml", made), out)


if __name__ == "__main__":
    command.main(write)
