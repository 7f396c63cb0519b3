"""Appendix D.2: the embedding model and the style classifier, which the paper does not give.

Both are small convolutional networks. They share nothing with the models that they judge.
"""

from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn.functional import conv1d, cross_entropy, gelu, linear, normalize

from replication.apml.sec5_pieces import Pieces
from replication.apml.sec5_tasks import Benchmark
from replication.learning import training
from replication.learning.checkpoints import Checkpoint
from replication.learning.compute import Compute
from replication.learning.gradients import of_loss
from replication.learning.layers import Weights, linear_weights, one_hot
from replication.learning.noise import generator
from replication.music.remi import VOCABULARY

KERNEL, STRIDES = 8, (2, 2, 2)
TEMPERATURE = 0.15
ROWS_AT_ONCE = 128


def initial_weights(width: int, outputs: int, seed: int) -> dict[str, Tensor]:
    sizes = {f"layer{n}": (KERNEL * width, width) for n in range(len(STRIDES))}
    sizes["output"] = width * (len(STRIDES) + 1), outputs
    table = torch.randn(VOCABULARY, width, generator=torch.Generator().manual_seed(seed))
    return {"tokens": table} | linear_weights(sizes, seed)


def outputs(weights: Weights, tokens: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
    """From (row, time): a linear map of every layer's mean over time."""
    x = (one_hot(tokens, VOCABULARY, dtype) @ weights["tokens"].to(dtype)).mT
    means = [x.mean(-1)]
    for n, stride in enumerate(STRIDES):
        kernel, bias = (weights[f"layer{n}.{part}"].to(dtype) for part in ("weight", "bias"))
        x = gelu(conv1d(x, kernel.unflatten(1, (-1, KERNEL)), bias, stride, KERNEL // 2))
        means.append(x.mean(-1))
    return linear(torch.cat(means, 1).float(), weights["output.weight"], weights["output.bias"])


def held_out(table: pd.DataFrame) -> np.ndarray:
    """Which pieces no judge trains on: those of every fifth work of each style."""
    works = table.drop_duplicates("work")
    return table["work"].isin(works["work"][works.groupby("style").cumcount() % 5 == 4]).to_numpy()


def contrast(weights: Weights, pairs: Tensor, dtype: torch.dtype) -> Tensor:
    """The loss of telling which second excerpt is from the same piece as each first one."""
    vectors = normalize(outputs(weights, pairs.flatten(0, 1), dtype))
    alike = vectors[::2] @ vectors[1::2].T / TEMPERATURE
    return -alike.log_softmax(-1).diagonal().mean()


def train(
    tokens: str,
    output: str,
    tasks: str | None = None,
    *,
    config: dict[str, Any],
    device: str = "auto",
    deadline: float | None = None,
) -> Checkpoint:
    """The classifier of the styles in `tasks` or, with none, the embedding model."""
    pieces, seed, batch = Pieces.load(tokens), config["seed"], config["batch"]
    compute = Compute.start(device, **config["compute"] | {"compile": False})
    styles = list(Benchmark.load(tokens, tasks).tasks.index) if tasks else []
    table, unseen = pieces.table, held_out(pieces.table)
    labels = pd.Index(styles).get_indexer(table["style"])
    usable = labels >= 0 if tasks else np.ones(len(table), bool)

    def chances(rows: np.ndarray) -> np.ndarray:
        """Equal for each style in the classifier, and in the embedding model for each family."""
        groups = table["style" if tasks else "family"]
        sizes = table["length"] ** 0.5 * rows
        found = (sizes / sizes.groupby(groups).transform("sum")).fillna(0).to_numpy()
        return found / found.sum()

    def drawn(odds: np.ndarray, purpose: str, step: int) -> list[Tensor]:
        rng = generator(seed, purpose, step)
        rows = rng.choice(len(table), batch, p=odds)
        excerpts = pieces.excerpts(rows if tasks else np.c_[rows, rows], config["length"], rng)
        return [compute.tensor(excerpts), compute.tensor(labels[rows])]

    def loss(weights: Weights, excerpts: Tensor, truth: Tensor) -> Tensor:
        if tasks:
            logits = outputs(weights, excerpts, compute.dtype)
            return cross_entropy(logits, truth, label_smoothing=config["smoothing"])
        return contrast(weights, excerpts, compute.dtype)

    objective, odds = of_loss(loss, compute, batch), chances(usable & ~unseen)
    watched = drawn(chances(usable & unseen) if (usable & unseen).any() else odds, "watched", 0)
    weights = initial_weights(config["width"], len(styles) or config["dimensions"], seed)
    return training.as_configured(
        Checkpoint(config | {"styles": styles}, weights),
        lambda weights, step: objective(weights, *drawn(odds, "judge", step)),
        lambda weights: loss(weights, *watched).item(),
        compute,
        output,
        deadline,
    )


class Judge:
    def __init__(self, checkpoint: str) -> None:
        model = Checkpoint.load(checkpoint)
        self.weights, self.styles = model.weights, model.config["styles"]
        self.length: int = model.config["length"]

    def embeddings(self, rows: np.ndarray) -> np.ndarray:
        return normalize(self._outputs(rows)).double().numpy()

    def probabilities(self, rows: np.ndarray) -> np.ndarray:
        return self._outputs(rows).softmax(-1).double().numpy()

    def _outputs(self, rows: np.ndarray) -> Tensor:
        parts = torch.tensor(rows[:, : self.length]).split(ROWS_AT_ONCE)
        return torch.cat([outputs(self.weights, part) for part in parts])
