"""Meta-gradients against `higher` and finite differences, on every path that training takes."""

import copy

import pytest
import torch
import torch.nn.functional as F
from helpers import CPU
from torch import nn

from benchmarks.case import relative_error
from benchmarks.cases import PAPER
from benchmarks.stock_models import maml_by_vmap
from replication.errors import EncoreError
from replication.learning.compute import Compute, ComputeConfig, can_compile, has_bfloat16
from replication.learning.engines import FastEngine, HigherEngine
from replication.learning.evaluation import Condition, Evaluator
from replication.learning.fast import linear
from replication.learning.fast.layers import FastLayers
from replication.learning.fast.tracing import Kernel
from replication.learning.gradients import gradient_of
from replication.learning.maml import InnerConfig, loss_on, maml_loss
from replication.learning.params import per_task
from replication.learning.randomness import generator
from replication.learning.seeding import seeded
from replication.muml.sec4_models import build

SMALL = {
    "lstm": {"width": 16, "depth": 2, "dropout": 0.5},
    "transformer": {"width": 16, "depth": 2, "dropout": 0.1, "heads": 2},
}
both = pytest.mark.parametrize("architecture", list(SMALL))
cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
native = pytest.mark.skipif(not has_bfloat16("cpu"), reason="this processor lacks bfloat16")
compiler = pytest.mark.skipif(not can_compile("cpu"), reason="no C++ compiler")


def prepared(architecture, sizes, shape, device="cpu"):
    """Dropout is off, since the two engines draw different masks."""
    with seeded(0):
        model = build(architecture, **sizes[architecture]).to(device).eval()
        tokens = torch.randint(128, shape).to(device, torch.uint8)
    return model, copy.deepcopy(model.state_dict()), tokens


def by_higher(model, inner, shots):
    return HigherEngine(model, Compute()).maml(inner, shots)


@both
@pytest.mark.parametrize("inner", [InnerConfig(0.003, 1), InnerConfig(0.5, 1), InnerConfig(0.2, 3)])
def test_meta_gradient_matches_higher(architecture, inner):
    model, params, tasks = prepared(architecture, PAPER["models"], (2, 5, 24))
    loss, ours = FastEngine(model, Compute()).maml(inner, 2)(params, tasks)
    expected, theirs = by_higher(model, inner, 2)(params, tasks)
    assert relative_error(ours, theirs) < 1e-4 and loss.item() == pytest.approx(expected.item())


def test_it_matches_higher_under_the_same_dropout_masks(monkeypatch):
    model, params, tasks = prepared("transformer", SMALL, (1, 10, 24))
    with seeded(0):
        of_the_chunk = torch.randint(2**62, [1]).item()
    with seeded(0):
        ours = FastEngine(model.train(), Compute()).maml(InnerConfig(0.5, 2), 5)(params, tasks)[1]
    monkeypatch.setattr(F, "dropout", FastLayers(False, False).dropout)
    for seed, agree in ((of_the_chunk, True), (1, False)):
        with seeded(seed):
            theirs = by_higher(model, InnerConfig(0.5, 2), 5)(params, tasks)[1]
        assert (relative_error(ours, theirs) < 1e-4) == agree


def test_maml_takes_any_module_and_its_first_order_form_differs():
    class Recurrent(nn.ModuleList):
        def forward(self, tokens):
            return self[2](self[1](self[0](tokens))[0])

    model = Recurrent([nn.Embedding(128, 8), nn.GRU(8, 8, batch_first=True), nn.Linear(8, 128)])
    tasks, inner = torch.randint(128, (1, 4, 9)), InnerConfig(5, 1)
    losses = loss_on(model, tasks[:, :2]), loss_on(model, tasks[:, 2:])

    def ours(second_order):
        def loss(params):
            return maml_loss(*losses, per_task(params, 1), inner, second_order).sum()

        return gradient_of(loss, model.state_dict())[1]

    theirs = by_higher(model, inner, 2)(model.state_dict(), tasks)[1]
    assert relative_error(ours(True), theirs) < 1e-4 < 0.01 < relative_error(ours(False), theirs)


