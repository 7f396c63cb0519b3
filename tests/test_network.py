"""The few-shot network, its training rows and its optimiser."""

import numpy as np
import pytest
import torch
from helpers import CPU, noisy_network, on_torch
from hypothesis import given
from hypothesis import strategies as st

from replication.fewshot.network import Size
from replication.fewshot.train import Config, train
from replication.fewshot.triples.rows import Rows, transposed
from replication.fewshot.triples.sampler import TripleRows, TripleSampler
from replication.learning.compute import ComputeConfig
from replication.learning.fast.muon import Muon
from replication.learning.optimizer import OptimizerConfig
from replication.learning.sampling import draw
from replication.progress import OutOfTime, Progress


@pytest.fixture(scope="module", params=["numpy", "torch"])
def model(request):
    network = noisy_network(Size(heads=2, depth=2))
    return network if request.param == "numpy" else on_torch(network)


def rows_of(triples, model):
    parts = (
        triples,
        np.tile(np.arange(150) % 60 == 0, (2, 1)),
        triples[..., 2].cumsum(1) - triples[..., 2],
    )
    return TripleRows(*map(model.xp.asarray, parts))


@pytest.fixture
def rows(model):
    return rows_of(np.random.default_rng(1).integers(20, 30, (2, 150, 3)), model)


def part(rows, start, stop):
    return TripleRows(*(x[:, start:stop] for x in rows))


def log_probs(model, rows, cache=None):
    return np.stack(model(rows.passages(model.ops), cache), 2)


@pytest.mark.parametrize("queries", [300, 170, 1])
def test_blocked_attention_is_pytorchs(model, queries):
    parts = torch.randn(3, 2, 300, 8, generator=torch.Generator().manual_seed(0))
    expected = torch.nn.functional.scaled_dot_product_attention(*parts, is_causal=True, scale=1)
    query, key, value = model.xp.asarray(parts.numpy())
    mixed, total = model.unnormalised_attention(query[:, -queries:], key, value, least_age=0)
    np.testing.assert_allclose(mixed / total, expected[:, -queries:], atol=1e-5)


@pytest.mark.parametrize("known", [0, 1, 2, 180, 181, 182, 410])
def test_a_token_is_predicted_from_earlier_ones_only(model, rows, known):
    changed = np.array(rows.triples.tolist()).reshape(2, -1)
    changed[:, known:] += 40
    other = rows_of(changed.reshape(2, -1, 3), model)
    before, after = (log_probs(model, x).reshape(2, -1, 128) for x in (rows, other))
    assert np.allclose(before[:, : known + 1], after[:, : known + 1], atol=1e-5)
    assert not np.allclose(before[:, known + 1], after[:, known + 1], atol=1e-3)
    assert np.allclose(np.exp(before).sum(-1), 1, atol=1e-5)


def test_reading_from_the_cache_is_reading_the_whole_row(model, rows):
    cache = model.read(part(rows, 0, 120).passages(model.ops), 30)
    rest = log_probs(model, part(rows, 120, 150), cache)
    np.testing.assert_allclose(rest, log_probs(model, rows)[:, 120:], atol=1e-4)


@pytest.mark.parametrize("start", [60, 61, 75])
def test_the_sampler_sees_what_training_sees(model, rows, start):
    expected = log_probs(model, rows)
    sampler = TripleSampler(model, part(rows, 0, start), rows.onsets[:, start], start == 60, 5)
    for place, field in np.ndindex(5, 3):
        np.testing.assert_allclose(
            sampler.log_probs(), expected[:, start + place, field], atol=1e-4
        )
        sampler.append(rows.triples[:, start + place, field])


@pytest.mark.parametrize("shape", [(24, 8), (8, 24), (8, 8)])
def test_muon_steps_as_pytorchs_does(shape):
    start, *grads = torch.randn(4, 2, *shape, generator=torch.Generator().manual_seed(0))
    moves = []
    for kind in (Muon, torch.optim.Muon):
        weights = list(start.clone())
        optimizer = kind(weights, 0.1, weight_decay=0.5)
        for step in grads:
            for weight, grad in zip(weights, step, strict=True):
                weight.grad = grad
            optimizer.step()
        moves.append(torch.stack(weights) - start)
    # PyTorch's is in bfloat16.
    assert (moves[0] - moves[1]).norm() < 0.03 * moves[1].norm()


