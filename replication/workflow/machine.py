"""What the Snakefile needs to know of this machine, without importing PyTorch."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from replication.files import digest
from replication.learning.gpus import has_nvidia_gpu
from replication.progress import clock
from replication.version import IS_CHECKOUT, PACKAGE


def prepare_environment(with_conda: bool) -> None:
    """Jobs import this package, with the Python of their conda environment or else Snakemake's."""
    importable = PACKAGE.parent
    if not IS_CHECKOUT:
        # The folder that it is installed in would hide a conda environment's own packages.
        importable = Path(".snakemake", f"package-{digest(bytes(PACKAGE))}").absolute()
        importable.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError):
            (importable / PACKAGE.name).symlink_to(PACKAGE)
    os.environ["PYTHONPATH"] = os.pathsep.join(
        filter(None, [str(importable), os.environ.get("PYTHONPATH")])
    )
    own, path = str(Path(sys.executable).parent), os.environ["PATH"].split(os.pathsep)
    others = [folder for folder in path if folder != own]
    # Activating an environment puts it where conda's active one was, which may be after a venv.
    os.environ["PATH"] = os.pathsep.join([*others, own] if with_conda else [own, *others])


def expects_gpu(device: str) -> bool:
    """A job that is expected on a GPU and cannot use it fails, and never falls back to the CPU."""
    return device == "cuda" or (device == "auto" and has_nvidia_gpu())


def announce(workflow: Any, config: dict[str, Any]) -> None:
    """Prints the device, and how long the pending jobs are expected to take."""
    jobs = workflow.dag.needrun_jobs(exclude_finished=False) if workflow.dag else []
    costs = [(job.resources.cpu_seconds, job.threads) for job in jobs if job.output]
    if not costs:
        return
    seconds = max(sum(x for x, _ in costs) / workflow.cores, *(x / threads for x, threads in costs))
    on_cpu = f"about {clock(seconds)} on {workflow.cores} CPU cores"
    if expects_gpu(config["device"]):
        print(f"Device: cuda. Expected time: far less than the {on_cpu}.")
    else:
        print(f"Device: cpu. Expected time: {on_cpu} with bfloat16; older ones take longer.")
    if config["accept_other_code"]:
        print("With accept_other_code, results may come from other code. Provenance lists them.")
    sys.stdout.flush()
