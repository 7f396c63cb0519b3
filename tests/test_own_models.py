"""A researcher's own `nn.Module` through training, scoring and sampling, and from Python."""

import copy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
import torch.nn.functional as F
from helpers import CPU, ROOT, folder_of

from replication import load_model
from replication.errors import EncoreError, FileError
from replication.learning.compute import Compute, ComputeConfig
from replication.learning.evaluation import Condition
from replication.learning.randomness import generator
from replication.muml import models, sec4_models
from replication.muml.episodes import EpisodeConfig
from replication.muml.samples import Samples
from replication.muml.sec5_3_training import train
from replication.muml.sec6_1_evaluation import Protocol, evaluate
from replication.muml.sec6_2_sampling import Sampling, sample
from replication.music.midi import read_midi

SOURCE = str(ROOT / "tests/own_models.py")


def nll_of(module, windows):
    windows = torch.as_tensor(windows).long()
    return F.cross_entropy(module(windows[:, :-1]).mT, windows[:, 1:], reduction="none").mean(1)


def stepped(module, windows, rate, steps=1):
    module = copy.deepcopy(module)
    sgd = torch.optim.SGD(module.parameters(), rate)
    for _ in range(steps):
        sgd.zero_grad()
        nll_of(module, windows).mean().backward()
        sgd.step()
    return module


@pytest.mark.parametrize("method", ["maml", "baseline"])
@pytest.mark.parametrize(
    ("name", "engine"), [("gru", "higher"), ("encoder", "fast"), ("convolution", "fast")]
)
def test_stock_layers_train_and_score_as_plain_pytorch_does(
    name, engine, method, config, tokens, corpus, tmp_path
):
    episode, path = config.episode, str(tmp_path / "model.safetensors")
    config = replace(config, model={"architecture": name})
    if method == "baseline":
        config = replace(config, method=method, episode=None, inner=None, batch=8)
    saved = train(tokens, path, config, CPU, SOURCE)
    assert saved.history[-1]["validation_nll"] < saved.history[0]["validation_nll"]
    module = models.trained(saved, path, SOURCE).eval()
    assert models.engine_of(module, 4, "fast", Compute()) == engine

    given = {"episode": episode, "seed": 0, "compute": ComputeConfig("float32"), "source": SOURCE}
    how = Condition(False, 0.1, 1, 2)
    protocol = Protocol(**given, batches=1, batch=2)
    evaluate(tokens, path, tmp_path / "nll.csv", {"on": how, "off": Condition()}, protocol, CPU)
    tasks = episode.tasks(corpus, corpus.split("test"))
    drawn = tasks.tokens(tasks.draw(generator(0, "test tasks", 0), 2))
    found = pd.read_csv(tmp_path / "nll.csv")
    for column, rate in (("off", 0), ("on", 0.1)):
        expected = torch.cat([nll_of(stepped(module, x[:2], rate), x[2:]) for x in drawn])
        assert found[column].tolist() == pytest.approx(expected.tolist(), abs=1e-4)

    sampling = Sampling(**given, condition=how, primes="query", samples=4)
    sample(tokens, path, tmp_path / "samples.npz", sampling, CPU)
    assert Samples.load(tmp_path / "samples.npz").continuations.shape == (2, 4, 12)