@both
def test_meta_gradient_matches_finite_differences_with_dropout_on(architecture):
    model, params, tasks = prepared(architecture, SMALL, (2, 4, 12))
    params = {name: param.double() for name, param in params.items()}
    objective = FastEngine(model.train(), Compute()).maml(InnerConfig(0.7, 2), 2)

    def at(params):
        with seeded(0):
            return objective(params, tasks)

    rng = torch.Generator().manual_seed(1)
    for name, grad in zip(params, at(params)[1], strict=True):
        nudge = 1e-6 * torch.randn(grad.shape, generator=rng, dtype=torch.float64)
        up, down = (at(params | {name: params[name] + x})[0] for x in (nudge, -nudge))
        assert 2 * (grad * nudge).sum() == pytest.approx((up - down).item(), rel=1e-5, abs=1e-13), (
            name
        )


@pytest.mark.parametrize(
    ("architecture", "gain"), [("lstm", 1), ("transformer", 1), ("transformer", 50)]
)
def test_mixed_precision_points_the_same_way(architecture, gain):
    """A gain of 50 gives the first block the huge attention scores that it reaches on Lakh."""
    model, params, tasks = prepared(architecture, PAPER["models"], (1, 4, 120))
    params["token.weight"] *= gain
    exact, mixed = (
        FastEngine(model, Compute(dtype=dtype)).maml(InnerConfig(0.003, 1), 2)(params, tasks)[1]
        for dtype in (torch.float32, torch.bfloat16)
    )
    assert {grad.dtype for grad in mixed} == {torch.float32}
    assert 0 < relative_error(mixed, exact) < 0.1


@both
@pytest.mark.parametrize(
    "compute",
    [
        pytest.param(Compute(compiled=True), marks=compiler, id="compiled"),
        pytest.param(
            Compute("cpu", torch.bfloat16, True), marks=[compiler, native], id="compiled-mixed"
        ),
        pytest.param(Compute("cuda"), marks=cuda, id="cuda"),
        pytest.param(Compute("cuda", compiled=True), marks=cuda, id="cuda-compiled"),
        pytest.param(Compute("cuda", torch.bfloat16, True), marks=cuda, id="cuda-mixed"),
    ],
)
def test_the_tuned_path_matches_the_untuned_one_call_after_call(architecture, compute):
    """With dropout on, which must draw new masks in each call, and the same ones for a seed."""
    sizes = SMALL | {"transformer": SMALL["transformer"] | {"depth": 1}}
    model, params, tasks = prepared(architecture, sizes, (2, 10, 15), compute.device)
    tuned, untuned = (
        FastEngine(model.train(), x).maml(InnerConfig(0.5, 1), 5)
        for x in (compute, Compute(compute.device))
    )
    for seed in range(2):
        with seeded(seed):
            ours = tuned(params, tasks)[1]
        with seeded(seed):
            error = relative_error(ours, untuned(params, tasks)[1])
        assert error < (1e-4 if compute.dtype == torch.float32 else 0.1)
        params, tasks = {name: 1.1 * param for name, param in params.items()}, tasks.flip(-1)


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="no oneDNN")
@pytest.mark.parametrize("onednn", [False, True])
def test_either_matrix_product_matches_higher(onednn, monkeypatch):
    monkeypatch.setattr(linear, "ONEDNN_IS_FASTER", onednn)
    model, params, tasks = prepared("transformer", SMALL, (1, 10, 20))
    ours = FastEngine(model, Compute()).maml(InnerConfig(0.5, 1), 5)(params, tasks)[1]
    assert relative_error(ours, by_higher(model, InnerConfig(0.5, 1), 5)(params, tasks)[1]) < 1e-4


