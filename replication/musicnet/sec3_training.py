"""Section 3.3: which recordings are for testing, and training on the rest."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from replication.corpora.musicnet import FOLDER
from replication.corpora.recordings import RATE, Recordings
from replication.errors import EncoreError
from replication.learning import training
from replication.learning.checkpoints import Checkpoint
from replication.learning.compute import Compute
from replication.learning.gradients import Gradient
from replication.learning.layers import Weights
from replication.learning.noise import generator
from replication.learning.optimizer import Descent
from replication.musicnet.sec3_models import MODELS
from replication.progress import label_of

TEST_RECORDINGS = {100: 3, 40: 2, 0: 1}  # for a composer with more than so many minutes
WATCHED_WINDOWS = 256  # of the training recordings, for the log


def load(index: str, folder: str | None, data: str) -> Recordings:
    """With no `folder`, the audio is the official one, wherever the data sets now lie."""
    return Recordings.load(index, Path(folder) if folder else Path(data, FOLDER))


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
    index: str,
    output: str,
    start: str | None = None,
    *,
    config: dict[str, Any],
    folder: str | None,
    data: str,
    device: str = "auto",
) -> Checkpoint:
    """From the checkpoint `start` or from scratch, on one composer's recordings or on all."""
    recordings, model = load(index, folder, data), MODELS[config["musicnet_model"]]
    compute = Compute.start(device, **config["compute"] | {"compile": False})
    rows = rows_of(split(recordings, config["test_seed"]), config["composer"], test=False)

    def drawn(rows: np.ndarray, step: int, purpose: str) -> tuple[Tensor, Tensor]:
        starts = random_starts(recordings, rows, model.window, generator(seed, purpose, step))
        return batch(recordings, rows, starts, model.window, compute)

    seed, rows = config["seed"], np.repeat(rows, config["windows_per_recording"])
    watched, truth = drawn(np.resize(rows, WATCHED_WINDOWS), 0, "watched")

    def gradient(weights: Weights, step: int) -> Gradient:
        # Keyed on the experiment too, or further training would meet the base's windows again.
        return model.gradient(weights, *drawn(rows, step, config["method"]), compute.dtype)

    def validate(weights: Weights) -> float:
        return torch.square(model.scores(weights, watched) - truth).sum(1).mean().item() / 2

    weights = Checkpoint.load(start).weights if start else model.initial_weights(seed)
    return training.train(
        Checkpoint(config | {"recordings": recordings.digest}, weights),
        gradient,
        validate,
        steps=config["steps"],
        descent=Descent(config["rate"], betas=None),
        validate_every=config["validate_every"],
        compute=compute,
        output=output,
        label=label_of(output),
    )
