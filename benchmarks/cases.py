"""Each piece of work, done by Encore and by a baseline, with a check that the two agree."""

import copy
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pretty_midi
import torch
from torch import Tensor, nn

from benchmarks import apml_cases, stock_models, stock_musicnet, stock_style
from benchmarks.case import Case, Music, relative_error
from replication.corpora.recordings import Recordings
from replication.files import read_yaml
from replication.learning.compute import Compute
from replication.learning.engines import FastEngine, HigherEngine
from replication.learning.evaluation import Condition, Evaluator
from replication.learning.gradients import Gradient
from replication.learning.maml import InnerConfig
from replication.learning.optimizer import Optimizer, OptimizerConfig
from replication.learning.params import per_task, with_params
from replication.learning.randomness import generator
from replication.learning.sampling import continue_windows
from replication.learning.seeding import seeded
from replication.muml import sec4_models
from replication.muml.sec6_2_sampling import WINDOWS_AT_ONCE
from replication.music.encodings import encode_file
from replication.music.features import features
from replication.music.midi import read_midi
from replication.music.overlap import style_overlap
from replication.music.token_style import decoded
from replication.musicnet import sec3_3_training
from replication.musicnet.sec3_2_models import MODELS as MUSICNET_MODELS
from replication.musicnet.sec3_2_models import Model

PAPER = read_yaml(Path(__file__).parents[1] / "tables/reported/settings.yaml")
SUPPORT, RATE = PAPER["episode"]["support"], PAPER["inner"]["rate"]
INNER = InnerConfig(RATE, 1)
LENGTH = 3 * PAPER["episode"]["notes"]


class Models:
    """One module, under both engines, from the same parameters."""

    def __init__(self, architecture: str, compute: Compute) -> None:
        with seeded(0):
            self.plain = sec4_models.build(architecture, **PAPER["models"][architecture])
        self.start = {k: x.clone() for k, x in self.plain.to(compute.device).state_dict().items()}
        self.compute, self.fast = compute, FastEngine(self.plain, compute)

    def error(self, ours: Callable[[FastEngine], Any], theirs: Callable[[nn.Module], Any]) -> float:
        """The two sides draw different dropout masks, so they are compared in two steps: the
        timed code with its uncompiled self, and that with the baseline, without dropout."""
        eager, quiet = replace(self.compute, compiled=False), copy.deepcopy(self.plain).eval()
        found = []
        for engine in (self.fast, FastEngine(self.plain, eager), FastEngine(quiet, eager)):
            with seeded(0):
                found.append(ours(engine))
        return max(relative_error(*found[:2]), relative_error(found[2], theirs(quiet)))

    def forward_flops(self, windows: int) -> float:
        matrices = [
            w for k, w in self.start.items() if w.ndim == 2 and k[:4] not in ("toke", "role")
        ]
        per_token = 2 * sum(matrix.numel() for matrix in matrices)
        if isinstance(self.plain, sec4_models.Transformer):
            per_token += 4 * len(self.plain.blocks) * self.plain.output.in_features * (LENGTH - 1)
        return per_token * windows * (LENGTH - 1)


def _tolerance(compute: Compute) -> float:
    # A relative error of 0.05 is a cosine of at least 0.998.
    return 1e-3 if compute.dtype == torch.float32 else 0.05


def _training_step(
    models: Models,
    objective: Callable[[Any], Callable[..., Gradient]],
    batch: Tensor,
    flops: float,
    backward: Callable[[nn.Module], None] | None = None,
    autocast: bool = False,
) -> Case:
    """`objective` takes an engine. The baseline is `backward`, or else the engine of `higher`."""

    engines = cache(lambda module: objective(HigherEngine(module, models.compute)))

    def theirs(module: nn.Module) -> list[Any]:
        with torch.autocast(models.compute.device, torch.bfloat16, enabled=autocast):
            if not backward:
                return engines(module)(module.state_dict(), batch)[1]
            module.zero_grad()
            backward(module)
        return [module.get_parameter(name).grad for name in models.start]

    def stock_step() -> None:
        for param, grad in zip(module.parameters(), theirs(module), strict=True):
            param.grad = grad
        stock_adam.step()

    params, timed = copy.deepcopy(models.start), objective(models.fast)
    our_adam = Optimizer(params, OptimizerConfig(0.001), {})
    module = copy.deepcopy(models.plain)
    stock_adam = torch.optim.Adam(module.parameters())

    def ours(engine: FastEngine) -> list[Tensor]:
        return (timed if engine is models.fast else objective(engine))(models.start, batch)[1]

    return Case(
        lambda: our_adam.step(timed(params, batch)[1]),
        stock_step,
        lambda: models.error(ours, theirs),
        # Autocast rounds the forward pass too, so the peer's own gradient is less exact than ours.
        0.15 if autocast else _tolerance(models.compute),
        flops=flops,
    )


