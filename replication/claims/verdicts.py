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

    def holds_at(self, value: float) -> bool:
        return self.low - ROUNDING <= value <= self.high + ROUNDING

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
        straddles = any(self.ci_low < bound < self.ci_high for bound in (self.low, self.high))
        if math.isnan(self.measured) or straddles:
            return "inconclusive"
        return "supported" if self.holds_at(self.measured) else "contradicted"


def judge(paper: str, claims: list[Claim], known: str | Path = "") -> pd.DataFrame:
    """`known` is a YAML file that gives the cause of each known deviation, by claim."""
    causes = (known and read_yaml(known)) or {}
    if not isinstance(causes, dict) or not all(isinstance(c, str) and c for c in causes.values()):
        raise FileError(known, "each line must be `claim: cause`")
    if unknown := set(causes) - {claim.claim for claim in claims}:
        raise FileError(known, f"no claim is called {sorted(unknown)[0]!r}")
    return pd.DataFrame(
        {"paper": paper}
        | {k: getattr(claim, k) for k in ("item", "claim", "reported", "low", "high", "measured")}
        | {k: getattr(claim, k) for k in ("verdict", "at_our_scale", "ci_low", "ci_high", "scale")}
        | {"known_cause": causes.get(claim.claim, "")}
        for claim in claims
    )


def outcomes(verdicts: pd.DataFrame) -> pd.Series:
    """Each verdict in words, with what a run that is not comparable showed."""
    shown = (
        verdicts["at_our_scale"]
        .astype(object)
        .fillna("")
        .map(lambda x: x and f", {x} at our scale")
    )
    return verdicts["verdict"].str.replace("_", " ") + shown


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
        "and never counts as replicated.",
    )


def check(verdicts: str, report: str, output: str, strict: bool) -> None:
    """Prints a summary, then fails on any claim out of range that is not a known deviation."""
    frame = pd.read_csv(verdicts)
    failed = frame[(frame["scale"] == "paper") & (frame["verdict"] != "replicated")]
    lines = [f"{count:4} {name}" for name, count in outcomes(frame).value_counts().items()]
    lines += [
        f"     {row.claim}: {row.measured:.3f}, outside [{row.low:.3f}, {row.high:.3f}]"
        + ("" if pd.isna(row.known_cause) else " (known)")
        for row in failed.itertuples()
    ]
    folder = str(Path(verdicts).parent)
    lines.append(f"Tables are in {folder}/ and figures in {folder.replace('tables', 'figures')}/.")
    lines.append(f"Open {report} first.")
    if (frame["scale"] != "paper").all():
        lines.append("This was a reduced or stand-in run: these are not the paper's numbers.")
    summary = "\n".join(["Verdicts", *lines]) + "\n"
    print(f"\n{summary}", flush=True)
    unexplained = failed if strict else failed[failed["known_cause"].isna()]
    if len(unexplained):
        raise EncoreError(f"{len(unexplained)} claims are out of range; see {verdicts}")
    write_text(output, summary)


if __name__ == "__main__":
    command.main(check)
