"""`nn.LSTM` with a fast second derivative, and a rule for `vmap`.

Autograd through 119 unrolled steps spends its time on bookkeeping, and the trace is too long to
compile. So the layer is three loops over time, each one operator with a small step of its own:

    forward   z_t = x_t + h_{t-1} W'      c_t = f c_{t-1} + i g      h_t = o tanh c_t
    adjoint   the gradient, backwards in time
    tangent   the adjoint's own gradient, forwards in time

Sequences are (task, time, window, width), and gates are in PyTorch's order: i, f, g, o. Gates and
the cell state are computed in the weights' precision, whatever that of `x`.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.fx.experimental.proxy_tensor import get_proxy_mode

from replication.learning.fast.tracing import Flat, compile_traced

Three = tuple[Tensor, Tensor, Tensor]


class FastLSTM(nn.LSTM):
    def forward(self, x: Any, hx: Any = None) -> Any:
        unusual = self.bidirectional or self.proj_size or not (self.batch_first and self.bias)
        if unusual or hx is not None:
            return super().forward(x, hx)
        being_compiled, last_states = get_proxy_mode() is not None, []
        for layer, weights in enumerate(self.all_weights):
            weight_ih, weight_hh, bias_ih, bias_hh = weights
            x = F.dropout(x, self.dropout, self.training) if layer else x
            by_time = F.linear(x, weight_ih, bias_ih + bias_hh).transpose(0, 1)
            h, before, z = (y[0] for y in _forward(by_time[None], weight_hh[None], being_compiled))
            last_states.append((h[-1], _cell(z[-1], before[-1])[4]))
            x = h.transpose(0, 1)
        return x, tuple(map(torch.stack, zip(*last_states, strict=True)))


def _tanh(x: Tensor) -> Tensor:
    """Several times faster than `torch.tanh` on a CPU."""
    return 2 * torch.sigmoid(2 * x) - 1


def _cell(z: Tensor, before: Tensor) -> tuple[Tensor, ...]:
    """The four gates, the new cell state and its tanh."""
    i, f, g, o = z.to(before.dtype).chunk(4, -1)
    i, f, g, o = i.sigmoid(), f.sigmoid(), _tanh(g), o.sigmoid()
    c = f * before + i * g
    return i, f, g, o, c, _tanh(c)


# A step takes the recurrent product, the carried state and its inputs at this time. It returns the
# next state, then its outputs, the first of which is multiplied by W for the next step.


def _forward_step(recurrent: Tensor, before: Tensor, x: Tensor) -> Sequence[Tensor]:
    z = x + recurrent
    *_, o, c, s = _cell(z, before)
    return c, (o * s).to(x.dtype), before, z


def _adjoint_step(recurrent: Tensor, dc: Tensor, *inputs: Tensor) -> Sequence[Tensor]:
    z, before, into_h, into_before, into_z = inputs
    i, f, g, o, _, s = _cell(z, before)
    dh = into_h + recurrent
    dc = dc + dh * o * (1 - s * s)
    dz = [dc * g * (i - i * i), dc * before * (f - f * f), dc * i * (1 - g * g)]
    dz.append(dh * s * (o - o * o))
    dz = [(own + extra).to(z.dtype) for own, extra in zip(dz, into_z.chunk(4, -1), strict=True)]
    return dc * f + into_before, torch.cat(dz, -1), dh, dc


def _tangent_step(recurrent: Tensor, before_: Tensor, *inputs: Tensor) -> Sequence[Tensor]:
    """The two steps above, differentiated along `tangent`. A trailing _ marks a rate of change."""
    z, before, dh, dc, tangent = inputs
    i, f, g, o, _, s = _cell(z, before)
    z_ = tangent + recurrent
    di, df, dg, do = i - i * i, f - f * f, 1 - g * g, o - o * o
    zi_, zf_, zg_, zo_ = z_.chunk(4, -1)
    i_, f_, g_, o_ = di * zi_, df * zf_, dg * zg_, do * zo_
    c_ = f_ * before + f * before_ + i_ * g + i * g_
    s_ = (1 - s * s) * c_
    dc_ = dh * (o_ * (1 - s * s) - 2 * o * s * s_)
    dz_ = [
        (dc_ * g + dc * g_) * di + dc * g * (1 - 2 * i) * i_,
        (dc_ * before + dc * before_) * df + dc * before * (1 - 2 * f) * f_,
        (dc_ * i + dc * i_) * dg - dc * i * 2 * g * g_,
        dh * (s_ * do + s * (1 - 2 * o) * o_),
    ]
    h_ = (o_ * s + o * s_).to(z.dtype)
    return c_, h_, before_, z_, torch.cat([part.to(z.dtype) for part in dz_], -1), dc_ * f + dc * f_


_compiled_steps: dict[tuple, Flat] = {}


def _scan(
    step: Callable[..., Sequence[Tensor]],
    matrix: Tensor,
    sequences: Sequence[Tensor],
    compiled: bool,
    backwards: bool = False,
) -> list[Tensor]:
    tasks, _, windows, gates = sequences[0].shape
    state = matrix.new_zeros(tasks, windows, gates // 4)
    recurrent = sequences[0].new_zeros(tasks, windows, matrix.shape[-1])
    # Tasks that have not adapted yet share one matrix, and so one product.
    shared = tasks == 1 or matrix.stride(0) == 0
    matrix = (matrix[0] if shared else matrix).to(recurrent.dtype).contiguous()
    order = -1 if backwards else 1
    times = list(zip(*(x.contiguous().unbind(1)[::order] for x in sequences), strict=True))

    if compiled:
        key = step, sequences[0].shape, recurrent.dtype, state.dtype, state.device
        if key not in _compiled_steps:
            _compiled_steps[key] = compile_traced(step, [recurrent, state, *times[0]])
        step = _compiled_steps[key]
    history = []
    for inputs in times:
        state, *outputs = step(recurrent, state, *inputs)
        recurrent = outputs[0] @ matrix
        history.append(outputs)
    return [torch.stack(output[::order], 1) for output in zip(*history, strict=True)]


@torch.library.custom_op("encore::lstm_forward", mutates_args=())
def _forward(x: Tensor, weight: Tensor, compiled: bool) -> list[Tensor]:
    """Returns h, the cell state before each step, and z."""
    return _scan(_forward_step, weight.mT, [x], compiled)


@torch.library.custom_op("encore::lstm_adjoint", mutates_args=())
def _adjoint(inputs: list[Tensor], weight: Tensor, compiled: bool) -> list[Tensor]:
    """Returns dz, dh and dc, given z, the cell states and the gradients of `_forward`'s results."""
    return _scan(_adjoint_step, weight, inputs, compiled, backwards=True)


