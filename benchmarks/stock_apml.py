"""APML's phase 3 as one would first write it: stock layers and distributions, task by task."""

import copy
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.distributions import Categorical, Independent, MixtureSameFamily, Normal
from torch.nn.functional import cross_entropy, softplus

from replication.apml.sec4_1_core import LAYERS, LEAST_SPREAD, CoreConfig
from replication.learning.params import Params
from replication.music.remi import VOCABULARY


class StockCore(nn.Module):
    def __init__(self, core: CoreConfig, weights: Params) -> None:
        super().__init__()
        self.core = core

        def linear(name: str) -> nn.Linear:
            layer = nn.Linear(*weights[f"{name}.weight"].shape[::-1])
            layer.load_state_dict({x: weights[f"{name}.{x}"] for x in ("weight", "bias")})
            return layer

        norm = nn.LayerNorm(core.context, elementwise_affine=False)
        self.adapter = nn.Sequential(linear("adapter.up"), nn.GELU(), linear("adapter.down"), norm)
        self.grus = nn.ModuleList()
        for n in range(LAYERS):
            layer = nn.GRU(core.hidden if n else core.context, core.hidden, batch_first=True)
            kinds = {"ih": "input", "hh": "state"}
            layer.load_state_dict(
                {
                    f"{x}_{k}_l0": weights[f"gru{n}.{kinds[k]}.{x}"]
                    for k in kinds
                    for x in ("weight", "bias")
                }
            )
            self.grus.append(layer)
        self.priors = nn.ModuleList(linear(f"prior{n}") for n in range(LAYERS))
        self.posteriors = nn.ModuleList(linear(f"posterior{n}") for n in range(LAYERS))
        self.guidance = nn.Parameter(weights["guidance"].clone())
        self.adapter.requires_grad_(False)
        self.to(weights["guidance"].device)

    def in_our_order(self) -> list[Tensor]:
        found: list[Tensor] = list(self.adapter.parameters())
        for layer, prior, posterior in zip(self.grus, self.priors, self.posteriors, strict=True):
            ih, hh, ih_bias, hh_bias = layer.parameters()
            found += [ih, ih_bias, hh, hh_bias, *prior.parameters(), *posterior.parameters()]
        return [self.guidance, *found]

    def mixture(self, heads: nn.ModuleList, states: list[Tensor]) -> MixtureSameFamily:
        size = self.core.context
        parts = [
            head(x).unflatten(-1, (-1, 1 + 2 * size)) for head, x in zip(heads, states, strict=True)
        ]
        shares = torch.cat([part[..., 0].softmax(-1) for part in parts], -1)
        means, spreads = torch.cat(parts, -2)[..., 1:].chunk(2, -1)
        gaussians = Independent(Normal(means, LEAST_SPREAD + softplus(spreads)), 1)
        return MixtureSameFamily(Categorical(shares), gaussians)

    def forward(self, beliefs: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """The mean free energy, with one sample for each KL, and the top layer's states."""
        x = contexts = self.adapter(beliefs)
        states = [x := layer(x)[0] for layer in self.grus]
        prior = self.mixture(self.priors, [x[:, :-1] for x in states])
        posterior = self.mixture(self.posteriors, [x[:, 1:] for x in states])
        bounds = posterior.mixture_distribution.probs.cumsum(-1)
        picked = (bounds[..., :-1] <= torch.special.ndtr(noise[:, :, 0, :1])).sum(-1)
        gaussians = posterior.component_distribution
        points = (gaussians.mean + gaussians.stddev * noise[:, :, :1, 1:]).take_along_dim(
            picked[..., None, None], 2
        )[:, :, 0]
        complexity = posterior.log_prob(points) - prior.log_prob(points)
        return (complexity - prior.log_prob(contexts[:, 1:])).mean(), states[-1]


def meta_gradient(
    start: StockCore,
    features_of: Callable[[Tensor], Tensor],
    episodes: Tensor,
    noise: Tensor,
    shots: int,
    settings: dict[str, float],
) -> list[Tensor]:
    """First-order MAML. The backbone reads each episode once."""
    totals = [torch.zeros_like(weight) for weight in start.in_our_order()]
    for tokens, own_noise in zip(episodes, noise, strict=True):
        core, features = copy.deepcopy(start), features_of(tokens[None])[0]
        for layer in core.modules():
            if isinstance(layer, nn.GRU):
                layer.flatten_parameters()
        beliefs, logits = features[..., :-VOCABULARY], features[shots:, :-1, -VOCABULARY:]
        sgd = torch.optim.SGD(core.parameters(), settings["rate"])
        for _ in range(int(settings["steps"])):
            core(beliefs[:shots], own_noise[:shots])[0].backward()
            sgd.step()
            sgd.zero_grad()
        energy, states = core(beliefs[shots:], own_noise[shots:])
        logits = logits + settings["strength"] * states[:, :-1].detach() @ core.guidance.T
        (energy + cross_entropy(logits.mT, tokens[shots:, 1:])).backward()
        for total, weight in zip(totals, core.in_our_order(), strict=True):
            total += 0 if weight.grad is None else weight.grad / len(episodes)
    return totals
