"""That each method's mechanism acts, on made-up styles and a backbone trained on some of them."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import torch

from benchmarks.case import relative_error
from benchmarks.stock_apml import StockCore, meta_gradient
from replication.apml import names, sec4_3_training, sec5_2_tasks, sec5_4_baselines
from replication.apml.learner import Stage, StageConfig, StageFiles, WritingConfig
from replication.apml.sec4_1_backbone import BackboneConfig
from replication.apml.sec5_3_free_energy import chaos, explained, monotony
from replication.apml.sec5_5_trials import Scenario, search, written
from replication.apml.sec5_7_case_studies import case_of
from replication.learning.compute import Compute, ComputeConfig, Runtime
from replication.learning.gradients import gradient_of
from replication.learning.optimizer import Optimizer, OptimizerConfig
from replication.learning.params import per_task, with_params
from replication.music import remi

TASKS = {"seed": 0, "chunk": 40, "least_tokens": 40, "most_chunks": 12, "most_variance": 9}
TASKS |= {"split": {"train": 6, "validation": 1, "test": 2}, "test_styles": ["style3", "style5"]}
CONFIG = {"seed": 0, "tokens_at_once": 9999, "compute": ComputeConfig("float32")}
WRITING = WritingConfig(8, 40, 0.95)
SIZE = {"depth": 2, "width": 32, "heads": 2, "feed_forward": 48, "reach": 8, "dropout": 0.1}
GUIDED = {
    "steps": 3,
    "strength": 1.5,
    "core": {"hidden": 12, "context": 8, "mixtures": 2, "kl_samples": 1},
}
SETTINGS = {
    "music_transformer": {"window": 16},
    "popmag": {"size": 16},
    "stylus": {"strength": 0.5},
    "groove2groove": {"size": 8, "kl_weight": 0.1},
    "cyclegan": {"rate": 0.003, "steps": 3, "cycle_weight": 10},
    "maml_music": GUIDED | {"rate": 1},
    "reptile": {"rate": 0.05, "steps": 3},
    "fine_tuning": {"rate": 0.003, "steps": 10},
    "in_context": {"prompt": 50},
    "prompt_tuning": {"rate": 0.03, "steps": 20, "prompt": 4},
    "apml": GUIDED | {"rate": 0.003},
    "without_core": GUIDED | {"rate": 1},
    "without_meta_learning": GUIDED | {"rate": 0.003, "free_energy_weight": 0.5},
    "apml_second_order": GUIDED | {"rate": 0.01, "steps": 1},
    "apml_equation5": GUIDED | {"rate": 0.003, "beta": 0.5, "candidates": 2},
    "oracle": GUIDED | {"rate": 0.01, "steps": 15},
    "unadapted": {},
}
TRAINED = ["popmag", "groove2groove", "reptile", *set(names.WITH_A_CORE) - set(names.WEIGHTS_OF)]


@pytest.fixture(scope="module")
def stage(styled_pieces, tmp_path_factory):
    paths = [str(tmp_path_factory.mktemp("apml") / x) for x in ("a.npz", "b.npz", "c.safetensors")]
    styled_pieces.save(paths[0])
    sec5_2_tasks.benchmark_of(styled_pieces, np.eye(54), sec5_2_tasks.TasksConfig(**TASKS)).save(
        paths[1]
    )
    size = {
        "backbone": BackboneConfig(**SIZE),
        "steps": 150,
        "batch": 8,
        "length": 48,
        "transpose": 0,
    }
    config = sec4_3_training.PretrainingConfig(**CONFIG, **size, descent=OptimizerConfig(0.01))
    sec4_3_training.pretrain(*paths, config, Runtime("cpu"))
    return Stage.load(StageFiles(*paths), StageConfig(**CONFIG), Runtime("cpu"))


def build(stage, name, **changes):
    return sec5_4_baselines.build(name, stage, SETTINGS[name] | changes)


def trained(method, start, steps, descent, batch=3):
    weights = {name: weight.clone() for name, weight in method.initial_weights(start).items()}
    optimizer, gradient = Optimizer(weights, descent, {}), method.gradient(batch)
    for step in range(steps):
        optimizer.step(gradient(weights, step)[1])
    return weights


@pytest.fixture(scope="module")
def weights(stage):
    core = trained(build(stage, "without_meta_learning"), {}, 30, OptimizerConfig(0.01), 8)
    found = {name: core if name in names.WITH_A_CORE else {} for name in SETTINGS}
    for name in ("popmag", "groove2groove"):
        found[name] = trained(build(stage, name), {}, 60, OptimizerConfig(0.01), 6)
    found["without_core"] = build(stage, "without_core").initial_weights(core)
    return found | {"reptile": build(stage, "reptile").initial_weights({})}


@pytest.mark.parametrize("name", SETTINGS)
def test_a_method_follows_its_examples_and_keeps_tasks_apart(name, stage, weights):
    method, (_, support, query) = build(stage, name), Scenario().episodes(stage)
    before = {
        key: weight.clone() for key, weight in (stage.backbone.state_dict() | weights[name]).items()
    }
    together = method.adapt(weights[name], support).logits(query)
    alone = method.adapt(weights[name], support[1:]).logits(query[1:])
    swapped = method.adapt(weights[name], support.flip(0)).logits(query)
    torch.testing.assert_close(together[1:], alone, atol=0.02, rtol=0)
    assert ((together - swapped).abs().max() > 0.02) == (name != "unadapted")
    torch.testing.assert_close(stage.backbone.state_dict() | weights[name], before, atol=0, rtol=0)


@pytest.mark.parametrize(
    "name", ["fine_tuning", "prompt_tuning", "reptile", "maml_music", "without_core", "oracle"]
)
def test_descending_the_nll_helps_only_the_right_style(name, stage, weights):
    _, support, query = Scenario().episodes(stage)
    right, wrong = (build(stage, name).adapt(weights[name], x) for x in (support, support.flip(0)))
    plain = build(stage, "unadapted").adapt({}, support)
    assert (
        right.score(query)[0] < torch.minimum(wrong.score(query)[0], plain.score(query)[0])
    ).all()


@pytest.mark.parametrize("name", ["popmag", "groove2groove"])
def test_an_encoder_learns_to_tell_the_backbone_the_style(name, stage, weights):
    _, support, query = Scenario("train").episodes(stage)
    right, wrong = (
        build(stage, name).adapt(weights[name], x) for x in (support, support.roll(1, 0))
    )
    assert right.score(query)[0].mean() < wrong.score(query)[0].mean() - 0.02


def test_groove2groove_pays_the_kl_of_its_code(stage, weights):
    method, own = build(stage, "groove2groove"), dict(weights["groove2groove"])
    own["code.weight"], own["code.bias"] = 0 * own["code.weight"], torch.linspace(-1, 1, 16)
    code = torch.distributions.Normal(own["code.bias"][:8], (own["code.bias"][8:] / 2).exp())
    expected = torch.distributions.kl_divergence(code, torch.distributions.Normal(0, 1)).sum()
    summary = method.summary(Scenario().episodes(stage)[1])
    one, other = (
        with_params(method.network, own)(summary, torch.full((1, 8), x)) for x in (0.0, 1.0)
    )
    assert one[1].tolist() == pytest.approx([0.1 * expected.item()] * 2)
    assert not torch.allclose(one[0], other[0])


def test_the_prompts_are_the_examples_joined_as_the_appendix_says(stage):
    support = Scenario().episodes(stage)[1]
    joined = build(stage, "music_transformer", window=100).adapt({}, support)
    assert (
        torch.equal(joined.prefix, stage.backbone.embed(support.flatten(1)))
        and joined.window == 100
    )
    prompt = build(stage, "in_context").adapt({}, support).prefix.view(2, 5, 10, -1)
    assert torch.equal(prompt[:, :, :9], stage.backbone.embed(support[..., :9]))
    assert (prompt[:, :, 9] == stage.backbone.tokens[remi.EOS]).all()


def test_cyclegan_has_patches_of_70_and_both_losses_reach_the_generator(stage):
    method, support = build(stage, "cyclegan"), Scenario().episodes(stage)[1]
    critic = per_task(method.critic.state_dict(), 2)
    x = torch.rand(2, 1, 200, remi.VOCABULARY, requires_grad=True)
    with_params(method.critic, critic)(x)[0, 0, 12].backward()
    assert x.grad[0, 0].any(-1).sum() == 70

    def grads(weight):
        given = stage.copies(2), critic, support.flip(0), support, torch.full((1, 5, 39), 0.5)
        losses = replace(method, cycle_weight=weight).losses
        return gradient_of(lambda own: losses(own, *given).sum(), stage.copies(2))[1][0]

    assert grads(0).abs().max() > 0 and not torch.allclose(grads(0), grads(10))


def test_reptile_steps_towards_the_mean_of_stock_sgd_on_each_task(stage, weights):
    start, ends = weights["reptile"], []
    for support in stage.tokens(stage.benchmark.training_episodes(2, 5, stage.random("tasks"))):
        ends.append({name: weight[None].clone().requires_grad_() for name, weight in start.items()})
        sgd = torch.optim.SGD(ends[-1].values(), 0.05)
        for _ in range(3):
            sgd.zero_grad()
            stage.nll(ends[-1], support[None, :5]).backward()
            sgd.step()
    moved = trained(build(stage, "reptile"), {}, 1, OptimizerConfig(1, betas=None), 2)
    torch.testing.assert_close(moved, {k: (ends[0][k] + ends[1][k])[0] / 2 for k in start})


def test_apmls_meta_gradient_matches_stock_layers_and_distributions(stage, weights):
    method, own = build(stage, "apml"), weights["apml"]
    episodes = torch.cat(Scenario().episodes(stage)[1:], 1)
    noise = torch.randn(method.core.noise_shape(*episodes.shape), generator=torch.manual_seed(0))
    ours = gradient_of(method.meta_loss, own, stage.features(episodes), episodes, noise)[1]
    stock = StockCore(method.core, own), stage.features, episodes, noise, 5, SETTINGS["apml"]
    theirs = meta_gradient(*stock)
    assert relative_error(ours, theirs) < 1e-3 and relative_error(ours[:1], theirs[:1]) < 1e-3


def test_the_second_order_gradient_is_that_of_finite_differences(stage, weights):
    settings, start = GUIDED | {"rate": 1}, weights["maml_music"]
    first, second = (
        sec5_4_baselines.build(f"maml_music{x}", stage, settings) for x in ("", "_second_order")
    )
    (_, theirs), (_, ours) = (method.gradient(1)(start, 0) for method in (first, second))
    # Along the difference of the two gradients, which is what second order adds.
    step = [a - b for a, b in zip(ours, theirs, strict=True)]
    size = torch.cat([x.flatten() for x in step]).norm()
    up, down = (
        first.gradient(1)(
            {k: x + h * d / size for (k, x), d in zip(start.items(), step, strict=True)}, 0
        )[0]
        for h in (0.01, -0.01)
    )
    slopes = [
        sum((a * d).sum() for a, d in zip(x, step, strict=True)).item() / size.item()
        for x in (ours, theirs)
    ]
    expected = pytest.approx((up - down).item() / 0.02, rel=0.03)
    assert slopes[0] == expected and slopes[1] != expected


@torch.no_grad()
def test_equation_5_costs_each_likely_token_the_surprise_that_it_leads_to(stage, weights):
    method, (_, support, query) = build(stage, "apml_equation5"), Scenario().episodes(stage)
    model, tokens = method.adapt(weights["apml"], support[:1]), query[:1, :1, :9]
    plain, guided = (x.logits(tokens)[0, 0, -1] for x in (replace(model, strength=0), model))
    costs = []
    for token in (tried := plain.topk(2).indices):
        longer = torch.cat([tokens, token.view(1, 1, 1)], -1)
        costs.append(
            method.free_energy(model.core, stage.features(longer), method.noise(longer, ""))[1][
                0, 0, -1
            ]
        )
    push = guided - plain
    assert (push[tried[0]] - push[tried[1]]).item() == pytest.approx(
        0.5 * (costs[1] - costs[0]).item(), abs=1e-3
    )
    assert push.count_nonzero() == 2


@pytest.mark.parametrize(("best", "tried"), [(1, 3), (25, 6), (0.04, 6), (1e9, 7)])
def test_a_grid_grows_until_its_best_lies_inside(best, tried):
    found = search(lambda rates: np.abs(np.log(np.divide(rates, best))), [1 / 3, 1, 3])
    chosen = min(found, key=found.get)
    assert len(found) == tried and (min(found) < chosen < max(found)) == (best < 1e9)


def test_adapting_lowers_the_free_energy_of_the_queries(stage, weights):
    method, (_, support, query) = build(stage, "apml"), Scenario().episodes(stage)
    given = stage.features(query), query, method.noise(query, "test")
    before = method.on(method.inner_loss, *given)(per_task(weights["apml"], 2))
    assert (method.inner_loss(method.adapted(weights["apml"], support), *given) < before).all()


def test_a_case_study_names_the_music_that_stands_in(stage):
    about, piece = case_of(stage.benchmark, 0, "style1: piece2", "style3")
    assert about == {"source": "style1: piece2", "target": "style3", "split": "test", "note": ""}
    assert (piece == stage.benchmark.pieces[8]).all()
    both = [case_of(stage.benchmark, n, "a sonata", "bebop")[0] for n in range(2)]
    assert {about["target"] for about in both} == {"style3", "style5"}
    assert "'a sonata'" in both[0]["note"] and "'bebop' is no task" in both[0]["note"]


def test_the_cache_holds_the_backbones_features(stage):
    chunks = np.array([[3, 150], [3, 7]])
    features = stage.features(stage.tokens(chunks))
    torch.testing.assert_close(stage.cached_features(chunks).float(), features, atol=0.01, rtol=0)


@pytest.mark.parametrize("name", SETTINGS)
def test_a_gpu_agrees_with_the_cpu(name, stage, weights, monkeypatch, gpu):
    def normal(source, shape, device):
        return torch.from_numpy(source.standard_normal(shape, np.float32)).to(device)

    for module in ("sec4_3_meta_learning", "sec5_4_baselines.encoders", "sec5_4_baselines.tuning"):
        monkeypatch.setattr(f"replication.apml.{module}.normal", normal)

    def on(device):
        own = {k: w.to(device) for k, w in weights[name].items()}
        there = replace(
            stage, backbone=copy.deepcopy(stage.backbone).to(device), compute=Compute(device)
        )
        method, (styles, support, query) = build(there, name), Scenario().episodes(there)
        model = method.adapt(own, support)
        gradient = method.gradient(2) if name in TRAINED else lambda *_: (0, [torch.ones(1)])
        grads = [grad.cpu() for step in range(2) for grad in gradient(own, step)[1]]
        tokens = written(model, there, query[..., :1], styles, replace(WRITING, length=6))
        return model.score(query)[0].cpu(), tokens.cpu(), grads

    theirs = on("cpu")
    with gpu():
        nll, tokens, grads = on("cuda")
    torch.testing.assert_close(nll, theirs[0], atol=0.02, rtol=0)
    assert (tokens == theirs[1]).all(-1).float().mean() > 0.6
    assert relative_error(grads, theirs[2]) < 0.01


def test_listening_makes_one_repeated_note_less_surprising_than_noise(stage, weights):
    method, rng = build(stage, "apml"), np.random.default_rng(0)
    found = {}
    for make in (monotony, chaos):
        tokens = torch.tensor(np.array([[make(40, rng) for _ in range(10)]])).long()
        found[make] = {k: x.item() for k, x in explained(method, weights["apml"], tokens).items()}
        alone = stage.backbone.nll(tokens[:, 5:], torch.float32).item()
        assert found[make]["backbone's NLL"] == pytest.approx(alone, rel=1e-4)
    before, after = (found[monotony][f"{x} listening"] for x in ("before", "after"))
    assert after < before and after < found[chaos]["after listening"]
