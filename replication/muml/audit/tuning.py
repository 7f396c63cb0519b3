"""The measurement behind `adaptation`: an inner loop tuned on validation songs."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pandas as pd

from replication import command
from replication.files import write_table
from replication.learning.compute import Compute, Runtime
from replication.learning.evaluation import Condition
from replication.learning.resuming import Resumable
from replication.muml.sec6_1_evaluation import Protocol, load, score_tasks


@dataclass(frozen=True, kw_only=True)
class Search(Protocol):
    rates: list[float]
    steps: list[int]
    supports: list[int]
    validation_tasks: int


def tune(tokens: str, checkpoint: str, output: str, config: Search, runtime: Runtime) -> None:
    """Chooses the inner rate and steps for each size of support set, then scores the test split.

    The choice sees only validation songs that are not also training files. Dropout is off.
    """
    corpus, evaluator = load(tokens, checkpoint, Compute.start(runtime, config.compute), config)
    episode = replace(config.episode, support=max(config.supports))
    config, frames = replace(config, episode=episode), []
    grid = {
        str(x): Condition(False, *x) for x in product(config.rates, config.steps, config.supports)
    }
    validation = corpus.split("validation")
    clean = episode.tasks(corpus, validation[~corpus.is_training_file(validation)])
    with Resumable(output, evaluator.compute.workers) as work:
        one_by_one = replace(config, batches=config.validation_tasks, batch=1)
        search = score_tasks(clean, evaluator, grid, one_by_one, work)
        # A rate that diverges even once is no candidate.
        means = search[list(grid)].mean(skipna=False).fillna(np.inf)
        chosen = {
            str(size): grid[min((key for key in grid if grid[key].support == size), key=means.get)]
            for size in config.supports
        }
        for kind in ["piece", "overlapping"] if episode.task == "piece" else [episode.task]:
            tasks = replace(episode, task=kind).tasks(corpus, corpus.split("test"))
            frame = score_tasks(tasks, evaluator, chosen | {"zero_shot": Condition()}, config, work)
            frames += [
                frame.drop(columns=list(chosen)).assign(
                    windows=kind, support=x.support, rate=x.rate, steps=x.steps, nll=frame[key]
                )
                for key, x in chosen.items()
            ]
        write_table(pd.concat(frames), output)


if __name__ == "__main__":
    command.main(tune)
