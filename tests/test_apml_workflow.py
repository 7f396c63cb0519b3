"""APML's plan, its verdicts, and its demo from music to figures."""

import contextlib
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, snakemake

from replication import node
from replication.apml import names, verdicts
from replication.apml.measurements import Measurements
from replication.errors import EncoreError
from replication.workflow.job import Job
from replication.workflow.suite import Suite

REPORTED = pd.read_csv(ROOT / "tables/reported/apml/results.csv")
OVERRIDES = {"node": ["apml"]}
NOT_ON_A_NODE = ["scipy", "sklearn", "symusic", "miditok", "matplotlib", "seaborn", "jsonschema"]


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The jobs run in this process: starting one for each would take several times as long."""
    folder, suite = tmp_path_factory.mktemp("apml"), Suite(ROOT, OVERRIDES)

    def make(output):
        if output in suite.jobs and not Path(output).exists():
            for needed in suite.jobs[output].input_files:
                make(needed)
            suite.jobs[output].run(device="cpu", data="nowhere", sources={})

    with contextlib.chdir(folder):
        make(suite.items["demo_apml"].output)
    return folder, suite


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
    jobs = [Job.from_json(job) for job in demo[1].items["demo_node_jobs"].settings["jobs"]]
    away = [job for job in jobs if "-seed" in job.output or "showcase" in job.output]
    monkeypatch.chdir(demo[0])
    parts = node.pack([job for job in away if "samples" in job.output], tmp_path / "out")
    for folder in ("music", "tokens", "checkpoints"):
        ignore = shutil.ignore_patterns("*-seed*")
        shutil.copytree(
            f"demo/results/{folder}", tmp_path / f"demo/results/{folder}", ignore=ignore
        )
    monkeypatch.chdir(tmp_path)
    node.bring_home(jobs, parts)
    dry_run = snakemake(tmp_path, "demo_apml", "-n")
    assert "rule demo_apml_table1" in dry_run and not re.search("rule (train|sample)", dry_run)


def test_a_nodes_jobs_need_few_packages(demo):
    jobs = map(Job.from_json, demo[1].items["demo_node_jobs"].settings["jobs"])
    modules = ", ".join({"replication." + job.function.split(":")[0] for job in jobs})
    script = f"import sys; sys.modules.update(dict.fromkeys({NOT_ON_A_NODE})); import {modules}"
    assert subprocess.run([sys.executable, "-c", script], cwd=ROOT).returncode == 0


def test_the_papers_own_numbers_pass_its_claims_and_their_opposite_fails():
    opposite = REPORTED.assign(value=-REPORTED["value"])
    for item, claim, rule in verdicts.rules(1.5):
        if item != "prose":
            assert rule(verdicts.paper(REPORTED, item)).value > 0, claim
            assert rule(verdicts.paper(opposite, item)).value < 0, claim


def test_a_backbone_no_better_than_trigrams_decides_nothing(demo, tmp_path):
    inputs = demo[1].items["demo_apml_verdicts"].inputs
    frame = pd.read_csv(demo[0] / inputs["measured"][0])
    heard = [demo[0] / file for file in inputs["heard"]]
    for trigram_nll, outcomes in ((9, {"supported", "contradicted"}), (1, set())):
        frame.loc[frame["method"] == "trigram", "NLL"] = trigram_nll
        frame.to_csv(tmp_path / "measured.csv")
        claims = verdicts.claims(
            Measurements([tmp_path / "measured.csv"]), heard, REPORTED, 1.5, "small"
        )
        assert {claim.at_our_scale for claim in claims} - {"", "inconclusive"} == outcomes


def test_a_setting_reruns_only_what_depends_on_it_and_a_lacking_source_is_named():
    def planned(**own):
        return Suite(ROOT, {"apml": own})

    new = planned(methods={"stylus": {"strength": 0.2}}).jobs.keys() - planned().jobs.keys()
    assert {Path(x).name.split("-")[1] for x in new if "samples" in x} == {"stylus", "heard"}
    assert not any("checkpoints" in x for x in new)
    fewer = planned(sources=["lakh", "maestro", "giantmidi", "essen"]).items["apml_table1"]
    assert fewer.settings["scale"].endswith("without piano_midi_de, weimar")
    for own, named in (
        ({"sources": ["mine"]}, "apml.sources"),
        ({"methods": {"stylus": {"rate": 1}}}, "rate"),
    ):
        with pytest.raises(EncoreError, match=named):
            planned(**own)
