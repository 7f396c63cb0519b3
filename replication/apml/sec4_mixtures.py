"""Section 4.2 and appendix B.2: mixtures of Gaussians with diagonal covariances."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from replication.learning.layers import one_hot
from replication.learning.sampling import draw


class Mixture(NamedTuple):
    log_shares: Tensor  # (..., component)
    means: Tensor  # (..., component, dimension)
    spreads: Tensor  # standard deviations, like the means

    def log_density(self, points: Tensor) -> Tensor:
        """Equation 31, from (..., point, dimension) to (..., point)."""
        away = (points[..., None, :] - self.means[..., None, :, :]) / self.spreads[..., None, :, :]
        heights = self.log_shares - self.spreads.log().sum(-1)
        constant = points.shape[-1] * math.log(2 * math.pi) / 2
        return (heights[..., None, :] - away.square().sum(-1) / 2).logsumexp(-1) - constant

    def sample(self, noise: Tensor) -> Tensor:
        """`noise` is standard normal, (..., point, 1 + dimension). Its first entry picks the
        component, and the gradient reaches that component's mean and spread."""
        uniforms = torch.special.ndtr(noise[..., 0]).clamp(max=1 - 1e-6)
        picked = draw(self.log_shares.detach()[..., None, :], uniforms)
        chosen = one_hot(picked, self.log_shares.shape[-1], self.means.dtype)[..., None]
        mean, spread = ((chosen * x[..., None, :, :]).sum(-2) for x in (self.means, self.spreads))
        return mean + spread * noise[..., 1:]


def divergence(posterior: Mixture, prior: Mixture, noise: Tensor) -> Tensor:
    """Equation 29: a Monte Carlo estimate of KL(posterior, prior)."""
    points = posterior.sample(noise)
    return (posterior.log_density(points) - prior.log_density(points)).mean(-1)
