"""Finds this machine's GPUs without PyTorch, and shares them between independent jobs."""

import fcntl
import itertools
import os
import subprocess
import tempfile
from functools import cache
from pathlib import Path
from typing import IO

GPU_MB_PER_JOB = 3000


@cache
def gpu_memory_mb() -> list[int]:
    """Of each NVIDIA GPU, unless CUDA_VISIBLE_DEVICES hides them all."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return []
    query = ["nvidia-smi", "--query-gpu=memory.total", "--format=csv,noheader,nounits"]
    try:
        lines = subprocess.check_output(query, text=True, stderr=subprocess.DEVNULL).splitlines()
    except (OSError, subprocess.CalledProcessError):
        return []
    # A GPU that shares the processor's memory gives "[N/A]".
    return [int(line) if line.strip().isdigit() else 0 for line in lines]


def has_nvidia_gpu() -> bool:
    return bool(gpu_memory_mb())


def gpu_jobs() -> int:
    """How many jobs this machine's GPUs hold at once. Models this small cannot fill one alone."""
    return sum(min(max(megabytes // GPU_MB_PER_JOB, 1), 4) for megabytes in gpu_memory_mb()) or 1


def least_busy(gpus: int, folder: Path | None = None) -> tuple[int, IO[bytes]]:
    """A GPU's number, and a lock that marks one job on it until it is closed or its process ends.

    Places are taken in turn: the first on each GPU, then the second on each, and so on.
    """
    folder = folder or Path(tempfile.gettempdir(), f"encore-gpus-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    for place in itertools.count():
        lock = (folder / str(place)).open("ab")
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            break
        except BlockingIOError:
            lock.close()
    return place % gpus, lock
