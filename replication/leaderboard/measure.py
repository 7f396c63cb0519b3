"""Measures one trained method on the test tasks, which are the same for every method."""

import logging
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import torch

from replication.corpora.tasks import Tasks
from replication.corpora.tokens import Corpus
from replication.errors import EncoreError
from replication.files import save_arrays
from replication.leaderboard.method import Method, build, query_nll
from replication.leaderboard.tasks import episodes_of, tasks_of
from replication.learning.checkpoints import Checkpoint
from replication.learning.compute import Compute
from replication.learning.layers import Weights
from replication.learning.noise import generator
from replication.progress import Progress, label_of

log = logging.getLogger(__name__)
LEAST_STYLE_EPISODES = 32  # so that a collection of few styles is sampled several times


@torch.no_grad()
def measure(
    tokens: str,
    checkpoint: str,
    output: str,
    source: str | None = None,
    *,
    method: dict[str, Any],
    choices: dict[str, list[Any]],
    episode: dict[str, Any],
    validation_episodes: int,
    test_episodes: int,
    style_windows: int,
    seed: int,
    compute: dict[str, Any],
    device: str = "auto",
    deadline: float | None = None,
) -> None:
    """Saves each query window's NLL, and windows written from support sets. See docs/formats.md."""
    machine = Compute.start(device, **compute)
    corpus, trained = Corpus.load(tokens), Checkpoint.load(checkpoint, machine.device)
    trained.check_tokens(corpus.digest, checkpoint, tokens)
    label, weights, size = label_of(output), trained.weights, episode["support"]

    def built(choice: dict[str, Any]) -> Method:
        found = build(source or method["source"], method["settings"] | choice)
        found.dtype = machine.dtype
        return found

    def nll(of: Method, supports: np.ndarray, queries: np.ndarray, what: str) -> np.ndarray:
        scores = [
            query_nll(
                of, weights, *(machine.tensor(x[n, None]).long() for x in (supports, queries))
            )
            for n in Progress(f"{label}, {what}", len(queries), deadline=deadline)
        ]
        return torch.cat(scores).double().cpu().numpy()

    grid = [dict(zip(choices, values, strict=True)) for values in product(*choices.values())]
    tasks = tasks_of(corpus, "validation", episode)
    episodes = episodes_of(tasks, validation_episodes, seed)
    support, query = np.split(tasks.tokens(episodes), [size], axis=1)
    means = [nll(built(x), support, query, str(x)).mean() for x in grid] if choices else [0]
    choice = grid[int(np.argmin(np.nan_to_num(means, nan=np.inf)))]
    chosen = built(choice)

    tasks = tasks_of(corpus, "test", episode)
    episodes = episodes_of(tasks, test_episodes, seed)
    support, query = np.split(tasks.tokens(episodes), [size], axis=1)
    check_causal(chosen, weights, *(machine.tensor(x[:1]).long() for x in (support, query)))
    # Performances of one work count as one piece.
    names = corpus.songs["title" if episode["task"] == "piece" else "task"].to_numpy(str)
    other = _others(names[episodes.rows[:, 0]], generator(seed, "other support"))
    supports = {"own": support, "none": support[:, :0], "other": support[other]}
    found = {name: nll(chosen, x, query, f"{name} support") for name, x in supports.items()}
    if not all(np.isfinite(x).all() for x in found.values()):
        raise EncoreError(f"{checkpoint} gives an NLL that is not finite")

    roomy = tasks_of(corpus, "test", episode | {"query": style_windows})
    written = _write(chosen, weights, roomy, size, seed, machine, label, deadline)
    titles = corpus.songs["title"].to_numpy(str)[episodes.rows[:, size:]]
    described = {"encoding": corpus.encoding, "corpus": corpus.name, "titles": titles}
    described["choice"] = ", ".join(f"{key} {value}" for key, value in choice.items()) or "nothing"
    save_arrays(output, **described, **found, **written)


def check_causal(
    method: Method, weights: Weights, support: torch.Tensor, query: torch.Tensor
) -> None:
    """A method that sees later tokens, or the other query windows, would win by cheating."""
    for known in range(query.shape[-1] // 2, query.shape[-1] // 2 + 3):  # each field of a note
        changed = (query + 1) % 128
        changed[:, -1, :known] = query[:, -1, :known]
        before, after = (
            method.logits(weights, support, x)[:, -1, :known] for x in (query, changed)
        )
        if not torch.allclose(before.log_softmax(-1), after.log_softmax(-1), atol=1e-3):
            raise EncoreError(
                f"{type(method).__name__}.logits is not causal: it depends on later tokens, on "
                "other query windows, or on chance"
            )


def _others(names: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each episode, one with another name."""
    if len(pd.unique(names)) < 2:
        raise EncoreError("the test episodes need at least two pieces or styles")
    return np.array([rng.choice(np.flatnonzero(names != name)) for name in names])


def _write(
    method: Method,
    weights: Weights,
    tasks: Tasks,
    size: int,
    seed: int,
    compute: Compute,
    label: str,
    deadline: float | None,
) -> dict[str, np.ndarray]:
    """The method sees the support windows only. The rest of each episode is for comparison."""
    episodes = episodes_of(tasks, max(len(tasks.names), LEAST_STYLE_EPISODES), seed)
    supports, references = np.split(tasks.tokens(episodes), [size], axis=1)
    dice = generator(seed, "written windows").random(references.shape, np.float32)
    written = [
        method.write(
            weights, compute.tensor(supports[n, None]).long(), compute.tensor(dice[n, None])
        )
        for n in Progress(f"{label}, writing", len(dice), deadline=deadline)
    ]
    return {
        "supports": supports,
        "references": references,
        "written": torch.cat(written).cpu().numpy().astype(np.uint8),
        "written_titles": tasks.corpus.songs["title"].to_numpy(str)[episodes.rows[:, 0]],
    }
