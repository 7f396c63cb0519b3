"""Has a trained Transformer continue windows of each test task."""

import logging
from typing import Any, cast

import numpy as np
import torch

from replication.files import save_arrays
from replication.learning.compute import Compute
from replication.learning.evaluation import Condition
from replication.learning.noise import Masks, generator
from replication.learning.sampling import CachingModel, continue_windows
from replication.muml.evaluate import load
from replication.muml.train import tasks_of
from replication.progress import Progress, label_of

log = logging.getLogger(__name__)
WINDOWS_AT_ONCE = {"cpu": 50, "cuda": 2000}


def sample(
    tokens: str,
    checkpoint: str,
    output: str,
    *,
    condition: dict[str, Any],
    primes: str,
    samples: int,
    episode: dict[str, Any],
    seed: int,
    compute: dict[str, Any],
    cached: bool = True,
    most_tasks: int | None = None,
    device: str = "auto",
    deadline: float | None = None,
) -> None:
    """Saves arrays of (task, sample, token): references, primes, continuations and real windows.

    The references are the task's query windows, the same for every model. `primes` is "query" for
    those very windows, "task" for others of the same task, or "any" for any test music.
    """
    machine = Compute.start(device, **compute)
    corpus, evaluator = load(tokens, checkpoint, machine)
    tasks, how = tasks_of(corpus, corpus.split("test"), episode), Condition(**condition)
    chosen = np.sort(generator(seed, "sampled tasks").permutation(len(tasks.names))[:most_tasks])
    log.info("%s on %s: %d tasks", label_of(output), machine, len(chosen))

    # Each episode primes one sample from each of its query windows.
    shape = -(-samples // episode["query"]), episode["query"]
    drawn: dict[str, list[np.ndarray]] = {
        k: [] for k in ("support", "query", "task", "any", "dice")
    }
    for task in chosen:
        rng = generator(seed, "samples", task)
        windows = tasks.tokens(tasks.place(rng, np.full(shape[0], task)))
        own = tasks.songs[tasks.songs["task"] == tasks.names[task]]
        drawn["support"].append(windows[:, : episode["support"]])
        drawn["query"].append(windows[:, episode["support"] :])
        drawn["task"].append(tasks.tokens(tasks.anywhere_among(rng, own, shape)))
        drawn["any"].append(tasks.tokens(tasks.anywhere_among(rng, tasks.songs, shape)))
        drawn["dice"].append(rng.random((*shape, windows.shape[-1]), np.float32))
    arrays = {name: np.concatenate(parts) for name, parts in drawn.items()}

    size = max(WINDOWS_AT_ONCE[machine.device] // episode["query"], 1) if cached else 1
    groups = [machine.tensor(arrays[name]).split(size) for name in ("support", primes, "dice")]
    model, continued = cast(CachingModel, evaluator.model), []
    for number in Progress(label_of(output), len(groups[0]), deadline=deadline):
        support, prime, dice = (group[number] for group in groups)
        masks = Masks(generator(seed, "sample dropout", number), model.dropout, machine.device)
        if not how.steps:
            # With no adaptation all windows share their weights, as one task.
            support, prime, dice = (x.flatten(0, 1)[None] for x in (support, prime, dice))
        weights = evaluator.adapted(support, how, masks)
        new = continue_windows(model, weights, prime, dice, masks if how.dropout else None, cached)
        continued.append(new.flatten(0, 1))

    def by_task(windows: np.ndarray) -> np.ndarray:
        return windows.reshape(len(chosen), -1, windows.shape[-1])[:, :samples].astype(np.uint8)

    names = np.array(tasks.names)[chosen]
    titles = tasks.songs.groupby("task")["title"].first()[names].to_numpy(str)
    save_arrays(
        output,
        encoding=corpus.encoding,
        tasks=names,
        titles=names if episode["task"] == "genre" else titles,
        references=by_task(arrays["query"]),
        primes=by_task(arrays[primes]),
        continuations=by_task(torch.cat(continued).cpu().numpy()),
        same_task=by_task(arrays["task"]),
        any_task=by_task(arrays["any"]),
    )
