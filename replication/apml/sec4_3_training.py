"""Section 4.3 and Algorithm 1: pre-training the backbone, and training a method on top of it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from torch import Tensor

from replication import command
from replication.apml import sec5_4_baselines
from replication.apml.learner import Stage, StageConfig, StageFiles
from replication.apml.sec4_1_backbone import Backbone, BackboneConfig
from replication.apml.sec5_2_tasks import Benchmark
from replication.apml.sec5_4_baselines.prompting import Unadapted
from replication.learning import training
from replication.learning.checkpoints import Checkpoint
from replication.learning.compute import Compute, Runtime
from replication.learning.gradients import Gradient, chunked_gradient
from replication.learning.optimizer import OptimizerConfig
from replication.learning.params import Params, with_params
from replication.learning.randomness import generator
from replication.learning.seeding import seeded
from replication.music import remi


@dataclass(frozen=True, kw_only=True)
class PretrainingConfig(training.TrainingConfig, StageConfig):
    backbone: BackboneConfig
    batch: int
    length: int
    transpose: int  # by at most so many semitones
    descent: OptimizerConfig


@dataclass(frozen=True, kw_only=True)
class MethodConfig(training.TrainingConfig, StageConfig):
    method: str
    settings: dict[str, Any]  # the fields of its class
    batch: int
    descent: OptimizerConfig


def pretrain(
    tokens: str, tasks: str, output: str, config: PretrainingConfig, runtime: Runtime
) -> Checkpoint:
    """Phase 1."""
    benchmark, batch, length = Benchmark.load(tokens, tasks), config.batch, config.length
    stream = benchmark.stream()
    compute = Compute.start(runtime, config.compute, config.steps * batch * length // 120)
    # On a GPU, compiling takes about as long as the recorded size trains.
    compute = replace(compute, compiled=compute.compiled and compute.device == "cpu")
    with seeded(config.seed):
        backbone = Backbone(config.backbone)

    def loss(params: Params, rows: Tensor) -> Tensor:
        return with_params(backbone, params).nll(rows[None], compute.dtype)[0]

    objective = chunked_gradient(loss, compute, 1024 // length, config.tokens_at_once // length)

    def gradient(params: Params, step: int) -> Gradient:
        rng = generator(config.seed, "pre-training", step)
        places = rng.integers(len(stream), size=(batch, 1)) + np.arange(length + 1)
        semitones = rng.integers(-config.transpose, config.transpose + 1, (batch, 1))
        rows = remi.transposed(stream.take(places, mode="wrap"), semitones)
        return objective(params, compute.tensor(rows))

    def validate(params: Params) -> float:
        stage = Stage(benchmark, with_params(backbone, params).eval(), compute, config)
        return Unadapted(stage).validation_nll({})

    start = config.checkpoint(backbone.state_dict())
    return training.train(start, gradient, validate, compute, runtime, output)


def train(
    files: StageFiles, output: str, config: MethodConfig, runtime: Runtime, start: str | None = None
) -> Checkpoint:
    """Phases 2 and 3, or whatever a baseline learns from the training styles."""
    stage = Stage.load(files, config, runtime)
    method = sec5_4_baselines.build(config.method, stage, config.settings)
    first = config.checkpoint(
        method.initial_weights(Checkpoint.load(start).weights if start else {})
    )
    gradient, validate = method.gradient(config.batch), method.validation_nll
    return training.train(first, gradient, validate, stage.compute, runtime, output)


if __name__ == "__main__":
    command.main(pretrain, train)
