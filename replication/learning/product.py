"""A batched matrix product whose derivatives, of any order, keep their operands' layouts.

The gradient of `torch.bmm` is always row-major. In a second derivative that leaves half of the
large tensors transposed against the other half, and every operation between them has to turn one.
"""

from typing import Any

import torch
from torch import Tensor


def product(a: Tensor, b: Tensor) -> Tensor:
    if torch.is_grad_enabled() and (a.requires_grad or b.requires_grad):
        return _Product.apply(a, b)
    return _multiply(a, b)


def _multiply(a: Tensor, b: Tensor) -> Tensor:
    if len(a) > 1:
        return torch.bmm(a, b)
    if a.is_cpu and a.dtype == torch.float32 and a.shape[1] >= 64 and _HAS_ONEDNN:
        # On AMD processors this runs at twice the speed of the default, MKL.
        return torch.ops.mkldnn._linear_pointwise(
            a.squeeze(0), b.squeeze(0).mT, None, "none", [], ""
        )[None]
    return (a.squeeze(0) @ b.squeeze(0))[None]


_HAS_ONEDNN = hasattr(torch.ops.mkldnn, "_linear_pointwise")


def _laid_out_like(operand: Tensor, a: Tensor, b: Tensor) -> Tensor:
    return product(a, b) if operand.stride(-1) == 1 else product(b.mT, a.mT).mT


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor) -> Tensor:
        ctx.save_for_backward(a, b)
        return _multiply(a, b)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, Tensor | None]:
        (a, b), (gradient,) = ctx.saved_tensors, gradients
        return (
            _laid_out_like(a, gradient, b.mT) if ctx.needs_input_grad[0] else None,
            _laid_out_like(b, a.mT, gradient) if ctx.needs_input_grad[1] else None,
        )
