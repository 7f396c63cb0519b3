"""Each job on CUDA against the same on the CPU. Without a GPU, a stand-in enforces CUDA's rules."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import CPU
from pretend_gpu import pretend_gpu
from songs import book_of, trio

from benchmarks.stock_musicnet import write_noise
from replication.corpora.recordings import Recordings
from replication.fewshot import train as generator
from replication.leaderboard import measure
from replication.leaderboard import train as leaderboard
from replication.learning.compute import Compute, ComputeConfig, Runtime
from replication.learning.evaluation import Condition
from replication.learning.fast.layers import accelerated
from replication.learning.fast.tracing import Kernel
from replication.learning.optimizer import OptimizerConfig
from replication.muml.episodes import EpisodeConfig
from replication.muml.sec5_3_training import train
from replication.muml.sec6_1_evaluation import Protocol, evaluate
from replication.muml.sec6_2_sampling import Sampling, sample
from replication.music.midi import read_song
from replication.musicnet import sec3_3_training, sec4_evaluation

FLOAT32 = ComputeConfig("float32", False)
SHARED = {"seed": 0, "steps": 2, "compute": FLOAT32}
SIZES = {"lstm": {"width": 8, "depth": 2}, "transformer": {"width": 8, "depth": 1, "heads": 2}}
OURS = {"heads": 1, "depth": 1}
ADAPTED = Condition(False, 0.1, 1, 2)


@pytest.fixture
def on_both(gpu, tmp_path):
    """Runs `job(folder, runtime)` on each device."""

    def run(job):
        on_cpu = job(tmp_path / "cpu", CPU)
        with gpu():
            return on_cpu, job(tmp_path / "cuda", Runtime("cuda"))

    return run


def last_loss(checkpoint, runtime):
    assert checkpoint.runs[0]["device"] == runtime.device
    return checkpoint.history[-1]["validation_nll"]


@pytest.mark.parametrize("architecture", SIZES)
@pytest.mark.parametrize("method", [{}, {"episode": None, "inner": None}], ids=["maml", "baseline"])
def test_muml_trains_scores_and_samples_alike(architecture, method, tokens, config, on_both):
    size = {"architecture": architecture, "dropout": 0.0, **SIZES[architecture]}
    shared = {"episode": config.episode, "seed": 0, "compute": FLOAT32}

    def job(folder, runtime):
        trained = train(
            tokens, folder / "model", replace(config, **method, **SHARED, model=size), runtime
        )
        files, conditions = (
            (tokens, folder / "model"),
            {"adapted": ADAPTED, "zero_shot": Condition()},
        )
        evaluate(
            *files, folder / "nll", conditions, Protocol(**shared, batches=2, batch=2), runtime
        )
        cached = architecture == "transformer"
        how = Sampling(**shared, condition=ADAPTED, primes="query", samples=3, cached=cached)
        sample(*files, folder / "samples", how, runtime)
        nll = pd.read_csv(folder / "nll")[list(conditions)].to_numpy().ravel()
        return [last_loss(trained, runtime), *nll], np.load(folder / "samples")["continuations"]

    (numbers, samples), theirs = on_both(job)
    assert theirs[0] == pytest.approx(numbers, abs=1e-3) and (samples == theirs[1]).mean() > 0.8


@pytest.mark.parametrize("architecture", SIZES)
def test_dropout_in_a_replayed_graph_draws_new_masks_and_bfloat16_runs(
    architecture, tokens, config, gpu, tmp_path
):
    size = {"architecture": architecture, "dropout": 0.5, **SIZES[architecture]}
    config = replace(config, model=size, steps=2, compute=ComputeConfig("bfloat16", False))
    with gpu():
        assert (
            train(tokens, tmp_path / "model", config, Runtime("cuda")).runs[0]["precision"]
            == "bfloat16"
        )
        drop = Kernel(accelerated(torch.nn.Dropout()), Compute("cuda"))
        first, second = (drop(torch.ones(99, device="cuda")).cpu() for _ in range(2))
    assert not torch.equal(first, second)


@pytest.mark.parametrize("encoding", ["parts", "faithful"])
def test_the_generator_trains_alike(encoding, tokens, on_both, tmp_path):
    if encoding == "parts":
        songs = [read_song(trio(tmp_path / f"{n}.mid", n)) for n in range(2)]
        book_of(songs, ["train", "validation"]).save(tokens := tmp_path / "book.npz")
    size = {
        "network": {"heads": 1, "depth": 1},
        "batch": 2,
        "notes": 32,
        "mix": {},
        "encoding": encoding,
    }
    config = generator.Config(**SHARED, **size, descent=OptimizerConfig(0.01, 0.02))
    on_cpu, on_gpu = on_both(
        lambda x, runtime: last_loss(generator.train(tokens, x, config, runtime), runtime)
    )
    assert on_gpu == pytest.approx(on_cpu, abs=0.01)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("baseline", SIZES["transformer"]),
        ("encore_tuned", OURS),
        *((name, OURS | {"network": "encore"}) for name in ("maml", "fomaml", "reptile")),
    ],
)
def test_a_leaderboard_method_trains_and_measures_alike(
    name, settings, tokens, on_both, monkeypatch
):
    monkeypatch.setattr(measure, "LEAST_STYLE_EPISODES", 2)
    monkeypatch.setattr(leaderboard, "VALIDATION_EPISODES", 1)
    method = {"source": name, "settings": settings | {"rate": 0.1, "steps": 1}}
    episode = EpisodeConfig("style", 2, 2, 3)
    few = {"validation_episodes": 2, "test_episodes": 2, "style_windows": 2, "seed": 0}
    config = leaderboard.Config(
        **SHARED, **method, method=name, batch=2, episode=episode, descent=OptimizerConfig(0.01)
    )

    def job(folder, runtime):
        leaderboard.train(tokens, folder / "model", config, runtime)
        how = measure.Config(method=method, choices={}, episode=episode, **few, compute=FLOAT32)
        measure.measure(tokens, folder / "model", folder / "found", how, runtime)
        return np.load(folder / "found")["own"]

    np.testing.assert_allclose(*on_both(job), atol=0.01)


@pytest.mark.parametrize("number", [2, 4])
def test_a_musicnet_model_trains_and_scores_alike(number, on_both, tmp_path, monkeypatch):
    monkeypatch.setattr(sec3_3_training, "WATCHED_WINDOWS", 4)
    write_noise(tmp_path / "musicnet", 4, seconds=3)
    Recordings.index(tmp_path / "musicnet").save(index := tmp_path / "official.npz")
    own = {"musicnet_model": number, "method": "reset", "rate": 0.01, "windows_per_recording": 2}
    config = sec3_3_training.Config(**SHARED, **own, test_seed=0)

    def job(folder, runtime):
        trained = sec3_3_training.train(index, folder / "model", tmp_path, config, runtime)
        cells, how = (
            {"Bach": {"reset": folder / "model"}},
            sec4_evaluation.Config(20, 4, 0, FLOAT32),
        )
        sec4_evaluation.evaluate(index, cells, folder / "found", tmp_path, how, runtime)
        return last_loss(trained, runtime), pd.read_csv(folder / "found")[
            "average_precision"
        ].item()

    on_cpu, on_gpu = on_both(job)
    assert on_gpu == pytest.approx(on_cpu, rel=0.05)


@pytest.mark.skipif(torch.cuda.is_available(), reason="these would leave a real device unusable")
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda x: x + torch.arange(3), "on the same device"),
        (lambda x: x * x.sum().item(), "while a stream is capturing"),
        (lambda x: x[x > 0], "while a stream is capturing"),
        (lambda x: x + torch.ones(3).to(x.device), "capturing|during capture"),
        (lambda x: x.cpu(), "while a stream is capturing"),
        (lambda x: torch.ops.encore.onednn_product(x[None], x[:, None]), "no CUDA kernel"),
    ],
)
def test_the_stand_in_catches_planted_faults(fault, message):
    with pretend_gpu():
        x = torch.ones(3, device="cuda")
        assert Kernel(torch.neg, Compute("cuda"))(x).tolist() == [-1] * 3
        with pytest.raises(RuntimeError, match=message):
            Kernel(fault, Compute("cuda"))(x)
