"""Sections 6.2 and 8.2: continuing windows of each test task."""

from dataclasses import dataclass

import numpy as np

from replication import command
from replication.corpora.tasks import Tasks
from replication.files import save_arrays
from replication.learning.compute import Compute, Runtime
from replication.learning.evaluation import Condition
from replication.learning.randomness import generator, next_seed
from replication.learning.resuming import Resumable
from replication.learning.sampling import continue_windows
from replication.learning.seeding import seeded
from replication.muml.sec4_models import ROLES, Transformer
from replication.muml.sec6_1_evaluation import Protocol, load

WINDOWS_AT_ONCE = {"cpu": 200, "cuda": 2000}


@dataclass(frozen=True, kw_only=True)
class Sampling(Protocol):
    condition: Condition
    primes: str  # "query" windows, others of the same "task", or "any" test music
    samples: int  # for each task
    cached: bool = True
    most_tasks: int | None = None


def sample(tokens: str, checkpoint: str, output: str, config: Sampling, runtime: Runtime) -> None:
    """The references are the task's query windows, which are the same for every model."""
    compute, how = Compute.start(runtime, config.compute), config.condition
    corpus, evaluator = load(tokens, checkpoint, compute, config)
    tasks, rng = (
        config.episode.tasks(corpus, corpus.split("test")),
        generator(config.seed, "sampled tasks"),
    )
    chosen = np.sort(rng.permutation(len(tasks.names))[: config.most_tasks])
    parts = [_draw(tasks, task, config) for task in chosen.tolist()]
    drawn = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    engine = evaluator.engines[how.dropout]
    # Only the paper's Transformer has a cache. Any other model sees as much as it did in training.
    has_cache = isinstance(engine.model, Transformer)
    context = None if has_cache else (ROLES * config.episode.notes - 1, ROLES)
    cached = config.cached and has_cache
    together = cached and not evaluator.one_task_at_a_time
    size = max(WINDOWS_AT_ONCE[compute.device] // config.episode.query, 1) if together else 1
    groups = [
        compute.tensor(drawn[name]).split(size) for name in ("support", config.primes, "uniforms")
    ]

    def continue_group(number: int) -> dict[str, object]:
        support, primes, uniforms = (group[number] for group in groups)
        if not how.steps:
            # With no adaptation all windows share their parameters, as one task.
            support, primes, uniforms = (x.flatten(0, 1)[None] for x in (support, primes, uniforms))
        with seeded(next_seed(generator(config.seed, "sample dropout", number))):
            params = evaluator.adapted(support, how)
            new = continue_windows(engine.model, params, primes, uniforms, cached, context)
        return {"continuations": new.flatten(0, 1).byte()}

    names = np.array(tasks.names)[chosen]
    titles = tasks.songs.groupby("task")["title"].first()[names].to_numpy(str)
    about = {"tasks": names, "titles": names if config.episode.task == "genre" else titles}
    kept = {"references": "query", "primes": config.primes, "same_task": "task", "any_task": "any"}
    with Resumable(output, compute.workers) as work:
        windows = {name: drawn[key] for name, key in kept.items()}
        windows |= work.map(continue_group, len(groups[0]))
        by_task = {k: x.reshape(len(chosen), -1, x.shape[-1]) for k, x in windows.items()}
        by_task = {name: x[:, : config.samples] for name, x in by_task.items()}
        save_arrays(output, encoding=corpus.encoding, **about, **by_task)


def _draw(tasks: Tasks, task: int, config: Sampling) -> dict[str, np.ndarray]:
    """Arrays of (episode, window, token). Each query window of an episode primes one sample."""
    rng, episode = generator(config.seed, "samples", task), config.episode
    shape = -(-config.samples // episode.query), episode.query
    drawn, more = (
        tasks.place(rng, np.full(shape[0], task)),
        generator(config.seed, "more support", task),
    )
    support, query = tasks.split(drawn, episode.support, config.condition.support, more)
    own = tasks.songs[tasks.songs["task"] == tasks.names[task]]
    return {
        "support": support,
        "query": query,
        "task": tasks.tokens(tasks.anywhere_among(rng, own, shape)),
        "any": tasks.tokens(tasks.anywhere_among(rng, tasks.songs, shape)),
        "uniforms": rng.random((*shape, query.shape[-1]), np.float32),
    }


if __name__ == "__main__":
    command.main(sample)
