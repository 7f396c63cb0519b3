"""Null controls, conclusions and the check against the recorded run, on the recorded tables."""

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT

from replication.claims.verdicts import check
from replication.errors import EncoreError
from replication.muml import details
from replication.muml.conclusions import NO_EFFECT, conclude
from replication.muml.rerun import compared
from replication.muml.verdicts import judged


def tables_in(folder):
    return {x.stem: pd.read_csv(x) for x in (ROOT / "tables" / folder).glob("*.csv")}


@pytest.fixture
def recorded():
    return tables_in("recorded")


def test_a_claim_that_a_null_passes_is_not_informative(recorded):
    verdicts = judged(recorded, tables_in("reported"))
    constant = verdicts["nulls_passing"].str.contains("constant")
    # The mean of Table 2 is 1.6175, which is within every cell's "±". That of Table 3 is 0.889.
    assert constant[verdicts["claim"].str.startswith("Lakh NLL")].tolist() == [True] * 8
    cells = tables_in("reported")["table3"].set_index(["genre", "method"])
    near = (cells - cells.drop(columns="avg").mean(axis=None)).abs() <= [0.1] * 7 + [0.05]
    assert constant[verdicts["item"] == "table3"].sum() == near.sum(axis=None) > 40
    assert not (verdicts["informative"] & constant).any()
    assert verdicts.set_index("claim")["informative"]["Adaptation hurts on Lakh"]
    assert (
        not verdicts["nulls_passing"][verdicts["claim"].str.contains(" NLL, ")]
        .str.contains("unigram")
        .any()
    )


@pytest.mark.parametrize(("high", "settled"), [(0.89, True), (0.91, False)])
def test_an_interval_across_a_bound_is_not_settled(recorded, high, settled):
    rows = recorded["audit_coherence"]["corpus"] == "maestro"
    recorded["audit_coherence"].loc[rows, ["ci_low", "value", "ci_high"]] = 0.8, 0.85, high
    pieces = judged(recorded, tables_in("reported")).query("item == 'figure5'")
    assert set(pieces["verdict"]) == {"replicated"} and set(pieces["settled"]) == {settled}


def test_the_recorded_conclusions_follow_from_the_recorded_tables(recorded):
    again, columns = conclude(recorded, 2000), ["verdict", "cause", "informative", "settled"]
    assert again[columns].equals(recorded["conclusions"][columns])
    assert again["ours"].tolist() == pytest.approx(
        recorded["conclusions"]["ours"].tolist(), abs=1e-5
    )


@pytest.mark.parametrize(
    ("lead", "controlled", "cause"),
    [
        (-0.04, 0.0, "MAML trains on more windows a step."),
        (-0.04, -0.03, "Not explained."),
        (0.04, 0.0, NO_EFFECT),
    ],
)
def test_a_cause_is_named_only_if_its_control_removes_the_effect(recorded, lead, controlled, cause):
    columns, ends = ["ci_low", "value", "ci_high"], np.array([-0.005, 0, 0.005])
    recorded["differences"].loc[recorded["differences"]["reported"] < -0.03, columns] = lead + ends
    control = {"method": "maml minus large_batch", "setting": "standard"}
    recorded["audit_batch"] = pd.DataFrame(
        [control | dict(zip(columns, controlled + ends, strict=True))]
    )
    assert conclude(recorded, 100)["cause"][2] == cause


def test_the_tables_follow_from_the_numbers_by_song_and_by_task(recorded):
    nll = (
        details.nll_cells(recorded["by_song"])
        .groupby(["item", "method", "model", "cell"])["value"]
        .mean()
    )
    for name in ("table2", "table4"):
        for row in recorded[name].itertuples():
            assert nll[name, row.method, row.model, row.setting] == pytest.approx(row.nll, abs=1e-5)
    pieces = recorded["by_task"].query("corpus == 'maestro'").groupby("method")["avg"].mean()
    assert pieces.to_dict() == pytest.approx(
        recorded["table5"].set_index("method")["avg"].to_dict(), abs=1e-5
    )


def run_of(scale="paper", **values):
    about = {"item": "table2", "corpus": "lakh", "genre": "", "method": "maml", "cell": "standard"}
    return pd.DataFrame(
        about | {"model": model, "seed": seed, "value": value, "scale": scale}
        for model, own in values.items()
        for seed, value in enumerate(own)
    )


def test_a_rerun_is_held_to_the_spread_over_seeds(tmp_path, capsys):
    # The spreads are 0.003 and 0.001, which pool to 0.00224. The third model borrows the largest.
    ours, before = (
        {"a": [1.51], "b": [1.62], "c": [1.7]},
        run_of(a=[1.497, 1.5, 1.503], b=[1.599, 1.6, 1.601], c=[1.71]),
    )
    found = compared(run_of(**ours), before)
    expected = 4 * np.array([0.003 * (4 / 3) ** 0.5, 0.002236 * (4 / 3) ** 0.5, 0.003 * 2**0.5])
    assert found["tolerance"].tolist() == pytest.approx(expected, rel=1e-3)
    assert found["within"].tolist() == [True, False, True]
    assert compared(run_of("reduced", **ours), before)["within"].isna().all()
    assert compared(run_of(**ours), run_of(a=[9]))["within"].isna().all()

    verdicts = ROOT / "tables/recorded/verdicts.csv"
    found.to_csv(rerun := tmp_path / "rerun.csv")
    with pytest.raises(EncoreError, match="1 cells differ from the recorded run"):
        check(verdicts, "report.html", tmp_path / "checked", False, rerun=rerun)
    assert "Lakh MAML b standard: 1.620" in capsys.readouterr().out
    compared(run_of(**ours), run_of(a=[9])).to_csv(rerun)
    check(verdicts, "report.html", tmp_path / "checked", False, rerun=rerun)
