import pytest
import torch

from benchmarks.cases import PAPER
from benchmarks.same_masks import SameMasks
from benchmarks.stock_models import continue_uncached, stock
from replication.learning.layers import per_task
from replication.learning.noise import Masks, generator
from replication.learning.sampling import continue_windows
from replication.muml.sec4_models import build

both = pytest.mark.parametrize("architecture", ["lstm", "transformer"])


def paper_model(architecture):
    model = build(architecture, **PAPER["models"][architecture])
    return model, model.initial_weights(0)


def random_tokens(*shape):
    return torch.randint(128, shape, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize(("architecture", "count"), [("lstm", 363_008), ("transformer", 315_392)])
def test_parameter_counts(architecture, count):
    assert sum(weight.numel() for weight in paper_model(architecture)[1].values()) == count


@both
def test_no_token_affects_earlier_logits_or_other_windows(architecture):
    model, weights = paper_model(architecture)
    tokens = random_tokens(2, 2, 30)
    changed = tokens.clone()
    changed[0, 1, 17] ^= 1
    a, b = (model.logits(per_task(weights, 2), x, None, torch.float32) for x in (tokens, changed))
    moved = (a != b).any(-1)
    assert moved[0, 1, 17:25].all()
    assert not moved[0, 1, :17].any() and not moved[0, 0].any() and not moved[1].any()


@both
@pytest.mark.parametrize("dropout", [False, True])
def test_each_task_equals_stock_layers_with_its_own_weights(architecture, dropout):
    model, first = paper_model(architecture)
    second, tokens, masks = model.initial_weights(1), random_tokens(2, 3, 30), SameMasks(model, 30)
    weights = {name: torch.stack([first[name], second[name]]) for name in first}
    keep = masks.draw(*model.mask_shape(2, 3, 30)) if dropout else None
    logits = model.logits(weights, tokens, keep, torch.float32)
    for task, own in enumerate([first, second]):
        module = masks.stock(own) if dropout else stock(model, own).eval()
        torch.testing.assert_close(logits[task], module(tokens[task]), atol=2e-5, rtol=1e-4)


@pytest.mark.parametrize("rate", [0.1, 0.5])
def test_masks_drop_at_their_rate_and_depend_only_on_their_key(rate):
    def draw(*key):
        return Masks(generator(*key), rate, "cpu").draw(1001, 999)

    keep = draw(0, "dropout", 7)
    assert keep.float().mean() == pytest.approx(1 - rate, abs=0.002)
    assert torch.equal(keep, draw(0, "dropout", 7))
    for other in (draw(1, "dropout", 7), draw(0, "dropout", 8), draw(0, "other", 7), keep.roll(1)):
        assert (keep * other).float().mean() == pytest.approx((1 - rate) ** 2, abs=0.002)


def test_cached_sampling_equals_the_uncached_stock_model_for_each_task():
    model, first = paper_model("transformer")
    tasks = [first, model.initial_weights(1)]
    weights = {name: torch.stack([task[name] for task in tasks]) for name in first}
    primes = random_tokens(2, 3, 10)
    dice = torch.rand(2, 3, 20, generator=torch.Generator().manual_seed(0))
    ours = continue_windows(model, weights, primes, dice)
    for task, own in enumerate(tasks):
        expected = continue_uncached(stock(model, own).eval(), primes[task], dice[task])
        assert torch.equal(ours[task], expected)
    assert torch.equal(ours, continue_windows(model, weights, primes, dice, cached=False))
    noisy = continue_windows(model, weights, primes, dice, Masks(generator(0, ""), 0.1, "cpu"))
    assert not torch.equal(ours, noisy)


def test_the_cache_gives_the_full_models_logits_past_the_trained_length():
    model, weights = paper_model("transformer")
    weights, tokens = per_task(weights, 1), random_tokens(1, 2, 140)
    full, decode = model.logits(weights, tokens, None, torch.float32), model.decoder(weights, 140)
    cached = [decode(part, None) for part in tokens.tensor_split(list(range(120, 140)), dim=-1)]
    torch.testing.assert_close(torch.stack(cached, 2), full[:, :, 119:], atol=2e-5, rtol=1e-4)
