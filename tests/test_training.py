import json
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from benchmarks.stock_models import loss, stock
from replication.corpora.tasks import Batches
from replication.errors import EncoreError, FileError
from replication.learning.checkpoints import Checkpoint
from replication.learning.headers import read_header
from replication.muml.evaluate import evaluate, tune_adaptation
from replication.muml.sample import sample
from replication.muml.sec4_models import build
from replication.muml.train import train
from replication.progress import OutOfTime
from replication.workflow.job import resume_path

LSTM = {"architecture": "lstm", "width": 16, "depth": 2, "dropout": 0.5}


def same_weights(a, b):
    return all(torch.equal(a.weights[name], b.weights[name]) for name in a.weights)


@pytest.fixture
def trained(tokens, config, tmp_path):
    train(tokens, tmp_path / "model.safetensors", config=config, device="cpu")
    return tmp_path / "model.safetensors"


def test_the_seed_decides_the_weights(tokens, config, tmp_path):
    a, b, other = (
        train(tokens, tmp_path / "x", config=config | {"seed": seed}, device="cpu")
        for seed in (0, 0, 1)
    )
    assert same_weights(a, b) and not same_weights(a, other)
    assert [entry["step"] for entry in a.history] == [5, 10, 12]
    assert a.history[-1]["validation_nll"] < a.history[0]["validation_nll"]


def test_baseline_training_is_a_stock_adam_loop(corpus, tokens, config, tmp_path):
    config |= {"method": "baseline", "model": LSTM | {"dropout": 0.0}, "steps": 5, "batch": 4}
    config["compute"]["precision"] = "float32"
    model = build(**config["model"])
    module = stock(model, model.initial_weights(0))
    adam, batches = (
        torch.optim.Adam(module.parameters(), 0.01),
        Batches(corpus, corpus.split("train"), 4, 4, 0),
    )
    for step in range(5):
        adam.zero_grad()
        loss(module, torch.from_numpy(batches[step])).backward()
        adam.step()
    ours = train(tokens, tmp_path / "x", config=config, device="cpu").weights
    torch.testing.assert_close(ours, dict(module.state_dict()), atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    "change", [{}, {"method": "baseline", "model": LSTM}], ids=["maml", "lstm"]
)
def test_a_killed_run_resumes_to_the_same_weights(tokens, config, change, tmp_path):
    config |= change | {"steps": 80, "validate_every": 40}
    output = tmp_path / "killed.safetensors"
    script = (
        "import json, sys; from replication.learning import training;"
        "from replication.muml.train import train; training.SAVE_EVERY_SECONDS = 0;"
        "train(*sys.argv[1:3], config=json.loads(sys.argv[3]), device='cpu')"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script, tokens, output, json.dumps(config)]
    ) as job:
        while job.poll() is None:
            if resume_path(output).exists() and read_header(resume_path(output))["step"] >= 3:
                job.send_signal(signal.SIGKILL)
            time.sleep(0.002)
    assert job.returncode == -signal.SIGKILL and not output.exists()

    with pytest.raises(FileError, match="different learning_rate"):
        train(tokens, output, config=config | {"learning_rate": 0.5}, device="cpu")
    resumed = train(tokens, output, config=config, device="cpu")
    unbroken = train(tokens, tmp_path / "unbroken", config=config, device="cpu")
    assert len(resumed.runs) == 2 and sum(run["steps"] for run in resumed.runs) == 80
    assert same_weights(resumed, unbroken) and resumed.history == unbroken.history
    assert not resume_path(output).exists()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_two_cuda_runs_agree_within_the_stated_tolerance(tokens, config, tmp_path):
    config |= {"steps": 200}
    a, b = (train(tokens, tmp_path / "x", config=config, device="cuda").history[-1] for _ in "ab")
    assert a["validation_nll"] == pytest.approx(b["validation_nll"], abs=0.02)


def test_a_run_out_of_time_or_diverged_leaves_no_checkpoint(tokens, config, tmp_path):
    with pytest.raises(OutOfTime):
        train(tokens, tmp_path / "x", config=config, deadline=0)
    with pytest.raises(EncoreError, match="not finite"):
        train(tokens, tmp_path / "x", config=config | {"learning_rate": 1e30})
    assert not list(tmp_path.iterdir())


def test_a_checkpoint_is_plain_safetensors_with_its_config(trained, config, corpus):
    with safe_open(trained, "pt") as file:
        metadata = file.metadata()
    assert json.loads(metadata["config"]) == config | {"tokens": corpus.digest}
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
    return {"episode": config["episode"], "seed": 0, "compute": config["compute"], **more}


def test_every_model_meets_the_same_windows_and_each_row_locates_its_own(
    corpus, tokens, config, trained, tmp_path
):
    other = tmp_path / "other.safetensors"
    train(tokens, other, config=config | {"seed": 5, "model": LSTM}, device="cpu")
    frames = []
    for checkpoint in (trained, other):
        settings = measuring(config, conditions={"zero_shot": {}}, batches=3, batch=2)
        evaluate(tokens, checkpoint, tmp_path / "nll.csv.gz", **settings)
        frames.append(pd.read_csv(tmp_path / "nll.csv.gz"))
    place = ["batch", "task", "song", "digest", "offset"]
    assert len(frames[0]) == 3 * 2 * 3 and frames[0][place].equals(frames[1][place])

    module = stock(build(**LSTM), Checkpoint.load(other).weights).eval()
    for window in frames[1].itertuples():
        (row,) = corpus.split("test").query("song == @window.song and task == @window.task").index
        notes = torch.from_numpy(corpus.song(row)[window.offset :][:4].reshape(1, -1))
        assert loss(module, notes).item() == pytest.approx(window.zero_shot, abs=1e-5)


def test_tuning_passes_over_a_rate_that_diverges(tokens, config, trained, tmp_path):
    grid = {"rates": [1e20, 0.01], "steps": [2], "supports": [1, 2], "validation_tasks": 2}
    tune_adaptation(
        tokens, trained, tmp_path / "t.csv", **measuring(config, batches=2, batch=2), **grid
    )
    frame = pd.read_csv(tmp_path / "t.csv")
    assert set(frame["rate"]) == {0.01} and set(frame["support"]) == {1, 2}
    assert frame["task"].str.startswith("test").all()


def test_protocols_share_references_and_differ_in_primes(tokens, config, trained, tmp_path):
    found = {}
    for primes in ("query", "task", "any"):
        settings = measuring(config, condition={}, primes=primes, samples=20)
        sample(tokens, trained, tmp_path / "samples.npz", **settings)
        found[primes] = dict(np.load(tmp_path / "samples.npz"))
        assert found[primes]["continuations"].shape == (2, 20, 12)
        assert np.array_equal(found[primes]["references"], found["query"]["primes"])

    def genres(primes):
        """The toy corpus's duration token gives the song, and so the genre."""
        return [set(task) for task in (found[primes]["primes"][..., 1] - 1) // 8]

    assert genres("query") == genres("task") == [{4}, {5}]
    assert genres("any") == [{4, 5}, {4, 5}]
