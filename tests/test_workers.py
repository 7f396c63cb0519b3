"""The number of workers decides nothing, and none of them outlives its job."""

import multiprocessing
import os
import signal
import subprocess
import sys
from dataclasses import replace
from functools import partial

import pytest
import torch
from helpers import CPU, ROOT

from replication import progress
from replication.errors import EncoreError
from replication.fewshot import train as generator
from replication.learning.compute import ComputeConfig
from replication.learning.evaluation import Condition
from replication.learning.fast.workers import Workers, run_aside
from replication.learning.optimizer import Optimizer, OptimizerConfig
from replication.muml import sec6_2_sampling
from replication.muml.episodes import EpisodeConfig
from replication.muml.sec5_3_training import train
from replication.muml.sec6_1_evaluation import Protocol, evaluate

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or torch.cuda.is_available(),
    reason="workers need Linux, and beside a GPU a process that has taken no gradient",
)


@pytest.mark.parametrize(
    "method",
    [{"batch": 5}, {"batch": 40, "episode": None, "inner": None}],
    ids=["maml", "baseline"],
)
def test_any_number_of_workers_trains_the_same_bits_even_after_a_change(
    method, tokens, config, tmp_path, monkeypatch, stop
):
    config = replace(config, episode=EpisodeConfig("piece", 5, 2, 4), steps=4)
    config = replace(config, **method)
    alone, shared = (
        train(tokens, tmp_path / str(n), config, replace(CPU, threads=n)) for n in (1, 3)
    )
    with monkeypatch.context() as patch, pytest.raises(progress.OutOfTime):
        step = Optimizer.step
        patch.setattr(Optimizer, "step", lambda *given: stop.set() or step(*given))
        train(tokens, tmp_path / "resumed", config, replace(CPU, threads=2))
    stop.clear()
    resumed = train(tokens, tmp_path / "resumed", config, replace(CPU, threads=4))
    assert [run["threads"] for run in shared.runs + resumed.runs] == [3, 2, 4]
    for other in (shared, resumed):
        torch.testing.assert_close(other.weights, alone.weights, atol=0, rtol=0)
        assert other.history == alone.history


def test_the_generators_rows_are_the_same_when_drawn_ahead_and_resumed(
    tokens, tmp_path, monkeypatch, stop
):
    size = {"network": {"heads": 1, "depth": 1}, "steps": 5, "batch": 2, "notes": 32, "mix": {}}
    how = {"compute": ComputeConfig(compile=False), "descent": OptimizerConfig(0.01)}
    run = partial(
        generator.train, tokens, config=generator.Config(**size, **how, seed=0, encoding="faithful")
    )
    alone = run(tmp_path / "alone", runtime=CPU)
    with monkeypatch.context() as patch, pytest.raises(progress.OutOfTime):
        step = Optimizer.step
        patch.setattr(Optimizer, "step", lambda *given: stop.set() or step(*given))
        run(tmp_path / "ahead", runtime=replace(CPU, threads=2))
    stop.clear()
    resumed = run(tmp_path / "ahead", runtime=replace(CPU, threads=3))
    torch.testing.assert_close(resumed.weights, alone.weights, atol=0, rtol=0)
    assert [x["steps"] for x in resumed.runs] == [1, 4]


def test_any_number_of_workers_measures_the_same_bytes(tokens, config, tmp_path, monkeypatch):
    monkeypatch.setitem(sec6_2_sampling.WINDOWS_AT_ONCE, "cpu", 3)
    train(tokens, model := tmp_path / "model", config, CPU)
    shared, how = (
        {"episode": config.episode, "seed": 0, "compute": config.compute},
        Condition(True, 0.1, 1, 2),
    )
    sampling = sec6_2_sampling.Sampling(**shared, condition=how, primes="query", samples=6)
    for n in (1, 3):
        runtime = replace(CPU, threads=n)
        evaluate(
            tokens,
            model,
            tmp_path / f"nll{n}",
            {"": how},
            Protocol(**shared, batches=5, batch=2),
            runtime,
        )
        sec6_2_sampling.sample(tokens, model, tmp_path / f"samples{n}", sampling, runtime)
    for name in ("nll", "samples"):
        assert (tmp_path / f"{name}1").read_bytes() == (tmp_path / f"{name}3").read_bytes()


def test_the_items_are_really_spread_and_come_back_in_order():
    found = list(Workers(lambda n: (n, os.getpid()), 3).map(range(7)))
    assert [n for n, _ in found] == list(range(7)) and len(
        {x for _, x in found} - {os.getpid()}
    ) == 3


@pytest.mark.parametrize(
    ("fault", "kind", "cause"),
    [
        (
            lambda: os.kill(os.getpid(), signal.SIGKILL),
            EncoreError,
            "worker 1 was killed by SIGKILL",
        ),
        (lambda: 1 / 0, RuntimeError, "ZeroDivisionError"),
    ],
)
def test_a_worker_that_fails_stops_them_all_and_names_its_cause(fault, kind, cause):
    workers = Workers(lambda n: fault() if n == 4 else n, 3)
    with pytest.raises(kind, match=cause):
        list(workers.map(range(9)))
    assert not set(workers.processes) & set(multiprocessing.active_children())


def test_workers_end_when_their_job_is_killed():
    script = (
        "import os; from replication.learning.fast.workers import Workers;"
        "workers = Workers(abs, 3); os.kill(os.getpid(), 9)"
    )
    # The output's pipe closes only once every worker has ended.
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=ROOT, capture_output=True, timeout=120
    )
    assert done.returncode == -signal.SIGKILL and not done.stderr


@pytest.mark.skipif(torch.cuda.is_available(), reason="a real GPU does start autograd's threads")
def test_workers_take_gradients_after_their_parent_has_traced_one():
    program = """
import torch
from replication.learning.compute import Compute, ComputeConfig, Runtime
from replication.learning.fast.tracing import traced
from replication.learning.fast.workers import Workers
Compute.start(Runtime("cpu", 2), ComputeConfig())
grad = torch.func.grad(torch.square)
traced(grad, torch.ones(()))
print(*Workers(lambda x: grad(torch.tensor(x)).item(), 2).map([1.0, 2.0]))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "2.0 4.0\n"


def test_work_that_is_run_aside_stays_out_of_a_job_with_workers():
    assert run_aside(os.getpid, 1) == os.getpid() != run_aside(os.getpid, 8)
