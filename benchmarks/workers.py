"""What runs inside each timing process."""

import time
from collections.abc import Callable
from functools import cache
from threading import Barrier

import torch

from benchmarks.case import Case, Music
from benchmarks.cases import CASES
from replication.learning.compute import Compute, ComputeConfig, Runtime
from replication.learning.fast.linear import matmul

_music: Music
_barrier: Barrier
_device: str


def start(music: Music, barrier: Barrier, device: str) -> None:
    global _music, _barrier, _device
    _music, _barrier, _device = music, barrier, device


@cache
def _case(name: str, precision: str) -> Case:
    # As in a run at the paper's scale, which is long enough to compile.
    return CASES[name](
        _music, Compute.start(Runtime(_device), ComputeConfig(precision), windows=10**9)
    )


def _timed(work: Callable[[], object], at_least: float = 0) -> float:
    """Seconds per call."""
    began, calls = time.perf_counter(), 0
    while not calls or time.perf_counter() - began < at_least:
        work()
        calls += 1
        if _device == "cuda":
            torch.cuda.synchronize()
    return (time.perf_counter() - began) / calls


def prepare(name: str, precision: str) -> dict[str, float]:
    """Compiles, and checks that both sides compute the same thing."""
    case = _case(name, precision)
    first = _timed(case.ours)
    extra = max(first - _timed(case.ours), 0)
    return {
        "compile_s": extra,
        "error": case.error(),
        "tolerance": case.tolerance,
        "flops": case.flops,
    }


def measure(
    name: str, precision: str, side: str, threads: int, seconds: float, alone: bool
) -> float:
    """Seconds for the case's whole work, in step with the other processes unless `alone`."""
    case = _case(name, precision)
    torch.set_num_threads(threads)
    work = getattr(case, side)
    # A baseline that takes many seconds gains nothing from a rehearsal.
    if side == "ours" or name not in ("sampling", "encoding", "maml_transformer_32"):
        work()
    if not alone:
        _barrier.wait(timeout=600)
    taken = _timed(work, seconds)
    torch.set_num_threads(1)
    return taken / (case.baseline_share if side == "baseline" else 1)


def product_rate(precision: str) -> float:
    """Operations per second in a large matrix product, on one core or on the GPU."""
    compute, size = (
        Compute.start(Runtime(_device), ComputeConfig(precision)),
        1536 if _device == "cpu" else 8192,
    )
    matrix = torch.randn(size, size, device=compute.device).to(compute.dtype)
    _timed(lambda: matmul(matrix, matrix))
    return 2 * size**3 / _timed(lambda: matmul(matrix, matrix), 0.5)
