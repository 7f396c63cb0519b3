"""A GRU layer with one set of weights per task, which `nn.GRU` cannot have."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable


def gru(
    projected: Tensor, start: Tensor, weight: Tensor, bias: Tensor, second_order: bool = False
) -> Tensor:
    """The states, (task, row, time, hidden), that follow `start`, (task, row, hidden).

    `projected` is the inputs after their own weights and bias. Gates are in PyTorch's order. Only
    with `second_order`, which is slower, do the states have a second derivative.
    """
    if second_order or projected.shape[2] == 1:
        states = [start]
        for inputs in projected.unbind(2):
            states.append(_step(inputs, states[-1], weight, bias))
        return torch.stack(states[1:], 2)
    by_time = projected.permute(2, 0, 1, 3).contiguous()
    return _Recurrence.apply(by_time, start, weight, bias).permute(1, 2, 0, 3)


def _step(projected: Tensor, before: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    own, size = torch.baddbmm(bias[:, None], before, weight.mT), before.shape[-1]
    reset, update, _ = (projected + own).sigmoid().chunk(3, -1)
    return projected[..., -size:].addcmul(reset, own[..., -size:]).tanh().lerp(before, update)


class _Recurrence(torch.autograd.Function):
    """Written out so that a step takes few operations, and the weights' gradient only one."""

    @staticmethod
    def forward(ctx: Any, *inputs: Tensor) -> Tensor:
        projected, start, weight, bias = inputs
        size, transposed = start.shape[-1], weight.mT
        states = start.new_empty(len(projected) + 1, *start.shape)
        own = bias[:, None].expand_as(projected).clone(memory_format=torch.contiguous_format)
        own[..., : 2 * size] += projected[..., : 2 * size]
        gates, candidates = own[..., : 2 * size], projected[..., 2 * size :].clone()
        resets, updates, recurrent = own.split(size, -1)
        states[0] = start
        columns = states[:-1], states[1:], own, gates, resets, updates, recurrent, candidates
        for before, after, sums, both, reset, update, term, candidate in zip(*columns, strict=True):
            sums.baddbmm_(before, transposed)
            both.sigmoid_()
            torch.lerp(candidate.addcmul_(reset, term).tanh_(), before, update, out=after)
        ctx.save_for_backward(states, own, candidates, weight)
        return states[1:]

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, ...]:
        states, own, candidates, weight = ctx.saved_tensors
        before, (resets, updates, recurrent) = states[:-1], own.chunk(3, -1)
        by_candidate = (1 - updates) * (1 - candidates * candidates)
        by_reset = by_candidate * recurrent * resets * (1 - resets)
        by_update = (before - candidates) * updates * (1 - updates)
        # These factors become the gradient of `own` as each state's gradient gets known.
        d_own = torch.stack([by_reset, by_update, by_candidate * resets], -2)
        d_states = torch.cat([torch.zeros_like(states[:1]), gradients[0]]).contiguous()
        columns = d_states[:-1], d_states[1:], d_states[1:, ..., None, :], updates
        steps = zip(*columns, d_own, d_own.flatten(-2), strict=True)
        for d_before, d_after, spread, update, factors, d_sums in reversed(list(steps)):
            factors.mul_(spread)
            d_before.addcmul_(d_after, update).baddbmm_(d_sums, weight)
        d_own = d_own.flatten(-2)
        d_projected = torch.cat([d_own[..., : -before.shape[-1]], d_states[1:] * by_candidate], -1)
        d_weight = torch.einsum("stro,stri->toi", d_own, before)
        return d_projected, d_states[0], d_weight, d_own.sum((0, 2))
