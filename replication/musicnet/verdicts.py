"""The paper's claims, each with the range in which it counts as replicated.

The ranges were fixed before any model was tested, and must never be changed to suit a result.
"""

import math
from collections.abc import Callable

import pandas as pd

from replication import command
from replication.claims import bootstrap
from replication.claims.outputs import Outputs
from replication.claims.verdicts import Claim, judge, write_verdicts
from replication.musicnet.sec4_results import ENOUGH_MINUTES, gains_of

NO_GAIN = 0.005  # what the paper's two decimals would print as 0
ABOVE_ZERO = 1e-6
CNN = 5
Rule = Callable[[pd.DataFrame], pd.Series]  # from gains to values by composer


def _mean(column: str, where: str = "minutes > 0") -> Rule:
    return lambda gains: gains.query(where).groupby("composer")[column].mean()


def _mlps_minus_cnn(gains: pd.DataFrame) -> pd.Series:
    return _mean("gain", f"model != {CNN}")(gains) - _mean("gain", f"model == {CNN}")(gains)


# Each is a mean over composers, of a mean over the models that were run.
RULES: dict[str, tuple[Rule, float, float]] = {
    "Fine-tuning helps": (_mean("gain"), ABOVE_ZERO, math.inf),
    f"Fine-tuning helps from {ENOUGH_MINUTES} minutes of music": (
        _mean("gain", f"minutes >= {ENOUGH_MINUTES}"),
        ABOVE_ZERO,
        math.inf,
    ),
    f"Fine-tuning does not help under {ENOUGH_MINUTES} minutes": (
        _mean("gain", f"minutes < {ENOUGH_MINUTES}"),
        -math.inf,
        NO_GAIN,
    ),
    "Fine-tuning helps the MLPs more than the CNN": (_mlps_minus_cnn, ABOVE_ZERO, math.inf),
    "Training from scratch is worst": (_mean("lead_over_reset"), ABOVE_ZERO, math.inf),
}


# The same claims, with a confound taken out. They are ours, and so have no value in the paper.
CONTROLLED: dict[str, tuple[Rule, float, float]] = {
    "Fine-tuning beats a matched control": (_mean("gain_over_control"), ABOVE_ZERO, math.inf),
    f"With equal batches, it helps from {ENOUGH_MINUTES} minutes": (
        _mean("equal_gain", f"minutes >= {ENOUGH_MINUTES}"),
        ABOVE_ZERO,
        math.inf,
    ),
    f"With equal batches, it does not help under {ENOUGH_MINUTES} minutes": (
        _mean("equal_gain", f"minutes < {ENOUGH_MINUTES}"),
        -math.inf,
        NO_GAIN,
    ),
}


def claims(ours: pd.DataFrame, theirs: pd.DataFrame, resamples: int) -> list[Claim]:
    found, scale = [], ours["scale"].iloc[0]
    for name, (rule, low, high) in (RULES | CONTROLLED).items():
        values, reported = rule(ours).dropna(), rule(theirs).mean()
        item = "prose" if name in RULES else "controls"
        own = "our own experiment" if (item, scale) == ("controls", "paper") else scale
        if values.empty:
            ran = bool(rule(ours.fillna(0)).notna().any())
            why = "no run that it needs learned" * ran
            found.append(
                Claim(item, name, reported, low, high, math.nan, own, attempted=ran, unmet=why)
            )
        else:
            value, ci_low, ci_high = bootstrap.mean(values, resamples).row().values()
            found.append(Claim(item, name, reported, low, high, value, own, ci_low, ci_high))
    return found


def write(
    gains: str, reported: str, reported_table1: str, known: str, out: Outputs, resamples: int
) -> None:
    minutes = pd.read_csv(reported_table1, index_col="composer")["minutes"]
    theirs = gains_of(pd.read_csv(reported), minutes)
    frame = judge("musicnet", claims(pd.read_csv(gains), theirs, resamples), known)
    write_verdicts(frame, out)


if __name__ == "__main__":
    command.main(write)
