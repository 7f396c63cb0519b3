"""APML's rules, its verdicts, and its demo from music to figures."""

import re
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, copy_code, parsed, planned, rules_run, snakemake

from replication import node
from replication.apml import controls, names, verdicts
from replication.apml.measurements import Measurements

REPORTED = pd.read_csv(ROOT / "tables/reported/apml/results.csv")
NOT_ON_A_NODE = [
    "scipy",
    "sklearn",
    "symusic",
    "miditok",
    "matplotlib",
    "seaborn",
    "jsonschema",
    "snakemake",
    "yaml",
]


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("apml")
    snakemake(folder, "demo_apml", "demo_node_jobs", "--cores", "2", config=["node=[apml]"])
    return folder, node.read_jobs(folder / "demo/results/jobs.json")


def table(demo, name):
    return pd.read_csv(demo[0] / f"demo/tables/apml/demo_{name}.csv")


def test_the_demo_makes_every_item_and_labels_it(demo):
    table1 = table(demo, "table1").set_index("method")
    assert np.isfinite(table1.loc[list(names.COMPARED), names.METRICS]).all(axis=None)
    assert table1["CAV"].tolist() == pytest.approx((table1["FEDR"] * 46).tolist(), rel=1e-4)
    assert table1["FMD"].idxmin() == "real" and table1["scale"].str.contains("stand-in").all()
    assert table1["NLL"]["fine_tuning"] < table1["NLL"]["unadapted"]
    assert len(table(demo, "table3")) == 12 and len(table(demo, "noise")) == 11
    assert set(table(demo, "verdicts")["verdict"]) == {"not_comparable", "not_run"}
    for name in ("figure1", "figure3", "figure4", "figure5", "figure6", "figure7", "sweep"):
        assert (demo[0] / f"demo/figures/apml/demo_{name}.png").read_bytes().startswith(b"\x89PNG")


def test_the_backbone_and_the_judges_beat_their_baselines(demo):
    quality = table(demo, "quality").set_index("model")
    ratios = quality["value"] / quality["baseline"]
    assert (ratios[["backbone", "chord model"]] < 0.99).all()
    assert (ratios[["embedder", "classifier"]] > 2).all()


def test_the_papers_arithmetic(demo):
    wrong = table(demo, "findings").query("not consistent")
    assert wrong["implied"].tolist() == pytest.approx(
        [1.65 / 256, 0, 302, 14.3, 1.95, 15], rel=0.01
    )


def test_measurements_come_home_without_checkpoints_and_nothing_trains_again(
    demo, tmp_path, monkeypatch
):
    jobs = demo[1]
    monkeypatch.chdir(demo[0])
    parts = node.pack([job for job in jobs if "samples" in job.output], tmp_path / "out")
    for folder in ("music", "tokens", "checkpoints"):
        ignore = shutil.ignore_patterns("*-seed*")
        shutil.copytree(
            f"demo/results/{folder}", tmp_path / f"demo/results/{folder}", ignore=ignore
        )
    monkeypatch.chdir(tmp_path)
    node.bring_home(jobs, parts)
    dry_run = snakemake(tmp_path, "demo_apml", "-n")
    assert "demo_apml_table1" in rules_run(dry_run) and not re.search(
        "output: .*(checkpoints|samples)", dry_run
    )


def test_recorded_measurements_give_the_same_tables_and_train_nothing(demo, tmp_path):
    root, made = copy_code(tmp_path), demo[0] / "demo"
    kept = root / "tables/recorded/apml/measurements"
    shutil.rmtree(kept, ignore_errors=True)
    kept.mkdir()
    shutil.copy(*made.glob("results/metrics/*"), kept / "seed0-metrics.csv.gz")
    shutil.copy(*made.glob("results/samples/*-energies-*"), kept / "seed0-energies.npz")
    shutil.copy(made / "tables/apml/demo_provenance.json", kept / "provenance.json")
    # Those are the places that `record_apml` gives them.
    places = parsed(tmp_path, apml={"seeds": [0]}).rules.record_apml.input.keys()
    assert {x.rpartition("/")[2] for x in places} - {"files"} == {
        x.name.partition(".")[0] for x in kept.iterdir()
    }

    options = {"config": ["weights=recorded"], "root": root}
    pending = rules_run(snakemake(root, "apml", "-n", **options))
    assert {"apml_table1", "apml_controls", "apml_figure1"} <= pending
    assert not pending & {"apml_encode", "apml_pretrain", "apml_trial", "apml_measure"}
    snakemake(root, "apml_verdicts", **options)
    assert pd.read_csv(root / "tables/apml/verdicts.csv").equals(table(demo, "verdicts"))