@torch.library.custom_op("encore::lstm_tangent", mutates_args=())
def _tangent(inputs: list[Tensor], weight: Tensor, compiled: bool) -> list[Tensor]:
    return _scan(_tangent_step, weight.mT, inputs, compiled)


def _like(z: Tensor, weight: Tensor) -> Three:
    """Empty sequences shaped as h, c and z are."""
    states = (*z.shape[:-1], weight.shape[-1])
    return z.new_empty(states), weight.new_empty(states), z.new_empty(z.shape)


@torch.library.register_vmap(_forward)
def _(info: Any, axes: tuple, x: Tensor, weight: Tensor, compiled: bool) -> tuple[list, list]:
    """The mapped axis becomes the task axis."""
    x, weight = (
        y.expand(info.batch_size, *y.shape[1:]) if axis is None else y.movedim(axis, 0).squeeze(1)
        for y, axis in zip((x, weight), axes, strict=False)
    )
    return [y[:, None] for y in _forward(x, weight, compiled)], [0, 0, 0]


@_forward.register_fake
def _(x: Tensor, weight: Tensor, compiled: bool) -> list[Tensor]:
    return list(_like(x, weight))


@_adjoint.register_fake
def _(inputs: list[Tensor], weight: Tensor, compiled: bool) -> list[Tensor]:
    h, c, z = _like(inputs[0], weight)
    return [z, h, c]


@_tangent.register_fake
def _(inputs: list[Tensor], weight: Tensor, compiled: bool) -> list[Tensor]:
    h, c, z = _like(inputs[0], weight)
    return [h, c, z, torch.empty_like(z), torch.empty_like(c)]


def _save(ctx: Any, inputs: tuple, output: list[Tensor]) -> None:
    sequences, weight, ctx.compiled = inputs
    z_and_cells = sequences[:2] if isinstance(sequences, list) else []
    ctx.save_for_backward(weight, *z_and_cells, *output)


def _weight_gradient(dz: Tensor, h: Tensor, weight: Tensor) -> Tensor:
    previous = F.pad(h[:, :-1], (0, 0, 0, 0, 1, 0))
    return torch.bmm(dz.flatten(1, 2).mT, previous.flatten(1, 2)).to(weight.dtype)


def _differentiate_forward(ctx: Any, gradients: list[Tensor]) -> tuple:
    weight, h, before, z = ctx.saved_tensors
    dz = _adjoint([z, before, *gradients], weight, ctx.compiled)[0]
    return dz, _weight_gradient(dz, h, weight), None


def _differentiate_adjoint(ctx: Any, gradients: list[Tensor]) -> tuple:
    """Only dz leaves `_differentiate_forward`, so only dz brings a gradient back."""
    weight, z, before, dz, dh, dc = ctx.saved_tensors
    h_, before_, z_, dz_, dc_ = _tangent([z, before, dh, dc, gradients[0]], weight, ctx.compiled)
    return [dz_, dc_, h_, before_, z_], _weight_gradient(dz, h_, weight), None


_forward.register_autograd(_differentiate_forward, setup_context=_save)
_adjoint.register_autograd(_differentiate_adjoint, setup_context=_save)