def maml_step(
    architecture: str,
    tasks: int,
    music: Music,
    compute: Compute,
    vmap: bool = False,
    autocast: bool = False,
) -> Case:
    models, episodes = Models(architecture, compute), compute.tensor(music.episodes[:tasks])
    by_vmap = partial(stock_models.maml_by_vmap, episodes=episodes, support=SUPPORT, rate=RATE)
    # Two gradients cost three forward passes each, and the second derivative six.
    flops = 12 * models.forward_flops(tasks * SUPPORT)
    return _training_step(
        models,
        lambda x: x.maml(INNER, SUPPORT),
        episodes,
        flops,
        by_vmap if vmap else None,
        autocast,
    )


def maml_workers(music: Music, compute: Compute) -> Case:
    """One job's step on two workers, against the same on one. They must agree bit for bit."""
    models, episodes = Models("transformer", compute), compute.tensor(music.episodes)
    params = copy.deepcopy(models.start)
    adam = Optimizer(params, OptimizerConfig(0.001), {})
    two, one = (
        FastEngine(models.plain, replace(compute, workers=n)).maml(INNER, SUPPORT) for n in (2, 1)
    )

    def grads(objective: Callable[..., Gradient]) -> list[Tensor]:
        with seeded(0):
            return objective(params, episodes)[1]

    return Case(
        lambda: adam.step(grads(two)),
        lambda: adam.step(grads(one)),
        lambda: relative_error(grads(two), grads(one)),
        tolerance=0,
    )


def baseline_step(music: Music, compute: Compute, autocast: bool = False) -> Case:
    models = Models("transformer", compute)
    batch = compute.tensor(music.episodes[: PAPER["baseline_batch"], 0])
    return _training_step(
        models,
        lambda x: x.baseline(),
        batch,
        3 * models.forward_flops(len(batch)),
        autocast=autocast,
    )


def evaluation(music: Music, compute: Compute) -> Case:
    """The authors' evaluation is their training step without the update."""
    models = Models("transformer", compute)
    episodes = compute.tensor(music.episodes[: 6 if compute.device == "cpu" else 32])
    evaluator = Evaluator(models.plain, compute)

    def ours(dropout: bool = True) -> Tensor:
        how = {"": Condition(dropout, RATE, 1, SUPPORT)}
        scores = evaluator.score(
            episodes[:, :SUPPORT], episodes[:, SUPPORT:], how, generator(0, "")
        )
        return scores[""].mean()

    stock = {
        on: HigherEngine(copy.deepcopy(models.plain).train(on), compute) for on in (False, True)
    }

    def baseline(dropout: bool = True) -> Tensor:
        return stock[dropout].maml(INNER, SUPPORT)(models.start, episodes)[0]

    flops = 4 * models.forward_flops(len(episodes) * SUPPORT)
    return Case(ours, baseline, lambda: float((ours(False) - baseline(False)).abs()), 1e-3, flops)


def sampling(music: Music, compute: Compute) -> Case:
    """As for Table 5's baseline: shared weights, dropout off."""
    models, count = Models("transformer", compute), WINDOWS_AT_ONCE[compute.device]
    primes = compute.tensor(np.resize(music.episodes, (1, count, LENGTH)))
    uniforms = compute.tensor(generator(0, "uniforms").random(primes.shape, np.float32))
    model = FastEngine(models.plain.eval(), compute).model
    ours = partial(continue_windows, model, per_task(models.start, 1), primes, uniforms)
    baseline = partial(stock_models.continue_uncached, models.plain, primes[0, :5], uniforms[0, :5])

    def error() -> float:
        """The fraction of samples that differ: a draw on a rounding boundary changes the rest."""
        return float((ours()[0, :5] != baseline()).any(dim=1).float().mean())

    return Case(ours, baseline, error, tolerance=0.2, baseline_share=5 / count)


