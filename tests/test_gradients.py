"""Meta-gradients against `higher` and finite differences, on every path that training takes."""

import pytest
import torch

from benchmarks.cases import PAPER
from benchmarks.same_masks import SameMasks
from benchmarks.stock_models import loss, maml_backward, maml_by_vmap, stock
from replication.errors import EncoreError
from replication.learning.attention import causal_attention
from replication.learning.compute import Compute, can_compile
from replication.learning.evaluation import Condition, Evaluator
from replication.learning.gradients import Adaptation, maml, plain
from replication.learning.noise import Masks, generator
from replication.muml.sec4_models import build

SMALL = {
    "lstm": {"width": 16, "depth": 2, "dropout": 0.5},
    "transformer": {"width": 16, "depth": 2, "dropout": 0.1, "heads": 2},
}
both = pytest.mark.parametrize("architecture", list(SMALL))
cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
compiler = pytest.mark.skipif(not can_compile("cpu"), reason="no C++ compiler")


def prepared(architecture, sizes, shape, device="cpu"):
    model = build(architecture, **sizes[architecture])
    weights = {name: weight.to(device) for name, weight in model.initial_weights(0).items()}
    tokens = torch.randint(128, shape, generator=torch.Generator().manual_seed(0))
    return model, weights, tokens.to(device, torch.uint8), SameMasks(model, shape[-1] - 1, device)


def flat(tensors):
    return torch.cat([tensor.flatten() for tensor in tensors])


def gradient_of(module, weights):
    return flat(module.get_parameter(name).grad for name in weights)


def relative_error(ours, theirs):
    return ((flat(ours) - theirs).norm() / theirs.norm()).item()


@both
@pytest.mark.parametrize(("rate", "steps"), [(0.003, 1), (0.5, 1), (0.2, 3)])
def test_meta_gradient_matches_higher(architecture, rate, steps):
    model, weights, episodes, masks = prepared(architecture, PAPER["models"], (2, 5, 24))
    module = masks.stock(weights)
    losses = maml_backward(module, episodes, 2, rate, steps)
    mean, ours = maml(model, Adaptation(rate, steps, 2), Compute())(weights, episodes, masks)
    assert relative_error(ours, gradient_of(module, weights)) < 1e-4
    assert mean.item() == pytest.approx(sum(losses) / 2, abs=1e-5)


@both
def test_meta_gradient_matches_finite_differences(architecture):
    model, weights, episodes, _ = prepared(architecture, SMALL, (2, 4, 12))
    weights = {name: weight.double() for name, weight in weights.items()}
    objective = maml(model, Adaptation(0.7, 2, 2), Compute(dtype=torch.float64))

    def at(weights):
        return objective(weights, episodes, Masks(generator(0, ""), model.dropout, "cpu"))

    rng = torch.Generator().manual_seed(1)
    for name, slope in zip(weights, at(weights)[1], strict=True):
        nudge = 1e-6 * torch.randn(slope.shape, generator=rng, dtype=torch.float64)
        up, down = (at(weights | {name: weights[name] + x})[0] for x in (nudge, -nudge))
        # The loss is the mean of two tasks and the gradient is their sum.
        assert (slope * nudge).sum() == pytest.approx((up - down).item(), rel=1e-5, abs=1e-13), name


@pytest.mark.parametrize(
    ("architecture", "gain"), [("lstm", 1), ("transformer", 1), ("transformer", 50)]
)
def test_mixed_precision_points_the_same_way(architecture, gain):
    """A gain of 50 gives the first block the huge attention scores that it reaches on Lakh."""
    model, weights, episodes, masks = prepared(architecture, PAPER["models"], (1, 10, 120))
    weights["token.weight"] *= gain
    exact, mixed = (
        flat(
            maml(model, Adaptation(0.003, 1, 5), Compute(dtype=dtype))(weights, episodes, masks)[1]
        )
        for dtype in (torch.float32, torch.bfloat16)
    )
    assert mixed.dtype == torch.float32
    assert torch.cosine_similarity(exact, mixed, dim=0) >= 0.99
    assert not torch.equal(exact, mixed)


