"""Meta-learning on any `nn.Module` that maps (window, time) tokens to next-token logits.

Parameters and windows have a task axis first, so that one call adapts many tasks.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn
from torch.func import functional_call

from replication.learning.params import Params, map_tasks, one_hot

Loss = Callable[[Params], Tensor]  # from each task's parameters to each task's loss


@dataclass(frozen=True)
class InnerConfig:
    """The inner loop: so many steps of SGD at this learning rate."""

    rate: float
    steps: int


def token_nll(log_probs: Tensor, targets: Tensor) -> Tensor:
    """Nats for each target, given log probabilities with one more axis. They may be -inf."""
    return -log_probs.where(one_hot(targets, log_probs.shape[-1], torch.bool), 0).sum(-1)


def window_nll(model: nn.Module, params: Params, windows: Tensor) -> Tensor:
    """Nats per token, (task, window), of all but each window's first token."""
    logits = map_tasks(partial(functional_call, model), params, windows[..., :-1].long())
    logits = logits.to(torch.promote_types(logits.dtype, torch.float32))
    return token_nll(logits.log_softmax(-1), windows[..., 1:]).mean(-1)


def loss_on(model: nn.Module, windows: Tensor) -> Loss:
    return lambda params: window_nll(model, params, windows).mean(-1)


def sgd_steps(loss: Loss, params: Params, inner: InnerConfig, second_order: bool = False) -> Params:
    """Each task's parameters after the inner loop. Without `second_order`, steps are constants."""
    for _ in range(inner.steps):
        with torch.enable_grad():
            own = (
                params
                if second_order
                else {k: p.detach().requires_grad_() for k, p in params.items()}
            )
            grads = torch.autograd.grad(
                loss(own).sum(), [*own.values()], create_graph=second_order, materialize_grads=True
            )
        params = {
            k: p - inner.rate * grad for (k, p), grad in zip(params.items(), grads, strict=True)
        }
    return params


def maml_loss(
    support: Loss, query: Loss, params: Params, inner: InnerConfig, second_order: bool = True
) -> Tensor:
    """MAML (Finn et al. 2017): each task's query loss after adapting to its support set."""
    return query(sgd_steps(support, params, inner, second_order))


def reptile_loss(start: Params, end: Params) -> Tensor:
    """Reptile (Nichol et al. 2018): each task's gradient is its start minus its adapted end."""
    distances = [(start[name] - end[name].detach()).square().flatten(1).sum(1) for name in start]
    return torch.stack(distances).sum(0) / 2
