"""Measures one trained method on the test tasks, which are the same for every method."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from replication import command
from replication.errors import EncoreError
from replication.files import save_arrays
from replication.leaderboard.choices import as_text, grid
from replication.leaderboard.method import Method
from replication.leaderboard.tasks import tasks_of
from replication.leaderboard.trial import Protocol, Trial
from replication.learning.compute import Runtime
from replication.learning.params import Params
from replication.learning.randomness import generator

LEAST_STYLE_EPISODES = 32  # so that a collection of few styles is sampled several times


@dataclass(frozen=True, kw_only=True)
class Config(Protocol):
    style_windows: int


def measure(
    tokens: str,
    checkpoint: str,
    output: str,
    config: Config,
    runtime: Runtime,
    file: str | None = None,
) -> None:
    """Saves each query window's NLL, and windows written from support sets. See docs/formats.md."""
    trial, episode = Trial(tokens, checkpoint, output, config, runtime, file), config.episode
    corpus, titles = trial.corpus, trial.corpus.songs["title"].to_numpy(str)
    with trial.work, torch.no_grad():
        choice = trial.choose(grid(config.choices), episode.support)
        chosen = trial.method(choice)

        rows, support, query = trial.drawn(tasks_of(corpus, "test", episode), config.test_episodes)
        trial.for_each(partial(check_causal, chosen), support[:1], query[:1])
        # Performances of one work count as one piece.
        names = titles if episode.task == "piece" else corpus.songs["task"].to_numpy(str)
        other = _others(names[rows[:, 0]], generator(config.seed, "other support"))
        supports = {"own": support, "none": support[:, :0], "other": support[other]}
        found = {name: trial.nll(chosen, x, query) for name, x in supports.items()}
        if not all(np.isfinite(x).all() for x in found.values()):
            raise EncoreError(f"{checkpoint} gives an NLL that is not finite")
        found["titles"] = titles[rows[:, episode.support :]]

        # The method writes from the support windows alone. The rest are for comparison.
        tasks = tasks_of(corpus, "test", replace(episode, query=config.style_windows))
        rows, support, real = trial.drawn(tasks, max(len(tasks.names), LEAST_STYLE_EPISODES))
        uniforms = generator(config.seed, "written windows").random(real.shape, np.float32)
        written = trial.for_each(chosen.write, support, trial.compute.tensor(uniforms))
        found |= {
            "written": written.astype(np.uint8),
            "supports": support.byte().numpy(force=True),
            "references": real.byte().numpy(force=True),
        }
        about = {"encoding": corpus.encoding, "corpus": corpus.name, "choice": as_text(choice)}
        save_arrays(output, **about, **found, written_titles=titles[rows[:, 0]])


def check_causal(method: Method, weights: Params, support: Tensor, query: Tensor) -> Tensor:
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
    return after


def _others(names: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each episode, one with another name."""
    if len(pd.unique(names)) < 2:
        raise EncoreError("the test episodes need at least two pieces or styles")
    return np.array([rng.choice(np.flatnonzero(names != name)) for name in names])


if __name__ == "__main__":
    command.main(measure)
