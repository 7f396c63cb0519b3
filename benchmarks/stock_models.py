"""MAML by `torch.func.vmap`, and sampling with no cache, as one would first write them."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode

from replication.learning.params import Params


def loss(module: Any, windows: Tensor) -> Tensor:
    windows = windows.long()
    return nn.functional.cross_entropy(module(windows[:, :-1]).mT, windows[:, 1:])


class _SpeltOutLayerNorm(TorchFunctionMode):
    """Under `vmap`, the built-in layer norm's second derivative disagrees with `higher`'s."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is not nn.functional.layer_norm:
            return func(*args, **kwargs or {})
        variance, mean = torch.var_mean(args[0], -1, correction=0, keepdim=True)
        normal = (args[0] - mean) * torch.rsqrt(variance + kwargs["eps"])
        return normal * kwargs["weight"] + kwargs["bias"]


def maml_by_vmap(module: nn.Module, episodes: Tensor, support: int, rate: float) -> None:
    """Adds the meta-gradient to the module's gradients, all tasks at once. Not for `nn.LSTM`."""

    def loss_at(weights: Params, windows: Tensor) -> Tensor:
        return loss(lambda x: torch.func.functional_call(module, dict(weights), x), windows)

    def query_loss(weights: Params, task: Tensor) -> Tensor:
        grads = torch.func.grad(loss_at)(weights, task[:support])
        return loss_at({k: weights[k] - rate * grads[k] for k in weights}, task[support:])

    with sdpa_kernel(SDPBackend.MATH), _SpeltOutLayerNorm():
        over_tasks = torch.func.vmap(query_loss, in_dims=(None, 0), randomness="different")
        over_tasks(dict(module.named_parameters()), episodes).mean().backward()


@torch.no_grad()
def continue_uncached(module: nn.Module, primes: Tensor, uniforms: Tensor) -> Tensor:
    """Runs the whole prefix for every token. `uniforms` (window, new token) decide the draws."""
    tokens = primes.long()
    for uniform in uniforms.T:
        below = module(tokens)[:, -1].softmax(-1).cumsum(-1) < uniform[:, None]
        tokens = torch.cat([tokens, below.sum(-1, keepdim=True).clamp(max=127)], dim=1)
    return tokens[:, primes.shape[1] :]
