import contextlib
import json
import signal
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import CPU
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from benchmarks.stock_models import loss
from replication import progress
from replication.configs import to_plain
from replication.corpora.tasks import Batches
from replication.errors import EncoreError, FileError
from replication.files import resume_path
from replication.learning.checkpoints import Checkpoint
from replication.learning.compute import ComputeConfig, Runtime
from replication.learning.evaluation import Condition, Evaluator
from replication.learning.headers import read_header
from replication.learning.seeding import seeded
from replication.muml import sec6_2_sampling
from replication.muml.audit.tuning import Search, tune
from replication.muml.sec4_models import build
from replication.muml.sec5_3_training import train
from replication.muml.sec6_1_evaluation import Protocol, evaluate
from replication.muml.sec6_2_sampling import Sampling, sample

LSTM = {"architecture": "lstm", "width": 16, "depth": 2, "dropout": 0.5}
BASELINE = {"method": "baseline", "episode": None, "inner": None}
FLOAT32 = ComputeConfig("float32", False)


def same_weights(a, b):
    return all(torch.equal(a.weights[name], b.weights[name]) for name in a.weights)


@pytest.fixture
def trained(tokens, config, tmp_path):
    train(tokens, tmp_path / "model.safetensors", config, CPU)
    return tmp_path / "model.safetensors"


def test_the_seed_decides_the_weights_and_validation_does_not(tokens, config, tmp_path):
    a, other = (train(tokens, tmp_path / str(n), replace(config, seed=n), CPU) for n in (0, 1))
    b = train(tokens, tmp_path / "b", config, replace(CPU, validate_every=7))
    assert same_weights(a, b) and not same_weights(a, other)
    assert [entry["step"] for entry in a.history] == [5, 10, 12]
    assert a.history[-1]["validation_nll"] < a.history[0]["validation_nll"]


def test_baseline_training_is_a_stock_adam_loop(corpus, tokens, config, tmp_path):
    size = LSTM | {"dropout": 0.0}
    config = replace(config, **BASELINE, model=size, steps=5, batch=4, compute=FLOAT32)
    with seeded(0):
        module = build(**size)
    adam, batches = (
        torch.optim.Adam(module.parameters(), 0.01),
        Batches(corpus, corpus.split("train"), 4, 4, 0),
    )
    for step in range(5):
        adam.zero_grad()
        loss(module, torch.from_numpy(batches[step])).backward()
        adam.step()
    ours = train(tokens, tmp_path / "x", config, CPU).weights
    torch.testing.assert_close(ours, dict(module.state_dict()), atol=1e-4, rtol=0)


@pytest.mark.parametrize("method", [{}, BASELINE], ids=["maml", "baseline"])
def test_both_engines_train_the_same_weights_without_dropout(tokens, config, method, tmp_path):
    config = replace(config, **method, model=LSTM | {"dropout": 0.0}, steps=4, compute=FLOAT32)
    fast, plain = (
        train(tokens, tmp_path / x, replace(config, engine=x), CPU) for x in ("fast", "higher")
    )
    torch.testing.assert_close(fast.weights, plain.weights, atol=1e-4, rtol=0)


def test_a_finished_checkpoint_is_never_replaced(tokens, config, trained):
    before = trained.read_bytes()
    with pytest.raises(FileError, match="never replaced"):
        train(tokens, trained, replace(config, seed=1), CPU)
    assert trained.read_bytes() == before


@pytest.mark.parametrize("change", [{}, BASELINE | {"model": LSTM}], ids=["maml", "lstm"])
def test_a_killed_run_resumes_to_the_same_weights(tokens, config, change, tmp_path):
    config, output = replace(config, **change, steps=80), tmp_path / "killed.safetensors"
    script = (
        "import runpy; from replication.learning import resuming; resuming.SAVE_EVERY_SECONDS = 0;"
        "runpy.run_module('replication.muml.sec5_3_training', run_name='__main__')"
    )
    given = to_plain(config) | {"tokens": tokens, "output": str(output)} | vars(CPU)
    options = [
        f"--{k.replace('_', '-')}={x if isinstance(x, str) else json.dumps(x)}"
        for k, x in given.items()
    ]
    with subprocess.Popen([sys.executable, "-c", script, "train", *options]) as job:
        while job.poll() is None:
            if resume_path(output).exists() and read_header(resume_path(output))["step"] >= 3:
                job.send_signal(signal.SIGKILL)
            time.sleep(0.002)
    assert job.returncode == -signal.SIGKILL and not output.exists()

    with pytest.raises(FileError, match="different learning_rate"):
        train(tokens, output, replace(config, learning_rate=0.5), CPU)
    resumed, unbroken = (train(tokens, x, config, CPU) for x in (output, tmp_path / "unbroken"))
    assert len(resumed.runs) == 2 and sum(run["steps"] for run in resumed.runs) == 80
    assert same_weights(resumed, unbroken) and resumed.history == unbroken.history
    assert not resume_path(output).exists()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_two_cuda_runs_agree_within_the_stated_tolerance(tokens, config, tmp_path):
    a, b = (
        train(tokens, tmp_path / x, replace(config, steps=200), Runtime("cuda")).history[-1]
        for x in "ab"
    )
    assert a["validation_nll"] == pytest.approx(b["validation_nll"], abs=0.02)


def test_a_run_out_of_time_or_diverged_leaves_no_checkpoint(tokens, config, tmp_path, stop):
    with pytest.raises(EncoreError, match="not finite"):
        train(tokens, tmp_path / "x", replace(config, learning_rate=1e30), CPU)
    stop.set()
    with pytest.raises(progress.OutOfTime):
        train(tokens, tmp_path / "x", config, CPU)
    assert not list(tmp_path.iterdir())


