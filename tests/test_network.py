"""The few-shot network, its training rows and its optimiser."""

import numpy as np
import pytest
import torch
from helpers import CPU
from hypothesis import given
from hypothesis import strategies as st

from replication.fewshot import network
from replication.fewshot.network import Network, Passages
from replication.fewshot.rows import Rows, transposed
from replication.fewshot.sampler import Sampler
from replication.fewshot.train import Config, train
from replication.learning.compute import ComputeConfig
from replication.learning.optimizer import OptimizerConfig
from replication.learning.sampling import draw
from replication.learning.seeding import seeded
from replication.progress import OutOfTime, Progress


@pytest.fixture(scope="module")
def model():
    with seeded(0):
        found = Network(heads=2, depth=2).requires_grad_(False)
        for param in found.parameters():
            param += 0.05 * torch.randn_like(param)
    return found


@pytest.fixture
def passages():
    triples = torch.randint(20, 30, (2, 150, 3), generator=torch.Generator().manual_seed(1))
    onsets = triples[..., 2].cumsum(1) - triples[..., 2]
    return Passages(triples, (torch.arange(150) % 60 == 0).expand(2, -1), onsets)


def part(passages, start, stop):
    return Passages(*(x[:, start:stop] for x in passages))


@pytest.mark.parametrize("queries", [300, 170, 1])
def test_blocked_attention_is_pytorchs(queries):
    query, key, value = torch.randn(3, 2, 300, 8, generator=torch.Generator().manual_seed(0))
    expected = torch.nn.functional.scaled_dot_product_attention(
        query, key, value, is_causal=True, scale=1
    )
    mixed, total = network.unnormalised_attention(query[:, -queries:], key, value, least_age=0)
    assert torch.allclose(mixed / total, expected[:, -queries:], atol=1e-5)


@pytest.mark.parametrize("known", [0, 1, 2, 180, 181, 182, 410])
def test_a_token_is_predicted_from_earlier_ones_only(model, passages, known):
    changed = passages.triples.flatten(1).clone()
    changed[:, known:] += 40
    triples = changed.view_as(passages.triples)
    other = Passages(triples, passages.first, triples[..., 2].cumsum(1) - triples[..., 2])
    before, after = (model(x).flatten(1, 2) for x in (passages, other))
    assert torch.allclose(before[:, : known + 1], after[:, : known + 1], atol=1e-5)
    assert not torch.allclose(before[:, known + 1], after[:, known + 1], atol=1e-3)
    assert torch.allclose(before.logsumexp(-1), torch.tensor(0.0), atol=1e-5)


def test_reading_from_the_cache_is_reading_the_whole_row(model, passages):
    cache = model.read(part(passages, 0, 120), 30)
    rest = model(part(passages, 120, 150), cache=cache)
    assert torch.allclose(rest, model(passages)[:, 120:], atol=1e-4)


@pytest.mark.parametrize("start", [60, 61, 75])
def test_the_sampler_sees_what_training_sees(model, passages, start):
    expected = model(passages)
    sampler = Sampler(model, part(passages, 0, start), passages.onsets[:, start], start == 60, 5)
    for place, field in np.ndindex(5, 3):
        assert torch.allclose(sampler.log_probs(), expected[:, start + place, field], atol=1e-4)
        sampler.append(passages.triples[:, start + place, field])


def test_a_token_of_probability_0_is_never_drawn():
    logits = torch.tensor([0.0, 0.25, 0.0, 0.75, 0.0]).log()
    uniforms = torch.tensor([0.0, 0.24, 0.26, 1 - 2**-24])
    assert draw(logits, uniforms).tolist() == [1, 1, 3, 3]


def test_rows_are_real_windows_of_one_style_that_share_no_notes(corpus, monkeypatch):
    monkeypatch.setattr("replication.fewshot.rows.transposed", lambda triples, *_: triples)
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
    size = {"network": {"heads": 1, "depth": 1}, "steps": 20, "batch": 2, "notes": 48}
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
