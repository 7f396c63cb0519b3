"""MuML's claims, each with the range in which it counts as replicated."""

import math
from collections.abc import Iterator

import pandas as pd

from replication import command
from replication.claims.outputs import Outputs, weakest
from replication.claims.verdicts import Claim, judge, write_verdicts
from replication.muml.controls import null_tables
from replication.muml.names import ARCHITECTURES, METHODS, PLOTTED, TITLES
from replication.muml.ranges import ABOVE_ZERO, COHERENT, DIFFERENCE, EQUAL_NLL, overlap_margin
from replication.music.token_style import FEATURES

NLL_TABLES = {"lakh": "table2", "maestro": "table4"}
Tables = dict[str, pd.DataFrame]


def claims(measured: Tables, reported: Tables) -> list[Claim]:
    measured = {name: _the_papers_rows(name, frame) for name, frame in measured.items()}
    return [
        *_song_counts(measured["table1"], reported["table1"]),
        *_likelihoods(measured, reported),
        *_overlaps("table3", "Lakh", ["genre", "method"], measured, reported),
        *_overlaps("table5", "MAESTRO", ["method"], measured, reported),
        *_prose(measured, reported),
    ]


def _the_papers_rows(name: str, frame: pd.DataFrame) -> pd.DataFrame:
    """A run may add models of its own, of which the paper claims nothing."""
    if name in ("table3", "table5"):
        return frame[(frame["model"] == "transformer") & frame["method"].isin(METHODS)]
    return frame.dropna(subset="reported") if name == "differences" else frame


def _beside(paper: pd.DataFrame, ours: pd.DataFrame, keys: list[str]) -> list[tuple[dict, dict]]:
    """Each of the paper's rows with ours, which is empty where we have no such row."""
    matched = paper[keys].merge(ours, how="left").fillna({"scale": weakest(*ours["scale"])})
    return list(zip(paper.to_dict("records"), matched.to_dict("records"), strict=True))


def _near(item: str, claim: str, value: float, margin: float, row: dict, column: str) -> Claim:
    return _within(item, claim, value, value - margin, value + margin, row, column)


def _within(
    item: str,
    claim: str,
    reported: float,
    low: float,
    high: float,
    row: dict,
    column: str = "value",
) -> Claim:
    interval = (row.get(f"{column}_{end}", row.get(end, math.nan)) for end in ("ci_low", "ci_high"))
    return Claim(item, claim, reported, low, high, row[column], row["scale"], *interval)


def _song_counts(ours: pd.DataFrame, reported: pd.DataFrame) -> Iterator[Claim]:
    for paper, row in _beside(reported, ours, ["split", "genre"]):
        yield _near("table1", f"Lakh songs, {paper['genre']}", paper["songs"], 0, row, "songs")


def _likelihoods(measured: Tables, reported: Tables) -> Iterator[Claim]:
    keys = ["method", "model", "setting"]
    for experiment, item in NLL_TABLES.items():
        for paper, row in _beside(reported[item], measured[item], keys):
            name = "{} NLL, {} {}, {}".format(TITLES[experiment], *(TITLES[paper[k]] for k in keys))
            yield _near(item, name, paper["nll"], paper["std"], row, "nll")
        for row in _differences(measured, experiment, ""):
            name = f"{TITLES[experiment]} {row['difference']}"
            yield _near(item, name, row["reported"], DIFFERENCE, row, "value")


def _differences(measured: Tables, experiment: str, beginning: str) -> list[dict]:
    rows = measured["differences"].to_dict("records")
    return [r for r in rows if r["corpus"] == experiment and r["difference"].startswith(beginning)]


def _overlaps(
    item: str, corpus: str, keys: list[str], measured: Tables, reported: Tables
) -> Iterator[Claim]:
    for paper, row in _beside(reported[item], measured[item], keys):
        subject = " ".join(TITLES.get(paper[key], paper[key]) for key in keys)
        for name in [*FEATURES, "avg"]:
            yield _near(
                item,
                f"{corpus} overlap, {subject}, {name}",
                paper[name],
                overlap_margin(name),
                row,
                name,
            )


def _prose(measured: Tables, reported: Tables) -> Iterator[Claim]:
    for architecture in ARCHITECTURES["lakh"]:
        title = TITLES[architecture]
        (row,) = _differences(measured, "lakh", f"MAML minus baseline, {title}, standard")
        name = f"MAML equals the baseline on Lakh, {title}"
        yield _within("prose", name, row["reported"], -EQUAL_NLL, EQUAL_NLL, row)

    # Every model must lose by adapting, so the claim stands or falls with the one that loses least.
    for experiment in ARCHITECTURES:
        rows = _differences(measured, experiment, "standard minus zero-shot")
        least = min(rows, key=lambda row: row["value"])
        least |= {"scale": weakest(*(row["scale"] for row in rows))}
        name, paper = f"Adaptation hurts on {TITLES[experiment]}", min(r["reported"] for r in rows)
        yield _within("prose", name, paper, ABOVE_ZERO, math.inf, least)

    ours, theirs = (x["table5"].set_index("method")[FEATURES] for x in (measured, reported))
    lead, paper = ((x.loc["maml"] - x.loc["baseline"]).min() for x in (ours, theirs))
    name, scale = "MAML wins every style metric on MAESTRO", weakest(*measured["table5"]["scale"])
    weakest_feature = FEATURES[(ours.loc["maml"] - ours.loc["baseline"]).fillna(0).argmin()]
    widths = measured["table5"].eval(f"{weakest_feature}_ci_high - {weakest_feature}_ci_low")
    margin = math.hypot(*widths) / 2  # as for independent means, which is the cautious side
    yield Claim(
        "prose", name, paper, ABOVE_ZERO, math.inf, lead, scale, lead - margin, lead + margin
    )

    coherence = measured["audit_coherence"].set_index(["corpus", "feature"]).to_dict("index")
    for feature in PLOTTED:
        name = f"Genres are no more coherent than the pool, {feature}"
        yield _within("figure3", name, math.nan, COHERENT, math.inf, coherence["lakh", feature])
        name = f"Pieces are more coherent than the pool, {feature}"
        yield _within("figure5", name, math.nan, 0, COHERENT, coherence["maestro", feature])


def judged(measured: Tables, reported: Tables, known: str = "") -> pd.DataFrame:
    nulls = {name: claims(x, reported) for name, x in null_tables(measured, reported).items()}
    return judge("muml", claims(measured, reported), known, nulls)


def write(measured: dict[str, str], reported: dict[str, str], known: str, out: Outputs) -> None:
    ours, theirs = ({k: pd.read_csv(v) for k, v in files.items()} for files in (measured, reported))
    write_verdicts(judged(ours, theirs, known), out)


if __name__ == "__main__":
    command.main(write)
