"""Muon (Jordan et al. 2024), as `torch.optim.Muon` defines it, but in the hardware's precision.

PyTorch's always multiplies in bfloat16. Where that is emulated, its step takes 20 times as long.
"""

from typing import Any

import torch
from torch import Tensor

from replication.learning.compute import has_bfloat16

MOMENTUM = 0.95
QUINTIC, ITERATIONS = (3.4445, -4.775, 2.0315), 5


class Muon(torch.optim.Optimizer):
    def __init__(self, matrices: list[Tensor], rate: float, weight_decay: float) -> None:
        super().__init__(matrices, {"lr": rate, "weight_decay": weight_decay})
        self.dtype = torch.bfloat16 if has_bfloat16(matrices[0].device.type) else torch.float32

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        # Matrices of one shape go through together.
        for rows, columns in dict.fromkeys(x.shape for x in group["params"]):
            alike = [x for x in group["params"] if x.shape == (rows, columns)]
            grads = [x.grad for x in alike]
            means = [
                self.state[x].setdefault("momentum_buffer", torch.zeros_like(x)) for x in alike
            ]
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
