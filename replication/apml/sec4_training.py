"""Section 4.3 and Algorithm 1. Phase 1 is here; phases 2 and 3 are in sec5_methods/aesthetic.py."""

from dataclasses import replace
from typing import Any

import numpy as np
from torch import Tensor

from replication.apml import sec5_methods
from replication.apml.sec4_backbone import Backbone
from replication.apml.sec5_methods.method import Stage
from replication.apml.sec5_tasks import Benchmark
from replication.learning import training
from replication.learning.checkpoints import Checkpoint
from replication.learning.compute import Compute
from replication.learning.gradients import Gradient, gradient_of, in_parts
from replication.learning.layers import Weights, per_task
from replication.learning.noise import Masks, generator
from replication.music import remi


def pretrain(
    tokens: str,
    tasks: str,
    output: str,
    *,
    config: dict[str, Any],
    device: str = "auto",
    deadline: float | None = None,
) -> Checkpoint:
    benchmark, backbone = Benchmark.load(tokens, tasks), Backbone(**config["backbone"])
    stream, seed = benchmark.stream(), config["seed"]
    batch, length, shift = config["batch"], config["length"], config["transpose"]
    windows = config["steps"] * batch * length // 120
    compute = Compute.start(device, **config["compute"], windows=windows)
    # On a GPU, compiling takes about as long as the recorded size trains.
    compute = replace(compute, compiled=compute.compiled and compute.device == "cpu")

    def loss(weights: Weights, rows: Tensor, keep: Tensor) -> Tensor:
        return backbone.nll(per_task(weights, 1), rows[None], compute.dtype, keep=keep)[0]

    most = config["tokens_at_once"] // length
    objective = in_parts(lambda *given: gradient_of(loss, *given), compute, 1024 // length, most)

    def gradient(weights: Weights, step: int) -> Gradient:
        rng = generator(seed, "pre-training", step)
        places = rng.integers(len(stream), size=(batch, 1)) + np.arange(length + 1)
        semitones = rng.integers(-shift, shift + 1, (batch, 1))
        rows = remi.transposed(stream.take(places, mode="wrap"), semitones)
        masks = Masks(rng, backbone.dropout, compute.device)
        keep = masks.draw(batch, backbone.depth, 2, length, backbone.width)
        return objective(weights, compute.tensor(rows), keep)

    def validate(weights: Weights) -> float:
        stage = Stage(benchmark, backbone, per_task(weights, 1), compute, config)
        return sec5_methods.Unadapted(stage).validation_nll({})

    start = Checkpoint(config, backbone.initial_weights(seed))
    return training.as_configured(start, gradient, validate, compute, output, deadline)


def train(
    tokens: str,
    tasks: str,
    backbone: str,
    output: str,
    start: str | None = None,
    *,
    config: dict[str, Any],
    device: str = "auto",
    deadline: float | None = None,
) -> Checkpoint:
    """Whatever a method learns from the training styles, with the backbone as pre-trained."""
    stage = Stage.load(tokens, tasks, backbone, config, device)
    method = sec5_methods.build(config["method"], stage, config["settings"])
    weights = method.initial_weights(Checkpoint.load(start).weights if start else {})
    steps = method.gradient(config["batch"]), method.validation_nll
    return training.as_configured(
        Checkpoint(config, weights), *steps, stage.compute, output, deadline
    )
