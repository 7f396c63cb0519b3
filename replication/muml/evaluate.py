"""Scores a trained model on held-out tasks, keeping every query window's NLL."""

import logging
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import torch

from replication.corpora.tokens import Corpus
from replication.errors import EncoreError
from replication.files import write_table
from replication.learning.checkpoints import Checkpoint
from replication.learning.compute import Compute
from replication.learning.evaluation import Condition, Evaluator
from replication.learning.noise import Masks, generator
from replication.muml import sec4_models
from replication.muml.train import tasks_of
from replication.progress import Progress, label_of

log = logging.getLogger(__name__)


def load(tokens: str, checkpoint: str, compute: Compute) -> tuple[Corpus, Evaluator]:
    corpus, trained = Corpus.load(tokens), Checkpoint.load(checkpoint, compute.device)
    trained.check_tokens(corpus.digest, checkpoint, tokens)
    model = sec4_models.build(**trained.config["model"])
    return corpus, Evaluator(model, trained.weights, compute)


@dataclass(frozen=True)
class Trial:
    """Batches of tasks. They depend on the seed and the songs, never on the model."""

    corpus: Corpus
    evaluator: Evaluator
    episode: dict[str, Any]
    batches: int
    batch: int
    seed: int
    label: str
    deadline: float | None

    def run(self, songs: pd.DataFrame, conditions: dict[str, Condition]) -> pd.DataFrame:
        """A row per query window, with a column per condition."""
        tasks, compute = tasks_of(self.corpus, songs, self.episode), self.evaluator.compute
        left_out = songs["task"].nunique() - len(tasks.names)
        log.info(
            "%s on %s: %d tasks, %d too small", self.label, compute, len(tasks.names), left_out
        )
        support, drawn, scores = self.episode["support"], [], []
        for number in Progress(self.label, self.batches, deadline=self.deadline):
            drawn.append(tasks.draw(generator(self.seed, "test tasks", number), self.batch))
            windows = compute.tensor(tasks.tokens(drawn[-1])).tensor_split([support], dim=1)
            noise = generator(self.seed, "test dropout", number)
            masks = Masks(noise, self.evaluator.model.dropout, compute.device)
            nll = self.evaluator.score(windows[0], windows[1], conditions, masks)
            scores.append(torch.stack(list(nll.values()), dim=-1))

        rows = np.stack([episodes.rows[:, support:] for episodes in drawn])
        offsets = np.stack([episodes.offsets[:, support:] for episodes in drawn]).ravel()
        frame = self.corpus.songs.loc[rows.ravel(), ["task", "song", "digest"]]
        frame = frame.reset_index(drop=True).assign(offset=offsets)
        frame.insert(0, "batch", np.repeat(np.arange(self.batches), rows[0].size))
        frame["leaked"] = self.corpus.is_training_file(frame)
        query = self.corpus.windows(rows.ravel(), offsets, self.episode["notes"])
        frame["unigram"] = unigram_nll(self.corpus, query)
        frame[list(conditions)] = torch.stack(scores).flatten(0, 2).double().cpu().numpy()
        return frame


def unigram_nll(corpus: Corpus, windows: np.ndarray) -> np.ndarray:
    """Under the training split's add-one counts of pitches, of durations and of advances."""
    training = np.concatenate([corpus.song(row) for row in corpus.split("train").index])
    total = np.zeros(len(windows))
    for role, tokens in enumerate(training.T):
        counts = np.bincount(tokens, minlength=sec4_models.VOCABULARY) + 1
        # The first token, a pitch, is never predicted.
        total -= np.log(counts / counts.sum())[windows[:, role or 3 :: 3]].sum(axis=1)
    return total / (windows.shape[1] - 1)


def evaluate(
    tokens: str,
    checkpoint: str,
    output: str,
    *,
    conditions: dict[str, dict[str, Any]],
    episode: dict[str, Any],
    batches: int,
    batch: int,
    seed: int,
    compute: dict[str, Any],
    device: str = "auto",
    deadline: float | None = None,
) -> None:
    """Scores the test split."""
    machine = Compute.start(device, **compute, windows=batches * batch * episode["query"])
    corpus, evaluator = load(tokens, checkpoint, machine)
    trial = Trial(corpus, evaluator, episode, batches, batch, seed, label_of(output), deadline)
    frame = trial.run(corpus.split("test"), {k: Condition(**v) for k, v in conditions.items()})
    if not np.isfinite(frame[list(conditions)]).all(axis=None):
        raise EncoreError(f"{checkpoint} gives an NLL that is not finite; lower inner.rate")
    write_table(frame, output)


def tune_adaptation(
    tokens: str,
    checkpoint: str,
    output: str,
    *,
    rates: list[float],
    steps: list[int],
    supports: list[int],
    validation_tasks: int,
    episode: dict[str, Any],
    batches: int,
    batch: int,
    seed: int,
    compute: dict[str, Any],
    device: str = "auto",
    deadline: float | None = None,
) -> None:
    """Chooses the inner rate and steps for each size of support set, then scores the test split.

    The choice sees only validation songs that are not also training files. Dropout is off.
    """
    corpus, evaluator = load(tokens, checkpoint, Compute.start(device, **compute))
    episode = episode | {"support": max(supports)}
    trial = Trial(corpus, evaluator, episode, batches, batch, seed, label_of(output), deadline)

    grid = {str(key): Condition(False, *key) for key in product(rates, steps, supports)}
    validation = corpus.split("validation")
    clean = validation[~corpus.is_training_file(validation)]
    search = replace(trial, batches=validation_tasks, batch=1).run(clean, grid)
    # A rate that diverges even once is no candidate.
    means = search[list(grid)].mean(skipna=False).fillna(np.inf)
    chosen = {
        str(size): grid[min((key for key in grid if grid[key].support == size), key=means.get)]
        for size in supports
    }

    frames = []
    for kind in ["piece", "overlapping"] if episode["task"] == "piece" else [episode["task"]]:
        placed = replace(trial, episode=episode | {"task": kind})
        frame = placed.run(corpus.split("test"), chosen | {"zero_shot": Condition()})
        frames += [
            frame.drop(columns=list(chosen)).assign(
                windows=kind, support=best.support, rate=best.rate, steps=best.steps, nll=frame[key]
            )
            for key, best in chosen.items()
        ]
    write_table(pd.concat(frames), output)
