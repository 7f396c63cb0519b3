"""Trains the generator's weights."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from replication.corpora.tokens import Corpus
from replication.fewshot.network import Network, Passages, token_nll
from replication.fewshot.rows import Rows
from replication.fewshot.weights import load
from replication.learning import gradients, training
from replication.learning.checkpoints import Checkpoint
from replication.learning.compute import Compute
from replication.learning.layers import Weights
from replication.learning.noise import generator

VALIDATION_ROWS = 24
CPU_ROWS = 2  # more fall out of the processor's cache


def train(
    tokens: str,
    output: str,
    start: str | None = None,
    *,
    config: dict[str, Any],
    device: str = "auto",
    deadline: float | None = None,
) -> Checkpoint:
    """From the checkpoint `start`, whose size it keeps, or else from random weights."""
    corpus, seed, steps = Corpus.load(tokens), config["seed"], config["steps"]
    rows, held_out = (
        Rows(corpus, split, config["notes"], config["mix"]) for split in ("train", "validation")
    )
    windows = steps * config["batch"] * config["notes"] // 40
    compute = Compute.start(device, **config["compute"], windows=windows)
    if start:
        network, initial = load(start)
    else:
        network = Network(**config["network"])
        initial = network.initial_weights(seed)

    def nll(dtype: torch.dtype, weights: Weights, *parts: Tensor) -> Tensor:
        passages = Passages(*parts)
        found = network.log_probabilities(weights, passages, dtype)
        return token_nll(found, passages.triples).mean()

    objective = gradients.of_loss(partial(nll, compute.dtype), compute, CPU_ROWS)

    def gradient(weights: Weights, step: int) -> gradients.Gradient:
        batch = rows.draw(generator(seed, "rows", step), config["batch"])
        return objective(weights, *map(compute.tensor, batch))

    validation = held_out.draw(generator(0, "validation"), VALIDATION_ROWS)

    def validate(weights: Weights) -> float:
        parts = zip(*(compute.tensor(x).split(CPU_ROWS) for x in validation), strict=True)
        return torch.stack([nll(torch.float32, weights, *part) for part in parts]).mean().item()

    return training.as_configured(
        Checkpoint(config | {"tokens": corpus.digest, "network": vars(network)}, dict(initial)),
        gradient,
        validate,
        compute,
        output,
        deadline,
    )
