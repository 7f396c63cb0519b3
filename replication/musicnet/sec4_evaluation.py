"""Section 4: the precision and recall of one model's experiments, composer by composer."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from sklearn.metrics import average_precision_score

from replication import command
from replication.corpora.musicnet import load
from replication.corpora.recordings import RATE, Recordings
from replication.errors import FileError
from replication.files import write_table
from replication.learning.checkpoints import Checkpoint
from replication.learning.compute import Compute, ComputeConfig, Runtime
from replication.learning.randomness import generator
from replication.learning.resuming import Resumable
from replication.musicnet import published
from replication.musicnet.sec3_2_models import HOP, Model
from replication.musicnet.sec3_3_training import batch, random_starts, rows_of, split

THRESHOLDS = np.arange(500) / 500
WINDOWS_AT_ONCE = 1024
BLOCKS = 10  # stretches of the test music, whose differences give the intervals


@dataclass(frozen=True)
class Config:
    test_windows: int
    threshold_windows: int
    seed: int
    compute: ComputeConfig


def evaluate(
    index: str,
    checkpoints: dict[str, dict[str, str]],
    output: str,
    data: str,
    config: Config,
    runtime: Runtime,
) -> None:
    """`checkpoints` are by composer, then by experiment."""
    compute, recordings = Compute.start(runtime, config.compute), load(index, data)
    torch.set_num_threads(runtime.threads)  # its work is a few large products
    table = split(recordings, config.seed)
    cells = [(composer, name) for composer, own in checkpoints.items() for name in own]

    def measured(number: int) -> dict[str, list[float]]:
        composer, experiment = cells[number]
        trained = Checkpoint.load(path := checkpoints[composer][experiment], compute.device)
        if trained.config.get("recordings", recordings.digest) != recordings.digest:
            raise FileError(path, f"was trained on other recordings than those in {index}")
        model, (seen, tested) = (
            Model.of(trained),
            (rows_of(table, composer, x) for x in (False, True)),
        )
        rows, window = np.repeat(seen, config.threshold_windows), model.config.window
        starts = random_starts(recordings, rows, window, generator(config.seed, "threshold"))
        on_training = predict(recordings, model, rows, starts, compute)
        threshold = best_threshold(*on_training)

        places = RATE + HOP * np.arange(config.test_windows)
        row, place = np.nonzero(places + window <= table["samples"].to_numpy()[tested, None])
        scores, labels = predict(recordings, model, tested[row], places[place], compute)
        found = {"threshold": threshold, **metrics(scores, labels, threshold), "windows": len(row)}
        found["train_s"] = sum(run["seconds"] for run in trained.runs)
        found["explained"] = explained(*on_training)
        for block, own in enumerate(np.array_split(np.arange(len(row)), BLOCKS)):
            found[f"block{block}"] = average_precision(scores[own], labels[own])
        return {name: [value] for name, value in found.items()}

    frame = pd.DataFrame(cells, columns=["composer", "experiment"])
    ids = [table["id"][rows_of(table, composer, test=True)] for composer, _ in cells]
    with Resumable(output) as work:
        frame = frame.assign(**work.map(measured, len(cells)))
        frame["test_ids"] = [" ".join(map(str, x)) for x in ids]
        frame["in_published_training"] = [(~x.isin(published.HELD_OUT)).sum() for x in ids]
        write_table(frame, output)


def predict(
    recordings: Recordings, model: Model, rows: np.ndarray, starts: np.ndarray, compute: Compute
) -> tuple[np.ndarray, np.ndarray]:
    """Scores and labels, each (window, pitch)."""
    scores, labels = [], []
    for part in (slice(n, n + WINDOWS_AT_ONCE) for n in range(0, len(rows), WINDOWS_AT_ONCE)):
        windows, truth = batch(recordings, rows[part], starts[part], model.config.window, compute)
        scores.append(model(windows))
        labels.append(truth)
    return torch.cat(scores).cpu().numpy(), torch.cat(labels).cpu().numpy() > 0


def best_threshold(scores: np.ndarray, labels: np.ndarray) -> float:
    """The first of `THRESHOLDS` with the greatest F1. A prediction is strictly above it."""
    predicted, right = (
        x.size - np.searchsorted(np.sort(x, axis=None), THRESHOLDS, side="right")
        for x in (scores, scores[labels])
    )
    return float(THRESHOLDS[np.argmax(right / np.maximum(predicted + labels.sum(), 1))])


def explained(scores: np.ndarray, labels: np.ndarray) -> float:
    """The share of the squared error of an output of 0, where training starts, that is gone."""
    return float(1 - np.square(scores - labels).sum() / max(labels.sum(), 1))


def average_precision(scores: np.ndarray, labels: np.ndarray) -> float:
    return average_precision_score(labels.ravel(), scores.ravel()) if labels.any() else np.nan


def metrics(scores: np.ndarray, labels: np.ndarray, threshold: float) -> dict[str, float]:
    """Over all windows and pitches together. With no predictions, precision is 0."""
    predicted = scores.astype(np.float64) > threshold
    right = (predicted & labels).sum()
    return {
        "average_precision": average_precision(scores, labels),
        "precision": right / max(predicted.sum(), 1),
        "recall": right / max(labels.sum(), 1),
    }


if __name__ == "__main__":
    command.main(evaluate)
