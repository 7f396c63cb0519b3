"""Swaps faster, twice differentiable forms of PyTorch's layers into an unchanged module."""

import copy
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode

from replication.learning.fast.attention import attention
from replication.learning.fast.linear import linear, matmul
from replication.learning.fast.lstm import FastLSTM

REPLACED = {
    torch.cat,
    F.embedding,
    F.linear,
    F.layer_norm,
    F.dropout,
    F.scaled_dot_product_attention,
}


def accelerated[Module: nn.Module](model: Module, dtype: torch.dtype = torch.float32) -> Module:
    """A copy of `model` whose products are in `dtype`. Its parameters keep their precision."""
    model = copy.deepcopy(model)
    for layer in model.modules():
        if type(layer) is nn.LSTM:
            layer.__class__ = FastLSTM
    kinds = [type(layer) for layer in model.modules()]
    only_recurrent = FastLSTM in kinds and {*kinds[1:]} <= {FastLSTM, nn.Embedding, nn.Linear}

    def forward(*inputs: Any) -> Any:
        # Stock attention layers call the fused kernels from inside, where they cannot be replaced.
        with FastLayers(dtype == torch.bfloat16, not only_recurrent), sdpa_kernel(SDPBackend.MATH):
            return type(model).forward(model, *inputs)

    model.forward = forward
    return model


def windows_at_once(model: nn.Module) -> int:
    """On a CPU. An LSTM's steps are tiny, and attention's scores must fit the processor's cache."""
    return 40 if any(isinstance(layer, nn.LSTM) for layer in model.modules()) else 8


class FastLayers(TorchFunctionMode):
    """For one forward pass. Each method replaces the function in `REPLACED` that has its name."""

    def __init__(self, bfloat16: bool, exact_values: bool) -> None:
        super().__init__()
        # Trained attention is so sharp that rounding any value before it changes which token wins.
        # The meta-gradient then points elsewhere, and MAML can collapse. So except in a plain
        # LSTM, the forward pass is float32 and only the derivatives' products are bfloat16.
        self.bfloat16, self.exact_values = bfloat16, exact_values
        # For each tensor that only holds embeddings, side by side: their indices and tables.
        self.lookups: dict[Tensor, list[tuple[Tensor, Tensor]]] = {}

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in REPLACED:
            return getattr(self, func.__name__)(*args, **kwargs or {})
        if self.lookups and args and isinstance(args[0], Tensor):
            self.lookups.pop(args[0], None)  # the function may change it
        return func(*args, **kwargs or {})

    def product(self, x: Tensor, weight: Tensor) -> Tensor:
        if not self.bfloat16:
            return linear(x, weight)
        if not self.exact_values:
            return linear(x.bfloat16(), weight.bfloat16())
        return _ExactLinear.apply(x.bfloat16(), weight.bfloat16(), x.detach(), weight.detach())

    def embedding(self, indices: Tensor, table: Tensor, **options: Any) -> Tensor:
        rows = F.embedding(indices, table, **options)
        if not any(options.get(x) is not None for x in ("padding_idx", "max_norm")):
            self.lookups[rows] = [(indices, table)]
        return rows

    def cat(self, tensors: list[Tensor], dim: int = 0) -> Tensor:
        joined = torch.cat(tensors, dim)
        if dim == -1 and all(part in self.lookups for part in tensors):
            self.lookups[joined] = [x for part in tensors for x in self.lookups[part]]
        return joined

    def linear(self, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        """A map of embeddings is applied to the rows of their tables, not to every token."""
        if x in self.lookups and x.shape[:-1].numel() > sum(len(t) for _, t in self.lookups[x]):
            indices, tables = zip(*self.lookups[x], strict=True)
            pairs = zip(tables, weight.split([table.shape[1] for table in tables], -1), strict=True)
            y: Any = sum(map(F.embedding, indices, (self.product(*pair) for pair in pairs)))
        else:
            y = self.product(x, weight)
        return y if bias is None else y + bias.to(y.dtype)

    def layer_norm(self, x: Tensor, shape: Any, weight: Any, bias: Any, eps: float) -> Tensor:
        """Written out, because the built-in one's second derivative compiles to slower code."""
        axes, exact = list(range(-len(shape), 0)), x.to(torch.promote_types(x.dtype, torch.float32))
        centred = exact - exact.mean(axes, keepdim=True)
        y = centred * torch.rsqrt((centred * centred).mean(axes, keepdim=True) + eps)
        y = y if weight is None else y * weight
        return (y if bias is None else y + bias).to(x.dtype)

    def dropout(self, x: Tensor, p: float, training: bool, inplace: bool) -> Tensor:
        """Each random 64-bit word decides four units, so the rate is exact to 1 part in 65,536."""
        if not (training and 0 < p < 1):
            return F.dropout(x, p, training, inplace)
        words = torch.randint(-(2**63), 2**63 - 1, [-(-x.numel() // 4)], device=x.device)
        mask = words.view(torch.int16)[: x.numel()].view(x.shape) >= round(p * 2**16) - 2**15
        return x * mask.to(x.dtype) * (1 / (1 - p))

    def scaled_dot_product_attention(
        self, q: Tensor, k: Tensor, v: Tensor, *more: Any, is_causal: bool = False, **options: Any
    ) -> Tensor:
        """Written out, because the fused kernels have no second derivative."""
        if more or options or q.ndim < 3:
            options |= {"is_causal": True} if is_causal else {}
            return F.scaled_dot_product_attention(q, k, v, *more, **options)
        return attention(q, k, v, is_causal, self.bfloat16)


class _ExactLinear(torch.autograd.Function):
    """Its value comes from the exact operands, and its derivatives from the rounded ones."""

    generate_vmap_rule = True

    @staticmethod
    def forward(rounded_x: Tensor, rounded_weight: Tensor, x: Tensor, weight: Tensor) -> Tensor:
        return linear(x.float(), weight)

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Tensor) -> None:
        ctx.save_for_backward(*inputs[:2])

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), grad = ctx.saved_tensors, grads[0].bfloat16()
        grad, rows = grad.reshape(-1, len(weight)), x.reshape(-1, x.shape[-1])
        return matmul(grad, weight).reshape(x.shape), matmul(grad.mT, rows), None, None
