"""Each piece of work, done by Encore and by a baseline, with a check that the two agree."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pretty_midi
import torch
from torch import Tensor, nn

from benchmarks import apml_cases, stock_models, stock_musicnet, stock_style
from benchmarks.case import Case, Music, relative_error
from benchmarks.same_masks import SameMasks
from replication.corpora.recordings import Recordings
from replication.learning import gradients
from replication.learning.compute import Compute
from replication.learning.evaluation import Condition, Evaluator
from replication.learning.noise import Masks, generator
from replication.learning.optimizer import Descent, Optimizer
from replication.learning.sampling import continue_windows
from replication.muml import sec4_models
from replication.muml.sample import WINDOWS_AT_ONCE
from replication.muml.style import decoded
from replication.music.encodings import encode_file
from replication.music.features import features
from replication.music.midi import read_midi
from replication.music.overlap import style_overlap
from replication.musicnet import sec3_training
from replication.musicnet.sec3_models import MODELS as MUSICNET_MODELS
from replication.workflow.settings import read_yaml

PAPER = read_yaml(Path(__file__).parents[1] / "tables/reported/settings.yaml")
SUPPORT, RATE = PAPER["episode"]["support"], PAPER["inner"]["rate"]
LENGTH = 3 * PAPER["episode"]["notes"]


class Models:
    """One architecture, both ways, from the same weights."""

    def __init__(self, architecture: str, compute: Compute) -> None:
        self.ours = sec4_models.build(architecture, **PAPER["models"][architecture])
        self.start = {k: v.to(compute.device) for k, v in self.ours.initial_weights(0).items()}
        self.stock = stock_models.stock(self.ours, self.start)
        self.masks = Masks(generator(0, "benchmark"), self.ours.dropout, compute.device)
        self.same = SameMasks(self.ours, LENGTH - 1, compute.device)

    def forward_flops(self, windows: int) -> float:
        matrices = [
            w for k, w in self.start.items() if w.ndim == 2 and k[:4] not in ("toke", "role")
        ]
        per_token = 2 * sum(matrix.numel() for matrix in matrices)
        if isinstance(self.ours, sec4_models.Transformer):
            per_token += 4 * self.ours.depth * self.ours.width * (LENGTH - 1)
        return per_token * windows * (LENGTH - 1)


def _tolerance(compute: Compute) -> float:
    # A relative error of 0.05 is a cosine of at least 0.998.
    return 1e-3 if compute.dtype == torch.float32 else 0.05


def _training_step(
    models: Models,
    objective: gradients.Objective,
    backward: Callable[[nn.Module], object],
    batch: Tensor,
    compute: Compute,
    flops: float,
) -> Case:
    weights = {name: weight.clone() for name, weight in models.start.items()}
    our_adam = Optimizer(weights, Descent(0.001), {})
    stock_adam = torch.optim.Adam(models.stock.parameters())

    def baseline() -> None:
        stock_adam.zero_grad()
        backward(models.stock)
        stock_adam.step()

    def error() -> float:
        reference = models.same.stock(models.start)
        backward(reference)
        theirs: Any = [reference.get_parameter(name).grad for name in models.start]
        return relative_error(objective(models.start, batch, models.same)[1], theirs)

    return Case(
        lambda: our_adam.step(objective(weights, batch, models.masks)[1]),
        baseline,
        error,
        _tolerance(compute),
        flops=flops,
    )


def maml_step(architecture: str, tasks: int, vmap: bool, music: Music, compute: Compute) -> Case:
    models, episodes = Models(architecture, compute), compute.tensor(music.episodes[:tasks])
    objective = gradients.maml(models.ours, gradients.Adaptation(RATE, 1, SUPPORT), compute)
    method: Any = stock_models.maml_by_vmap if vmap else stock_models.maml_backward
    backward = partial(method, episodes=episodes, support=SUPPORT, rate=RATE)
    # Two gradients cost three forward passes each, and the second derivative six.
    flops = 12 * models.forward_flops(tasks * SUPPORT)
    return _training_step(models, objective, backward, episodes, compute, flops)


def baseline_step(music: Music, compute: Compute) -> Case:
    models = Models("transformer", compute)
    batch = compute.tensor(music.episodes[: PAPER["baseline_batch"], 0])
    return _training_step(
        models,
        gradients.plain(models.ours, compute),
        lambda module: stock_models.loss(module, batch).backward(),
        batch,
        compute,
        flops=3 * models.forward_flops(len(batch)),
    )


def evaluation(music: Music, compute: Compute) -> Case:
    models = Models("transformer", compute)
    episodes = compute.tensor(music.episodes[: 6 if compute.device == "cpu" else 32])
    evaluator = Evaluator(models.ours, models.start, compute)
    standard = {"standard": Condition(True, RATE, 1, SUPPORT)}

    def ours(masks: Masks = models.masks) -> Tensor:
        scores = evaluator.score(episodes[:, :SUPPORT], episodes[:, SUPPORT:], standard, masks)
        return scores["standard"].mean(dim=1)

    def baseline(module: nn.Module = models.stock) -> Tensor:
        return torch.tensor(stock_models.maml_backward(module, episodes, SUPPORT, RATE))

    def error() -> float:
        reference = baseline(models.same.stock(models.start))
        return float((ours(models.same).cpu() - reference).abs().max())

    return Case(ours, baseline, error, 1e-3, 4 * models.forward_flops(len(episodes) * SUPPORT))


def sampling(music: Music, compute: Compute) -> Case:
    """As for Table 5's baseline: shared weights, dropout off."""
    models, count = Models("transformer", compute), WINDOWS_AT_ONCE[compute.device]
    primes = compute.tensor(np.resize(music.episodes, (1, count, LENGTH)))
    dice = compute.tensor(generator(0, "dice").random(primes.shape, np.float32))
    weights = {name: weight[None] for name, weight in models.start.items()}
    assert isinstance(models.ours, sec4_models.Transformer)
    ours = partial(continue_windows, models.ours, weights, primes, dice)
    baseline = partial(
        stock_models.continue_uncached, models.stock.eval(), primes[0, :5], dice[0, :5]
    )

    def error() -> float:
        """The share of samples that differ: a draw on a rounding boundary changes the rest."""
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
    start = {k: 1e4 * x.to(compute.device) for k, x in model.initial_weights(0).items()}
    weights, theirs = ({k: x.clone() for k, x in start.items()} for _ in range(2))
    sgd, rng = Optimizer(weights, Descent(1e-9, betas=None), {}), np.random.default_rng(0)

    def gradient(weights: dict[str, Tensor], starts: np.ndarray) -> list[Tensor]:
        windows, labels = sec3_training.batch(indexed, rows, starts, model.window, compute)
        return model.gradient(weights, windows, labels, compute.dtype)[1]

    def starts() -> np.ndarray:
        return sec3_training.random_starts(indexed, rows, model.window, rng)

    def baseline() -> None:
        for weight, slope in zip(theirs.values(), plain.gradient(theirs, starts()), strict=True):
            weight.sub_(slope, alpha=1e-9)

    def error() -> float:
        places = starts()
        return relative_error(gradient(start, places), plain.gradient(start, places))

    return Case(lambda: sgd.step(gradient(weights, starts())), baseline, error, _tolerance(compute))


CASES: dict[str, Callable[[Music, Compute], Case]] = {
    "maml_transformer": partial(maml_step, "transformer", 6, False),
    "maml_transformer_32": partial(maml_step, "transformer", 32, False),
    "maml_transformer_32_vmap": partial(maml_step, "transformer", 32, True),
    "maml_lstm": partial(maml_step, "lstm", 6, False),
    "baseline_transformer": baseline_step,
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
