"""Muon (Jordan et al. 2024), as `torch.optim.Muon` defines it, but in the hardware's precision.

PyTorch's always multiplies in bfloat16. Where that is emulated, its step takes 20 times as long.
"""

from concurrent.futures import ThreadPoolExecutor
from itertools import batched
from typing import Any

import torch
from torch import Tensor

from replication.learning.compute import has_bfloat16

MOMENTUM = 0.95
CPU_MATRICES = 3  # at once, so that there is work for every thread
QUINTIC, ITERATIONS = (3.4445, -4.775, 2.0315), 5


class Muon(torch.optim.Optimizer):
    """The number of `threads` changes no bit of a step."""

    def __init__(
        self, matrices: list[Tensor], rate: float, weight_decay: float, threads: int = 1
    ) -> None:
        super().__init__(matrices, {"lr": rate, "weight_decay": weight_decay})
        self.dtype = torch.bfloat16 if has_bfloat16(matrices[0].device.type) else torch.float32
        self.threads = threads

    def step(self, closure: Any = None) -> Any:
        matrices = self.param_groups[0]["params"]
        for x in matrices:
            if not self.state[x]:
                self.state[x]["momentum_buffer"] = torch.zeros_like(x)
        most = CPU_MATRICES if matrices[0].is_cpu else len(matrices)
        batches = [
            batch
            for shape in dict.fromkeys(x.shape for x in matrices)
            for batch in batched((x for x in matrices if x.shape == shape), most)
        ]
        # The threads end with the step, since a process that has threads cannot safely fork.
        with ThreadPoolExecutor(self.threads, initializer=torch.init_num_threads) as pool:
            list((pool.map if self.threads > 1 else map)(self._update, batches))

    @torch.no_grad()
    def _update(self, alike: tuple[Any, ...]) -> None:
        """Of matrices of one shape, together."""
        (group,), (rows, columns) = self.param_groups, alike[0].shape
        grads = [x.grad for x in alike]
        means = [self.state[x]["momentum_buffer"] for x in alike]
        torch._foreach_lerp_(means, grads, 1 - MOMENTUM)
        ahead = torch.stack(torch._foreach_lerp(grads, means, MOMENTUM)).to(self.dtype)
        steps = orthogonalised(ahead).to(alike[0].dtype).unbind()
        torch._foreach_mul_(alike, 1 - group["lr"] * group["weight_decay"])
        torch._foreach_add_(alike, steps, alpha=-group["lr"] * max(rows / columns, 1) ** 0.5)


def orthogonalised(matrices: Tensor) -> Tensor:
    """Newton-Schulz iterations, which bring every singular value near 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalised(matrices.mT).mT
    a, b, c = QUINTIC
    x = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    for _ in range(ITERATIONS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x
