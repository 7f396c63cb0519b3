"""Sections 4.1 and 4.2: the adapter, the aesthetic core, its free energy and its guidance."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import gelu, layer_norm, softplus

from replication.apml.sec4_backbone import project
from replication.apml.sec4_mixtures import Mixture, divergence
from replication.learning.gru import gru
from replication.learning.layers import Weights, linear_weights
from replication.music.remi import VOCABULARY

LAYERS = 3
# Free energy is the core's surprise at the adapter's output, so a constant output would take it to
# minus infinity. So free energy never trains the adapter, `collapse` does, and no Gaussian is
# narrower than this.
LEAST_SPREAD = 0.1


@dataclass(frozen=True)
class Core:
    hidden: int
    context: int
    mixtures: int  # per layer
    kl_samples: int

    def initial_weights(self, seed: int, width: int) -> dict[str, Tensor]:
        """For a backbone of that width. Guidance starts at nothing."""
        hidden, parameters = self.hidden, self.mixtures * (1 + 2 * self.context)
        sizes = {"adapter.up": (width + 1, width), "adapter.down": (width, self.context)}
        for n in range(LAYERS):
            sizes[f"gru{n}.input"] = hidden if n else self.context, 3 * hidden
            sizes[f"gru{n}.state"] = hidden, 3 * hidden
            sizes |= {f"{head}{n}": (hidden, parameters) for head in ("prior", "posterior")}
        return linear_weights(sizes, seed) | {"guidance": torch.zeros(VOCABULARY, hidden)}

    def noise_shape(self, tasks: int, rows: int, time: int) -> tuple[int, ...]:
        """For the free energy of so many context vectors."""
        return tasks, rows, time - 1, self.kl_samples, 1 + self.context

    def contexts(self, weights: Weights, beliefs: Tensor) -> Tensor:
        hidden = gelu(_linear(beliefs.float(), weights, "adapter.up"))
        return layer_norm(_linear(hidden, weights, "adapter.down"), [self.context])

    def states(self, weights: Weights, contexts: Tensor, start: Tensor | None = None) -> Tensor:
        """(layer, task, row, time, hidden), after the states `start` or after zeros."""
        if start is None:
            start = contexts.new_zeros(LAYERS, *contexts.shape[:2], self.hidden)
        x, found = contexts, []
        for n in range(LAYERS):
            own = (weights[f"gru{n}.state.{part}"] for part in ("weight", "bias"))
            x = gru(_linear(x, weights, f"gru{n}.input"), start[n], *own)
            found.append(x)
        return torch.stack(found)

    def guidance(self, weights: Weights, states: Tensor) -> Tensor:
        """Equation 24, before its strength. The guidance embedding is the top layer's state."""
        return project(states[-1], weights["guidance"])

    def free_energy(
        self, weights: Weights, contexts: Tensor, states: Tensor, noise: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Equations 6 and 7, inaccuracy and complexity, of every context vector but the first."""
        prior = self.mixture(weights, "prior", states[:, :, :, :-1])
        posterior = self.mixture(weights, "posterior", states[:, :, :, 1:])
        surprisal = -prior.log_density(contexts[:, :, 1:, None])[..., 0]
        return surprisal, divergence(posterior, prior, noise)

    def mixture(self, weights: Weights, head: str, states: Tensor) -> Mixture:
        """The layers' mixtures, with an equal share for each layer."""
        found = torch.stack([_linear(x, weights, f"{head}{n}") for n, x in enumerate(states)], -2)
        shares, means, spreads = found.unflatten(-1, (self.mixtures, -1)).split(
            [1, self.context, self.context], -1
        )
        log_shares = shares[..., 0].log_softmax(-1).flatten(-2) - math.log(LAYERS)
        spreads = LEAST_SPREAD + softplus(spreads)
        return Mixture(log_shares, means.flatten(-3, -2), spreads.flatten(-3, -2))


def collapse(contexts: Tensor, real: Tensor) -> Tensor:
    """How far the covariance of the `real` vectors is from the identity: 1 for a constant."""
    x, share = contexts.flatten(0, -2), real.reshape(-1, 1) / real.sum()
    x = x - (share * x).sum(0)
    excess = (share * x).T @ x - torch.eye(x.shape[1], device=x.device)
    return excess.square().sum() / x.shape[1]


def _linear(x: Tensor, weights: Weights, name: str) -> Tensor:
    return project(x, weights[f"{name}.weight"], weights[f"{name}.bias"])
