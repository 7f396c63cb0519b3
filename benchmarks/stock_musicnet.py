"""The MusicNet models as a plain loop: slices, an interval tree, and stock layers."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from intervaltree import IntervalTree
from scipy.io import wavfile
from torch import Tensor
from torch.nn.functional import avg_pool1d, conv1d

from replication.corpora.layouts import METADATA
from replication.corpora.recordings import LABEL_COLUMNS, RATE
from replication.files import write_table
from replication.learning.params import Params
from replication.musicnet.sec3_2_models import ModelConfig


def write_noise(folder: Path, recordings: int, seconds: int) -> list[np.ndarray]:
    """Recordings in the official layout, by two composers, with ten random notes a second."""
    rng, found = np.random.default_rng(0), []
    for number in range(recordings):
        part, count = "train" if number else "test", 10 * seconds
        start = rng.integers(seconds * RATE, size=count)
        found.append(
            np.stack(
                [start, start + rng.integers(1, RATE, count), rng.integers(128, size=count)], 1
            )
        )
        labels = pd.DataFrame(found[-1], columns=LABEL_COLUMNS).assign(instrument=1)
        write_table(labels, folder / f"{part}_labels/{number}.csv")
        (folder / f"{part}_data").mkdir(exist_ok=True)
        sound = rng.random(seconds * RATE, np.float32) - 0.5
        wavfile.write(folder / f"{part}_data/{number}.wav", RATE, sound)
    composers = np.resize(["Bach", "Ravel"], recordings)
    write_table(pd.DataFrame({"id": range(recordings), "composer": composers}), folder / METADATA)
    return found


def scores(model: ModelConfig, weights: Params, windows: Tensor) -> Tensor:
    if not model.stride:
        return torch.log(1 + torch.relu(windows @ weights["w"])) @ weights["beta"]
    hidden = conv1d(windows[:, None], weights["w"].T[:, None], stride=model.stride)
    pooled = avg_pool1d(torch.log(1 + torch.relu(hidden)), model.pool, model.pool // 2)
    return pooled.mT.flatten(1) @ weights["beta"]


class PlainLoop:
    """It holds all the audio in memory."""

    def __init__(
        self, folder: Path, notes: list[np.ndarray], model: ModelConfig, device: str
    ) -> None:
        files = sorted(folder.glob("*_data/*.wav"), key=lambda path: int(path.stem))
        self.audio = [wavfile.read(path)[1] for path in files]
        self.trees = [IntervalTree.from_tuples(rows.tolist()) for rows in notes]
        self.model, self.device = model, device

    def batch(self, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        size = self.model.window
        windows, labels = (np.zeros((len(starts), n), np.float32) for n in (size, 128))
        for row, start in enumerate(starts.tolist()):
            window = self.audio[row][start : start + size]
            windows[row] = window / (np.linalg.norm(window) + 1e-5)
            for note in self.trees[row][start + size // 2]:
                labels[row, note.data] = 1
        return windows, labels

    def gradient(self, weights: Params, starts: np.ndarray) -> Sequence[Tensor]:
        windows, labels = (torch.from_numpy(x).to(self.device) for x in self.batch(starts))
        leaves = {name: weight.detach().requires_grad_() for name, weight in weights.items()}
        loss = (scores(self.model, leaves, windows) - labels).square().sum() / 2
        return torch.autograd.grad(loss, list(leaves.values()))
