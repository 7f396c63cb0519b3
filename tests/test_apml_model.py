"""APML's backbone, mixtures and core, against stock PyTorch and formulas spelt out."""

import copy
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import distributions as stock

from replication.apml import sec4_1_backbone
from replication.apml.sec4_1_backbone import Backbone, BackboneConfig, beliefs
from replication.apml.sec4_1_core import LEAST_SPREAD, Core, CoreConfig
from replication.apml.sec4_1_generation import AdaptedModel
from replication.apml.sec4_2_free_energy import Mixture, divergence
from replication.apml.sec5_4_baselines import WithoutMetaLearning
from replication.files import read_yaml
from replication.learning.fast.gru import gru
from replication.learning.gradients import gradient_of
from replication.learning.optimizer import OptimizerConfig
from replication.learning.params import per_task, with_params
from replication.learning.sampling import nucleus
from replication.learning.seeding import seeded
from replication.music.remi import BAR, PAD, VOCABULARY
from replication.workflow.settings import layered

CORE = CoreConfig(6, 4, 2, 1)
with seeded(0):
    BACKBONE, UNTRAINED = Backbone(BackboneConfig(2, 16, 2, 24, reach=5, dropout=0)), Core(CORE, 16)
KNOWLEDGE = {name: 12 * weight for name, weight in BACKBONE.state_dict().items()}
BACKBONE = with_params(BACKBONE, KNOWLEDGE)


@pytest.fixture(autouse=True)
def seeded_with_small_blocks(monkeypatch):
    torch.manual_seed(0)
    monkeypatch.setattr(sec4_1_backbone, "QUERIES_AT_ONCE", 4)


def spelt_out(tokens, window=99):
    """One row, with a loop over every pair of positions. Gives the states and last attention."""
    x, length = KNOWLEDGE["tokens"][tokens], len(tokens)
    normed = torch.nn.LayerNorm(16, elementwise_affine=False)
    for n in range(2):
        own = {
            name: KNOWLEDGE[f"block{n}.{name}"]
            for name in ("q", "kv", "mix", "up", "down", "distances")
        }
        q, k, v = (normed(x) @ torch.cat([own["q"], own["kv"]]).T).view(length, 3, 2, 8).unbind(1)
        scores = torch.full((2, length, length), -torch.inf)
        for i, j in np.ndindex(length, length):
            if 0 <= i - j < window:
                scores[:, i, j] = (q[i] * (k[j] + own["distances"][min(i - j, 4)].view(2, 8))).sum(
                    1
                )
        shares = (scores / 8**0.5).softmax(-1)
        x = x + torch.einsum("hij,jhd->ihd", shares, v).flatten(1) @ own["mix"].T
        x = x + torch.nn.functional.gelu(normed(x) @ own["up"].T) @ own["down"].T
    return normed(x), shares.mean(0)


@pytest.mark.parametrize("window", [None, 3])
def test_relative_attention_and_beliefs_match_a_loop_over_all_pairs(window):
    tokens = torch.randint(VOCABULARY, (11,))
    reading = BACKBONE(BACKBONE.embed(tokens[None, None]), window=window)
    states, shares = spelt_out(tokens, window or 99)
    torch.testing.assert_close(reading.states[0, 0], states, atol=1e-4, rtol=0)
    if not window:
        entropy = stock.Categorical(shares).entropy()[:, None]
        expected = torch.cat([shares @ states, entropy], 1)
        torch.testing.assert_close(beliefs(reading)[0, 0], expected, atol=1e-4, rtol=0)


def guide(found, last):
    params = UNTRAINED.state_dict() | {"guidance": KNOWLEDGE["logits"][:, :6]}
    core = with_params(UNTRAINED, per_task(params, 2))
    states = core(core.adapter(found), last)
    return core.push(states), states[:, :, :, -1]


@pytest.mark.parametrize(
    "changes",
    [
        {"prefix": torch.linspace(-1, 1, 224).view(2, 7, 16).sin(), "window": 6},
        {"blend": (torch.linspace(-1, 1, 32).view(2, 16), 0.5)},
        {"guide": guide, "strength": 1.5},
    ],
    ids=["prefix", "blend", "guide"],
)
@torch.no_grad()
def test_reading_token_by_token_equals_reading_at_once(changes):
    plain, tokens = AdaptedModel(BACKBONE), torch.randint(VOCABULARY, (2, 3, 9))
    model = AdaptedModel(BACKBONE, **changes)
    read, expected = model.reader(3, 9), model.logits(tokens)
    stepwise = torch.cat([read(part) for part in tokens.split([3, 1, 1, 1, 1, 1, 1], -1)], 2)
    torch.testing.assert_close(stepwise, expected, atol=1e-4, rtol=0)
    assert (expected - plain.logits(tokens)).abs().max() > 0.05


def test_padding_is_not_scored_and_a_prefix_is_scored_as_it_is_trained():
    tokens, prefix = torch.randint(BAR, VOCABULARY, (2, 3, 9)), torch.randn(2, 4, 16)
    model = AdaptedModel(BACKBONE, prefix)
    padded = torch.nn.functional.pad(tokens, (0, 3), value=PAD)
    torch.testing.assert_close(model.score(padded), model.score(tokens))
    trained = BACKBONE.nll(padded, torch.float32, prefix)
    torch.testing.assert_close(trained, model.score(tokens)[0])


