"""Section 4.2 and appendix B.2: free energy, from mixtures of diagonal Gaussians."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from replication.learning.params import one_hot
from replication.learning.sampling import draw


class Mixture(NamedTuple):
    log_weights: Tensor  # (..., component)
    means: Tensor  # (..., component, dimension)
    spreads: Tensor  # standard deviations, like the means

    def log_density(self, points: Tensor) -> Tensor:
        """Equation 31, from (..., point, dimension) to (..., point)."""
        away = (points[..., None, :] - self.means[..., None, :, :]) / self.spreads[..., None, :, :]
        heights = self.log_weights - self.spreads.log().sum(-1)
        constant = points.shape[-1] * math.log(2 * math.pi) / 2
        return (heights[..., None, :] - away.square().sum(-1) / 2).logsumexp(-1) - constant

    def sample(self, noise: Tensor) -> Tensor:
        """`noise` is standard normal, (..., point, 1 + dimension). Its first entry picks the
        component, and the gradient reaches that component's mean and spread."""
        uniforms = torch.special.ndtr(noise[..., 0]).clamp(max=1 - 1e-6)
        picked = draw(self.log_weights.detach()[..., None, :], uniforms)
        chosen = one_hot(picked, self.log_weights.shape[-1], self.means.dtype)[..., None]
        mean, spread = ((chosen * x[..., None, :, :]).sum(-2) for x in (self.means, self.spreads))
        return mean + spread * noise[..., 1:]


def divergence(posterior: Mixture, prior: Mixture, noise: Tensor) -> Tensor:
    """Equation 29: a Monte Carlo estimate of KL(posterior, prior)."""
    points = posterior.sample(noise)
    return (posterior.log_density(points) - prior.log_density(points)).mean(-1)


def free_energy(
    prior: Mixture, posterior: Mixture, contexts: Tensor, noise: Tensor
) -> tuple[Tensor, Tensor]:
    """Equations 6 and 7: the inaccuracy and the complexity of each context vector."""
    return -prior.log_density(contexts[..., None, :])[..., 0], divergence(posterior, prior, noise)


def collapse(contexts: Tensor, real: Tensor) -> Tensor:
    """How far the covariance of the `real` vectors is from the identity: 1 for a constant."""
    x, weight = contexts.flatten(0, -2), real.reshape(-1, 1) / real.sum()
    x = x - (weight * x).sum(0)
    excess = (weight * x).T @ x - torch.eye(x.shape[1], device=x.device)
    return excess.square().sum() / x.shape[1]
