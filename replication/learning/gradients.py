"""What a training step descends: the plain loss, or MAML's loss after adaptation."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from replication.learning.compute import Compute
from replication.learning.kernels import Kernel
from replication.learning.layers import Weights, per_task
from replication.learning.model import Model, window_nll
from replication.learning.noise import Masks

Gradient = tuple[Tensor, list[Tensor]]  # a loss, and its gradient in the order of the weights
Objective = Callable[[Weights, Tensor, Masks | None], Gradient]


@dataclass(frozen=True)
class Adaptation:
    """The inner loop: `steps` steps of SGD on a task's first `support` windows."""

    rate: float
    steps: int
    support: int


def draw_keep(model: Model, masks: Masks | None, windows: Tensor, *lead: int) -> Tensor | None:
    """Dropout masks for scoring `windows`, with `lead` as further leading axes."""
    tasks, count, length = windows.shape
    return masks.draw(*lead, *model.mask_shape(tasks, count, length - 1)) if masks else None


@torch.enable_grad()
def gradient_of(loss: Callable[..., Tensor], weights: Weights, *tensors: Tensor) -> Gradient:
    """Of `loss(weights, *tensors)`. Weights that it does not use get zeros."""
    leaves = _as_leaves(weights)
    value = loss(leaves, *tensors)
    slopes = torch.autograd.grad(value, list(leaves.values()), materialize_grads=True)
    return value.detach(), [slope.contiguous() for slope in slopes]


@torch.enable_grad()
def descend(
    loss: Callable[[Weights, int], Tensor],
    weights: Weights,
    rate: float | Tensor,
    steps: int,
    second_order: bool = False,
) -> Weights:
    """The weights after SGD on `loss(weights, step)`, which gives one value per task."""
    for step in range(steps):
        if not second_order:
            weights = _as_leaves(weights)
        slopes = torch.autograd.grad(
            loss(weights, step).sum(),
            list(weights.values()),
            create_graph=second_order,
            materialize_grads=True,
        )
        weights = {
            name: weight - rate * slope
            for (name, weight), slope in zip(weights.items(), slopes, strict=True)
        }
    return weights if second_order else {name: weight.detach() for name, weight in weights.items()}


def adapt(
    model: Model,
    weights: Weights,
    support: Tensor,
    keeps: Tensor | None,
    rate: float | Tensor,
    steps: int,
    dtype: torch.dtype,
    second_order: bool = False,
) -> Weights:
    """Each task's weights after SGD on its support windows. The update is never in `dtype`."""

    def loss(weights: Weights, step: int) -> Tensor:
        keep = None if keeps is None else keeps[step]
        return window_nll(model, weights, support, keep, dtype).mean(-1)

    return descend(loss, weights, rate, steps, second_order)


@torch.enable_grad()
def query_gradient(
    model: Model,
    adaptation: Adaptation | None,
    dtype: torch.dtype,
    weights: Weights,
    query: Tensor,
    query_keep: Tensor | None,
    support: Tensor | None = None,
    support_keeps: Tensor | None = None,
) -> Gradient:
    """The sum over tasks of the query loss, differentiated through the adaptation if any."""
    start = _as_leaves(weights)
    adapted: Weights = per_task(start, len(query))
    if adaptation and support is not None:
        rate, steps = adaptation.rate, adaptation.steps
        adapted = adapt(model, adapted, support, support_keeps, rate, steps, dtype, True)
    loss = window_nll(model, adapted, query, query_keep, dtype).mean(-1).sum()
    slopes = torch.autograd.grad(loss, list(start.values()))
    return loss.detach(), [slope.contiguous() for slope in slopes]


def maml(model: Model, adaptation: Adaptation, compute: Compute) -> Objective:
    """Exact second-order MAML on (task, window, time): mean loss, and task gradients summed."""
    kernel = Kernel(partial(query_gradient, model, adaptation, compute.dtype), compute)

    def of_tasks(weights: Weights, episodes: Tensor, masks: Masks | None) -> Gradient:
        support, query = episodes.tensor_split([adaptation.support], dim=1)
        support_keeps = draw_keep(model, masks, support, adaptation.steps)
        return kernel(weights, query, draw_keep(model, masks, query), support, support_keeps)

    def objective(weights: Weights, episodes: Tensor, masks: Masks | None) -> Gradient:
        size = compute.at_once(len(episodes), model.cpu_windows // adaptation.support)
        loss, slopes = _total(of_tasks(weights, part, masks) for part in episodes.split(size))
        return loss / len(episodes), slopes

    return objective


def plain(model: Model, compute: Compute) -> Objective:
    """The mean loss of a batch of (window, time), and its gradient."""
    kernel = Kernel(partial(query_gradient, model, None, compute.dtype), compute)

    def objective(weights: Weights, batch: Tensor, masks: Masks | None) -> Gradient:
        parts = batch[None].split(compute.at_once(len(batch), model.cpu_windows), dim=1)
        return _mean((kernel(weights, x, draw_keep(model, masks, x)) for x in parts), len(parts))

    return objective


def of_loss(
    loss: Callable[..., Tensor], compute: Compute, cpu_rows: int
) -> Callable[..., Gradient]:
    """The gradient of any `loss(weights, *tensors)` that is a mean over the tensors' rows."""
    return in_parts(partial(gradient_of, loss), compute, cpu_rows)


def in_parts(
    gradient: Callable[..., Gradient], compute: Compute, cpu_rows: int, gpu_rows: int | None = None
) -> Callable[..., Gradient]:
    """Any `gradient(weights, *tensors)` that is a mean over rows, on as many at once as suits."""
    kernel = Kernel(gradient, compute)

    def objective(weights: Weights, *tensors: Tensor) -> Gradient:
        size = compute.at_once(len(tensors[0]), cpu_rows, gpu_rows)
        parts = zip(*(tensor.split(size) for tensor in tensors), strict=True)
        return _mean((kernel(weights, *part) for part in parts), len(tensors[0]) // size)

    return objective


def _mean(gradients: Iterable[Gradient], count: int) -> Gradient:
    loss, slopes = _total(gradients)
    if count > 1:
        slopes = list(torch._foreach_div(slopes, count))
    return loss / count, slopes


def _as_leaves(weights: Weights) -> dict[str, Tensor]:
    return {name: weight.detach().requires_grad_() for name, weight in weights.items()}


def _total(gradients: Iterable[Gradient]) -> Gradient:
    rest = iter(gradients)
    loss, slopes = next(rest)
    # Out of place: two weights with the same gradient may share one tensor.
    for more_loss, more in rest:
        loss, slopes = loss + more_loss, list(torch._foreach_add(slopes, more))
    return loss, slopes
