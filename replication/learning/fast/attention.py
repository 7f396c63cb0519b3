"""Attention with a second derivative, which the fused kernels lack."""

from typing import Any

import torch
from torch import Tensor

from replication.learning.fast.linear import matmul


def attention(q: Tensor, k: Tensor, v: Tensor, causal: bool, bfloat16: bool) -> Tensor:
    """Of (..., time, head width). With `bfloat16`, only the derivatives are rounded."""
    batch = q.shape[:-2]
    exact = [x.flatten(0, -3) for x in (q * q.shape[-1] ** -0.5, k, v)]
    rounded = [x.bfloat16() if bfloat16 else x for x in exact]
    attended, _ = _Attention.apply(*rounded, *(x.detach() for x in exact), causal)
    return attended.unflatten(0, batch)


class _Attention(torch.autograd.Function):
    """Most of a step's memory traffic is attention weights. Written out, the gradient keeps one
    rounded copy of them, where autograd would keep several in float32."""

    generate_vmap_rule = True

    @staticmethod
    def forward(*inputs: Any) -> tuple[Tensor, Tensor]:
        rounded, _, _, q, k, v, causal = inputs
        scores = q @ k.mT
        if causal:
            scores += scores.new_full(scores.shape[-2:], -torch.inf).triu(1)
        weights = scores.softmax(-1)
        return weights @ v, weights.to(rounded.dtype)

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: tuple[Tensor, Tensor]) -> None:
        ctx.save_for_backward(*inputs[:3], output[1])
        ctx.set_materialize_grads(False)

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> tuple[Tensor | None, ...]:
        q, k, v, weights = ctx.saved_tensors
        # Only a second derivative sends a gradient straight to the weights.
        d_attended, direct = grads
        d_attended = (
            torch.zeros_like(q) if d_attended is None else d_attended.to(q.dtype).contiguous()
        )
        full = torch.promote_types(weights.dtype, torch.float32)
        p, d_p = weights.to(full), matmul(d_attended, v.mT).to(full)
        d_p = d_p if direct is None else d_p + direct
        # A row of `d_scores` must sum to 0 however its weights were rounded. Where attention is
        # sharp, what is left over would swamp the true gradient.
        mean = (p * d_p).sum(-1, keepdim=True) / p.sum(-1, keepdim=True)
        d_scores = (p * (d_p - mean)).to(weights.dtype)
        d_q, d_k = matmul(d_scores, k), matmul(d_scores.mT, q)
        return d_q, d_k, matmul(weights.mT, d_attended), None, None, None, None
