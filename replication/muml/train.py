"""Trains one model. Sections 5 and 7 differ only in their kind of task and their settings."""

from typing import Any

import pandas as pd
import torch

from replication.corpora.tasks import Batches, Tasks
from replication.corpora.tokens import Corpus
from replication.learning import gradients, training
from replication.learning.checkpoints import Checkpoint
from replication.learning.compute import Compute
from replication.learning.layers import Weights, per_task
from replication.learning.model import window_nll
from replication.learning.noise import Masks, generator
from replication.learning.optimizer import Descent
from replication.muml import sec4_models
from replication.muml.sec5_lakh_setup import GenreTasks
from replication.muml.sec7_maestro_setup import OverlappingPieceTasks, PieceTasks
from replication.progress import label_of

TASKS = {"genre": GenreTasks, "piece": PieceTasks, "overlapping": OverlappingPieceTasks}
VALIDATION_WINDOWS = 200


def tasks_of(corpus: Corpus, songs: pd.DataFrame, episode: dict[str, Any]) -> Tasks:
    windows = episode["support"] + episode["query"]
    return TASKS[episode["task"]](corpus, songs, windows, episode["notes"])


def train(
    tokens: str,
    output: str,
    *,
    config: dict[str, Any],
    device: str = "auto",
    deadline: float | None = None,
) -> Checkpoint:
    """Trains one model by MAML or as the baseline. `Plan.training` builds `config`."""
    corpus = Corpus.load(tokens)
    model = sec4_models.build(**config["model"])
    songs, seed, steps, notes = (
        corpus.split("train"),
        config["seed"],
        config["steps"],
        config["notes"],
    )
    is_maml = config["method"] == "maml"
    episode = config.get("episode", {})
    windows = config["batch"] * (episode["support"] + episode["query"] if is_maml else 1)
    compute = Compute.start(device, **config["compute"], windows=steps * windows)

    if is_maml:
        tasks = tasks_of(corpus, songs, episode)
        adaptation = gradients.Adaptation(**config["inner"], support=episode["support"])
        objective = gradients.maml(model, adaptation, compute)
    else:
        batches = Batches(corpus, songs, notes, config["batch"], seed)
        objective = gradients.plain(model, compute)

    def gradient(weights: Weights, step: int) -> gradients.Gradient:
        if is_maml:
            batch = tasks.tokens(tasks.draw(generator(seed, "tasks", step), config["batch"]))
        else:
            batch = batches[step]
        masks = Masks(generator(seed, "dropout", step), model.dropout, compute.device)
        return objective(weights, compute.tensor(batch), masks)

    held_out = Tasks(corpus, corpus.split("validation"), 1, notes)
    places = held_out.anywhere_among(
        generator(0, "validation"), held_out.songs, (VALIDATION_WINDOWS,)
    )
    validation = compute.tensor(held_out.tokens(places))[None]

    def validate(weights: Weights) -> float:
        parts = validation.split(compute.at_once(VALIDATION_WINDOWS, model.cpu_windows), dim=1)
        nll = [window_nll(model, per_task(weights, 1), x, None, torch.float32) for x in parts]
        return torch.cat(nll).mean().item()

    return training.train(
        Checkpoint(config | {"tokens": corpus.digest}, model.initial_weights(seed)),
        gradient,
        validate,
        steps=steps,
        descent=Descent(config["learning_rate"]),
        validate_every=config["validate_every"],
        compute=compute,
        output=output,
        label=label_of(output),
        deadline=deadline,
    )