def test_a_checkpoint_is_plain_safetensors_with_its_config(trained, config, corpus):
    with safe_open(trained, "pt") as file:
        metadata = file.metadata()
    assert json.loads(metadata["config"]) == to_plain(config) | {
        "tokens": corpus.digest,
        "descent": {"rate": 0.01},
    }
    assert metadata["format"] == "1"
    save_file(load_file(trained), trained.with_name("newer"), metadata | {"format": "2"})
    with pytest.raises(FileError, match="format 2 needs a newer"):
        Checkpoint.load(trained.with_name("newer"))


@pytest.mark.parametrize(
    "damage",
    [lambda x: x[:-9], lambda x: x[:20], lambda x: b"", lambda x: x[:-1] + bytes([x[-1] ^ 1])],
)
def test_a_damaged_checkpoint_is_named(trained, damage):
    trained.write_bytes(damage(trained.read_bytes()))
    with pytest.raises(FileError, match=r"model\.safetensors: .*(damaged|not a readable)"):
        Checkpoint.load(trained)


def measuring(config, **more):
    return {"episode": config.episode, "seed": 0, "compute": config.compute, **more}


@pytest.mark.parametrize("job", ["evaluate", "tune", "sample"])
def test_an_interrupted_measurement_carries_on_to_the_same_result(
    job, tokens, config, trained, tmp_path, monkeypatch, stop
):
    adapted, shared = Condition(True, 0.1, 1, 2), measuring(config, batches=4, batch=2)
    function, *settings = {
        "evaluate": (evaluate, {"standard": adapted}, Protocol(**shared)),
        "tune": (tune, Search(**shared, rates=[0.1], steps=[1], supports=[2], validation_tasks=2)),
        "sample": (sample, Sampling(**shared, condition=adapted, primes="query", samples=6)),
    }[job]
    monkeypatch.setitem(sec6_2_sampling.WINDOWS_AT_ONCE, "cpu", 3)
    calls, adapt = [], Evaluator.adapted
    monkeypatch.setattr(Evaluator, "adapted", lambda *given: calls.append(0) or adapt(*given))
    function(tokens, trained, tmp_path / "unbroken", *settings, CPU)
    work, attempts = len(calls), 0

    # Each attempt is stopped after one item, so it ends only if no item is done twice.
    monkeypatch.setattr(Evaluator, "adapted", lambda *given: stop.set() or adapt(*given))
    while not (tmp_path / "broken").exists() and (attempts := attempts + 1) <= work + 1:
        stop.clear()
        with contextlib.suppress(progress.OutOfTime):
            function(tokens, trained, tmp_path / "broken", *settings, CPU)
    assert attempts >= 4 and not resume_path(tmp_path / "broken").exists()
    assert (tmp_path / "broken").read_bytes() == (tmp_path / "unbroken").read_bytes()


def test_every_model_meets_the_same_windows_and_each_row_locates_its_own(
    corpus, tokens, config, trained, tmp_path
):
    other = tmp_path / "other.safetensors"
    train(tokens, other, replace(config, seed=5, model=LSTM), CPU)
    frames, protocol = [], Protocol(**measuring(config, batches=3, batch=2))
    for checkpoint in (trained, other):
        evaluate(
            tokens, checkpoint, tmp_path / "nll.csv.gz", {"zero_shot": Condition()}, protocol, CPU
        )
        frames.append(pd.read_csv(tmp_path / "nll.csv.gz"))
    place = ["batch", "task", "song", "digest", "offset"]
    assert len(frames[0]) == 3 * 2 * 3 and frames[0][place].equals(frames[1][place])

    module = build(**LSTM).eval()
    module.load_state_dict(Checkpoint.load(other).weights)
    for window in frames[1].itertuples():
        (row,) = corpus.split("test").query("song == @window.song and task == @window.task").index
        notes = torch.from_numpy(corpus.song(row)[window.offset :][:4].reshape(1, -1))
        assert loss(module, notes).item() == pytest.approx(window.zero_shot, abs=1e-5)


def test_tuning_passes_over_a_rate_that_diverges(tokens, config, trained, tmp_path):
    grid = {"rates": [1e20, 0.01], "steps": [2], "supports": [1, 2], "validation_tasks": 2}
    tune(
        tokens,
        trained,
        tmp_path / "t.csv",
        Search(**measuring(config, batches=2, batch=2), **grid),
        CPU,
    )
    frame = pd.read_csv(tmp_path / "t.csv")
    assert set(frame["rate"]) == {0.01} and set(frame["support"]) == {1, 2}
    assert frame["task"].str.startswith("test").all()


def test_protocols_share_references_and_differ_in_primes(tokens, config, trained, tmp_path):
    found = {}
    for primes in ("query", "task", "any"):
        settings = Sampling(**measuring(config), condition=Condition(), primes=primes, samples=20)
        sample(tokens, trained, tmp_path / "samples.npz", settings, CPU)
        found[primes] = dict(np.load(tmp_path / "samples.npz"))
        assert found[primes]["continuations"].shape == (2, 20, 12)
        assert np.array_equal(found[primes]["references"], found["query"]["primes"])

    def genres(primes):
        """The toy corpus's duration token gives the song, and so the genre."""
        return [set(task) for task in (found[primes]["primes"][..., 1] - 1) // 8]

    assert genres("query") == genres("task") == [{4}, {5}]
    assert genres("any") == [{4, 5}, {4, 5}]
