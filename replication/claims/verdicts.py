"""From a claim's range and its measurement to a verdict, and from verdicts to pass or fail."""

import math
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from replication import command
from replication.claims import tables
from replication.claims.outputs import Outputs
from replication.errors import EncoreError, FileError
from replication.files import read_yaml, write_text

ROUNDING = 1e-9  # so that 1.63 + 0.098 includes 1.728


@dataclass(frozen=True)
class Claim:
    item: str
    claim: str
    reported: float
    low: float
    high: float
    measured: float
    scale: str  # "paper", or how the measurement differs from the paper's
    ci_low: float = math.nan
    ci_high: float = math.nan
    attempted: bool = True  # false if something that it rests on was left out on purpose
    unmet: str = ""  # the controls that it needs and that failed

    def holds_at(self, value: float) -> bool:
        return self.low - ROUNDING <= value <= self.high + ROUNDING

    @property
    def settled(self) -> bool:
        """Its interval crosses neither bound."""
        return not any(self.ci_low < bound < self.ci_high for bound in (self.low, self.high))

    @property
    def verdict(self) -> str:
        if self.scale != "paper" and self.attempted:
            return "not_comparable"
        if math.isnan(self.measured):
            return "not_run"
        return "replicated" if self.holds_at(self.measured) else "not_replicated"

    @property
    def at_our_scale(self) -> str:
        """What a run that is not comparable showed. An interval across a bound shows nothing."""
        if self.verdict != "not_comparable":
            return ""
        if math.isnan(self.measured) or self.unmet or not self.settled:
            return "inconclusive"
        return "supported" if self.holds_at(self.measured) else "contradicted"


def judge(
    paper: str,
    claims: list[Claim],
    known: str | Path = "",
    nulls: dict[str, list[Claim]] | None = None,
) -> pd.DataFrame:
    """`known` is a YAML file that gives the cause of each known deviation, by claim. `nulls` has
    the same claims as measured on each null control."""
    causes = (known and read_yaml(known)) or {}
    if not isinstance(causes, dict) or not all(isinstance(c, str) and c for c in causes.values()):
        raise FileError(known, "each line must be `claim: cause`")
    if unknown := set(causes) - {claim.claim for claim in claims}:
        raise FileError(known, f"no claim is called {sorted(unknown)[0]!r}")
    frame = pd.DataFrame(
        {"paper": paper}
        | {k: getattr(claim, k) for k in ("item", "claim", "reported", "low", "high", "measured")}
        | {k: getattr(claim, k) for k in ("verdict", "at_our_scale", "ci_low", "ci_high", "scale")}
        | {"known_cause": causes.get(claim.claim, "")}
        for claim in claims
    )
    if any(claim.unmet for claim in claims):
        frame["reason"] = [claim.unmet for claim in claims]
    if not nulls:
        return frame
    passing = [
        "; ".join(name for name, x in zip(nulls, own, strict=True) if x.holds_at(x.measured))
        for own in zip(*nulls.values(), strict=True)
    ]
    informative, settled = [not names for names in passing], [claim.settled for claim in claims]
    return frame.assign(informative=informative, settled=settled, nulls_passing=passing)


def outcomes(verdicts: pd.DataFrame) -> pd.Series:
    """Each verdict in words, with what a run that is not comparable showed."""
    shown = (
        verdicts["at_our_scale"]
        .astype(object)
        .fillna("")
        .map(lambda x: x and f", {x} at our scale")
    )
    if "informative" in verdicts:
        doubt = verdicts["settled"].map({True: "", False: ", not settled"})
        doubt = doubt.where(verdicts["informative"], ", but a null passes too")
        shown = shown.where(verdicts["verdict"] == "not_comparable", doubt)
    return (verdicts["verdict"].str.replace("_", " ") + shown).replace(
        "not replicated, but a null passes too", "not replicated, though a null passes"
    )


def write_verdicts(frame: pd.DataFrame, out: Outputs) -> None:
    counts = pd.crosstab(frame["item"], outcomes(frame))
    counts = counts[counts.sum().sort_values(ascending=False, kind="stable").index]
    counts.loc["all"] = counts.sum()
    tables.write(
        frame,
        counts.rename_axis("Item").reset_index(),
        out,
        title="Verdicts",
        note="Claims by outcome. One measured at another scale than the paper's is not comparable, "
        "and never counts as replicated."
        + " One whose interval crosses a bound is not settled."
        * ("settled" in frame),
    )


def check(
    verdicts: str,
    report: str,
    output: str,
    strict: bool,
    conclusions: str | None = None,
    rerun: str | None = None,
) -> None:
    """Prints a summary. It then fails on any claim out of range that is not a known deviation,
    and on any cell of `rerun` that lies too far from the recorded run."""
    frame = pd.read_csv(verdicts)
    failed = frame[(frame["scale"] == "paper") & (frame["verdict"] != "replicated")]
    lines = [*_conclusions(conclusions), "Verdicts"]
    lines += [f"{count:4} {name}" for name, count in outcomes(frame).value_counts().items()]
    lines += [
        f"     {row.claim}: {row.measured:.3f}, outside [{row.low:.3f}, {row.high:.3f}]"
        + ("" if pd.isna(row.known_cause) else " (known)")
        for row in failed.itertuples()
    ]
    drifted = pd.read_csv(rerun).query("within == False") if rerun else pd.DataFrame()
    lines += [
        f"     {row.cell}: {row.value:.3f}, but recorded as "
        f"{row.recorded:.3f} ± {row.tolerance:.3f}"
        for row in drifted.itertuples()
    ]
    folder = str(Path(verdicts).parent)
    lines.append(f"Tables are in {folder}/ and figures in {folder.replace('tables', 'figures')}/.")
    lines.append(f"Open {report} first.")
    if (frame["scale"] != "paper").all():
        lines.append("This was a reduced or stand-in run: these are not the paper's numbers.")
    summary = "\n".join(lines) + "\n"
    print(f"\n{summary}", flush=True)
    unexplained = failed if strict else failed[failed["known_cause"].isna()]
    if len(unexplained):
        raise EncoreError(f"{len(unexplained)} claims are out of range; see {verdicts}")
    if len(drifted):
        raise EncoreError(f"{len(drifted)} cells differ from the recorded run; see {rerun}")
    write_text(output, summary)


def _conclusions(path: str | None) -> list[str]:
    if not path:
        return []
    frame, lines = pd.read_csv(path), ["Conclusions"]
    rows = frame.itertuples(), outcomes(frame), tables.with_interval(frame, "ours")
    for row, outcome, ours in zip(*rows, strict=True):
        lines.append(f"  {row.conclusion}: {outcome}")
        lines.append(f"      Ours {ours}, the paper's {tables.number(row.paper)}. {row.cause}")
    return [*lines, ""]


if __name__ == "__main__":
    command.main(check)
