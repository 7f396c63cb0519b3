"""Causal attention with a second derivative, which the fused kernels lack, and its cache.

Queries, keys and values are (batch, time, head width), with the heads folded into the batch.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, scaled_dot_product_attention

from replication.learning.product import product


def causal_attention(
    query: Tensor, key: Tensor, value: Tensor, exact: Tensor | None = None
) -> Tensor:
    """`exact` is the same queries and keys, stacked, in a higher precision. It sets the shares."""
    scale = query.shape[-1] ** -0.5
    with torch.no_grad():
        rows, columns = (query, key) if exact is None else exact
        scores = torch.bmm(rows * scale, columns.mT)
        future = scores.new_full(scores.shape[1:], -torch.inf).triu(1)
    return _Attention.apply(query * scale, key, value, scores + future)[0]


class _Attention(torch.autograd.Function):
    """The gradient is written out so that it, and its own gradient, pass over the scores least."""

    @staticmethod
    def forward(ctx: Any, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        query, key, value, scores = inputs
        shares = scores.softmax(-1).to(value.dtype)
        mixed = torch.bmm(shares, value)
        ctx.save_for_backward(query, key, value, shares)
        ctx.set_materialize_grads(False)
        return mixed, shares

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        query, key, value, shares = ctx.saved_tensors
        # Only a second derivative sends a gradient straight to the shares.
        d_mixed, direct = gradients
        d_mixed = d_mixed.contiguous()
        # A row of d_scores must sum to 0 however its shares were rounded. Where attention is
        # sharp, what is left over would swamp the true gradient. So the mean is taken in full
        # precision, of the very numbers that it is subtracted from.
        full = torch.promote_types(shares.dtype, torch.float32)
        share, d_shares = shares.to(full), product(d_mixed, value.mT).to(full)
        if direct is not None:
            d_shares = d_shares + direct
        mean = (share * d_shares).sum(-1, keepdim=True) / share.sum(-1, keepdim=True)
        d_scores = (share * (d_shares - mean)).to(shares.dtype)
        d_value = product(shares.mT, d_mixed)
        return product(d_scores, key), product(d_scores.mT, query), d_value, None


class KeyValueCache:
    """One layer's keys and values so far, so that a new token costs one step and not a prefix."""

    def __init__(self, capacity: int) -> None:
        self.capacity, self.length = capacity, 0

    def attend(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        """Takes a whole prime on the first call, then one token at a time."""
        batch, count, width = key.shape
        first, new = self.length == 0, slice(self.length, self.length + count)
        if first:
            self.keys = key.new_zeros(batch, width, self.capacity)
            self.values = value.new_zeros(batch, self.capacity, width)
            self.key_rows, self.value_rows = _row_numbers(self.keys), _row_numbers(self.values)
        self.keys[..., new], self.values[:, new] = key.mT, value
        self.length += count
        if first:
            heads = query[None], key[None], value[None]
            return scaled_dot_product_attention(*heads, is_causal=True)[0]
        scores = _mix(self.keys, self.key_rows, query[:, 0] * width**-0.5)
        shares = scores[:, : self.length].softmax(-1)
        return _mix(self.values, self.value_rows[:, : self.length], shares)[:, None]


def _row_numbers(matrices: Tensor) -> Tensor:
    batch, rows, _ = matrices.shape
    return torch.arange(batch * rows, dtype=torch.int32, device=matrices.device).view(batch, rows)


def _mix(matrices: Tensor, rows: Tensor, shares: Tensor) -> Tensor:
    """A vector times each matrix. As a weighted look-up it takes half the time of `torch.bmm`."""
    return embedding_bag(rows, matrices.flatten(0, 1), mode="sum", per_sample_weights=shares)