def test_muons_threads_change_no_bit_and_leave_out_no_matrix():
    rng, shapes = torch.Generator().manual_seed(0), [(48, 16), (16, 48), (16, 16)] * 5
    start, grads = ([torch.randn(x, generator=rng) for x in shapes] for _ in range(2))

    def stepped(numbers, threads):
        weights = [start[n].clone() for n in numbers]
        for weight, n in zip(weights, numbers, strict=True):
            weight.grad = grads[n]
        Muon(weights, 0.1, 0.5, threads).step()
        return weights

    every = range(len(shapes))
    for n, one, many in zip(every, stepped(every, 1), stepped(every, 4), strict=True):
        assert torch.equal(one, many)
        (alone,) = stepped([n], 1)
        assert (many - alone).norm() < 0.03 * (alone - start[n]).norm()


def test_a_token_of_probability_0_is_never_drawn():
    logits = torch.tensor([0.0, 0.25, 0.0, 0.75, 0.0]).log()
    uniforms = torch.tensor([0.0, 0.24, 0.26, 1 - 2**-24])
    assert draw(logits, uniforms).tolist() == [1, 1, 3, 3]


def test_rows_are_real_windows_of_one_style_that_share_no_notes(corpus, monkeypatch):
    monkeypatch.setattr("replication.fewshot.triples.rows.transposed", lambda triples, *_: triples)
    for triples, first, onsets in zip(
        *Rows(corpus, "train", 60, {}).draw(np.random.default_rng(0), 40), strict=True
    ):
        place, song = triples[:, 0] - 1, triples[:, 1] - 1  # how the toy corpus is made
        assert corpus.songs["task"][song].nunique() == 1 and song.max() < 16
        assert first[0] and (np.diff(place)[~first[1:]] == 1).all()
        assert onsets.tolist() == (2 * place).tolist()
        if len(set(song)) == first.sum():
            assert len(set(zip(song, place, strict=True))) == 60


@given(st.lists(st.integers(0, 127), min_size=1), st.integers(0, 99))
def test_transposing_keeps_intervals_rests_and_range(pitches, seed):
    triples = np.array([[[pitch, 1, 2] for pitch in pitches]], np.uint8)
    moved = transposed(triples, np.random.default_rng(seed), 5).astype(int)
    shifts = (moved - triples)[0, :, 0]
    assert len(set(shifts[triples[0, :, 0] > 0])) <= 1 and np.abs(shifts).max() <= 5
    assert ((moved[..., 0] > 0) == (triples[..., 0] > 0)).all() and moved.max() <= 127
    assert (moved[..., 1:] == triples[..., 1:]).all()


def test_the_schedule_rises_holds_and_falls():
    descent = OptimizerConfig(1, warm_up=0.2, cool_down=0.4)
    assert [descent.rate_factor(n, 10) for n in range(10)] == [0.5, *[1] * 6, 0.75, 0.5, 0.25]
    assert {OptimizerConfig(1).rate_factor(n, 10) for n in range(10)} == {1}


def test_training_learns_and_resumes_to_the_same_weights(tokens, tmp_path, monkeypatch):
    optimizer = OptimizerConfig(0.01, matrix_rate=0.02, cool_down=0.5)
    size = {
        "network": {"heads": 1, "depth": 1},
        "steps": 20,
        "batch": 2,
        "notes": 48,
        "encoding": "faithful",
    }
    config = Config(**size, mix={}, seed=0, compute=ComputeConfig(compile=False), descent=optimizer)
    whole = train(tokens, tmp_path / "whole", config, CPU)
    assert whole.history[-1]["validation_nll"] < whole.history[0]["validation_nll"] - 0.2

    def cut_short(self):
        yield from range(13)
        raise OutOfTime

    with monkeypatch.context() as patch, pytest.raises(OutOfTime):
        patch.setattr(Progress, "__iter__", cut_short)
        train(tokens, tmp_path / "broken", config, CPU)
    resumed = train(tokens, tmp_path / "broken", config, CPU)
    assert [run["steps"] for run in resumed.runs] == [13, 7]
    assert all(map(torch.equal, whole.weights.values(), resumed.weights.values()))