@pytest.mark.parametrize("time", [1, 7])
def test_the_gru_and_its_gradient_match_the_stock_one_for_each_task(time):
    layers = [torch.nn.GRU(3, 5, batch_first=True).double() for _ in range(2)]
    x, start = torch.randn(2, 4, time, 3).double(), torch.randn(2, 4, 5).double().requires_grad_()
    ih, hh, ih_bias, hh_bias = map(torch.stack, zip(*(x.parameters() for x in layers), strict=True))
    ours = gru(x @ ih.mT[:, None] + ih_bias[:, None, None], start, hh, hh_bias)
    theirs = torch.stack([layer(x[n], start[n, None])[0] for n, layer in enumerate(layers)])
    leaves, probe = (
        [start, *layers[0].parameters(), *layers[1].parameters()],
        torch.randn(ours.shape),
    )
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(y, leaves, probe) for y in (ours, theirs)))


def as_stock(mixture):
    gaussians = stock.Independent(stock.Normal(mixture.means, mixture.spreads), 1)
    return stock.MixtureSameFamily(stock.Categorical(logits=mixture.log_weights), gaussians)


def any_mixture(components):
    shares, means = torch.randn(components).log_softmax(0), torch.randn(components, 3)
    return Mixture(shares, means, 0.5 + torch.rand(components, 3))


def test_densities_match_torch_distributions_even_far_from_every_mean():
    mixture, points = any_mixture(4), torch.randn(50, 3) * torch.logspace(0, 2, 50)[:, None]
    torch.testing.assert_close(mixture.log_density(points), as_stock(mixture).log_prob(points))


def test_the_kl_estimate_matches_the_closed_form_and_stock_sampling():
    noise, (q, p) = torch.randn(200_000, 4), (any_mixture(1), any_mixture(1))
    closed = stock.kl_divergence(*(as_stock(x).component_distribution for x in (q, p)))
    assert divergence(q, p, noise).item() == pytest.approx(closed.item(), rel=0.02)
    q, p = any_mixture(3), any_mixture(4)
    points = as_stock(q).sample([200_000])
    sampled = (as_stock(q).log_prob(points) - as_stock(p).log_prob(points)).mean()
    assert divergence(q, p, noise).item() == pytest.approx(sampled.item(), rel=0.03)
    assert divergence(q, q, noise) == 0


@pytest.mark.parametrize("guarded", [True, False])
def test_context_vectors_collapse_only_without_the_guard(guarded, monkeypatch):
    """On beliefs that cannot be predicted, where a constant would gain the most."""
    weights, unseen = copy.deepcopy(UNTRAINED.state_dict()), torch.randn(1, 8, 50, 17)
    adam = torch.optim.Adam(weights.values(), 0.02)
    phase2 = WithoutMetaLearning(None, 0.1, 1, 1.5, CORE, free_energy_weight=0.5)
    vars(phase2)["untrained"] = UNTRAINED

    def energy(own):
        features, tokens = torch.randn(16, 6, 17 + VOCABULARY), torch.full((16, 6), BAR)
        features[..., 17 + BAR] = 30  # the backbone is sure, which leaves only free energy to lower
        with monkeypatch.context() as patch:
            if not guarded:
                patch.setattr(torch.Tensor, "detach", lambda x: x)
                patch.setattr("replication.apml.sec4_3_meta_learning.collapse", lambda *_: 0)
            return 2 * phase2.loss(
                own, features, tokens, torch.randn(CORE.noise_shape(1, 16, 6))[0]
            )

    for _ in range(150):
        loss, grads = gradient_of(energy, weights)
        for weight, grad in zip(weights.values(), grads, strict=True):
            weight.grad = grad
        adam.step()
    spread = with_params(UNTRAINED, weights).adapter(unseen).std((1, 2)).mean()
    assert spread > 0.6 if guarded else spread < 0.1
    assert loss > 4 * np.log(LEAST_SPREAD * np.sqrt(2 * np.pi))


@given(st.lists(st.floats(-5, 5), min_size=1, max_size=9), st.floats(0.05, 0.99))
def test_the_nucleus_is_the_fewest_likeliest_tokens_that_hold_the_share(values, share):
    logits = torch.tensor(values, dtype=torch.float64)
    chances, kept = logits.softmax(0), nucleus(logits, share).isfinite()
    assert chances[kept].sum() > share - 1e-9 > chances[kept].sum() - chances[kept].min() - 2e-9
    assert (chances[~kept] <= chances[kept].min()).all()


def test_the_schedule_is_a_warm_up_and_then_half_a_cosine():
    descent = OptimizerConfig(1, warm_up=0.1, cool_down=0.9, cosine=True)
    shares = [descent.rate_factor(step, 100) for step in (4, 10, 40, 55)]
    assert shares == pytest.approx([0.5, 1, (1 + np.cos(np.pi / 3)) / 2, 0.5])


def test_the_papers_size_builds_and_has_a_gradient(monkeypatch):
    """On tensors without memory. A real step takes 16 GB."""
    monkeypatch.undo()
    files = ["apml.yaml", "apml_paper.yaml"]
    paper = layered(*(read_yaml(Path(__file__).parents[1] / "config" / x) for x in files))["apml"]
    with torch.device("meta"):
        backbone, core = (
            Backbone(BackboneConfig(**paper["backbone"])),
            Core(CoreConfig(**paper["core"]), 1024),
        )
        weights, tokens = backbone.state_dict(), torch.zeros(1, 1, 300, dtype=torch.long)
        grads = gradient_of(
            lambda x: with_params(backbone, x).nll(tokens, torch.float32)[0], weights
        )[1]
    matrices = [
        x
        for name, x in zip(weights, grads, strict=True)
        if name.startswith("block") and "distances" not in name
    ]
    assert round(sum(x.numel() for x in matrices) / 1e6) == 302
    assert core.prior2.weight.shape == (8 * 257, 256)