@pytest.mark.parametrize("callers", [True, False])
def test_a_step_drops_subnormal_numbers_and_leaves_the_callers_setting(callers):
    least = torch.tensor(torch.finfo().tiny)
    if not torch.set_flush_denormal(callers):
        pytest.skip("this processor cannot drop them")
    inside, after = Kernel(lambda x: x / 2 * 2, Compute())(least), least / 2 * 2
    torch.set_flush_denormal(False)
    assert inside == 0 and after == (0 if callers else least)


@both
def test_a_plain_batch_matches_stock_layers_however_it_is_divided(architecture):
    model, params, batch = prepared(architecture, SMALL, (48, 12))
    loss, ours = FastEngine(model, Compute()).baseline()(params, batch)
    expected, theirs = HigherEngine(model, Compute()).baseline()(params, batch)
    assert relative_error(ours, theirs) < 1e-5 and loss.item() == pytest.approx(expected.item())


def test_the_two_benchmark_baselines_agree():
    model, params, tasks = prepared("transformer", SMALL, (2, 4, 12))
    maml_by_vmap(mapped := copy.deepcopy(model), tasks, 2, 0.5)
    looped = by_higher(model, InnerConfig(0.5, 1), 2)(params, tasks)[1]
    assert relative_error([mapped.get_parameter(name).grad for name in params], looped) < 1e-4


@both
@pytest.mark.parametrize("engine", ["fast", "higher"])
def test_evaluation_matches_highers_query_loss_under_every_condition(architecture, engine):
    model, params, tasks = prepared(architecture, SMALL, (3, 5, 12))
    conditions = {
        "twice": Condition(False, 0.5, 2, 2),
        "once": Condition(False, 0.5, 1, 2),
        "never": Condition(),
    }
    noisy = {"dropout": Condition(True), "tiny step": Condition(True, 1e-9, 1, 2)}
    evaluator = Evaluator(model, Compute(), engine)
    scores = evaluator.score(tasks[:, :2], tasks[:, 2:], conditions | noisy, generator(0, ""))
    for name, how in conditions.items():
        reference = by_higher(copy.deepcopy(model), InnerConfig(0.5, how.steps), 2)
        expected = [reference(params, task[None])[0].item() for task in tasks]
        assert scores[name].mean(1).tolist() == pytest.approx(expected, abs=1e-5), name
    # Conditions with dropout share the query's masks.
    torch.testing.assert_close(scores["dropout"], scores["tiny step"])
    assert not torch.allclose(scores["dropout"], scores["never"], atol=1e-4, rtol=0)


def test_the_papers_tiny_step_survives_mixed_precision():
    model, _, tasks = prepared("transformer", PAPER["models"], (1, 5, 60))
    conditions = {"adapted": Condition(False, 0.003, 1, 5), "zero_shot": Condition()}
    exact, mixed = (
        Evaluator(model, Compute(dtype=dtype)).score(tasks, tasks, conditions, generator(0, ""))
        for dtype in (torch.float32, torch.bfloat16)
    )
    assert torch.equal(exact["zero_shot"], mixed["zero_shot"])
    gains = [(x["zero_shot"] - x["adapted"]).mean().item() for x in (exact, mixed)]
    assert gains[0] > 0 and gains[1] == pytest.approx(gains[0], rel=0.02)


def test_a_machine_with_no_compiler_or_bfloat16_falls_back(monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    assert Compute.start(CPU, ComputeConfig(), 10**9) == Compute("cpu", torch.float32, False)
    with pytest.raises(EncoreError, match="no compiler"):
        Compute.start(CPU, ComputeConfig(compile=True))


@compiler
def test_only_long_jobs_compile():
    assert Compute.start(CPU, ComputeConfig(), windows=10**6).compiled
    assert not Compute.start(CPU, ComputeConfig(), windows=1000).compiled


def test_without_pythons_headers_nothing_is_compiled(monkeypatch, tmp_path):
    monkeypatch.setattr("sysconfig.get_path", lambda name: str(tmp_path))
    assert not Compute.start(CPU, ComputeConfig(), windows=10**9).compiled
