"""Trains one method. Every method meets the same episodes in the same order."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from replication import command
from replication.corpora.tokens import Corpus
from replication.leaderboard.method import build, query_nll
from replication.leaderboard.tasks import episodes_of, tasks_of
from replication.learning import training
from replication.learning.checkpoints import Checkpoint
from replication.learning.compute import Compute, Runtime
from replication.learning.gradients import Gradient, chunked_gradient
from replication.learning.optimizer import OptimizerConfig
from replication.learning.params import Params
from replication.learning.randomness import generator
from replication.muml.episodes import EpisodeConfig

VALIDATION_EPISODES = 16


@dataclass(frozen=True, kw_only=True)
class Config(training.TrainingConfig):
    method: str  # its name in the table
    source: str  # a built-in method, or the name of a file
    settings: dict[str, Any]  # the arguments of its class
    batch: int
    descent: OptimizerConfig
    episode: EpisodeConfig


def train(
    tokens: str, output: str, config: Config, runtime: Runtime, file: str | None = None
) -> Checkpoint:
    """`file` holds a method that is not built in."""
    corpus, episode, seed = Corpus.load(tokens), config.episode, config.seed
    tasks, held_out = (tasks_of(corpus, split, episode) for split in ("train", "validation"))
    compute = Compute.start(runtime, config.compute, config.steps * config.batch * tasks.windows)
    method = build(file or config.source, config.settings, compute.dtype)
    objective = chunked_gradient(method.loss, compute, method.cpu_tasks)

    def support_and_query(batch: np.ndarray) -> tuple[Tensor, ...]:
        return compute.tensor(batch).long().tensor_split([episode.support], dim=1)

    def gradient(weights: Params, step: int) -> Gradient:
        rng = generator(seed, "tasks", step)
        batch = tasks.tokens(tasks.place(rng, rng.integers(len(tasks.names), size=config.batch)))
        return objective(weights, *support_and_query(method.augmented(batch, rng)))

    validation = held_out.tokens(episodes_of(held_out, VALIDATION_EPISODES, 0))

    @torch.no_grad()
    def validate(weights: Params) -> float:
        nll = [query_nll(method, weights, *support_and_query(x[None])) for x in validation]
        return torch.cat(nll).mean().item()

    start = config.checkpoint(method.initial_weights(seed), tokens=corpus.digest)
    return training.train(start, gradient, validate, compute, runtime, output)


if __name__ == "__main__":
    command.main(train)
