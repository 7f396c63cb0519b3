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
        return torch.ops.encore.onednn_product(a.squeeze(0), b.squeeze(0))[None]
    return (a.squeeze(0) @ b.squeeze(0))[None]


# On AMD processors oneDNN's float32 product is twice as fast as the default, MKL's. It is wrapped
# in an operator of our own because the compiler accepts the bare one only with constant weights.
_HAS_ONEDNN = hasattr(torch.ops.mkldnn, "_linear_pointwise")
_operators = torch.library.Library("encore", "FRAGMENT")
_operators.define("onednn_product(Tensor a, Tensor b) -> Tensor")
_operators.impl("onednn_product", lambda a, b: a.new_empty(len(a), b.shape[1]), "Meta")


def _onednn_product(a: Tensor, b: Tensor) -> Tensor:
    # Given a slice of a larger matrix, oneDNN falls back to code a thousand times slower.
    weight = b.mT if b.is_contiguous() else b.mT.contiguous()
    return torch.ops.mkldnn._linear_pointwise(a, weight, None, "none", [], "")


_operators.impl("onednn_product", _onednn_product, "CPU")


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
