"""The rules without running them: what a setting affects, and how runs are labelled."""

import re
from pathlib import Path

import pytest
from helpers import ROOT, parsed, planned, snakemake

from replication.muml.names import RUNS
from replication.progress import label_of


def trained(folder, **overrides):
    found = planned(folder, "check", **overrides).items()
    return {file for file, recipe in found if recipe.rule.name == "train" and "+" not in file}


@pytest.fixture(scope="module")
def by_default(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("plan"))


@pytest.mark.parametrize(
    ("overrides", "affected"),
    [
        ({"lakh": {"learning_rate": 0.01}}, "lakh"),
        ({"inner": {"rate": 0.01}}, "maml"),
        ({"baseline_batch": 8}, "baseline"),
        ({"models": {"lstm": {"dropout": 0.1}}}, "lstm"),
        ({"steps_for": {"lakh-maml-lstm": 5}}, "lakh-maml-lstm"),
        ({"compute": {"precision": "float32"}}, "-"),
        ({"engine": "higher"}, "-"),
        ({"test_batches": 5, "seeds": [0, 1], "data": "elsewhere", "device": "cpu"}, "none"),
        ({"test": {"support": 9, "inner": {"rate": 0.1}}, "run": "other"}, "none"),
        ({"episode": {"support": 1}}, "maml"),
        ({"validate_every": 7, "compute": {"threads": 2}}, "none"),
        ({"lakh": {"learning_rate": "3e-3"}, "steps": 1.5e4}, "none"),
    ],
)
def test_a_setting_retrains_only_what_depends_on_it(by_default, overrides, affected, tmp_path):
    lost = {
        Path(file).name.split("-seed")[0] for file in by_default - trained(tmp_path, **overrides)
    }
    assert lost == {str(run) for run in RUNS if affected in str(run)}


@pytest.mark.parametrize(
    ("overrides", "named"),
    [
        ({"stpes": 5}, "stpes"),
        ({"steps": 0}, "steps: 0"),
        ({"steps": "many"}, "steps: 'many'"),
        ({"lakh": {"learning_rate": "-1"}}, "lakh.learning_rate"),
        ({"steps_for": {"lakh-maml": 5}}, "lakh-maml"),
        ({"lakh": {"learning_rate": "nan"}}, "lakh.learning_rate"),
        ({"inner": {"rate": float("inf")}}, "inner.rate"),
        ({"run": "../elsewhere"}, "run"),
        ({"maestro": {"models": ["gru"]}}, "gru is not under"),
        ({"models": {"gru": {"source": "gru.py"}}, "lakh": {"models": ["gru"]}}, "gru.py: no such"),
        ({"sweep": {"over": {"inner.rtae": [1]}}}, "rtae"),
        ({"sweep": {"over": {"inner.rate": [0]}}}, "inner.rate"),
        ({"sweep": {"over": {"seeds": [[0]]}}}, "sweep.over"),
        ({"device": "gpu"}, "device"),
        ({"models": {"transformer": {"heads": 7}}}, "multiple of heads"),
        ({"lakh": {"corpus": "mine"}}, "mine is neither"),
        ({"weights": "recorded", "baseline_batch": 8}, "another batch"),
    ],
)
def test_a_bad_setting_is_named(overrides, named, tmp_path):
    with pytest.raises(SystemExit, match=named):
        trained(tmp_path, **overrides)


def test_the_defaults_are_the_papers_and_any_departure_is_labelled(tmp_path):
    def labels(measure, **overrides):
        names = parsed(tmp_path, **overrides)
        return set(names.scales(measure, names.RUNS)(None).values())

    assert labels("nll") == labels("style") == labels("style", test_batches=10) == {"paper"}
    assert labels("style", steps=9) == {"reduced run, steps 9 instead of 15000"}
    assert labels("nll", test_batches=10) == {"reduced run, test_batches 10 instead of 1000"}
    assert labels("nll", test={"support": 1}) == {"reduced run, test support 1 instead of 5"}
    assert all(x.startswith("altered") for x in labels("nll", inner={"rate": 0.1}))


def test_a_setting_that_only_the_demo_cannot_take_stops_only_the_demo(tmp_path):
    longer = {"writing": {"length": 100}}
    assert planned(tmp_path, "apml", apml=longer).keys() != planned(tmp_path, "apml").keys()
    with pytest.raises(SystemExit, match=r"apml\.writing\.length"):
        planned(tmp_path, "demo_apml", apml=longer)


def test_seeds_can_be_set_for_each_model(by_default, tmp_path):
    more = trained(tmp_path, seeds=[0, 1], seeds_for={"maestro-maml-transformer": [0]}) - by_default
    assert sorted(map(label_of, more)) == sorted(
        f"{x}-seed1" for x in RUNS if x[:2] != ("maestro", "maml")
    )


def test_a_folder_is_taken_as_it_was_typed(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert parsed(tmp_path, data="~/sets").config["data"] == str(tmp_path / "sets")
    printed = snakemake(tmp_path, "table1", "-n", "-p", config=["data=2024_01", "run=01"])
    assert "--data=2024_01 " in printed and "runs/01/tables/table1.csv" in printed
    (tmp_path / "own.yaml").write_text("data: 2024_01")
    printed = snakemake(tmp_path, "table1", "--configfile", tmp_path / "own.yaml", succeeds=False)
    assert "data: it was read as the number 202401; put it in quotes" in printed


def test_every_rule_is_described_and_declares_what_it_needs(tmp_path):
    for rule in parsed(tmp_path).workflow.rules:
        assert rule.docstring, rule.name
        assert not rule.output or {"mem_mb", "runtime", "_cores"} <= set(rule.resources), rule.name


def test_the_results_of_release_0_3_are_found_only_with_the_switch(tmp_path):
    """The list is that release's own, for the default settings."""
    old = set((ROOT / "tests/release_0_3/result_names.txt").read_text().split())
    for file in old:
        (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / file).touch()

    def wanted(**overrides):
        targets = "check", "apml", "musicnet", "leaderboard"
        return {file for x in targets for file in planned(tmp_path, x, remeasure=True, **overrides)}

    found = wanted(accept_other_code=True)
    # These have other default settings than they had then.
    changed = (
        "leaderboard-(?!encore-)|generator-|apml-.*(seed|showcase)|-(control|equal)|precision/"
    )
    rivals = {x for x in old | found if re.search(changed, x)}
    assert found >= old - rivals and not wanted() & old
    new = found - old - rivals
    assert not [x for x in new if re.search("/(nll|samples|precision|metrics)/[^+]*$", x)]
    assert not [x for x in wanted(accept_other_code=True, steps=9) & old if "lakh-maml" in x]
