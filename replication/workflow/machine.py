"""What the Snakefile needs to know of this machine, without importing PyTorch."""

import os
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

from replication.progress import clock
from replication.workflow.job import Job, imported_path


def prepare_environment(root: Path) -> None:
    """Jobs import this checkout, with Snakemake's own Python unless conda puts another first."""
    for name, first in (("PATH", Path(sys.executable).parent), ("PYTHONPATH", root)):
        os.environ[name] = os.pathsep.join(filter(None, [str(first), os.environ.get(name)]))


def expects_gpu(device: str) -> bool:
    """A guess, for scheduling only: each job asks PyTorch, and prints what it got."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1")
    return device == "cuda" or (device == "auto" and visible and bool(shutil.which("nvidia-smi")))


def announcement(pending: Iterable[Job], device: str, cores: int) -> str:
    costs = [job.cpu_seconds for job in pending if not imported_path(job.output).exists()]
    on_cpu = f"about {clock(max(sum(costs) / cores, *costs, 1))} on {cores} CPU cores"
    if expects_gpu(device):
        return f"Device: cuda. Expected time: far less than the {on_cpu}."
    return f"Device: cpu. Expected time: {on_cpu} with bfloat16, and twice that without."
