"""The workflow as users run it. No test here can reach a data set's real address."""

import json
import os
import re
import shutil
import subprocess
import sys

import pandas as pd
import pytest
import torch
from helpers import ROOT, rules_run, snakemake

from replication.claims import tables
from replication.learning.checkpoints import Checkpoint
from replication.node import read_jobs
from replication.workflow import console

TABLE4 = "demo/tables/demo_table4.csv"


def to_train(dry_run):
    return sorted(re.findall(r"output: \S*checkpoints/(\S+)-seed", dry_run))


@pytest.fixture
def with_tokens(demo, tmp_path):
    for part in ("music", "tokens"):
        shutil.copytree(demo[0] / "demo/results" / part, tmp_path / "home/demo/results" / part)
    return tmp_path / "home"


def demo_table(folder, name):
    return pd.read_csv(folder / f"demo/tables/demo_{name}.csv")


def test_the_demo_makes_every_item_and_says_what_they_are(demo):
    folder, printed = demo
    for number in range(1, 6):
        assert len(demo_table(folder, f"table{number}"))
        assert (
            "not the paper's numbers" in (folder / f"demo/tables/demo_table{number}.md").read_text()
        )
        for ending, magic in (("png", b"\x89PNG"), ("pdf", b"%PDF")):
            assert (
                (folder / f"demo/figures/demo_figure{number}.{ending}")
                .read_bytes()
                .startswith(magic)
            )
    assert not (folder / "tables").exists() and not (folder / "data").exists()
    assert "Device: cpu. Expected time" in printed
    assert "demo/tables/" in printed and "not the paper's numbers" in printed
    assert set(demo_table(folder, "verdicts")["verdict"]) == {"not_comparable"}
    report = (folder / "demo/demo_report.html").read_text()
    assert report.count("<img") == 16 and report.count("<audio") == 4
    assert report.index("The methods tie on Lakh") < report.index("Table 1")
    assert printed.index("Conclusions") < printed.index("Verdicts") and "rule demo_" not in printed
    assert "rule demo_train:" in min(folder.glob(".snakemake/log/*")).read_text()
    assert not re.search(r'(src|href)="(?!data:|#)', report)


def test_a_second_run_does_nothing_and_a_change_reruns_only_its_dependents(demo):
    folder = demo[0]
    assert "Nothing to be done" in snakemake(folder, "demo", "-n", config=["data=elsewhere"])
    changed = snakemake(folder, "demo", "-n", config=["steps_for={lakh-maml-lstm: 7}"])
    assert to_train(changed) == ["lakh-maml-lstm"]
    rules = rules_run(changed)
    assert "demo_table2" in rules and not rules & {
        "demo_encode_bundled",
        "demo_sample",
        "demo_table3",
        "demo_table4",
    }


def test_a_table_is_printed_beside_the_recorded_one_and_the_papers(demo):
    printed = snakemake(demo[0], TABLE4)
    ours = demo_table(demo[0], "table4")["nll"][0]
    recorded = pd.read_csv(ROOT / "tables/recorded/table4.csv")["nll"][0]
    assert re.search(
        rf"MAML Transformer standard +{ours:.3f} +{recorded:.3f} +2.00 ± 0.045 +NO", printed
    )
    assert "Ours" not in snakemake(demo[0], TABLE4, "-n") + snakemake(demo[0], TABLE4, "--summary")


@pytest.mark.parametrize("name", ["table2", "table3", "table4", "table5"])
def test_the_printed_table_agrees_with_the_verdicts(name):
    verdicts = pd.read_csv(ROOT / "tables/recorded/verdicts.csv").query("item == @name")
    cells = verdicts[~verdicts["claim"].str.contains("minus")]
    outside = (~cells["measured"].between(cells["low"], cells["high"])).sum()
    words = console.beside_others(ROOT / f"tables/recorded/{name}.md").split()
    assert (words.count("NO"), words.count("yes")) == (outside, len(cells) - outside)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_every_table_compiles_with_latex(demo, tmp_path):
    files = sorted(demo[0].glob("demo/tables/**/*.tex"))
    awkward = pd.DataFrame({"a_b": ["[1] 50% & $2 #3 {x} ~^ \\input{y} <|>", "* ± †"]})
    body = [tables.latex(awkward, "100%"), *(x.read_text() for x in files)]
    start = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "all.tex").write_text(start + "\\clearpage\n".join(body) + r"\end{document}")
    subprocess.run(["pdflatex", "-halt-on-error", "all.tex"], cwd=tmp_path, check=True)
    assert len(files) == len(list(demo[0].glob("demo/tables/**/*.md"))) > 15


