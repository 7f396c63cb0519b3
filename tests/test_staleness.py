"""No result is stale and none is lost. Each test edits its own copy of the code and of the demo."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import time

import pytest
from helpers import ROOT, parsed, rules_run, snakemake, snakemake_command

from replication.claims.record import keep, shortfalls
from replication.errors import EncoreError
from replication.files import read_yaml
from replication.workflow.settings import layered

FEWER = ["test_batches=2"]


def test_comments_docstrings_and_messages_decide_nothing(copy):
    copy.edit("muml/sec4_models.py", "# (window, time, width)", "# the shape")
    copy.edit("muml/sec4_models.py", "Both models embed", "Each model embeds")
    copy.edit("progress.py", "} left {", "} to go {")
    assert not copy.pending()


def test_an_edit_reruns_what_it_can_change_and_no_more(copy):
    copy.edit("muml/ranges.py", "COHERENT = 0.90", "COHERENT = 0.5")
    assert copy.pending() == {"verdicts", "conclusions", "provenance", "report", "check", "demo"}
    copy.edit("music/overlap.py", "np.minimum(", "np.maximum(")
    pending = copy.pending()
    assert {"table3", "table5", "audit_priming"} <= pending
    assert not pending & {"train", "evaluate", "sample", "table2", "table4"}


def test_another_model_trains_again_and_a_revert_brings_the_old_numbers_back(copy):
    table, checkpoints = copy.read("tables/demo_table4.csv"), copy.read("results/checkpoints/*")
    copy.edit("muml/sec4_models.py", ".relu()", ".tanh()")
    assert {"train", "evaluate"} <= copy.pending("demo_table4", "--forcerun", "demo_evaluate")

    # With the switch, forcing takes the old weights through the new code, under other names.
    for file in copy.root.glob("demo/results/nll/maestro-maml-*-test-*"):
        kept = file.rename(copy.root / file.name)
    printed = copy.run("demo_provenance", config=["accept_other_code=true"])
    assert "demo_train" not in rules_run(printed) and "accept_other_code" in printed
    assert copy.read("tables/demo_table4.csv") != table
    listed = json.loads((copy.root / "demo/tables/demo_provenance.json").read_text())
    assert set(checkpoints) <= set(listed["results_from_other_code"])

    kept.rename(file)
    copy.edit("muml/sec4_models.py", ".tanh()", ".relu()")
    assert rules_run(copy.run("demo_table4")) == {"demo_table4"}
    assert copy.read("tables/demo_table4.csv") == table
    assert copy.read("results/checkpoints/*") == checkpoints


def test_a_reduced_table_puts_the_verdicts_aside_and_never_passes_for_the_full_one(copy):
    full = copy.read("tables/demo_table4.csv")
    printed = copy.run("demo_table4", config=FEWER)
    assert copy.read("tables/demo_table4.csv") != full and copy.read("tables/demo_table2.csv")
    for file in ("demo/tables/demo_verdicts.csv", "demo/demo_report.html"):
        assert not (copy.root / file).exists() and (copy.root / "results/outdated" / file).exists()
    assert re.search("outdated.*demo_report.*demo_verdicts", printed)
    shutil.rmtree(copy.root / ".snakemake")
    assert rules_run(copy.run("demo/tables/demo_table4.csv")) == {"demo_table4"}
    assert copy.read("tables/demo_table4.csv") == full


def test_nothing_deletes_or_retrains_a_finished_checkpoint(copy):
    checkpoints = copy.read("results/checkpoints/*")
    assert "train" not in copy.pending("demo", "--forceall", config=["validate_every=7"])
    (tokens,) = copy.root.glob("demo/results/tokens/works.muml-maestro-*")
    tokens.unlink()
    copy.run(tokens.relative_to(copy.root))
    assert not copy.pending() & {"train", "train_briefly"}
    copy.run("demo", "--delete-all-output")
    assert not copy.read("tables/*.csv") and copy.read("results/checkpoints/*") == checkpoints


def test_a_token_file_that_is_made_again_reruns_no_measurement(copy):
    shutil.rmtree(copy.root / "demo/results/tokens")
    shutil.rmtree(copy.root / "demo/tables")
    pending = copy.pending()
    assert {"encode_bundled", "table1", "table4"} <= pending
    assert not pending & {"train", "evaluate", "sample", "cross_dropout", "tune_inner_loop"}


def test_a_checkpoint_that_is_trained_again_is_measured_again(copy):
    (checkpoint,) = copy.root.glob("demo/results/checkpoints/lakh-maml-lstm-*")
    contents = checkpoint.read_bytes()
    checkpoint.unlink()
    (copy.root / "demo/tables/demo_table2.csv").unlink()
    assert {"train", "evaluate"} <= copy.pending("demo_table2")
    checkpoint.write_bytes(contents)
    assert "evaluate" in copy.pending("demo_table2")


def test_killing_snakemake_itself_loses_no_finished_measurement(data, tmp_path):
    config = ["weights=recorded", f"data={data}", "test_batches=2", "audit={dropout_tasks: 1}"]
    command = snakemake_command(tmp_path, "table4", "--cores", "1", config=config)
    with subprocess.Popen(command, cwd=ROOT, start_new_session=True) as run:
        while run.poll() is None and len(list(tmp_path.glob("results/nll/[!.]*.gz"))) < 2:
            time.sleep(0.05)
        os.killpg(run.pid, signal.SIGKILL)
    finished = [x.name for x in tmp_path.glob("results/nll/[!.]*.gz")]
    snakemake(tmp_path, "--unlock")
    to_make = re.findall(
        r"output: results/nll/(\S+)", snakemake(tmp_path, "table4", "-n", config=config)
    )
    assert len(to_make) == 4 - len(finished) < 4 and not set(to_make) & set(finished)


def test_a_result_cannot_be_made_under_a_name_that_is_not_its_own(copy):
    wrong = "demo/results/checkpoints/lakh-maml-lstm-seed0-00000000-00000000.safetensors"
    assert "give the digest" in copy.run(wrong, succeeds=False)


def test_a_users_own_files_are_neither_replaced_nor_taken_for_results(tmp_path):
    (tmp_path / "figures").mkdir()
    (own := tmp_path / "figures/figure1.png").write_text("mine")
    for _ in range(2):
        printed = snakemake(tmp_path, "figures/figure1.png", succeeds=False)
        assert "figures/figure1.png: this workflow did not write it" in printed
        assert own.read_text() == "mine" and "Traceback" not in printed
    own.unlink()
    snakemake(tmp_path, "figure1")
    own.write_text("edited")
    assert "edited since" in snakemake(tmp_path, "figure1", succeeds=False)
    assert own.read_text() == "edited"


def test_a_smaller_run_is_not_recorded_over_the_recorded_one(tmp_path):
    settings = parsed(tmp_path, steps=9).rules.provenance.rule.params[0].groups[-1]["settings"]({})
    recorded = shutil.copytree(ROOT / "tables/recorded", tmp_path / "tables/recorded")
    (tmp_path / "tables/provenance.json").write_text(json.dumps({"settings": settings}))
    (tmp_path / "tables/table4.csv").write_text("reduced")
    with (
        contextlib.chdir(tmp_path),
        pytest.raises(EncoreError, match="lakh-maml-lstm is 9 instead"),
    ):
        keep(["tables/table4.csv", "tables/provenance.json"], "done", ".")
    assert (recorded / "table4.csv").read_bytes() == (
        ROOT / "tables/recorded/table4.csv"
    ).read_bytes()


@pytest.mark.parametrize(
    ("rule", "files", "overrides"),
    [
        ("provenance", [], {"weights": "recorded"}),
        ("apml_provenance", [], {}),
        ("generator_provenance", [], {}),
    ],
)
def test_the_documented_runs_may_be_recorded_again(rule, files, overrides, tmp_path):
    overrides = layered(*(read_yaml(ROOT / "config" / x) for x in files), overrides)
    rule = getattr(parsed(tmp_path, **overrides).rules, rule).rule
    recorded = json.loads((ROOT / rule.output[0].replace("/", "/recorded/", 1)).read_text())
    assert not list(shortfalls(rule.params[0].groups[-1]["settings"]({}), recorded["settings"]))


def test_tables_from_before_the_ledger_are_put_aside_and_remade(copy):
    (copy.root / ".encore-ledger.json").unlink()
    assert rules_run(copy.run("demo_table4")) == {"demo_table4"}
    assert (copy.root / "results/outdated/demo/tables/demo_table4.csv").exists()


def test_recorded_leaderboard_rows_are_read_while_their_settings_and_code_hold(copy):
    def trained(*config):
        printed = copy.run("leaderboard", "-n", "-p", config=config)
        digests.update(json.loads(re.search("--digests=({.*?})", printed)[1]))
        return set(re.findall(r"--output results/checkpoints/leaderboard-(\w+)", printed))

    digests, recorded = {}, copy.root / "tables/recorded"
    (recorded / "leaderboard_provenance.json").unlink()
    assert trained() == {"baseline", "maml", "fomaml", "reptile", "encore"}
    (recorded / "leaderboard_provenance.json").write_text(json.dumps({"digests": digests}))
    (recorded / "leaderboard").mkdir(exist_ok=True)
    for name in digests:
        (recorded / f"leaderboard/{name}.npz").touch()

    copy.edit("leaderboard/methods/reptile.py", "/ self.inner.rate", "/ 2")
    other = "leaderboard={methods: {mine: {source: encore}, maml: {batch: 2}}}"
    assert trained(other) == {"mine", "maml", "reptile"}
    assert trained(other, "accept_other_code=true") == {"mine", "maml"}
    assert len(trained("remeasure=true")) == 5
