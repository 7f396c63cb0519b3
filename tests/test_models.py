import pytest
import torch
import torch.nn.functional as F
from torch import nn

from benchmarks.cases import PAPER
from benchmarks.stock_models import continue_uncached
from replication.learning.cache import KeyValueCache
from replication.learning.fast.layers import FastLayers, accelerated
from replication.learning.maml import window_nll
from replication.learning.sampling import continue_windows
from replication.learning.seeding import seeded
from replication.muml.sec4_models import CausalSelfAttention, build

both = pytest.mark.parametrize("architecture", ["lstm", "transformer"])


def paper_model(architecture, seed=0):
    with seeded(seed):
        return build(architecture, **PAPER["models"][architecture]).eval()


def random_tokens(*shape):
    return torch.randint(128, shape, generator=torch.Generator().manual_seed(0))


def stacked(models):
    return {k: torch.stack([x.state_dict()[k] for x in models]) for k in models[0].state_dict()}


@pytest.mark.parametrize(("architecture", "count"), [("lstm", 363_008), ("transformer", 315_392)])
def test_parameter_counts(architecture, count):
    assert sum(param.numel() for param in paper_model(architecture).parameters()) == count


@both
def test_no_token_affects_earlier_logits_or_other_windows(architecture):
    model, tokens = paper_model(architecture), random_tokens(2, 30)
    changed = tokens.clone()
    changed[1, 17] ^= 1
    moved = (model(tokens) != model(changed)).any(-1)
    assert moved[1, 17:25].all() and not moved[1, :17].any() and not moved[0].any()


def test_the_attention_is_pytorchs():
    ours, stock = CausalSelfAttention(16, 4), nn.MultiheadAttention(16, 4, batch_first=True)
    stock.load_state_dict(ours.state_dict())
    x, future = torch.randn(2, 9, 16), torch.ones(9, 9, dtype=torch.bool).triu(1)
    torch.testing.assert_close(ours(x, None), stock(x, x, x, attn_mask=future)[0])


@both
@pytest.mark.parametrize("tasks", [1, 2])
def test_each_task_of_the_fast_model_equals_the_plain_one_with_its_weights(architecture, tasks):
    models, tokens = (
        [paper_model(architecture, n) for n in range(tasks)],
        random_tokens(tasks, 3, 30),
    )
    ours = window_nll(accelerated(models[0]), stacked(models), tokens)
    for model, windows, nll in zip(models, tokens, ours, strict=True):
        each = F.cross_entropy(model(windows[:, :-1]).mT, windows[:, 1:], reduction="none")
        torch.testing.assert_close(nll, each.mean(1))


def test_the_fast_lstm_drops_between_layers_only_and_gives_the_last_states():
    stock, x = nn.LSTM(6, 8, 2, batch_first=True, dropout=0.5), torch.randn(3, 7, 6)
    first, second = nn.LSTM(6, 8, batch_first=True), nn.LSTM(8, 8, batch_first=True)
    for n, layer in enumerate((first, second)):
        layer.load_state_dict({k: stock.state_dict()[f"{k[:-1]}{n}"] for k in layer.state_dict()})
    with seeded(0):
        ours = accelerated(stock)(x)[0]
    with seeded(0):
        between = FastLayers(False, False).dropout(first(x)[0], 0.5, True, False)
    torch.testing.assert_close(ours, second(between)[0])
    torch.testing.assert_close(accelerated(stock.eval())(x), stock(x))


@pytest.mark.parametrize("rate", [0.1, 0.5])
def test_fast_dropout_drops_at_its_rate_and_keeps_the_mean(rate):
    def dropped(seed):
        with seeded(seed):
            return accelerated(nn.Dropout(rate))(torch.ones(1001, 999))

    kept = dropped(0) > 0
    assert kept.float().mean() == pytest.approx(1 - rate, abs=0.002)
    assert dropped(0).mean() == pytest.approx(1, abs=0.004) and torch.equal(kept, dropped(0) > 0)
    for other in (dropped(1) > 0, kept.roll(1)):
        assert (kept & other).float().mean() == pytest.approx((1 - rate) ** 2, abs=0.002)


def test_embeddings_that_a_model_changes_in_place_are_not_looked_up_again():
    class Shifted(nn.Sequential):
        def forward(self, tokens):
            return self[1](self[0](tokens).add_(1))

    model, tokens = Shifted(nn.Embedding(128, 4), nn.Linear(4, 4)), random_tokens(2, 5)
    torch.testing.assert_close(accelerated(model)(tokens), model(tokens))


def test_cached_sampling_equals_the_uncached_plain_model_for_each_task():
    models, primes = [paper_model("transformer", n) for n in range(2)], random_tokens(2, 3, 10)
    uniforms = torch.rand(2, 3, 20, generator=torch.Generator().manual_seed(0))
    fast, given = accelerated(models[0]), (stacked(models), primes, uniforms)
    ours = continue_windows(fast, *given)
    for task, model in enumerate(models):
        assert torch.equal(ours[task], continue_uncached(model, primes[task], uniforms[task]))
    assert torch.equal(ours, continue_windows(fast, *given, cached=False))
    assert not torch.equal(ours, continue_windows(fast.train(), *given))


@torch.no_grad()
def test_the_cache_gives_the_full_models_logits_past_the_trained_length():
    model, tokens, cache = paper_model("transformer"), random_tokens(2, 140), KeyValueCache(140)
    cached = [model(part, cache) for part in tokens.tensor_split(list(range(120, 140)), dim=-1)]
    torch.testing.assert_close(torch.cat(cached, 1), model(tokens), atol=2e-5, rtol=1e-4)
