"""Where a job runs and how: device, precision, threads and compilation."""

import ctypes
import os
import platform
import shutil
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from torch import Tensor

from replication.errors import EncoreError
from replication.learning.fast.workers import CAN_FORK, keep_autograd_forkable
from replication.learning.gpus import has_nvidia_gpu, least_busy

# Compiling takes about as long as it saves on this many windows.
WINDOWS_TO_REPAY_COMPILING = 20_000
# The last release of PyTorch with a build for CUDA 12.
FOR_OLDER_CARDS = "'torch==2.14.*' --index-url https://download.pytorch.org/whl/cu126"


@dataclass(frozen=True)
class ComputeConfig:
    """The settings that decide how numbers are rounded."""

    precision: str = "auto"
    compile: bool | str = "auto"


@dataclass(frozen=True)
class Runtime:
    """The settings that a result's name leaves out, so that changing them reruns nothing."""

    device: str = "auto"
    threads: int = 1
    validate_every: int = 500


@dataclass(frozen=True)
class Compute:
    device: str = "cpu"
    dtype: torch.dtype = torch.float32  # of products and activations; weights stay float32
    compiled: bool = False
    workers: int = 1

    @classmethod
    def start(cls, runtime: Runtime, config: ComputeConfig, windows: int = 0) -> "Compute":
        """Resolves the settings for this machine and a job of so many windows, and applies them."""
        device, precision, compile = runtime.device, config.precision, config.compile
        if device == "auto":
            device = "cuda" if has_nvidia_gpu() or torch.cuda.is_available() else "cpu"
        if device == "cuda":
            _start_cuda()
        if precision == "auto":
            precision = "bfloat16" if has_bfloat16(device) else "float32"
        if compile is True and not can_compile(device):
            raise EncoreError("compile=true, but there is no compiler or no Python.h; use auto")
        if compile == "auto":
            compile = windows > WINDOWS_TO_REPAY_COMPILING and can_compile(device)
        torch.set_num_threads(1)
        keep_freed_memory()
        keep_autograd_forkable()
        workers = runtime.threads if device == "cpu" and CAN_FORK else 1
        return cls(device, getattr(torch, precision), bool(compile), workers)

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
            "threads": max(self.workers, torch.get_num_threads()),
            "torch": str(torch.__version__),
        }

    def __str__(self) -> str:
        text = "{device} ({hardware}), {precision}".format(**self.describe())
        return text + (", compiled" if self.compiled else "")


def _start_cuda() -> None:
    """Runs one real operation, since PyTorch reports a card as available that it cannot use."""
    try:
        if torch.cuda.device_count() > 1:
            torch.cuda.set_device(_own_gpu()[0])
        (torch.ones(2, 2, device="cuda") @ torch.ones(2, device="cuda")).sum().item()
    except (AssertionError, RuntimeError) as error:  # a CPU build of PyTorch raises the first
        cause = str(error).partition("\n")[0]
        raise EncoreError(
            f"PyTorch {torch.__version__} cannot use a CUDA device here ({cause}).\n"
            "  For a card before compute capability 7.5, or a driver before 580, run:\n"
            f"    pip install --force-reinstall {FOR_OLDER_CARDS}\n"
            "  To run on the CPU instead, add `--config device=cpu`."
        ) from error
    # Otherwise cuDNN's float32 convolutions keep only 10 bits of each number.
    torch.backends.cudnn.allow_tf32 = False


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


@contextmanager
def subnormals_as_zero() -> Iterator[None]:
    """Trained attention gives many weights below 1e-38, on which Intel's processors are slow."""
    was_on = sys.float_info.min / 2 == 0  # PyTorch has no way to ask
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(was_on)


def has_bfloat16(device: str) -> bool:
    """Whether the hardware has it. Emulated, it is slower than float32."""
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported() and torch.backends.mkldnn.is_available()


def can_compile(device: str) -> bool:
    if not os.path.exists(os.path.join(sysconfig.get_path("include"), "Python.h")):
        return False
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
    """Stops glibc handing freed tensors back to the kernel, only to fault them in again, and
    keeping lists of small blocks, which it would merge whenever a tensor is freed."""
    if platform.libc_ver()[0] == "glibc":
        largest_small, trim_threshold, mmap_max = 1, -1, -4  # the parameter numbers of mallopt(3)
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(trim_threshold, 2**31 - 1)
        mallopt(mmap_max, 0)
        mallopt(largest_small, 0)
