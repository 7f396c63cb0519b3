"""How gradients become steps: Adam or SGD, optionally Muon for hidden matrices, and a schedule."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from replication.learning.fast.muon import Muon
from replication.learning.params import Params


@dataclass(frozen=True)
class OptimizerConfig:
    """With only a `rate`, this is plain Adam."""

    rate: float
    matrix_rate: float = 0.0  # if set, Muon's, for the weights whose names end in ".hidden"
    warm_up: float = 0.0  # the fraction of the steps over which the rates rise from 0
    cool_down: float = 0.0  # and the fraction over which they fall to 0
    betas: tuple[float, float] | None = (0.9, 0.999)  # None gives plain SGD
    epsilon: float = 1e-8
    decay: float = 0.0  # of the weights, as in AdamW
    cosine: bool = False  # whether the rates cool down along half a cosine, not a line

    def rate_factor(self, step: int, steps: int) -> float:
        """What the learning rates are multiplied by at a step, counted from 0."""
        rising = (step + 1) / max(self.warm_up * steps, 1)
        falling = min(1.0, (steps - step) / max(self.cool_down * steps, 1))
        return min(rising, math.sin(falling * math.pi / 2) ** 2 if self.cosine else falling)


class Optimizer:
    """PyTorch's optimisers, with their state in a plain dictionary that a checkpoint can hold."""

    def __init__(
        self, weights: Params, config: OptimizerConfig, state: dict[str, Tensor], threads: int = 1
    ) -> None:
        self.weights = weights
        hidden = [name for name in weights if config.matrix_rate and name.endswith(".hidden")]
        others = [weight for name, weight in weights.items() if name not in hidden]
        self.parts: list[torch.optim.Optimizer] = [
            torch.optim.AdamW(
                others, config.rate, config.betas, config.epsilon, config.decay, fused=True
            )
            if config.betas
            else torch.optim.SGD(others, config.rate)
        ]
        if hidden:
            matrices = [weights[name] for name in hidden]
            self.parts.append(
                Muon(matrices, config.matrix_rate, weight_decay=0.05, threads=threads)
            )
        self.owners = {name: self.parts[name in hidden] for name in weights}
        for key, tensor in state.items():
            name, part = key.rsplit("/", 1)
            self.owners[name].state[weights[name]][part] = tensor

    def step(self, grads: list[Tensor], rate_factor: float = 1.0) -> None:
        for weight, grad in zip(self.weights.values(), grads, strict=True):
            weight.grad = grad
        for part in self.parts:
            part.param_groups[0]["lr"] = rate_factor * part.defaults["lr"]
            part.step()

    def state(self) -> dict[str, Tensor]:
        return {
            f"{name}/{part}": tensor
            for name, weight in self.weights.items()
            for part, tensor in self.owners[name].state[weight].items()
        }


@torch.enable_grad()
def adam_steps(
    loss: Callable[..., Tensor], steps: int, *groups: tuple[Params, float]
) -> list[Params]:
    """Each group of (parameters, learning rate) after Adam on `loss(step, *parameters)`.

    The loss has one value per task. Adam is elementwise, so tasks do not affect each other.
    """
    copies = [
        {k: w.clone(memory_format=torch.contiguous_format).requires_grad_() for k, w in own.items()}
        for own, _ in groups
    ]
    parts = [{"params": own.values(), "lr": x[1]} for own, x in zip(copies, groups, strict=True)]
    adam = torch.optim.Adam(parts, fused=True)
    for step in range(steps):
        loss(step, *copies).sum().backward()
        adam.step()
        adam.zero_grad()
    return [{name: weight.detach() for name, weight in own.items()} for own in copies]
