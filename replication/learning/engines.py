"""Two ways to train, adapt and score one module: ours, and the plain one with `higher`.

Parameters that have been adapted, and windows, have a task axis first.
"""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from replication.learning.compute import Compute
from replication.learning.fast.layers import accelerated, windows_at_once
from replication.learning.fast.tracing import Kernel
from replication.learning.gradients import Gradient, chunked_gradient
from replication.learning.maml import InnerConfig, loss_on, maml_loss, sgd_steps, window_nll
from replication.learning.params import Params, per_task


class FastEngine:
    """Gradients are computed in `compute.dtype`, and updates and scores in float32. Dropout is on
    if the model is in training mode now."""

    def __init__(self, model: nn.Module, compute: Compute) -> None:
        self.model, self.mixed = accelerated(model), accelerated(model, compute.dtype)
        self.compute = compute
        self.nll = Kernel(partial(window_nll, self.model), compute)
        self._step = Kernel(self._traceable_step, compute)

    def tasks_at_once(self, tasks: int, windows: int) -> int:
        return self.compute.at_once(tasks, windows_at_once(self.model) // windows)

    def sgd_step(self, params: Params, support: Tensor, rate: float) -> Params:
        # As a tensor, another learning rate needs no new trace.
        return self._step(params, support, torch.full((), rate, device=support.device))

    def _traceable_step(self, params: Params, support: Tensor, rate: Any) -> Params:
        return sgd_steps(loss_on(self.mixed, support), params, InnerConfig(rate, 1))

    def maml(self, inner: InnerConfig, shots: int) -> Callable[..., Gradient]:
        """Of parameters and (task, window, time): the mean query loss and its meta-gradient."""

        def loss(params: Params, tasks: Tensor) -> Tensor:
            support, query = (loss_on(self.mixed, x) for x in tasks.tensor_split([shots], 1))
            return maml_loss(support, query, per_task(params, len(tasks)), inner).mean()

        return chunked_gradient(loss, self.compute, windows_at_once(self.model) // shots)

    def baseline(self) -> Callable[..., Gradient]:
        """Of parameters and (window, time): the mean loss and its gradient."""

        def loss(params: Params, batch: Tensor) -> Tensor:
            return window_nll(self.mixed, per_task(params, 1), batch[None]).mean()

        return chunked_gradient(loss, self.compute, windows_at_once(self.model))


class HigherEngine:
    """The authors' way: the module as it is, in float32, one task after another."""

    def __init__(self, model: nn.Module, compute: Compute) -> None:
        # A copy, because each call loads other parameters into it.
        self.model = copy.deepcopy(model)

    @torch.no_grad()
    def nll(self, params: Params, windows: Tensor) -> Tensor:
        return window_nll(self.model, params, windows)

    def tasks_at_once(self, tasks: int, windows: int) -> int:
        return 1

    def sgd_step(self, params: Params, support: Tensor, rate: float) -> Params:
        self.model.load_state_dict({name: param[0] for name, param in params.items()}, strict=False)
        with self._adapted(support[0], InnerConfig(rate, 1), second_order=False) as adapted:
            found = dict(adapted.named_parameters())
            return {name: found[name].detach()[None] for name in params}

    def maml(self, inner: InnerConfig, shots: int) -> Callable[..., Gradient]:
        def task_loss(task: Tensor) -> Tensor:
            with self._adapted(task[:shots], inner, second_order=True) as adapted:
                return _cross_entropy(adapted, task[shots:])

        return partial(self._backward, task_loss)

    def baseline(self) -> Callable[..., Gradient]:
        loss = partial(_cross_entropy, self.model)
        return lambda params, batch: self._backward(loss, params, batch[None])

    def _backward(self, loss: Callable[..., Tensor], params: Params, tasks: Tensor) -> Gradient:
        self.model.load_state_dict(params, strict=False)
        self.model.zero_grad()
        total = torch.zeros((), device=tasks.device)
        for value in (loss(task) / len(tasks) for task in tasks):
            value.backward()
            total += value.detach()
        leaves = map(self.model.get_parameter, params)
        return total, [torch.zeros_like(x) if x.grad is None else x.grad for x in leaves]

    @contextmanager
    def _adapted(self, support: Tensor, inner: InnerConfig, second_order: bool) -> Iterator[Any]:
        import higher  # here, because a bare node may lack it

        sgd = torch.optim.SGD([x for x in self.model.parameters() if x.requires_grad], inner.rate)
        order = {"copy_initial_weights": not second_order, "track_higher_grads": second_order}
        with (
            # Fused attention and cuDNN's LSTM have no second derivative.
            sdpa_kernel(SDPBackend.MATH),
            torch.backends.cudnn.flags(enabled=False),
            higher.innerloop_ctx(self.model, sgd, **order) as (adapted, optimizer),
        ):
            for _ in range(inner.steps):
                optimizer.step(_cross_entropy(adapted, support))
            yield adapted


def _cross_entropy(model: nn.Module, windows: Tensor) -> Tensor:
    return nn.functional.cross_entropy(model(windows[:, :-1].long()).mT, windows[:, 1:].long())


ENGINES: dict[str, type[FastEngine | HigherEngine]] = {"fast": FastEngine, "higher": HigherEngine}
