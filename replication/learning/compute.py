"""Where a job runs and how: device, precision, threads and compilation."""

import ctypes
import os
import platform
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from torch import Tensor

from replication.errors import EncoreError
from replication.learning.gpus import least_busy

# Compiling takes about as long as it saves on this many windows.
WINDOWS_TO_REPAY_COMPILING = 20_000


@dataclass(frozen=True)
class Compute:
    device: str = "cpu"
    dtype: torch.dtype = torch.float32  # of products and activations; weights stay float32
    compiled: bool = False

    @classmethod
    def start(
        cls,
        device: str = "auto",
        precision: str = "auto",
        compile: bool | str = "auto",
        threads: int = 1,
        windows: int = 0,
    ) -> "Compute":
        """Resolves the settings for this machine and a job of so many windows, and applies them."""
        if device == "cuda" and not torch.cuda.is_available():
            raise EncoreError(
                f"device=cuda, but PyTorch {torch.__version__} finds no CUDA device here"
            )
        if device == "auto":
            device = "cuda" if torch.cuda.is_available() else "cpu"
        if precision == "auto":
            precision = "bfloat16" if has_bfloat16(device) else "float32"
        if compile is True and not can_compile(device):
            raise EncoreError(f"compile=true, but there is no compiler for {device}; use auto")
        if compile == "auto":
            compile = windows > WINDOWS_TO_REPAY_COMPILING and can_compile(device)
        if device == "cuda" and torch.cuda.device_count() > 1:
            torch.cuda.set_device(_own_gpu()[0])
        torch.set_num_threads(threads)
        keep_freed_memory()
        return cls(device, getattr(torch, precision), bool(compile))

    def tensor(self, array: np.ndarray) -> Tensor:
        tensor = torch.from_numpy(np.ascontiguousarray(array))
        if self.device == "cpu":
            return tensor
        return tensor.pin_memory().to(self.device, non_blocking=True)

    def at_once(self, tasks: int, on_cpu: int, on_gpu: int | None = None) -> int:
        """How many tasks go into one call: on a CPU what suits its caches, on a GPU by default all.

        The answer divides `tasks`, so that every call has the same shape.
        """
        most = max(on_cpu if self.device == "cpu" else tasks if on_gpu is None else on_gpu, 1)
        return max(size for size in range(1, min(most, tasks) + 1) if tasks % size == 0)

    def describe(self) -> dict[str, object]:
        return {
            "device": self.device,
            "hardware": hardware_name(self.device),
            "precision": str(self.dtype).removeprefix("torch."),
            "compiled": self.compiled,
            "threads": torch.get_num_threads(),
            "torch": str(torch.__version__),
        }

    def __str__(self) -> str:
        text = "{device} ({hardware}), {precision}".format(**self.describe())
        return text + (", compiled" if self.compiled else "")


@cache
def _own_gpu() -> tuple[int, object]:
    """The cache keeps the lock for as long as this process lives."""
    return least_busy(torch.cuda.device_count())


@contextmanager
def one_thread() -> Iterator[None]:
    """For many tiny operations, which more threads only slow down and round differently."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def has_bfloat16(device: str) -> bool:
    """Whether the hardware has it. Emulated, it is slower than float32."""
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported() and torch.backends.mkldnn.is_available()


def can_compile(device: str) -> bool:
    if device == "cuda":
        from torch.utils._triton import has_triton

        return has_triton() and shutil.which(os.environ.get("CC", "gcc")) is not None
    return shutil.which(os.environ.get("CXX", "g++")) is not None


def hardware_name(device: str) -> str:
    if device == "cuda":
        return torch.cuda.get_device_name()
    if os.path.exists("/proc/cpuinfo"):
        with open("/proc/cpuinfo") as lines:
            for line in lines:
                if line.startswith("model name"):
                    return line.partition(":")[2].strip()
    return platform.machine()


def keep_freed_memory() -> None:
    """Stops glibc handing freed tensors back to the kernel, only to fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4  # the parameter numbers of mallopt(3)
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(trim_threshold, 2**31 - 1)
        mallopt(mmap_max, 0)
