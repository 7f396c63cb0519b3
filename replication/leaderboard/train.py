"""Trains one method. Every method meets the same episodes in the same order."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from replication.corpora.tokens import Corpus
from replication.leaderboard.method import build, query_nll
from replication.leaderboard.tasks import episodes_of, tasks_of
from replication.learning import gradients, training
from replication.learning.checkpoints import Checkpoint
from replication.learning.compute import Compute
from replication.learning.layers import Weights
from replication.learning.noise import generator

VALIDATION_EPISODES = 16


def train(
    tokens: str,
    output: str,
    source: str | None = None,
    *,
    config: dict[str, Any],
    device: str = "auto",
    deadline: float | None = None,
) -> Checkpoint:
    """`source` is the file of a method that is not built in."""
    corpus, episode, seed = Corpus.load(tokens), config["episode"], config["seed"]
    tasks, held_out = (tasks_of(corpus, split, episode) for split in ("train", "validation"))
    windows = config["steps"] * config["batch"] * tasks.windows
    compute = Compute.start(device, **config["compute"], windows=windows)
    method = build(source or config["source"], config["settings"])
    method.dtype = compute.dtype
    objective = gradients.of_loss(method.loss, compute, method.cpu_tasks)

    def support_and_query(batch: np.ndarray) -> tuple[Tensor, ...]:
        return compute.tensor(batch).long().tensor_split([episode["support"]], dim=1)

    def gradient(weights: Weights, step: int) -> gradients.Gradient:
        rng = generator(seed, "tasks", step)
        batch = tasks.tokens(tasks.place(rng, rng.integers(len(tasks.names), size=config["batch"])))
        return objective(weights, *support_and_query(method.augmented(batch, rng)))

    validation = held_out.tokens(episodes_of(held_out, VALIDATION_EPISODES, 0))

    @torch.no_grad()
    def validate(weights: Weights) -> float:
        nll = [query_nll(method, weights, *support_and_query(x[None])) for x in validation]
        return torch.cat(nll).mean().item()

    return training.as_configured(
        Checkpoint(config | {"tokens": corpus.digest}, method.initial_weights(seed)),
        gradient,
        validate,
        compute,
        output,
        deadline,
    )
