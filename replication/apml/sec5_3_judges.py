"""Appendix D.2: the embedding model and the style classifier, which the paper does not give.

Both are small convolutional networks. They share nothing with the models that they judge.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn.functional import conv1d, cross_entropy, gelu, normalize

from replication import command
from replication.apml.sec5_2_pieces import Pieces
from replication.apml.sec5_2_tasks import Benchmark
from replication.learning import training
from replication.learning.checkpoints import Checkpoint
from replication.learning.compute import Compute, Runtime
from replication.learning.gradients import Gradient, chunked_gradient
from replication.learning.optimizer import OptimizerConfig
from replication.learning.params import Params, one_hot, with_params
from replication.learning.randomness import generator
from replication.learning.seeding import seeded
from replication.music.remi import VOCABULARY

KERNEL, STRIDES = 8, (2, 2, 2)
TEMPERATURE = 0.15
ROWS_AT_ONCE = 128


@dataclass(frozen=True, kw_only=True)
class Config(training.TrainingConfig):
    width: int
    batch: int
    length: int  # of an excerpt
    descent: OptimizerConfig
    dimensions: int = 0  # of the embedding model
    smoothing: float = 0  # of the classifier's labels


class ConvNet(nn.Module):
    """A linear map of every layer's mean over time. Its kernels are stored as matrices."""

    def __init__(self, width: int, outputs: int) -> None:
        super().__init__()
        self.tokens = nn.Parameter(torch.randn(VOCABULARY, width))
        for n in range(len(STRIDES)):
            self.add_module(f"layer{n}", nn.Linear(KERNEL * width, width))
        self.output = nn.Linear(width * (len(STRIDES) + 1), outputs)

    def forward(self, tokens: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
        x = (one_hot(tokens, VOCABULARY, dtype) @ self.tokens.to(dtype)).mT  # (row, width, time)
        means = [x.mean(-1)]
        for layer, stride in zip(self.children(), STRIDES, strict=False):
            kernel, bias = (param.to(dtype) for param in layer.parameters())
            x = gelu(conv1d(x, kernel.unflatten(1, (-1, KERNEL)), bias, stride, KERNEL // 2))
            means.append(x.mean(-1))
        return self.output(torch.cat(means, 1).float())


def held_out(table: pd.DataFrame) -> np.ndarray:
    """Which pieces no judge trains on: those of every fifth work of each style."""
    works = table.drop_duplicates("work")
    return table["work"].isin(works["work"][works.groupby("style").cumcount() % 5 == 4]).to_numpy()


def contrastive_loss(vectors: Tensor) -> Tensor:
    """Of telling which odd row is from the same piece as each even one."""
    vectors = normalize(vectors)
    return -(vectors[::2] @ vectors[1::2].T / TEMPERATURE).log_softmax(-1).diagonal().mean()


def train(
    tokens: str, output: str, config: Config, runtime: Runtime, tasks: str | None = None
) -> Checkpoint:
    """The classifier of the styles in `tasks` or, with none, the embedding model."""
    pieces, seed, batch = Pieces.load(tokens), config.seed, config.batch
    compute = Compute.start(runtime, replace(config.compute, compile=False))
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
        excerpts = pieces.excerpts(rows if tasks else np.c_[rows, rows], config.length, rng)
        return [compute.tensor(excerpts), compute.tensor(labels[rows])]

    with seeded(seed):
        network = ConvNet(config.width, len(styles) or config.dimensions)

    def loss(params: Params, excerpts: Tensor, truth: Tensor) -> Tensor:
        found = with_params(network, params)(excerpts.flatten(0, -2), compute.dtype)
        return (
            cross_entropy(found, truth, label_smoothing=config.smoothing)
            if tasks
            else contrastive_loss(found)
        )

    objective, odds = chunked_gradient(loss, compute, batch), chances(usable & ~unseen)
    watched = drawn(chances(usable & unseen) if (usable & unseen).any() else odds, "watched", 0)

    def gradient(params: Params, step: int) -> Gradient:
        return objective(params, *drawn(odds, "judge", step))

    start = config.checkpoint(network.state_dict(), styles=styles)
    return training.train(
        start, gradient, lambda x: loss(x, *watched).item(), compute, runtime, output
    )


class Judge:
    def __init__(self, checkpoint: str) -> None:
        trained = Checkpoint.load(checkpoint)
        self.styles, self.length = trained.config["styles"], trained.config["length"]
        self.network = ConvNet(trained.config["width"], len(trained.weights["output.bias"]))
        self.network.requires_grad_(False).load_state_dict(trained.weights)

    def embeddings(self, rows: np.ndarray) -> np.ndarray:
        return normalize(self._outputs(rows)).double().numpy()

    def probabilities(self, rows: np.ndarray) -> np.ndarray:
        return self._outputs(rows).softmax(-1).double().numpy()

    def _outputs(self, rows: np.ndarray) -> Tensor:
        parts = torch.tensor(rows[:, : self.length]).split(ROWS_AT_ONCE)
        return torch.cat([self.network(part) for part in parts])


if __name__ == "__main__":
    command.main(train)
