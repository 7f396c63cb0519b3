"""Sections 5.2 and 5.3, which sections 7.2 and 7.3 repeat: training by MAML or as the baseline."""

from dataclasses import dataclass, replace
from typing import Any

import torch

from replication import command
from replication.corpora.tasks import Batches, Tasks
from replication.corpora.tokens import Corpus
from replication.learning import training
from replication.learning.checkpoints import Checkpoint
from replication.learning.compute import Compute, Runtime
from replication.learning.engines import ENGINES
from replication.learning.gradients import Gradient
from replication.learning.maml import InnerConfig, window_nll
from replication.learning.params import Params, per_task, trainable
from replication.learning.randomness import generator
from replication.muml import models
from replication.muml.episodes import EpisodeConfig

VALIDATION_WINDOWS, VALIDATED_AT_ONCE = 200, 25


@dataclass(frozen=True, kw_only=True)
class Config(training.TrainingConfig):
    corpus: str
    encoding: str
    method: str
    model: dict[str, Any]  # the architecture, and its arguments
    notes: int  # in a window
    batch: int  # tasks for MAML, and windows for the baseline
    learning_rate: float
    episode: EpisodeConfig | None = None  # these two are for MAML
    inner: InnerConfig | None = None
    engine: str = "fast"


def train(
    tokens: str, output: str, config: Config, runtime: Runtime, source: str | None = None
) -> Checkpoint:
    corpus, episode, seed = Corpus.load(tokens), config.episode, config.seed
    windows = config.steps * config.batch * (episode.support + episode.query if episode else 1)
    compute = Compute.start(runtime, config.compute, windows)
    model = models.initial(config.model, seed, config.notes, source).to(compute.device)
    if (kind := models.engine_of(model, config.notes, config.engine, compute)) == "higher":
        compute = replace(compute, dtype=torch.float32, compiled=False)
    engine = ENGINES[kind](model, compute)

    if episode and config.inner:
        tasks = episode.tasks(corpus, corpus.split("train"))
        maml = engine.maml(config.inner, episode.support)

        def gradient(params: Params, step: int) -> Gradient:
            drawn = tasks.draw(generator(seed, "tasks", step), config.batch)
            loss, grads = maml(params, compute.tensor(tasks.tokens(drawn)))
            # The authors sum the tasks' gradients.
            return loss, [config.batch * grad for grad in grads]
    else:
        batches = Batches(corpus, corpus.split("train"), config.notes, config.batch, seed)
        baseline = engine.baseline()

        def gradient(params: Params, step: int) -> Gradient:
            return baseline(params, compute.tensor(batches[step]))

    held_out, rng = (
        Tasks(corpus, corpus.split("validation"), 1, config.notes),
        generator(0, "validation"),
    )
    places = held_out.anywhere_among(rng, held_out.songs, (1, VALIDATION_WINDOWS))
    validation = compute.tensor(held_out.tokens(places)).split(VALIDATED_AT_ONCE, dim=1)

    @torch.no_grad()
    def validate(params: Params) -> float:
        nll = [window_nll(model.eval(), per_task(params, 1), part) for part in validation]
        model.train()
        return torch.cat(nll).mean().item()

    adam = {"rate": config.learning_rate}
    start = config.checkpoint(trainable(model), tokens=corpus.digest, descent=adam)
    return training.train(start, gradient, validate, compute, runtime, output)


if __name__ == "__main__":
    command.main(train)