@both
@pytest.mark.parametrize(
    "compute",
    [
        pytest.param(Compute(compiled=True), marks=compiler, id="compiled"),
        pytest.param(Compute("cpu", torch.bfloat16, True), marks=compiler, id="compiled-mixed"),
        pytest.param(Compute("cuda"), marks=cuda, id="cuda"),
        pytest.param(Compute("cuda", compiled=True), marks=cuda, id="cuda-compiled"),
        pytest.param(Compute("cuda", torch.bfloat16, True), marks=cuda, id="cuda-mixed"),
    ],
)
def test_the_tuned_path_matches_higher_call_after_call(architecture, compute):
    sizes = SMALL | {"transformer": SMALL["transformer"] | {"depth": 1}}
    model, weights, episodes, masks = prepared(architecture, sizes, (2, 10, 15), compute.device)
    objective = maml(model, Adaptation(0.5, 1, 5), compute)
    for _ in range(2):
        module = masks.stock(weights)
        maml_backward(module, episodes, 5, 0.5)
        error = relative_error(objective(weights, episodes, masks)[1], gradient_of(module, weights))
        assert error < (1e-4 if compute.dtype == torch.float32 else 0.1)
        weights, episodes = {k: 1.1 * v for k, v in weights.items()}, episodes.flip(-1)


@both
def test_a_plain_batch_matches_stock_layers_however_it_is_divided(architecture):
    model, weights, batch, masks = prepared(architecture, SMALL, (48, 12))
    module = masks.stock(weights)
    expected = loss(module, batch)
    expected.backward()
    mean, ours = plain(model, Compute())(weights, batch, masks)
    assert relative_error(ours, gradient_of(module, weights)) < 1e-5
    assert mean.item() == pytest.approx(expected.item(), abs=1e-5)


def test_the_two_benchmark_baselines_agree():
    _, weights, episodes, masks = prepared("transformer", SMALL, (2, 4, 12))
    looped, mapped = masks.stock(weights), masks.stock(weights)
    maml_backward(looped, episodes, 2, 0.5)
    maml_by_vmap(mapped, episodes, 2, 0.5)
    assert relative_error([gradient_of(mapped, weights)], gradient_of(looped, weights)) < 1e-4


@both
def test_evaluation_matches_higher_under_every_condition(architecture):
    model, weights, episodes, masks = prepared(architecture, SMALL, (3, 5, 12))
    conditions = {
        "standard": Condition(True, 0.5, 1, 2),
        "twice": Condition(False, 0.5, 2, 2),
        "once": Condition(False, 0.5, 1, 2),
        "zero_shot": Condition(),
    }
    evaluator = Evaluator(model, weights, Compute())
    scores = evaluator.score(episodes[:, :2], episodes[:, 2:], conditions, masks)
    for name, how in conditions.items():
        module = masks.stock(weights) if how.dropout else stock(model, weights).eval()
        expected = maml_backward(module, episodes, 2, 0.5, how.steps)
        assert scores[name].mean(1).tolist() == pytest.approx(expected, abs=1e-5), name


def test_the_papers_tiny_step_survives_mixed_precision():
    model, weights, episodes, masks = prepared("transformer", PAPER["models"], (1, 5, 60))
    conditions = {"adapted": Condition(False, 0.003, 1, 5), "zero_shot": Condition()}
    exact, mixed = (
        Evaluator(model, weights, Compute(dtype=dtype)).score(episodes, episodes, conditions, masks)
        for dtype in (torch.float32, torch.bfloat16)
    )
    assert torch.equal(exact["zero_shot"], mixed["zero_shot"])
    gains = [(x["zero_shot"] - x["adapted"]).mean().item() for x in (exact, mixed)]
    assert gains[0] > 0 and gains[1] == pytest.approx(gains[0], rel=0.02)


def test_a_machine_with_no_compiler_or_bfloat16_falls_back(monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    assert Compute.start("cpu", windows=10**9) == Compute("cpu", torch.float32, compiled=False)
    with pytest.raises(EncoreError, match="no compiler"):
        Compute.start("cpu", compile=True)


@compiler
def test_only_long_jobs_compile():
    assert Compute.start("cpu", windows=10**6).compiled
    assert not Compute.start("cpu", windows=1000).compiled


def test_cuda_fails_loudly_where_there_is_none(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(EncoreError, match="no CUDA device"):
        Compute.start("cuda")


def test_attention_that_has_already_chosen_gets_no_push_from_rounding():
    """Every query gives nearly all of its share to the first key."""
    rng = torch.Generator().manual_seed(0)
    query, key, value, push = torch.randn(4, 2, 30, 16, generator=rng).bfloat16()
    query[..., 0], key[:, 0, 0] = 12, 12
    mixed = causal_attention(query.requires_grad_(), key, value)
    assert torch.autograd.grad(mixed, query, push)[0].abs().max() < 1e-5
