"""Measures one trained method on the test tasks, which are the same for every method."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from replication import command
from replication.corpora.tasks import Tasks
from replication.corpora.tokens import Corpus
from replication.errors import EncoreError
from replication.files import save_arrays
from replication.leaderboard.method import Method, build, query_nll
from replication.leaderboard.tasks import episodes_of, tasks_of
from replication.learning.checkpoints import Checkpoint
from replication.learning.compute import Compute, ComputeConfig, Runtime
from replication.learning.params import Params
from replication.learning.randomness import generator
from replication.learning.resuming import Resumable
from replication.muml.episodes import EpisodeConfig

LEAST_STYLE_EPISODES = 32  # so that a collection of few styles is sampled several times


@dataclass(frozen=True)
class Config:
    method: dict[str, Any]  # its `source` and `settings`
    choices: dict[str, list[Any]]  # settings to choose on validation episodes
    episode: EpisodeConfig
    validation_episodes: int
    test_episodes: int
    style_windows: int
    seed: int
    compute: ComputeConfig


def measure(
    tokens: str,
    checkpoint: str,
    output: str,
    config: Config,
    runtime: Runtime,
    file: str | None = None,
) -> None:
    """Saves each query window's NLL, and windows written from support sets. See docs/formats.md."""
    compute, episode = Compute.start(runtime, config.compute), config.episode
    corpus, trained = Corpus.load(tokens), Checkpoint.load(checkpoint, compute.device)
    trained.check_tokens(corpus.digest, checkpoint, tokens)
    weights, work = trained.weights, Resumable(output, compute.workers)

    def built(choice: dict[str, Any]) -> Method:
        source, settings = config.method["source"], config.method["settings"]
        return build(file or source, settings | choice, compute.dtype)

    def drawn(tasks: Tasks, count: int) -> tuple[np.ndarray, Tensor, Tensor]:
        """The songs of so many episodes, their support windows and their query windows."""
        episodes = episodes_of(tasks, count, config.seed)
        windows = compute.tensor(tasks.tokens(episodes)).long()
        return episodes.rows, windows[:, : episode.support], windows[:, episode.support :]

    def for_each(function: Callable[..., Tensor], *episodes: Tensor) -> np.ndarray:
        def item(n: int) -> dict[str, Tensor]:
            return {"": function(weights, *(x[n, None] for x in episodes))}

        return work.map(item, len(episodes[0]))[""]

    def nll(method: Method, support: Tensor, query: Tensor) -> np.ndarray:
        return for_each(partial(query_nll, method), support, query).astype(float)

    with work, torch.no_grad():
        grid = [
            dict(zip(config.choices, x, strict=True)) for x in product(*config.choices.values())
        ]
        _, support, query = drawn(
            tasks_of(corpus, "validation", episode), config.validation_episodes
        )
        means = [nll(built(x), support, query).mean() for x in grid] if config.choices else [0]
        choice = grid[int(np.argmin(np.nan_to_num(means, nan=np.inf)))]
        chosen, titles = built(choice), corpus.songs["title"].to_numpy(str)

        rows, support, query = drawn(tasks_of(corpus, "test", episode), config.test_episodes)
        for_each(partial(check_causal, chosen), support[:1], query[:1])
        # Performances of one work count as one piece.
        names = titles if episode.task == "piece" else corpus.songs["task"].to_numpy(str)
        other = _others(names[rows[:, 0]], generator(config.seed, "other support"))
        supports = {"own": support, "none": support[:, :0], "other": support[other]}
        found = {name: nll(chosen, x, query) for name, x in supports.items()}
        if not all(np.isfinite(x).all() for x in found.values()):
            raise EncoreError(f"{checkpoint} gives an NLL that is not finite")
        found["titles"] = titles[rows[:, episode.support :]]

        # The method writes from the support windows alone. The rest are for comparison.
        tasks = tasks_of(corpus, "test", replace(episode, query=config.style_windows))
        rows, support, real = drawn(tasks, max(len(tasks.names), LEAST_STYLE_EPISODES))
        uniforms = generator(config.seed, "written windows").random(real.shape, np.float32)
        found["written"] = for_each(chosen.write, support, compute.tensor(uniforms)).astype(
            np.uint8
        )
        found |= {
            "supports": support.byte().numpy(force=True),
            "references": real.byte().numpy(force=True),
        }
        said = ", ".join(f"{key} {value}" for key, value in choice.items()) or "nothing"
        about = {"encoding": corpus.encoding, "corpus": corpus.name, "choice": said}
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
