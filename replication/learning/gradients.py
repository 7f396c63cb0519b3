"""The gradient of any loss, computed in chunks that suit the machine."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from itertools import chain
from typing import Any

import torch
from torch import Tensor

from replication.learning.compute import Compute
from replication.learning.fast.tracing import Kernel
from replication.learning.fast.workers import Workers, shared_like
from replication.learning.params import Params
from replication.learning.seeding import seeded

Gradient = tuple[Tensor, list[Tensor]]  # a loss, and its gradient in the order of the parameters
Chunk = Sequence[Tensor]  # some rows of each tensor of a batch


@torch.enable_grad()
def gradient_of(loss: Callable[..., Tensor], params: Params, *batch: Tensor) -> Gradient:
    """Of `loss(params, *batch)`. Parameters that it does not use get zeros."""
    leaves = {name: param.detach().requires_grad_() for name, param in params.items()}
    value = loss(leaves, *batch)
    grads = torch.autograd.grad(value, list(leaves.values()), materialize_grads=True)
    return value.detach(), [grad.contiguous() for grad in grads]


def chunked_gradient(
    loss: Callable[..., Tensor], compute: Compute, cpu_rows: int, gpu_rows: int | None = None
) -> Callable[..., Gradient]:
    """`gradient_of` a loss that is a mean over the batch's rows, at most so many rows at once.

    Each chunk has its own dropout seed, and the chunks are summed in order, so that the number of
    workers changes no bit of the result. Every batch must have the same shape.
    """
    kernel, pool = Kernel(partial(gradient_of, loss), compute), None

    def of_chunk(params: Params, chunk: Chunk, seed: int) -> list[Tensor]:
        # Copies lie in memory as a worker's do, and alignment can change the rounding.
        with seeded(seed):
            value, grads = kernel(
                params, *(x.clone(memory_format=torch.contiguous_format) for x in chunk)
            )
        return [value, *grads]

    def gradient(params: Params, *batch: Tensor) -> Gradient:
        nonlocal pool
        size = compute.at_once(len(batch[0]), cpu_rows, gpu_rows)
        chunks: list[Chunk] = list(zip(*(tensor.split(size) for tensor in batch), strict=True))
        seeds = torch.randint(2**62, [len(chunks)]).tolist()
        parts: Iterator[Any]
        if min(compute.workers, len(chunks)) > 1:
            pool = pool or _Pool(of_chunk, params, chunks, compute.workers)
            parts = pool.map(params, chunks, seeds)
        else:
            parts = map(partial(of_chunk, params), chunks, seeds)
        # Not in place, because two parameters with the same gradient may share one tensor.
        total = reduce(torch._foreach_add, parts)
        value, *grads = torch._foreach_div(total, len(chunks)) if len(chunks) > 1 else total
        return value, grads

    return gradient


class _Pool:
    """Workers that read the parameters and chunks from shared memory, and write gradients to it."""

    def __init__(
        self, of_chunk: Callable[..., list[Tensor]], params: Params, chunks: list[Chunk], count: int
    ) -> None:
        self.params = own = {name: shared_like(param) for name, param in params.items()}
        self.chunks = inputs = [[shared_like(tensor) for tensor in chunk] for chunk in chunks]
        self.results = results = [
            [shared_like(x) for x in (torch.zeros(()), *own.values())] for _ in chunks
        ]

        def work(item: tuple[int, int]) -> int:
            number, seed = item
            torch._foreach_copy_(results[number], of_chunk(own, inputs[number], seed))
            return number

        self.workers = Workers(work, min(count, len(chunks)))

    def map(self, params: Params, chunks: list[Chunk], seeds: list[int]) -> Iterator[list[Tensor]]:
        torch._foreach_copy_([*self.params.values()], [*params.values()])
        torch._foreach_copy_([*chain(*self.chunks)], [*chain(*chunks)])
        return (self.results[number] for number in self.workers.map([*enumerate(seeds)]))
