"""A module's parameters as a plain dictionary, so that each task can have its own."""

import copy
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn

Params = Mapping[str, Tensor]


def trainable(module: nn.Module) -> dict[str, Tensor]:
    """Copies of its parameters, without buffers, frozen ones or second names of tied ones."""
    return {k: x.detach().clone() for k, x in module.named_parameters() if x.requires_grad}


def per_task(params: Params, tasks: int) -> dict[str, Tensor]:
    """The same parameters for each of `tasks` tasks, along a new first axis, without copying."""
    return {name: param.expand(tasks, *param.shape) for name, param in params.items()}


def map_tasks(function: Callable[..., Tensor], params: Params, *inputs: Tensor) -> Tensor:
    """`function(params, *inputs)` for each task along the first axis of all of them."""
    if len(inputs[0]) > 1:
        return torch.vmap(function, randomness="different")(dict(params), *inputs)
    # A single task needs no `vmap`, which some layers, such as `nn.GRU`, do not support.
    own = {name: param.squeeze(0) for name, param in params.items()}
    return function(own, *(x.squeeze(0) for x in inputs))[None]


def with_params[Module: nn.Module](module: Module, params: Params, prefix: str = "") -> Module:
    """A view of `module` that uses `params`. Unlike `functional_call`, it serves every method."""
    view: Any = copy.copy(module)
    view._parameters = {name: params.get(prefix + name) for name in module._parameters}
    view._modules = {
        name: with_params(child, params, f"{prefix}{name}.")
        for name, child in module.named_children()
    }
    return view


def one_hot(tokens: Tensor, size: int, dtype: torch.dtype) -> Tensor:
    """Unlike `F.one_hot`, this never reads the tokens' values, which a trace cannot do."""
    return (tokens[..., None] == torch.arange(size, device=tokens.device)).to(dtype)