def test_a_nodes_jobs_need_few_packages(demo):
    modules = ", ".join({job.command.split()[2] for job in demo[1]})
    script = f"import sys; sys.modules.update(dict.fromkeys({NOT_ON_A_NODE})); import {modules}"
    assert subprocess.run([sys.executable, "-c", script], cwd=ROOT).returncode == 0


def test_the_papers_own_numbers_pass_its_claims_and_their_opposite_fails():
    opposite = REPORTED.assign(value=-REPORTED["value"])
    for item, claim, rule, *_ in verdicts.rules(1.5):
        if item != "prose":
            assert rule(verdicts.paper(REPORTED, item)).value > 0, claim
            assert rule(verdicts.paper(opposite, item)).value < 0, claim


def test_the_controls_tell_methods_and_metrics_that_know_a_style_from_those_that_do_not(demo):
    passed = table(demo, "controls").set_index(["method", "control"])["passed"]
    assert (
        passed["fine_tuning", controls.own_style("NLL")]
        and passed["oracle", controls.own_style("NLL")]
    )
    assert passed["real", "FMD: the style against another style"]
    assert not passed["real", "PC: the style against another style"]


@pytest.mark.parametrize(
    ("rows", "reason"),
    [
        ("method == 'trigram'", "the backbone is too weak"),
        ("method == 'oracle' and condition == 'another style'", "even the oracle carries no style"),
        ("method == 'apml' and condition == 'another style'", "APML does not use its examples"),
        (
            "method == 'real' and condition == 'another style'",
            "FMD does not prefer the right style",
        ),
        ("method == 'noise'", "FMD does not prefer music to noise"),
    ],
)
def test_a_claim_is_judged_only_if_its_controls_pass(demo, tmp_path, rows, reason):
    def judged():
        frame.to_csv(tmp_path / "measured.csv")
        claims = verdicts.claims(
            Measurements([tmp_path / "measured.csv"]), energies, REPORTED, 1.5, "small"
        )
        return next((x.at_our_scale, x.unmet) for x in claims if x.claim == "APML is best in FMD")

    frame = pd.read_csv(*demo[0].glob("demo/results/metrics/*"))
    energies = list(demo[0].glob("demo/results/samples/*-energies-*"))
    rivals = "method in ('trigram', 'noise') or condition == 'another style'"
    frame.loc[frame.eval(rivals), ["NLL", "FMD"]] = 99
    frame.loc[frame["method"] == "stylus", "FMD"] = 0
    assert judged() == ("contradicted", "")
    frame.loc[frame.eval(rows), ["NLL", "FMD"]] = 0
    assert judged() == ("inconclusive", reason)


def test_a_setting_reruns_only_what_depends_on_it_and_a_lacking_source_is_named(tmp_path):
    def files(**own):
        return planned(tmp_path, "apml", apml=own).keys()

    new = files(methods={"stylus": {"strength": 0.2}}) - files()
    assert len(new) == 9 and all(re.search("stylus|energies|metrics/", x) for x in new)
    assert not any("checkpoints" in x for x in new)
    fewer = parsed(tmp_path, apml={"sources": ["lakh", "maestro", "giantmidi", "essen"]})
    assert fewer.apml_scale().endswith("without piano_midi_de, weimar")
    for own, named in (
        ({"sources": ["mine"]}, "mine is neither"),
        ({"methods": {"stylus": {"rate": 1}}}, "rate"),
    ):
        with pytest.raises(SystemExit, match=named):
            files(**own)


def test_other_files_in_a_source_that_users_supply_give_other_results(tmp_path):
    folder = tmp_path / "data/styles/piano_midi_de/bach"
    folder.mkdir(parents=True)
    found = []
    for content in (b"one", b"other", b"one"):
        (folder / "a.mid").write_bytes(content)
        found.append({x for x in planned(tmp_path, "apml_tasks") if "checkpoints" in x})
    assert found[0] == found[2] and not found[0] & found[1]
