"""What a user with a GPU or with conda meets first. A script stands in for `nvidia-smi`."""

import os
import re
import sys
from pathlib import Path

import pytest
import torch
from helpers import parsed, snakemake
from pretend_gpu import pretend_gpu

from replication.errors import EncoreError
from replication.learning import gpus
from replication.learning.compute import Compute, ComputeConfig, Runtime
from replication.workflow import machine


@pytest.fixture
def cards(tmp_path, monkeypatch):
    def install(*megabytes, status=0):
        lines = "".join(f"echo '{x}'\n" for x in megabytes)
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{lines}exit {status}\n")
        (tmp_path / "nvidia-smi").chmod(0o755)
        gpus.gpu_memory_mb.cache_clear()

    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    yield install
    gpus.gpu_memory_mb.cache_clear()


@pytest.mark.skipif(torch.cuda.is_available(), reason="this PyTorch can use its GPU")
@pytest.mark.parametrize("device", ["auto", "cuda"])
def test_a_card_that_pytorch_cannot_use_stops_the_job_that_was_announced_on_it(cards, device):
    cards(16384)
    assert machine.expects_gpu(device)
    with pytest.raises(EncoreError, match=r"(?s)cannot use a CUDA device.*cu126.*device=cpu"):
        Compute.start(Runtime(device), ComputeConfig())
    assert Compute.start(Runtime("cpu"), ComputeConfig()).device == "cpu"


def test_a_card_that_is_reported_as_available_is_tried_for_real(monkeypatch):
    def no_kernel(*given):
        raise RuntimeError("CUDA error: no kernel image is available\nfurther advice")

    monkeypatch.setattr(torch.Tensor, "__matmul__", no_kernel)
    with (
        pretend_gpu(),
        pytest.raises(EncoreError, match=r"\(CUDA error: no kernel image is available\)"),
    ):
        Compute.start(Runtime("auto"), ComputeConfig())


def test_a_driver_with_no_card_is_no_gpu(cards):
    cards("No devices were found", status=6)
    assert not machine.expects_gpu("auto")


def test_float32_convolutions_keep_all_their_bits(gpu, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)
    with gpu():
        Compute.start(Runtime("cuda"), ComputeConfig())
    assert not torch.backends.cudnn.allow_tf32


@pytest.mark.parametrize(
    ("memory", "jobs"), [([8192], 2), ([2048], 1), ([81559, 81559], 8), (["[N/A]"], 1)]
)
def test_no_more_jobs_share_a_card_than_it_holds(cards, memory, jobs):
    cards(*memory)
    assert gpus.gpu_jobs() == jobs


@pytest.mark.parametrize("with_conda", [False, True])
def test_under_conda_snakemakes_own_python_comes_last(with_conda, monkeypatch):
    own = str(Path(sys.executable).parent)
    monkeypatch.setenv("PATH", f"{own}:/conda/bin:/usr/bin")
    monkeypatch.setenv("PYTHONPATH", "")
    machine.prepare_environment(with_conda)
    assert os.environ["PATH"].split(":").index(own) == (2 if with_conda else 0)


def test_the_workflow_limits_gpu_jobs_unless_the_user_does(cards, tmp_path):
    cards(8192)
    assert parsed(tmp_path).workflow.global_resources["gpu_jobs"].value == 2
    printed = snakemake(tmp_path, "figure1", "--resources", "gpu_jobs=16")
    assert re.search(r"Provided resources: gpu_jobs=.*16", printed)
