"""The linear map and the matrix product of every model."""

from typing import Any

import torch
from torch import Tensor, nn

from replication.learning.compute import hardware_name

LEAST_ROWS_FOR_ONEDNN = 64
# On AMD processors with AVX-512, oneDNN's float32 product is twice as fast as the default, MKL's.
# With AVX2 alone it is slower, and on an Intel Xeon MKL's was up to 1.6 times as fast.
ONEDNN_IS_FASTER = (
    "AMD" in hardware_name("cpu")
    and torch.backends.cpu.get_cpu_capability() == "AVX512"
    and hasattr(torch.ops.mkldnn, "_linear_pointwise")
)


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`F.linear` in the precision of `x`. Weights with a task axis first map that task's rows."""
    tasks = len(weight) if weight.ndim == 3 else 1
    rows, weight = x.reshape(tasks, -1, x.shape[-1]), weight.to(x.dtype)
    if tasks > 1:
        y = torch.bmm(rows, weight.mT)
    else:
        y = matmul(rows.squeeze(0), weight.reshape(weight.shape[-2:]).mT)[None]
    if bias is not None:
        y = y + bias.to(x.dtype).unsqueeze(-2)
    return y.reshape(*x.shape[:-1], -1)


class Linear(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias)


def matmul(a: Tensor, b: Tensor) -> Tensor:
    """`a @ b`, for two matrices or two equal batches of them."""
    if torch._C._are_functorch_transforms_active():
        return a @ b
    needs_grad = torch.is_grad_enabled() and (a.requires_grad or b.requires_grad)
    return _Product.apply(a, b) if needs_grad else _multiply(a, b)


def _multiply(a: Tensor, b: Tensor) -> Tensor:
    suits = (
        a.is_cpu and a.dtype == torch.float32 and a.ndim == 2 and len(a) >= LEAST_ROWS_FOR_ONEDNN
    )
    return torch.ops.encore.onednn_product(a, b) if suits and ONEDNN_IS_FASTER else a @ b


class _Product(torch.autograd.Function):
    """Each gradient lies in memory as its operand does. Those of `torch.bmm` are always row-major,
    so that a second derivative keeps having to transpose attention's scores."""

    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor) -> Tensor:
        ctx.save_for_backward(a, b)
        return _multiply(a, b)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, Tensor | None]:
        (a, b), (grad,) = ctx.saved_tensors, grads
        return (
            _laid_out_like(a, grad, b.mT) if ctx.needs_input_grad[0] else None,
            _laid_out_like(b, a.mT, grad) if ctx.needs_input_grad[1] else None,
        )


def _laid_out_like(operand: Tensor, a: Tensor, b: Tensor) -> Tensor:
    return matmul(a, b) if operand.stride(-1) == 1 else matmul(b.mT, a.mT).mT


def _onednn_product(a: Tensor, b: Tensor) -> Tensor:
    # Given a slice of a larger matrix, oneDNN falls back to code a thousand times slower.
    weight = b.mT if b.is_contiguous() else b.mT.contiguous()
    return torch.ops.mkldnn._linear_pointwise(a, weight, None, "none", [], "")


# The compiler accepts oneDNN's own operator only with constant weights, so ours wraps it.
_operators = torch.library.Library("encore", "FRAGMENT")
_operators.define("onednn_product(Tensor a, Tensor b) -> Tensor")
_operators.impl("onednn_product", lambda a, b: a.new_empty(len(a), b.shape[1]), "Meta")
_operators.impl("onednn_product", _onednn_product, "CPU")
