"""Section 4.1: the adapter, the aesthetic core and its guidance."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, layer_norm, softplus

from replication.apml.sec4_2_free_energy import Mixture, free_energy
from replication.learning.fast.gru import gru
from replication.learning.fast.linear import Linear, linear
from replication.music.remi import VOCABULARY

LAYERS = 3
# Free energy is the core's surprise at the adapter's output, so a constant output would take it to
# minus infinity. To prevent that, free energy never trains the adapter, and no Gaussian is narrower
# than this.
LEAST_SPREAD = 0.1


@dataclass(frozen=True)
class CoreConfig:
    hidden: int
    context: int
    mixtures: int  # per layer
    kl_samples: int

    def noise_shape(self, tasks: int, rows: int, time: int) -> tuple[int, ...]:
        """For the free energy of so many context vectors."""
        return tasks, rows, time - 1, self.kl_samples, 1 + self.context


class Adapter(nn.Module):
    """From the backbone's beliefs to context vectors."""

    def __init__(self, width: int, context: int) -> None:
        super().__init__()
        self.up, self.down = Linear(width + 1, width), Linear(width, context)

    def forward(self, beliefs: Tensor) -> Tensor:
        contexts = self.down(gelu(self.up(beliefs.float())))
        return layer_norm(contexts, contexts.shape[-1:])


class GRU(nn.Module):
    """One layer. Its parameters must have a task axis, which those of `nn.GRU` cannot."""

    def __init__(self, inputs: int, hidden: int, second_order: bool) -> None:
        super().__init__()
        self.second_order = second_order
        self.input, self.state = Linear(inputs, 3 * hidden), Linear(hidden, 3 * hidden)

    def forward(self, x: Tensor, start: Tensor) -> Tensor:
        return gru(self.input(x), start, self.state.weight, self.state.bias, self.second_order)


class Core(nn.Module):
    """For a backbone of some width. Guidance starts at zero."""

    def __init__(self, config: CoreConfig, width: int, second_order: bool = False) -> None:
        super().__init__()
        self.config, self.adapter = config, Adapter(width, config.context)
        for n in range(LAYERS):
            self.add_module(
                f"gru{n}", GRU(config.hidden if n else config.context, config.hidden, second_order)
            )
            for head in (f"prior{n}", f"posterior{n}"):
                self.add_module(
                    head, Linear(config.hidden, config.mixtures * (1 + 2 * config.context))
                )
        self.guidance = nn.Parameter(torch.zeros(VOCABULARY, config.hidden))

    def forward(self, contexts: Tensor, start: Tensor | None = None) -> Tensor:
        """The states, (layer, task, row, time, hidden), after the states `start` or after zeros."""
        if start is None:
            start = contexts.new_zeros(LAYERS, *contexts.shape[:2], self.config.hidden)
        states = [contexts]
        for n in range(LAYERS):
            states.append(getattr(self, f"gru{n}")(states[-1], start[n]))
        return torch.stack(states[1:])

    def push(self, states: Tensor) -> Tensor:
        """Equation 24, before its strength. The guidance embedding is the top layer's state."""
        return linear(states[-1], self.guidance)

    def free_energy(self, contexts: Tensor, states: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """The inaccuracy and complexity of every context vector but the first."""
        prior = self.mixture("prior", states[:, :, :, :-1])
        posterior = self.mixture("posterior", states[:, :, :, 1:])
        return free_energy(prior, posterior, contexts[:, :, 1:], noise)

    def mixture(self, head: str, states: Tensor) -> Mixture:
        """The layers' mixtures, with an equal weight for each layer."""
        found = torch.stack([getattr(self, f"{head}{n}")(x) for n, x in enumerate(states)], -2)
        found, size = found.unflatten(-1, (self.config.mixtures, -1)), self.config.context
        logits, means, spreads = found.split([1, size, size], -1)
        log_weights = logits[..., 0].log_softmax(-1).flatten(-2) - math.log(LAYERS)
        spreads = LEAST_SPREAD + softplus(spreads)
        return Mixture(log_weights, means.flatten(-3, -2), spreads.flatten(-3, -2))
