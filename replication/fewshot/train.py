"""Trains the generator's weights."""

from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from replication import command
from replication.corpora.tokens import Corpus
from replication.fewshot.network import Network, Passages
from replication.fewshot.rows import Rows
from replication.fewshot.weights import load
from replication.learning import training
from replication.learning.checkpoints import Checkpoint
from replication.learning.compute import Compute, Runtime
from replication.learning.gradients import Gradient, chunked_gradient
from replication.learning.optimizer import OptimizerConfig
from replication.learning.params import Params, with_params
from replication.learning.randomness import generator
from replication.learning.seeding import seeded

VALIDATION_ROWS = 24
CPU_ROWS = 2  # more fall out of the processor's cache


@dataclass(frozen=True, kw_only=True)
class Config(training.TrainingConfig):
    network: dict[str, int]  # the arguments of `Network`
    batch: int  # rows
    notes: int  # in a row
    mix: dict[str, float]
    descent: OptimizerConfig
    method: str = "generator"
    encoding: str = "faithful"


def train(
    tokens: str, output: str, config: Config, runtime: Runtime, start: str | None = None
) -> Checkpoint:
    """From the checkpoint `start`, whose size it keeps, or else from random weights."""
    corpus = Corpus.load(tokens)
    rows, held_out = (Rows(corpus, x, config.notes, config.mix) for x in ("train", "validation"))
    windows = config.steps * config.batch * config.notes // 40
    compute = Compute.start(runtime, config.compute, windows)
    with seeded(config.seed):
        network = load(start) if start else Network(**config.network)

    def nll(dtype: torch.dtype, params: Params, *parts: Tensor) -> Tensor:
        return with_params(network, params).nll(Passages(*parts), dtype).mean()

    objective = chunked_gradient(partial(nll, compute.dtype), compute, CPU_ROWS)

    def gradient(params: Params, step: int) -> Gradient:
        batch = rows.draw(generator(config.seed, "rows", step), config.batch)
        return objective(params, *map(compute.tensor, batch))

    validation = held_out.draw(generator(0, "validation"), VALIDATION_ROWS)

    def validate(params: Params) -> float:
        parts = zip(*(compute.tensor(x).split(CPU_ROWS) for x in validation), strict=True)
        return torch.stack([nll(torch.float32, params, *part) for part in parts]).mean().item()

    size = {"heads": network.heads, "depth": network.depth}
    first = config.checkpoint(network.state_dict(), tokens=corpus.digest, network=size)
    return training.train(first, gradient, validate, compute, runtime, output)


if __name__ == "__main__":
    command.main(train)