def encoding(music: Music, compute: Compute) -> Case:
    def baseline() -> list[pretty_midi.PrettyMIDI]:
        return [pretty_midi.PrettyMIDI(str(path)) for path in music.files]

    def error() -> float:
        """The share of notes by which the two readers' counts of each pitch differ."""
        pitches = [n.pitch for midi in baseline() for part in midi.instruments for n in part.notes]
        ours = np.concatenate([read_midi(path).pitch for path in music.files])
        counts = np.bincount(ours, minlength=128) - np.bincount(pitches, minlength=128)
        return np.abs(counts).sum() / len(pitches)

    return Case(
        lambda: [encode_file(*file) for file in music.files.items()], baseline, error, 0.001
    )


def style(music: Music, compute: Compute) -> Case:
    """One piece's worth of Table 5."""
    count, windows = PAPER["maestro"]["samples_per_task"], music.episodes.reshape(-1, LENGTH)
    sets = [[decoded(x, "muml-maestro") for x in windows[first::2][:count]] for first in (0, 1)]
    baseline = partial(
        stock_style.style_overlap, *([stock_style.as_midi(x) for x in pieces] for pieces in sets)
    )

    def ours() -> dict[str, float]:
        samples, references = map(features, sets)
        del samples["NC"]
        return style_overlap(samples, references)

    def error() -> float:
        found = ours()
        return max(abs(value - found[name]) for name, value in baseline().items())

    return Case(ours, baseline, error, tolerance=0.002)


def musicnet_step(number: int, recordings: int, music: Music, compute: Compute) -> Case:
    """On noise, since the work does not depend on what is heard."""
    model, rows = MUSICNET_MODELS[number], np.arange(recordings)
    with tempfile.TemporaryDirectory() as scratch:
        notes = stock_musicnet.write_noise(Path(scratch), recordings, seconds=10)
        plain = stock_musicnet.PlainLoop(Path(scratch), notes, model, compute.device)
        indexed = Recordings.index(Path(scratch))
        indexed.windows(rows, rows, 1)  # maps the files, which then outlive their names
    with seeded(0):
        module = Model(model)
    start = {k: 1e4 * x.to(compute.device) for k, x in module.state_dict().items()}
    weights, theirs = ({k: x.clone() for k, x in start.items()} for _ in range(2))
    sgd, rng = Optimizer(weights, OptimizerConfig(1e-9, betas=None), {}), np.random.default_rng(0)

    def gradient(weights: dict[str, Tensor], starts: np.ndarray) -> list[Tensor]:
        windows, labels = sec3_3_training.batch(indexed, rows, starts, model.window, compute)
        return with_params(module, weights).gradient(windows, labels, compute.dtype)[1]

    def starts() -> np.ndarray:
        return sec3_3_training.random_starts(indexed, rows, model.window, rng)

    def baseline() -> None:
        for weight, grad in zip(theirs.values(), plain.gradient(theirs, starts()), strict=True):
            weight.sub_(grad, alpha=1e-9)

    def error() -> float:
        places = starts()
        return relative_error(gradient(start, places), plain.gradient(start, places))

    return Case(lambda: sgd.step(gradient(weights, starts())), baseline, error, _tolerance(compute))


CASES: dict[str, Callable[[Music, Compute], Case]] = {
    "maml_transformer": partial(maml_step, "transformer", 6),
    "maml_transformer_autocast": partial(maml_step, "transformer", 6, autocast=True),
    "maml_transformer_vmap": partial(maml_step, "transformer", 6, vmap=True),
    "maml_transformer_vmap_autocast": partial(
        maml_step, "transformer", 6, vmap=True, autocast=True
    ),
    "maml_transformer_32": partial(maml_step, "transformer", 32),
    "maml_transformer_32_vmap": partial(maml_step, "transformer", 32, vmap=True),
    "maml_lstm": partial(maml_step, "lstm", 6),
    "maml_lstm_autocast": partial(maml_step, "lstm", 6, autocast=True),
    "maml_workers": maml_workers,
    "baseline_transformer": baseline_step,
    "baseline_transformer_autocast": partial(baseline_step, autocast=True),
    "evaluation": evaluation,
    "sampling": sampling,
    "encoding": encoding,
    "style_overlap": style,
    "musicnet_model2": partial(musicnet_step, 2, 154),  # Beethoven's training recordings
    "musicnet_model4": partial(musicnet_step, 4, 154),
    "musicnet_model5": partial(musicnet_step, 5, 21),  # Mozart's
    "apml_meta_step": apml_cases.meta_step,
    "apml_guidance": apml_cases.guidance,
}