def test_a_traceable_model_compiles_to_the_same_weights(config, tokens, tmp_path):
    config = replace(
        config, model={"architecture": "encoder", "depth": 1}, steps=2, episode=None, inner=None
    )
    eager, compiled = (
        train(
            tokens,
            tmp_path / f"{x}",
            replace(config, compute=ComputeConfig("float32", x)),
            CPU,
            SOURCE,
        )
        for x in (False, True)
    )
    assert compiled.runs[0]["compiled"]
    assert compiled.history[0] == pytest.approx(eager.history[0], abs=1e-3)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        ({"architecture": "gru", "bidirectional": True}, "sees the future"),
        ({"architecture": "gru", "batch_first": False}, "batch_first"),
        ({"architecture": "encoder", "causal": False}, "sees the future"),
        ({"architecture": "encoder", "length": 5}, "fails on"),
        ({"architecture": "convolution", "ahead": 1}, "sees the future"),
        ({"architecture": "convolution", "batch_norm": True}, "sees the future"),
        ({"architecture": "convolution", "vocabulary": 127}, r"\(3, 11, 128\), not \(3, 11, 127\)"),
        ({"architecture": "gru", "wdith": 3}, "wdith"),
        ({"architecture": "other"}, "defines 3"),
    ],
)
def test_a_wrong_model_is_refused_before_training(model, cause, config, tokens, tmp_path):
    with pytest.raises(FileError, match=rf"own_models\.py.*{cause}"):
        train(tokens, tmp_path / "model.safetensors", replace(config, model=model), CPU, SOURCE)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("kind", ["genre", "piece"])
def test_more_shots_keep_the_query_and_never_overlap_it(corpus, kind):
    tasks = EpisodeConfig(kind, 2, 2, 4).tasks(corpus, corpus.split("test"))
    drawn = tasks.draw(generator(0, "tasks"), 2)
    few, some, many = (tasks.split(drawn, 2, n, generator(0, "more")) for n in (1, 5, 60))
    assert [x[0].shape[1] for x in (few, some, many)] == [2, 5, 60]
    assert np.array_equal(few[1], many[1]) and np.array_equal(some[0], many[0][:, :5])
    # In this corpus a pitch is a note's place in its song, and a duration is the song.
    for support, query in zip(*many, strict=True):
        notes = [{tuple(note) for note in x.reshape(-1, 3)} for x in (support, query)]
        assert not notes[0] & notes[1]
        songs = [corpus.songs["task"][x[:, 1] - 1] for x in (support, query)]
        assert kind == "piece" or set(songs[0]) == set(songs[1])


@pytest.mark.parametrize("name", ["lakh-maml-lstm", "maestro-baseline-transformer"])
def test_a_recorded_model_adapts_scores_and_samples_from_python(name, tmp_path):
    first, second, third = sorted(folder_of("high", tmp_path, range(3), 370).glob("*.mid"))
    model = load_model(path := ROOT / f"weights/{name}.safetensors")
    plain = models.trained(models.Checkpoint.load(path), path, None).eval()
    assert isinstance(plain, sec4_models.TripleModel)
    adapted, query = model.adapt([first, second], 0.1, 2), model.windows(third)
    expected = nll_of(stepped(plain, model.windows([first, second]), 0.1, 2), query)
    assert adapted.score(third) == pytest.approx(expected.tolist(), abs=1e-4)
    assert model.score(query) == pytest.approx(nll_of(plain, query).tolist(), abs=1e-4)
    assert adapted.score(third).mean() < model.score(third).mean() - 0.01

    new = adapted.sample(query[:2], notes=6)
    assert new.shape == (2, 18) and np.array_equal(new, adapted.sample(query[:2], notes=6))
    assert abs(np.median(new[:, ::3]) - np.median(query[:, ::3])) < 8
    model.write_midi(new, tmp_path / "new.mid")
    assert len(read_midi(tmp_path / "new.mid")) > 6


def test_bad_input_from_python_is_named(tmp_path):
    model = load_model(ROOT / "weights/lakh-maml-lstm.safetensors")
    with pytest.raises(FileError, match=r"high 0\.mid.*a window needs 40"):
        model.score(next(folder_of("high", tmp_path, [0], 9).iterdir()))
    for music in ([], np.zeros((2, 9)), [[1, 2, 128]]):
        with pytest.raises(EncoreError, match="token"):
            model.score(music)
    with pytest.raises(FileError, match="not a checkpoint of MuML"):
        load_model(ROOT / "replication/fewshot/generator.safetensors")
