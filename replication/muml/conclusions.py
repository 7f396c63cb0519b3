"""The paper's five conclusions: each one's effect, a control, a verdict and the cause we found."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from replication import command
from replication.claims import bootstrap, figures, tables
from replication.claims.outputs import Outputs, weakest
from replication.claims.verdicts import outcomes
from replication.muml.names import PLOTTED, RUNS, TITLES
from replication.muml.ranges import DIFFERENCE
from replication.music.features import NAMES

Tables = dict[str, pd.DataFrame]
Row = Mapping[str, Any]  # with a `value`, and any of `ci_low`, `ci_high`, `seed_sd` and `seeds`
NO_EFFECT = "This run does not show the effect."
ENDS = ["ci_low", "ci_high"]


@dataclass(frozen=True)
class Conclusion:
    conclusion: str
    claims: str  # a pattern for the claims in verdicts.csv that decide it
    effect: str
    paper: float
    ours: Row
    control: str
    controlled: Row
    cause: str
    null: float = 0  # the value of no effect


def _explained(effect: Row, controlled: Row, sign: int, cause: str) -> str:
    """A control names the cause if it takes away over half of the effect that the paper found."""
    if not min(sign * effect[end] for end in ENDS) > 0:
        return NO_EFFECT
    if math.isnan(controlled["value"]):
        return "The control was not run."
    left = max(sign * controlled[end] for end in ENDS)
    return cause if left < sign * effect["value"] / 2 else "Not explained."


def _differences(found: Tables, pattern: str) -> pd.DataFrame:
    rows = found["differences"].dropna(subset="reported")
    return rows[(rows["corpus"] + " " + rows["difference"]).str.contains(pattern)]


def _tie(found: Tables) -> Conclusion:
    rows = _differences(found, "lakh MAML minus baseline.*standard")
    widest = rows.loc[rows["value"].abs().idxmax()]
    model = widest["difference"].split(", ")[1]
    baseline = found["table2"].query("method == 'baseline' and setting == 'standard'")
    baseline = baseline[baseline["model"].map(TITLES) == model].iloc[0]
    gain = found["audit_adaptation"].query("corpus == 'lakh'")["value"].max()
    cause = f"A genre's examples teach little: a tuned inner loop gains at most {gain:.3f}."
    return Conclusion(
        "The methods tie on Lakh",
        "MAML equals",
        f"NLL, MAML minus baseline, for the model with the wider gap ({model})",
        widest["reported"],
        widest,
        "A unigram model in MAML's place",
        {"value": baseline["unigram_nll"] - baseline["nll"]},
        cause if gain < DIFFERENCE else "Not explained.",
    )


def _adaptation(found: Tables) -> Conclusion:
    rows = _differences(found, "standard minus zero-shot")
    least = rows.loc[rows["value"].idxmin()]
    run = next(
        x for x in RUNS if x.corpus == least["corpus"] and least["difference"].endswith(x.title)
    )
    steps = found["audit_dropout"].set_index([*run._fields, "effect"])
    controlled = steps.loc[(*run, "step, dropout off")]
    return Conclusion(
        "Adaptation hurts",
        "Adaptation hurts",
        f"NLL, standard minus zero-shot, where it is least ({TITLES[run.corpus]} {run.title})",
        least["reported"],
        least,
        "The same step with dropout off",
        controlled,
        _explained(least, controlled, 1, "Dropout, which only the adapted setting leaves on."),
    )


def _likelihood(found: Tables) -> Conclusion:
    lead = _differences(found, "maestro MAML minus baseline.*standard").iloc[0]
    controlled = {"value": math.nan}
    if "audit_batch" in found:
        rows = found["audit_batch"].set_index(["method", "setting"])
        controlled = rows.loc["maml minus large_batch", "standard"]
    return Conclusion(
        "MAML has the lower NLL on MAESTRO",
        "MAESTRO MAML minus baseline",
        "NLL, MAML minus baseline",
        lead["reported"],
        lead,
        "Against a baseline with a larger batch",
        controlled,
        _explained(lead, controlled, -1, "MAML trains on more windows a step."),
    )


def _style(found: Tables, resamples: int) -> Conclusion:
    tasks = found["by_task"].query("corpus == 'maestro' and model == 'transformer'")
    pieces = tasks.groupby(["method", "task"])[["avg", "avg_matched"]].mean()
    leads = pieces.loc["maml"] - pieces.loc["baseline"]
    lead, matched = (bootstrap.mean(leads[column], resamples).row() for column in leads)
    both = found["table5"].dropna(subset="reported_avg").set_index("method")
    return Conclusion(
        "MAML wins on style on MAESTRO",
        "MAML wins",
        "Mean overlap, MAML minus baseline; the verdict needs a lead on all seven features",
        both["reported_avg"]["maml"] - both["reported_avg"]["baseline"],
        lead | {"seed_sd": math.hypot(*both["seed_sd"]), "seeds": both["seeds"].min()},
        "Both models primed from the piece",
        matched,
        _explained(lead, matched, 1, "Only MAML is primed from the piece."),
    )


def _coherence(found: Tables) -> Conclusion:
    ratios = found["audit_coherence"].set_index(["corpus", "feature"])
    pieces = ratios.loc["maestro", "value"]
    plotted, most = pieces[PLOTTED].idxmax(), pieces.idxmin()
    cause = f"Pieces cohere most in their {NAMES[most]}, at {pieces[most]:.2f} against the "
    cause += f"genres' {ratios.loc[('lakh', most), 'value']:.2f}."
    return Conclusion(
        "Pieces cohere and genres do not",
        "more coherent",
        f"Distance within pieces over that between them, on the weaker plotted feature ({plotted})",
        math.nan,
        ratios.loc["maestro", plotted],
        "The same for genres",
        ratios.loc["lakh", plotted],
        cause if pieces[plotted] < 1 else NO_EFFECT,
        null=1,
    )


def _verdict(claims: pd.DataFrame) -> dict[str, object]:
    """A conclusion needs all of its claims, so one settled failure settles it."""
    holds = claims["measured"].between(claims["low"], claims["high"])
    settled = claims["settled"].all() if holds.all() else claims["settled"][~holds].any()
    verdict, shown = "replicated" if holds.all() else "not_replicated", ""
    if (scale := weakest(*claims["scale"])) != "paper":
        verdict, shown = "not_comparable", "supported" if holds.all() else "contradicted"
    return {
        "verdict": verdict,
        "at_our_scale": shown and (shown if settled else "inconclusive"),
        "informative": claims["informative"].any(),
        "settled": settled,
        "scale": scale,
    }


def conclude(found: Tables, resamples: int) -> pd.DataFrame:
    five = _tie(found), _adaptation(found), _likelihood(found), _style(found, resamples)
    return pd.DataFrame(
        {"conclusion": x.conclusion, "effect": x.effect, "paper": x.paper, "ours": x.ours["value"]}
        | {key: x.ours.get(key, math.nan) for key in (*ENDS, "seed_sd", "seeds")}
        | {"no_effect": x.null, "control": x.control}
        | {f"control_{key}": x.controlled.get(key, math.nan) for key in ("value", *ENDS)}
        | _verdict(found["verdicts"][found["verdicts"]["claim"].str.contains(x.claims)])
        | {"cause": x.cause}
        for x in (*five, _coherence(found))
    )


def write(measured: dict[str, str], out: Outputs, resamples: int) -> None:
    frame = conclude({name: pd.read_csv(path) for name, path in measured.items()}, resamples)
    spread = frame["seed_sd"].map(lambda x: "" if pd.isna(x) else f", seed SD {x:.3f}")
    shown = {
        "Conclusion": frame["conclusion"],
        "Paper": frame["paper"].map(tables.number),
        "Ours": tables.with_interval(frame, "ours") + spread,
        "Control": frame["control"]
        + ": "
        + frame["control_value"].map(tables.number).replace("n/a", "not run"),
        "Verdict": outcomes(frame),
        "Cause": frame["cause"],
    }
    effects = " ".join(f"({n}) {effect}." for n, effect in enumerate(frame["effect"], 1))
    note = f"Intervals are 95%. The effects are, in order: {effects}"
    tables.write(frame, pd.DataFrame(shown), out, title="The paper's conclusions", note=note)

    with figures.drawing(out, 5.6) as figure:
        panels = figure.subplots(len(frame))
        for axes, row, outcome in zip(panels, frame.itertuples(), outcomes(frame), strict=True):
            points = [
                ("The paper", "paper", row.paper, math.nan, math.nan),
                ("Ours", "ours", row.ours, row.ci_low, row.ci_high),
                (
                    row.control,
                    "control",
                    row.control_value,
                    row.control_ci_low,
                    row.control_ci_high,
                ),
            ]
            drawn = pd.DataFrame(points, columns=["label", "kind", "value", *ENDS])
            drawn.loc[drawn["value"].isna(), "label"] += " (no number)"
            figures.intervals(axes, drawn, "label", "kind", "", row.no_effect, dodge=False)
            axes.set_title(f"{row.conclusion}: {outcome}", loc="left", fontweight="bold", size=8)
            axes.set_xlabel(row.effect, fontsize=7)


if __name__ == "__main__":
    command.main(write)
