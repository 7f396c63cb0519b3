"""Trains the generator's weights."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from replication import command
from replication.corpora.songbook import Songbook
from replication.corpora.tokens import Corpus
from replication.fewshot.network import Passages, Size
from replication.fewshot.records import as_passages, size_for_parts
from replication.fewshot.rows import SongRows
from replication.fewshot.torch_arrays import initial_weights, mean_nll, torch_network
from replication.fewshot.triples.rows import Rows
from replication.fewshot.triples.sampler import TripleRows
from replication.fewshot.weights import load
from replication.learning import training
from replication.learning.checkpoints import Checkpoint
from replication.learning.compute import Compute, Runtime
from replication.learning.fast.workers import made_ahead
from replication.learning.gradients import Gradient, chunked_gradient
from replication.learning.optimizer import OptimizerConfig
from replication.learning.params import Params
from replication.learning.randomness import generator
from replication.learning.seeding import seeded

VALIDATION_ROWS = 24
CPU_NOTES = 1024  # at once; more fall out of the processor's cache
Draw = Callable[[np.random.Generator, int], Sequence[np.ndarray]]  # the parts of some `Passages`


@dataclass(frozen=True, kw_only=True)
class Config(training.TrainingConfig):
    network: dict[str, int]  # `heads` and `depth`
    batch: int  # rows
    notes: int  # in a row
    mix: dict[str, float]
    descent: OptimizerConfig
    method: str = "generator"
    encoding: str = "parts"  # or `faithful`, for weights that know no bars or parts


def train(
    tokens: str, output: str, config: Config, runtime: Runtime, start: str | None = None
) -> Checkpoint:
    """From the checkpoint `start`, whose size it keeps, or else from random weights."""
    digest, draw, held_out = _data(tokens, config)
    compute = Compute.start(
        runtime, config.compute, config.steps * config.batch * config.notes // 40
    )
    if start:
        size, weights = load(start).size, Checkpoint.load(start).weights
    else:
        size = (size_for_parts if config.encoding == "parts" else Size)(**config.network)  # type: ignore[operator]
        with seeded(config.seed):
            weights = initial_weights(size)

    def nll(dtype: torch.dtype, params: Params, *parts: Tensor) -> Tensor:
        return mean_nll(torch_network(size, params, dtype), Passages(*parts))

    rows = max(CPU_NOTES // config.notes, 1)
    objective = chunked_gradient(partial(nll, compute.dtype), compute, rows)

    def batch(step: int) -> Sequence[np.ndarray]:
        return draw(generator(config.seed, "rows", step), config.batch)

    # Drawing rows is plain Python, for which many cores or a GPU would otherwise wait.
    batch_of = made_ahead(batch, config.steps, runtime.threads)

    def gradient(params: Params, step: int) -> Gradient:
        return objective(params, *map(compute.tensor, batch_of(step)))

    validation = held_out(generator(0, "validation"), VALIDATION_ROWS)

    def validate(params: Params) -> float:
        parts = zip(*(compute.tensor(x).split(rows) for x in validation), strict=True)
        return torch.stack([nll(torch.float32, params, *part) for part in parts]).mean().item()

    described = asdict(size) | {"fields": list(size.fields)}
    first = config.checkpoint(weights, tokens=digest, network=described)
    return training.train(first, gradient, validate, compute, runtime, output)


def _data(tokens: str, config: Config) -> tuple[str, Draw, Draw]:
    """The tokens' digest, and what draws training and validation rows from them."""
    if config.encoding == "parts":
        book = Songbook.load(tokens)

        def of_songs(split: str) -> Draw:
            rows = SongRows(book, split, config.notes, config.mix)
            return lambda rng, count: as_passages(rows.draw(rng, count))

        return book.digest, of_songs("train"), of_songs("validation")
    corpus = Corpus.load(tokens)

    def of_triples(split: str) -> Draw:
        rows = Rows(corpus, split, config.notes, config.mix)
        return lambda rng, count: TripleRows(*rows.draw(rng, count)).passages()[:4]

    return corpus.digest, of_triples("train"), of_triples("validation")


if __name__ == "__main__":
    command.main(train)
