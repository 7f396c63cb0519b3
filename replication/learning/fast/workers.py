"""Spreads independent pieces of a job over single-threaded processes, keeping their order."""

import mmap
import signal
import sys
import traceback
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from typing import Any

import torch
from torch import Tensor

from replication.errors import EncoreError

CAN_FORK = sys.platform == "linux"  # elsewhere it is not safe


class Workers:
    """Forked copies of this process that call `function`. With a count of 1, there are none.

    Start them before this process takes any gradient: where a GPU is present, PyTorch cannot take
    one in a process that was forked after that.
    """

    def __init__(self, function: Callable[[Any], Any], count: int) -> None:
        self.function, self.pipes, self.processes = function, list[Any](), list[Any]()
        context = torch.multiprocessing.get_context("fork")
        for _ in range(count if count > 1 and CAN_FORK else 0):
            ours, theirs = context.Pipe()
            self.pipes.append(ours)
            self.processes.append(
                context.Process(target=_serve, args=(function, theirs, self.pipes), daemon=True)
            )
            self.processes[-1].start()
            theirs.close()
        self.close = weakref.finalize(self, _stop, self.processes)

    def map(self, items: Sequence[Any]) -> Iterator[Any]:
        if not (count := len(self.pipes)):
            yield from map(self.function, items)
            return
        worker = 0
        try:
            for worker, pipe in enumerate(self.pipes):
                pipe.send(items[worker::count])
            for number in range(len(items)):
                result, error = self.pipes[worker := number % count].recv()
                if error:
                    self.close()
                    raise error
                yield result
        except (EOFError, ConnectionError) as error:
            self.processes[worker].join()
            code = self.processes[worker].exitcode
            self.close()
            cause = (
                f"was killed by {signal.Signals(-code).name}" if code < 0 else f"exited with {code}"
            )
            raise EncoreError(
                f"worker {worker} {cause}; if memory ran out, use fewer threads"
            ) from error


def made_ahead[T](function: Callable[[int], T], stop: int, count: int) -> Callable[[int], T]:
    """`function`, for a caller that counts up to `stop` from anywhere. While it uses one result,
    `count` workers make the next."""
    results: Iterator[T] | None = None

    def result(number: int) -> T:
        nonlocal results
        results = results or Workers(function, count).map(range(number, stop))
        return next(results)

    return result


def keep_autograd_forkable() -> None:
    """At its first gradient, autograd starts a thread for each GPU, and forked processes can then
    take none. Once anything is traced, a CUDA build counts one GPU even where there is none."""
    if not torch.cuda.device_count():
        with torch.enable_grad():
            torch.ones((), requires_grad=True).backward()


def run_aside[T](function: Callable[[], T], workers: int) -> T:
    """For work that takes gradients before a job starts its `workers`."""
    with closing(Workers(lambda _: function(), min(workers, 2))) as aside:
        return next(aside.map([None]))


def shared_like(tensor: Tensor) -> Tensor:
    """Memory that workers started afterwards share. Unlike /dev/shm, it has no limit in Docker."""
    memory = mmap.mmap(-1, tensor.nbytes)
    return torch.frombuffer(memory, dtype=tensor.dtype).view(tensor.shape)


def _serve(function: Callable[[Any], Any], pipe: Any, parents_ends: list[Any]) -> None:
    """It ends when the pipe closes, and so also when its parent is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    for end in parents_ends:
        end.close()
    try:
        while True:
            for item in pipe.recv():
                pipe.send(_attempt(function, item))
    except (EOFError, ConnectionError):
        return


def _attempt(function: Callable[[Any], Any], item: Any) -> tuple[Any, Exception | None]:
    try:
        return function(item), None
    except EncoreError as error:
        return None, error
    except Exception:
        return None, RuntimeError(f"a worker failed:\n{traceback.format_exc()}")


def _stop(processes: list[Any]) -> None:
    for process in processes:
        process.kill()
        process.join()
