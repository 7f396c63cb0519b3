"""What the Snakefile needs to know of this machine, without importing PyTorch."""

import os
import shutil
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from replication.files import digest
from replication.progress import clock
from replication.version import IS_CHECKOUT, PACKAGE
from replication.workflow.job import Job, imported_path


def prepare_environment() -> None:
    """Jobs import this package, with Snakemake's own Python unless conda puts another first."""
    importable = PACKAGE.parent
    if not IS_CHECKOUT:
        # The folder that it is installed in would hide a conda environment's own packages.
        importable = Path(".snakemake", f"package-{digest(bytes(PACKAGE))}").absolute()
        importable.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError):
            (importable / PACKAGE.name).symlink_to(PACKAGE)
    for name, first in (("PATH", Path(sys.executable).parent), ("PYTHONPATH", importable)):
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
