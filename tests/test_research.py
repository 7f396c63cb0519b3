"""docs/research.md, followed on the demo."""

import contextlib
import re

import pandas as pd
import pytest
from helpers import CPU, ROOT, folder_of, planned, rules_run

from replication import cli
from replication.learning.headers import read_header
from replication.muml.sec5_3_training import train
from replication.music.midi import read_midi
from replication.progress import OutOfTime

PAGE = (ROOT / "docs/research.md").read_text()
MODEL, SCRIPT = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)


def test_a_model_of_ones_own_joins_the_tables_of_a_named_run(copy):
    (copy.root / "gru.py").write_text(MODEL)
    (copy.root / "gru.yaml").write_text(re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL)[0])
    before, trained = copy.read("tables/*.*"), set(copy.read("results/checkpoints/*"))
    arguments = "demo_table4", "demo_table5", "--configfile", "gru.yaml"
    config = ["steps_for={maestro-maml-gru: 3, maestro-baseline-gru: 30}"]
    assert "takes the plain engine" in copy.run(*arguments, config=config)
    assert copy.read("tables/*.*") == before
    assert ["-gru-" in x for x in set(copy.read("results/checkpoints/*")) - trained] == [True] * 2

    for name, value, reported in (("table4", "nll", "reported"), ("table5", "avg", "reported_avg")):
        path = copy.root / f"demo/runs/gru/tables/demo_{name}.csv"
        own = pd.read_csv(path).query("model == 'gru'")
        assert set(own["method"]) == {"maml", "baseline"}
        assert own[value].gt(0).all() and own[reported].isna().all()
        assert not re.search(r"\bnan\b|n/a", path.with_suffix(".md").read_text())

    (copy.root / "gru.py").write_text(MODEL.replace("0.1", "0.2"))
    assert "train" in copy.pending(*arguments, config=config)


def test_a_sweep_of_test_settings_trains_nothing_and_is_paired(copy):
    config = ["sweep={over: {test.support: [3, 6]}}"]
    printed = copy.run("demo_sweep", config=config)
    assert rules_run(printed) == {"demo_evaluate", "demo_sweep"}
    assert re.search(r"demo_evaluate +2\n", printed)  # the demo has already measured 3 shots
    sweep = pd.read_csv(copy.root / "demo/tables/demo_sweep.csv")
    cells = sweep.pivot_table("value", ["method", "cell"], "test.support")
    table = pd.read_csv(copy.root / "demo/tables/demo_table4.csv", index_col=["method", "setting"])
    assert cells[3].to_dict() == pytest.approx(table["nll"].to_dict(), abs=1e-5)
    assert (cells[3] == cells[6]).to_dict() == {key: key[1] == "zero_shot" for key in cells.index}
    assert (copy.root / "demo/figures/demo_sweep.png").exists()
    # A later run finds what the sweep measured.
    assert "evaluate" not in copy.pending("demo_table4", config=["test={support: 6}"])


def test_several_seeds_give_a_spread_and_each_ones_value(copy):
    copy.run(
        "demo_table4", "demo_details", config=["seeds_for={maestro-baseline-transformer: [0, 1]}"]
    )
    table, seeds = (
        pd.read_csv(copy.root / f"demo/tables/demo_{x}.csv") for x in ("table4", "seeds")
    )
    values = seeds.query("item == 'table4'").groupby(["method", "cell"])["value"]
    table = table.set_index(["method", "setting"])
    assert table["nll"].to_dict() == pytest.approx(values.mean().to_dict(), abs=1e-5)
    assert table["seed_sd"].to_dict() == pytest.approx(
        values.std().to_dict(), abs=1e-5, nan_ok=True
    )
    assert table["seed_sd"].notna().tolist() == [False, False, True, True]


def test_a_sweep_trains_once_for_each_training_setting_and_seed(tmp_path):
    over = {"inner.rate": [0.003, 0.1], "test.support": [1, 5]}
    jobs = planned(tmp_path, "sweep", sweep={"over": over}, seeds=[0, 1]).values()
    methods = sorted(x.wildcards["method"] for x in jobs if x.rule.name == "train")
    assert methods == ["baseline"] * 2 + ["maml"] * 4
    with pytest.raises(SystemExit, match="has another steps"):
        planned(tmp_path, "sweep", sweep={"over": {"steps": [5]}}, weights="recorded")


def test_curves_can_be_read_while_a_model_trains(config, tokens, tmp_path, stop, monkeypatch):
    output = tmp_path / "results/checkpoints/lakh-maml-transformer-seed0.safetensors"
    monkeypatch.setattr(stop, "is_set", iter([False] * 11 + [True]).__next__)
    with pytest.raises(OutOfTime):
        train(tokens, output, config, CPU)
    with contextlib.chdir(tmp_path):
        cli.main(["curves"])
        with pytest.raises(SystemExit, match="--overwrite"):
            cli.main(["curves"])
    curves, history = (
        pd.read_csv(tmp_path / "curves.csv"),
        read_header(f"{output}.resume")["history"],
    )
    assert curves["step"].tolist() == [5, 10] and (tmp_path / "curves.png").exists()
    assert curves["validation_nll"].tolist() == pytest.approx(
        [x["validation_nll"] for x in history]
    )


def test_the_python_example_runs(tmp_path, capsys):
    files = sorted(folder_of("high", tmp_path, range(3)).iterdir())
    for file, name in zip(files, ("one", "two", "three"), strict=True):
        file.rename(tmp_path / f"{name}.mid")
    (tmp_path / "weights").symlink_to(ROOT / "weights")
    with contextlib.chdir(tmp_path):
        exec(SCRIPT, {})
    before, after = map(float, capsys.readouterr().out.split())
    assert after < before and len(read_midi(tmp_path / "new.mid")) > 10
