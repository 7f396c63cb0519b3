"""Precision, recall and average precision of one model's experiments, composer by composer."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.metrics import average_precision_score

from replication.corpora.recordings import RATE, Recordings
from replication.errors import FileError
from replication.files import write_table
from replication.learning.checkpoints import Checkpoint
from replication.learning.compute import Compute
from replication.learning.noise import generator
from replication.musicnet import published
from replication.musicnet.sec3_models import HOP, MODELS
from replication.musicnet.sec3_training import batch, load, random_starts, rows_of, split
from replication.progress import Progress, label_of

THRESHOLDS = np.arange(500) / 500
WINDOWS_AT_ONCE = 1024


def evaluate(
    index: str,
    checkpoints: dict[str, dict[str, str]],
    output: str,
    *,
    test_windows: int,
    threshold_windows: int,
    seed: int,
    folder: str | None,
    compute: dict[str, Any],
    data: str,
    device: str = "auto",
) -> None:
    """`checkpoints` are by composer, then by experiment."""
    machine = Compute.start(device, **compute)
    recordings, composers, found = load(index, folder, data), list(checkpoints), []
    table = split(recordings, seed)
    for composer in (composers[n] for n in Progress(label_of(output), len(composers))):
        seen, tested = (rows_of(table, composer, test) for test in (False, True))
        for experiment, path in checkpoints[composer].items():
            trained = Checkpoint.load(path, machine.device)
            if trained.config.get("recordings", recordings.digest) != recordings.digest:
                raise FileError(path, f"was trained on other recordings than those in {index}")
            window = MODELS[trained.config["musicnet_model"]].window
            rows = np.repeat(seen, threshold_windows)
            starts = random_starts(recordings, rows, window, generator(seed, "threshold"))
            threshold = best_threshold(*predict(recordings, trained, rows, starts, machine))

            places = RATE + HOP * np.arange(test_windows)
            row, place = np.nonzero(places + window <= table["samples"].to_numpy()[tested, None])
            scores, labels = predict(recordings, trained, tested[row], places[place], machine)
            ids = table["id"][tested]
            found.append(
                {"composer": composer, "experiment": experiment, "threshold": threshold}
                | metrics(scores, labels, threshold)
                | {"windows": len(row), "test_ids": " ".join(map(str, ids))}
                | {"in_published_training": (~ids.isin(published.HELD_OUT)).sum()}
                | {"train_s": sum(run["seconds"] for run in trained.runs)}
            )
    write_table(pd.DataFrame(found), output)


def predict(
    recordings: Recordings,
    trained: Checkpoint,
    rows: np.ndarray,
    starts: np.ndarray,
    compute: Compute,
) -> tuple[np.ndarray, np.ndarray]:
    """Scores and labels, each (window, pitch)."""
    model, scores, labels = MODELS[trained.config["musicnet_model"]], [], []
    for part in (slice(n, n + WINDOWS_AT_ONCE) for n in range(0, len(rows), WINDOWS_AT_ONCE)):
        windows, truth = batch(recordings, rows[part], starts[part], model.window, compute)
        scores.append(model.scores(trained.weights, windows))
        labels.append(truth)
    return torch.cat(scores).cpu().numpy(), torch.cat(labels).cpu().numpy() > 0


def best_threshold(scores: np.ndarray, labels: np.ndarray) -> float:
    """The first of `THRESHOLDS` with the greatest F1. A prediction is strictly above it."""
    predicted, right = (
        x.size - np.searchsorted(np.sort(x, axis=None), THRESHOLDS, side="right")
        for x in (scores, scores[labels])
    )
    return float(THRESHOLDS[np.argmax(right / np.maximum(predicted + labels.sum(), 1))])


def metrics(scores: np.ndarray, labels: np.ndarray, threshold: float) -> dict[str, float]:
    """Over all windows and pitches together. With no predictions, precision is 0."""
    predicted = scores.astype(np.float64) > threshold
    right = (predicted & labels).sum()
    return {
        "average_precision": average_precision_score(labels.ravel(), scores.ravel()),
        "precision": right / max(predicted.sum(), 1),
        "recall": right / max(labels.sum(), 1),
    }