def test_snakemakes_own_report_builds(demo):
    snakemake(demo[0], "demo", "--report", demo[0] / "snakemake.html")
    assert "demo_figure3.png" in (demo[0] / "snakemake.html").read_text()


def test_another_engine_and_threads_reach_the_jobs(with_tokens):
    small = ["engine=higher", "steps=2", "test_batches=2", "audit={dropout_tasks: 2}"]
    snakemake(with_tokens, TABLE4, "--cores", "2", "--set-threads", "demo_train=2", config=small)
    trained = [Checkpoint.load(x) for x in with_tokens.glob("demo/results/checkpoints/*")]
    found = [(x.config["engine"], x.runs[0]["threads"], x.runs[0]["precision"]) for x in trained]
    assert found == [("higher", 2, "float32")] * 2
    assert demo_table(with_tokens, "table4")["nll"].between(3, 5).all()


def test_table4_needs_only_the_maestro_models(tmp_path):
    dry_run = snakemake(tmp_path, "tables/table4.csv", "-n")
    assert to_train(dry_run) == ["maestro-baseline-transformer", "maestro-maml-transformer"]
    assert re.search(r"Expected time: about \d+:\d\d", dry_run)
    assert "lakh" not in "".join(re.findall(r"output: .*", dry_run))
    assert not to_train(snakemake(tmp_path, "tables/table4.csv", "-n", config=["weights=recorded"]))


def test_unreachable_data_and_bad_settings_stop_with_a_message(tmp_path):
    printed = snakemake(tmp_path, "tables/table4.csv", succeeds=False)
    assert printed.count("`make demo` needs no data") == 1 and "Traceback" not in printed
    assert not (tmp_path / "tables/table4.csv").exists()
    printed = snakemake(tmp_path, "all", config=["stpes=5"], succeeds=False)
    assert "stpes" in printed and "Traceback" not in printed


def test_jobs_go_to_a_bare_node_and_come_back(demo, with_tokens, tmp_path):
    home, away, listing = with_tokens, tmp_path / "node", "demo/results/jobs.json"
    snakemake(home, "demo_node_jobs")
    wanted = r"maestro-\w+-transformer-seed0-(test|dropout)|maestro-maml-transformer-seed0-as-maml"
    measured = [job for job in read_jobs(home / listing) if re.search(wanted, job.output)]
    needed = {job.inputs[1] for job in measured}
    jobs = [job for job in read_jobs(home / listing) if job.output in needed] + measured
    (home / listing).write_text(json.dumps([job._asdict() for job in jobs]))
    shutil.copytree(home, away)

    absent = [
        "scipy",
        "symusic",
        "snakemake",
        "matplotlib",
        "seaborn",
        "jsonschema",
        "tqdm",
        "yaml",
    ]
    (away / "sitecustomize.py").write_text(
        f"import sys; sys.modules.update(dict.fromkeys({absent}))"
    )

    def node(folder, *arguments):
        return subprocess.run(
            [sys.executable, "-m", "replication.node", "--jobs", listing, *arguments],
            cwd=folder,
            env=os.environ | {"PYTHONPATH": os.pathsep.join([str(away), str(ROOT)])},
            capture_output=True,
            text=True,
        )

    run = ["run", "--out", tmp_path / "out", "--device", "cpu", "--parallel", "2", "--minutes"]
    assert "0 of 7 jobs are done" in node(away, *run, "0.01").stdout
    done = node(away, *run, "9")
    assert done.returncode == 0 and "7 of 7 jobs are done" in done.stdout, done.stderr
    (part,) = (tmp_path / "out").iterdir()

    whole = part.read_bytes()
    part.write_bytes(whole[:-1])
    assert "missing, damaged" in node(home, "import", part).stderr
    part.write_bytes(whole)
    assert node(home, "import", part).stdout.count("Imported") == 7
    assert rules_run(snakemake(home, TABLE4)) == {"demo_table4"}
    assert (home / TABLE4).read_bytes() == (demo[0] / TABLE4).read_bytes()
    for file in needed:
        ours, theirs = (Checkpoint.load(folder / file) for folder in (home, away))
        assert ours.runs == theirs.runs and all(
            map(torch.equal, *(x.weights.values() for x in (ours, theirs)))
        )
