"""Runs one trained method on validation and test episodes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from torch import Tensor

from replication.corpora.tasks import Tasks
from replication.corpora.tokens import Corpus
from replication.leaderboard.choices import Choice, first_good
from replication.leaderboard.method import Method, build, query_nll
from replication.leaderboard.tasks import episodes_of, tasks_of
from replication.learning.checkpoints import Checkpoint
from replication.learning.compute import Compute, ComputeConfig, Runtime
from replication.learning.randomness import generator
from replication.learning.resuming import Resumable
from replication.muml.episodes import EpisodeConfig

GPU_EPISODES = 24  # at once; each has its own copy of the weights


@dataclass(frozen=True, kw_only=True)
class Protocol:
    method: dict[str, Any]  # its `source` and `settings`
    choices: dict[str, list[Any]]  # settings to choose on validation episodes
    episode: EpisodeConfig
    validation_episodes: int
    test_episodes: int
    seed: int
    compute: ComputeConfig


class Trial:
    """Use it inside `with trial.work`, which lets an interrupted job carry on."""

    def __init__(
        self,
        tokens: str,
        checkpoint: str,
        output: str,
        protocol: Protocol,
        runtime: Runtime,
        file: str | None,
    ) -> None:
        self.compute, self.corpus = Compute.start(runtime, protocol.compute), Corpus.load(tokens)
        trained = Checkpoint.load(checkpoint, self.compute.device)
        trained.check_tokens(self.corpus.digest, checkpoint, tokens)
        self.weights, self.work = trained.weights, Resumable(output, self.compute.workers)
        self.protocol, self.source = protocol, file or protocol.method["source"]

    def method(self, choice: Choice) -> Method:
        return build(self.source, self.protocol.method["settings"] | choice, self.compute.dtype)

    def drawn(self, tasks: Tasks, count: int, shots: int = 0) -> tuple[np.ndarray, Tensor, Tensor]:
        """The songs of so many episodes, their support windows and their query windows. The
        queries are the same for any number of `shots`, which by default is that of training."""
        seed, usual = self.protocol.seed, self.protocol.episode.support
        episodes = episodes_of(tasks, count, seed)
        windows = tasks.split(episodes, usual, shots, generator(seed, "more support"))
        support, query = (self.compute.tensor(x).long() for x in windows)
        return episodes.rows, support[:, : shots or usual], query

    def for_each(self, function: Callable[..., Tensor], *episodes: Tensor) -> np.ndarray:
        size = self.compute.at_once(len(episodes[0]), 1, GPU_EPISODES)
        groups = [*zip(*(x.split(size) for x in episodes), strict=True)]
        return self.work.map(lambda n: {"": function(self.weights, *groups[n])}, len(groups))[""]

    def nll(self, method: Method, support: Tensor, query: Tensor) -> np.ndarray:
        return self.for_each(partial(query_nll, method), support, query).astype(float)

    def choose(self, candidates: list[Choice], shots: int) -> Choice:
        """On validation episodes."""
        tasks = tasks_of(self.corpus, "validation", self.protocol.episode)
        _, support, query = self.drawn(tasks, self.protocol.validation_episodes, shots)
        if len(candidates) == 1:
            return candidates[0]
        means = [self.nll(self.method(x), support, query).mean() for x in candidates]
        return candidates[first_good(means)]
