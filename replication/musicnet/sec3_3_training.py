"""Section 3.3: which recordings are for testing, and training on the rest."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from replication import command
from replication.corpora.musicnet import load
from replication.corpora.recordings import RATE, Recordings
from replication.errors import EncoreError
from replication.learning import training
from replication.learning.checkpoints import Checkpoint
from replication.learning.compute import Compute, Runtime
from replication.learning.gradients import Gradient
from replication.learning.params import Params, with_params
from replication.learning.randomness import generator
from replication.learning.seeding import seeded
from replication.musicnet.sec3_2_models import MODELS, Model

TEST_RECORDINGS = {100: 3, 40: 2, 0: 1}  # for a composer with more than so many minutes
WATCHED_WINDOWS = 256  # of the training recordings, for the log


@dataclass(frozen=True, kw_only=True)
class Config(training.TrainingConfig):
    musicnet_model: int
    method: str  # the experiment
    rate: float
    windows_per_recording: int
    test_seed: int
    composer: str | None = None  # if not all of them
    # With one of these, a batch has so many windows, or as many as that composer's.
    windows: int | None = None
    matching: str | None = None


def split(recordings: Recordings, seed: int) -> pd.DataFrame:
    """The table of recordings, with their `minutes` and whether each is for the `test`."""
    table = recordings.table.assign(minutes=recordings.table["samples"] / RATE / 60, test=False)
    for composer, own in table.sort_values("id").groupby("composer"):
        count = next(n for least, n in TEST_RECORDINGS.items() if own["minutes"].sum() > least)
        chosen = generator(seed, f"test recordings of {composer}").permutation(own.index)
        table.loc[chosen[: min(count, len(own) - 1)], "test"] = True
    return table


def rows_of(table: pd.DataFrame, composer: str | None, test: bool) -> np.ndarray:
    """Of one composer, or of all."""
    rows = table.index[(table["test"] == test) & ((table["composer"] == composer) | (not composer))]
    if rows.empty:
        raise EncoreError(f"musicnet.composers: {composer} has fewer than two recordings")
    return rows.to_numpy()


def batches(table: pd.DataFrame, config: Config) -> Callable[[int], np.ndarray]:
    """From a step to its windows' recordings. The loss is a sum, so their count matters."""
    rows, count = rows_of(table, config.composer, test=False), config.windows
    if config.matching:
        count = len(rows_of(table, config.matching, test=False)) * config.windows_per_recording
    if count is None:
        return lambda step: np.repeat(rows, config.windows_per_recording)
    return lambda step: generator(config.seed, "recordings", step).choice(rows, count)


def random_starts(
    recordings: Recordings, rows: np.ndarray, window: int, rng: np.random.Generator
) -> np.ndarray:
    return rng.integers(recordings.table["samples"].to_numpy()[rows] - window)


def batch(
    recordings: Recordings, rows: np.ndarray, starts: np.ndarray, window: int, compute: Compute
) -> tuple[Tensor, Tensor]:
    """Windows, and the pitches that sound at their centres."""
    labels = recordings.labels(rows, starts + window // 2)
    return compute.tensor(recordings.windows(rows, starts, window)), compute.tensor(labels)


def train(
    index: str, output: str, data: str, config: Config, runtime: Runtime, start: str | None = None
) -> Checkpoint:
    """From the checkpoint `start` or from scratch, on one composer's recordings or on all.

    Of another model's checkpoint, it takes only the filters.
    """
    recordings, size = load(index, data), MODELS[config.musicnet_model]
    compute = Compute.start(runtime, replace(config.compute, compile=False))
    torch.set_num_threads(runtime.threads)  # its work is a few large products
    table = split(recordings, config.test_seed)
    rows = rows_of(table, config.composer, test=False)
    with seeded(config.seed):
        model = Model(size)
    if start:
        earlier = Checkpoint.load(start)
        same = earlier.config["musicnet_model"] == config.musicnet_model
        model.load_state_dict(
            {k: x for k, x in earlier.weights.items() if same or k == "w"}, strict=same
        )
    batch_of = batches(table, config)

    def drawn(rows: np.ndarray, step: int, purpose: str) -> tuple[Tensor, Tensor]:
        starts = random_starts(recordings, rows, size.window, generator(config.seed, purpose, step))
        return batch(recordings, rows, starts, size.window, compute)

    watched, truth = drawn(
        np.resize(np.repeat(rows, config.windows_per_recording), WATCHED_WINDOWS), 0, "watched"
    )

    def gradient(params: Params, step: int) -> Gradient:
        # Keyed on the experiment too, or further training would meet the base's windows again.
        windows = drawn(batch_of(step), step, config.method)
        return with_params(model, params).gradient(*windows, compute.dtype)

    def validate(params: Params) -> float:
        return torch.square(with_params(model, params)(watched) - truth).sum(1).mean().item() / 2

    sgd = {"rate": config.rate, "betas": None}
    first = config.checkpoint(model.state_dict(), recordings=recordings.digest, descent=sgd)
    return training.train(first, gradient, validate, compute, runtime, output)


if __name__ == "__main__":
    command.main(train)
